//! Between a task's state and a checkpoint's record of it. The engine's own pieces have names that
//! begin with `$`.

use super::drive::DriveBolt;
use super::guard::guard;
use crate::checkpoint::{Restored, Snapshot, manifest::SavedComponent};
use crate::flow::router::Router;
use crate::state::key::Spread;
use crate::state::pieces::Piece;
use crate::state::{decode, defer};
use crate::time::clock::Clock;
use crate::time::timing::Timing;
use crate::{Barrier, BoltOutput, Context, Result, Staged, States};
use anyhow::Context as _;
use pampero_topology::Scope;
use pampero_topology::status::Stage;

const EVENT_TIMERS: &str = "$event-timers";
const PROCESSING_TIMERS: &str = "$processing-timers";
const ORDERED: &str = "$ordered";
const CLOCK: &str = "$clock";
const OWN_WATERMARK: &str = "$own-watermark";

pub struct Saver {
    context: Context,
    spread: Spread,
    pub has_expiry: bool,
}

/// Stops at the first error.
fn each_piece(
    bolt: &mut dyn DriveBolt,
    timing: &mut Timing,
    mut visit: impl FnMut(&str, Piece<'_>) -> Result<()>,
) -> Result<()> {
    visit(EVENT_TIMERS, Piece::Keyed(&mut timing.event_timers.by_key))?;
    visit(PROCESSING_TIMERS, Piece::Keyed(&mut timing.processing_timers.by_key))?;
    guard(|| {
        let mut result = Ok(());
        bolt.state(&mut States(&mut |name, piece| {
            if result.is_ok() {
                result = visit(name, piece);
            }
        }));
        result
    })
}

fn saved(context: &Context) -> Option<(&Restored, &SavedComponent)> {
    context
        .restored
        .as_deref()
        .and_then(|restored| Some((restored, restored.component(context.component())?)))
}

impl Saver {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), spread: Spread::of(context), has_expiry: false }
    }

    /// Takes the keyed state up, and tells it the time.
    pub fn tend(&mut self, bolt: &mut dyn DriveBolt, timing: &mut Timing) -> Result<()> {
        let now_ms = timing.now_ms;
        each_piece(bolt, timing, |name, piece| {
            if let Piece::Keyed(table) = piece {
                table.bind(name, &self.spread);
                table.age(now_ms);
                self.has_expiry |= table.expires();
            }
            Ok(())
        })
    }

    /// Returns the staged output that falls to this task, and whether `finish` had been called.
    pub fn restore(&self, bolt: &mut dyn DriveBolt, out: &mut BoltOutput) -> Result<(Vec<Staged>, bool)> {
        let Some((restored, saved)) = saved(&self.context) else { return Ok((Vec::new(), false)) };
        let (index, count) = (self.context.task_index(), self.context.task_count());
        let inherited = || saved.tasks.iter().skip(index).step_by(count);
        each_piece(bolt, &mut out.timing, |name, piece| {
            let restore = || match piece {
                Piece::Keyed(table) => {
                    let mut chains = saved.tasks.iter().filter_map(|task| task.tables.get(name));
                    chains.try_for_each(|files| restored.load_table(files, &self.spread.groups, table))
                }
                Piece::Whole(scope, whole) => {
                    let tasks = match scope {
                        Scope::Replicated => Vec::from_iter(saved.tasks.iter().cycle().nth(index)),
                        _ => inherited().collect(),
                    };
                    let mut parts = tasks.into_iter().filter_map(|task| task.parts.get(name)).enumerate();
                    parts.try_for_each(|(nth, part)| whole.load(&restored.read(part)?, nth == 0))
                }
            };
            restore().with_context(|| format!("cannot restore the state `{name}`"))
        })?;
        let timing = &mut out.timing;
        timing.event_timers.requeue();
        timing.processing_timers.requeue();
        timing.watermark = saved.tasks.iter().filter_map(|task| task.watermark).max().unwrap_or(i64::MIN);
        for (earlier, task) in saved.tasks.iter().enumerate() {
            if let Some(part) = task.parts.get(ORDERED) {
                let restore = timing.ordered.restore(&restored.read(part)?, earlier, &self.context);
                restore.context("cannot restore the tuples that wait to be put in order")?;
            }
        }
        restore_watermarks(&self.context, &mut out.router)?;
        let staged = inherited().flat_map(|task| &task.staged).map(|it| {
            Ok(Staged {
                set_aside: Default::default(),
                partition: it.partition.clone(),
                checkpoint: it.checkpoint,
                output: restored.read(&it.output)?.into(),
            })
        });
        Ok((staged.collect::<Result<_>>()?, saved.tasks.iter().all(|task| task.finished)))
    }

    pub fn snapshot(&self, bolt: &mut dyn DriveBolt, out: &mut BoltOutput) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        each_piece(bolt, &mut out.timing, |name, piece| {
            match piece {
                Piece::Whole(_, whole) => snapshot.parts.push((name.to_owned(), whole.save())),
                Piece::Keyed(table) => {
                    table.bind(name, &self.spread);
                    snapshot.tables.push((name.to_owned(), table.freeze()));
                }
            }
            Ok(())
        })?;
        if out.timing.ordered.next().is_some() {
            snapshot.parts.push((ORDERED.to_owned(), out.timing.ordered.save(&self.context)));
        }
        snapshot.watermark = Some(out.timing.watermark).filter(|&it| it > i64::MIN);
        Ok(snapshot)
    }
}

/// What decides which partitions a task's clock follows: its component's size, and perhaps its senders.
fn layout_of(clock: &Clock, context: &Context) -> Vec<u32> {
    let (graph, layout) = (context.shared.graph(), &context.shared.layout);
    let inputs = context.declared().inputs.iter().filter(|_| clock.goes_by_sender());
    let senders = inputs.filter_map(|input| graph.position(&input.component)).map(|at| layout.tasks_of(at));
    senders.flat_map(|tasks| [tasks.first, tasks.last]).chain([context.declared().tasks]).collect()
}

fn restore_watermarks(context: &Context, router: &mut Router) -> Result<()> {
    let Some((restored, saved)) = saved(context) else { return Ok(()) };
    let parts = |name| saved.tasks.iter().filter_map(move |task| task.parts.get(name));
    if let Some(clock) = &mut router.clock {
        let clocks = parts(CLOCK).map(|part| decode(&restored.read(part)?)).collect::<Result<_>>()?;
        clock.restore(clocks, context.task_index(), &layout_of(clock, context));
    }
    let own = parts(OWN_WATERMARK).map(|part| decode(&restored.read(part)?)).collect::<Result<Vec<i64>>>()?;
    own.into_iter().min().into_iter().for_each(|time| router.advance_watermark(time));
    Ok(())
}

pub fn restored_router(context: &Context) -> Result<Router> {
    let mut router = Router::new(context);
    restore_watermarks(context, &mut router).map(|()| router)
}

/// Sends the barrier on, and gives the snapshot to the thread that writes it.
pub fn hand_in(router: &mut Router, barrier: Barrier, stage: Stage, mut snapshot: Snapshot) {
    router.wires.pass(barrier);
    let context = &router.wires.context;
    snapshot
        .parts
        .extend(router.clock.as_ref().map(|it| (CLOCK.to_owned(), defer(it.save(layout_of(it, context))))));
    snapshot.parts.extend(router.own_watermark.map(|time| (OWN_WATERMARK.to_owned(), defer(time))));
    if let Some(desk) = context.shared.desk.get() {
        desk.write(context, barrier, stage, snapshot);
    }
}
