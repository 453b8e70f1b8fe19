//! A task's way out: checks each emit, and picks the channels that it goes to.

use super::batch::{Anchor, SHORT_STREAMS};
use super::grouping::Picker;
use super::kept::KeptRow;
use super::wires::Wires;
use crate::api::tuple::sealed::{AnyParents, Lineage, Parents};
use crate::meter::{Account, tap::Catcher};
use crate::time::{clock::Clock, known};
use crate::{Context, Error, Result, Watermark};
use anyhow::{anyhow, bail, ensure};
use pampero_topology::{DEFAULT_STREAM, Stream, TaskId, TaskRange, Values, key_owner, limits, unknown};
use std::cell::Cell;
use std::time::Instant;

pub struct Router {
    pub wires: Wires,
    pub emitted: u64,
    /// The default stream's position, or one that no stream has.
    pub default_stream: usize,
    /// A copy of its shortcut, to save each emit the look-up.
    default_shortcut: Shortcut,
    outlets: Vec<Outlet>,
    row: KeptRow,
    chosen: Vec<TaskId>,
    /// Set if watermarks are made here from a field.
    pub clock: Option<Clock>,
    /// Set if the component makes them itself.
    pub own_watermark: Option<i64>,
    now_ms: i64,
    /// How many emits to pass over, since a call that is being retried has made them already.
    skipping: u64,
    is_skipping: bool,
    /// The tasks that the last emit went to, once they have been asked for.
    recipients: Option<Vec<TaskId>>,
    catcher: Catcher,
    /// How many of `emitted` are in the account.
    reported: u64,
}

/// One declared stream.
struct Outlet {
    shortcut: Shortcut,
    routes: Vec<Route>,
    /// Since the last report. What takes the default stream's shortcut is counted only in the router's total.
    emitted: u64,
    transferred: u64,
}

/// The route of a stream with one subscriber, where a tuple's channel follows from one field or
/// is always the same. Only this is inlined into every emit.
#[derive(Clone, Copy)]
struct Shortcut {
    /// One that no tuple has, if the stream has no shortcut.
    arity: usize,
    first_channel: usize,
    channels: usize,
    key_field: usize,
}

impl Shortcut {
    const NONE: Self = Self { arity: usize::MAX, first_channel: 0, channels: 1, key_field: 0 };

    fn of(stream: &Stream, routes: &[Route]) -> Self {
        let [Route { picker, first_channel, tasks }] = routes else { return Self::NONE };
        let (arity, first_channel) = (stream.fields.len(), *first_channel);
        match picker {
            Picker::Only(target) => Self { arity, first_channel: first_channel + target, ..Self::NONE },
            Picker::Fields { key, .. } if key.len() == 1 => {
                Self { arity, first_channel, channels: tasks.count(), key_field: key[0] }
            }
            _ => Self::NONE,
        }
    }

    #[inline(always)]
    fn channel(&self, values: &impl Values) -> Option<usize> {
        if values.arity() != self.arity || !values.row_nests_within(limits::NESTING) {
            return None;
        }
        Some(match self.channels {
            1 => self.first_channel,
            channels => self.first_channel + key_owner(values.field_hash(self.key_field, 0), channels),
        })
    }
}

#[inline(always)]
pub fn within_limits(values: &impl Values) -> bool {
    values.row_nests_within(limits::NESTING) && values.row_len() <= limits::ENCODED_TUPLE_BYTES
}

/// One subscription.
struct Route {
    picker: Picker,
    tasks: TaskRange,
    /// The channel to the first of `tasks`. Those to the others follow it.
    first_channel: usize,
}

impl Router {
    pub fn new(context: &Context) -> Self {
        let (shared, streams) = (&context.shared, &context.declared().streams);
        let mut wires = Wires::new(context);
        let mut routes: Vec<Vec<Route>> = streams.iter().map(|_| Vec::new()).collect();
        for &(reader, nth) in &shared.readers[context.component] {
            let input = &shared.graph().components[reader].inputs[nth];
            let Some(stream) = streams.iter().position(|stream| stream.name == input.stream) else {
                continue;
            };
            let tasks = shared.layout.tasks_of(reader);
            let choose = shared.topology.code[reader].choosers[nth].as_ref().map(|make| make());
            let near = shared.near(context, reader);
            let picker = Picker::new(
                &input.grouping,
                &streams[stream],
                context.task,
                tasks.ids().collect(),
                near,
                choose,
            );
            routes[stream].push(Route {
                first_channel: wires.connect(tasks, picker.alternatives()),
                picker,
                tasks,
            });
        }
        let outlet = |routes| Outlet { shortcut: Shortcut::NONE, routes, emitted: 0, transferred: 0 };
        let (clock, own_watermark) = match &context.declared().clock {
            Some(pampero_topology::Clock::Field(settings)) => {
                (Some(Clock::new(settings, context.declared())), None)
            }
            own => (None, own.as_ref().map(|_| i64::MIN)),
        };
        let mut router = Self {
            wires,
            emitted: 0,
            default_stream: streams
                .iter()
                .position(|stream| stream.name == DEFAULT_STREAM)
                .unwrap_or(usize::MAX),
            default_shortcut: Shortcut::NONE,
            outlets: routes.into_iter().map(outlet).collect(),
            row: KeptRow::default(),
            chosen: Vec::new(),
            clock,
            own_watermark,
            now_ms: shared.now_ms(),
            skipping: 0,
            is_skipping: false,
            recipients: None,
            catcher: Catcher::default(),
            reported: 0,
        };
        router.find_shortcuts();
        router
    }

    fn find_shortcuts(&mut self) {
        let streams = &self.wires.context.declared().streams;
        for (at, (stream, outlet)) in streams.iter().zip(&mut self.outlets).enumerate() {
            let is_watched = self.skipping > 0
                || self.recipients.is_some()
                || self.catcher.wants(at)
                || self.clock.as_ref().is_some_and(|it| it.fields[at].is_some());
            outlet.shortcut = if is_watched || at >= SHORT_STREAMS {
                Shortcut::NONE
            } else {
                Shortcut::of(stream, &outlet.routes)
            };
        }
        self.default_shortcut =
            self.outlets.get(self.default_stream).map_or(Shortcut::NONE, |it| it.shortcut);
    }

    pub fn follow_tap(&mut self, now: Instant) {
        if self.catcher.refill(&self.wires.context, self.emitted, now) {
            self.find_shortcuts();
        }
    }

    /// Adds what it has emitted since the last call, and says how far its time has come.
    pub fn report(&mut self, Account { counts, gauges, .. }: &mut Account, has_ended: bool) {
        let mut uncounted = self.emitted - std::mem::replace(&mut self.reported, self.emitted);
        if uncounted > 0 {
            for (outlet, flow) in self.outlets.iter_mut().zip(&mut counts.outputs) {
                uncounted -= outlet.emitted;
                flow.tuples += std::mem::take(&mut outlet.emitted);
                flow.transferred += std::mem::take(&mut outlet.transferred);
            }
            if let Some(flow) = counts.outputs.get_mut(self.default_stream) {
                (flow.tuples, flow.transferred) = (flow.tuples + uncounted, flow.transferred + uncounted);
            }
        }
        let Watermark { time, idle } = self.wires.watermark();
        (gauges.sent_watermark, gauges.is_quiet) = (known(time), idle || has_ended);
        self.clock.iter_mut().for_each(|clock| clock.report(gauges));
    }

    /// Passes over the next emits, up to the next call of this. Returns the count of those made so far.
    pub fn skip(&mut self, emits: u64) -> u64 {
        if emits > 0 || self.is_skipping {
            (self.skipping, self.is_skipping) = (emits, emits > 0);
            self.find_shortcuts();
        }
        self.emitted
    }

    pub fn recipients(&mut self) -> &[TaskId] {
        if self.recipients.is_none() {
            self.recipients = Some(Vec::new());
            self.find_shortcuts();
        }
        self.recipients.as_deref().unwrap_or_default()
    }

    pub fn advance_watermark(&mut self, time: i64) {
        self.own_watermark = self.own_watermark.map(|own| own.max(time));
    }

    pub fn makes_watermarks(&self) -> bool {
        self.clock.is_some() || self.own_watermark.is_some()
    }

    /// Reads the wall clock for the coming emits, and says whether tuples can come from now on.
    pub fn listen(&mut self, now: Instant, is_listening: bool) {
        if let Some(clock) = &mut self.clock {
            self.now_ms = self.wires.context.shared.now_ms();
            clock.listen(now, is_listening);
        }
    }

    /// Sends the watermark that is made here, if one is. Returns when it may next change by itself.
    pub fn announce_watermark(&mut self) -> Option<Instant> {
        let own = self.own_watermark.map(|time| Watermark { time, idle: false });
        self.wires.announce(self.clock.as_mut().map(|clock| clock.watermark(self.now_ms)).or(own)?);
        self.clock.as_ref()?.due()
    }

    fn streams(&self) -> &[Stream] {
        &self.wires.context.declared().streams
    }

    #[inline]
    pub fn stream(&self, name: &str) -> Result<usize> {
        self.streams().iter().position(|stream| stream.name == name).ok_or_else(|| self.undeclared(name))
    }

    pub fn is_read(&self, stream: usize) -> bool {
        !self.outlets[stream].routes.is_empty()
    }

    #[cold]
    fn undeclared(&self, name: &str) -> Error {
        match self.streams() {
            streams if streams.iter().all(|it| it.is_the_engines(self.wires.context.declared())) => {
                anyhow!("emitted a tuple but declared no fields; declare them in `declare`")
            }
            streams => {
                anyhow!("emitted on an {}", unknown("stream", name, streams.iter().map(|it| &it.name)))
            }
        }
    }

    #[inline(always)]
    pub fn emit<P: Parents>(
        &mut self,
        stream: usize,
        direct: Option<TaskId>,
        parents: P,
        values: impl Values,
    ) -> Result<()> {
        if !P::ARE_FEW {
            return self.route(stream, direct, AnyParents::Several(&|visit| parents.each(visit)), values);
        }
        let (is_default, anchors) = (stream == self.default_stream, parents.anchors());
        let shortcut = if is_default { &self.default_shortcut } else { &self.outlets[stream].shortcut };
        let written = match shortcut.channel(&values) {
            Some(channel) if direct.is_none() => self.wires.try_write(channel, stream, anchors, &values),
            _ => None,
        };
        let Some(edge) = written else {
            // The call gets copies, so that the usual case need not keep its parent in memory.
            let (only, children) = (<[Anchor; 1]>::try_from(anchors).ok(), Cell::new(0));
            let anchors = only.as_ref().map_or(anchors, |only| only.as_slice());
            let routed =
                self.route(stream, direct, AnyParents::One(Lineage { anchors, children: &children }), values);
            parents.add_children(children.get());
            return routed;
        };
        parents.add_children(edge);
        if !is_default {
            let outlet = &mut self.outlets[stream];
            (outlet.emitted, outlet.transferred) = (outlet.emitted + 1, outlet.transferred + 1);
        }
        self.emitted += 1;
        Ok(())
    }

    #[inline(never)]
    fn route(
        &mut self,
        stream: usize,
        direct: Option<TaskId>,
        parents: AnyParents<'_>,
        values: impl Values,
    ) -> Result<()> {
        let fits = |declared: &Stream| declared.fields.len() == values.arity() && !declared.direct;
        if direct.is_some() || !self.streams().get(stream).is_some_and(fits) {
            self.check(stream, direct, values.arity())?;
        }
        if !within_limits(&values) {
            ensure!(
                values.row_nests_within(limits::NESTING),
                "emitted values nested deeper than the limit of {}",
                limits::NESTING
            );
            bail!("emitted a tuple larger than the limit of {} MiB", limits::TUPLE_BYTES >> 20);
        }
        if self.skipping > 0 {
            self.skipping -= 1;
            return Ok(());
        }
        if let Some(clock) = &mut self.clock
            && let Some(fields) = clock.fields[stream]
        {
            let may_be_late = match (values.field_int(fields.0), fields.1) {
                (Some(time), None) => clock.observe_time(time, None, self.now_ms),
                _ => {
                    self.row.set(&values);
                    let may_be_late = clock.observe(fields, self.row.row(), self.now_ms);
                    self.row.release();
                    may_be_late
                }
            };
            if may_be_late {
                self.announce_watermark();
            }
        }
        if self.catcher.wants(stream) && !self.catcher.passes_over(stream) {
            self.row.set(&values);
            self.catcher.catch(&self.wires.context, stream, &self.row, self.emitted);
            self.row.release();
            self.find_shortcuts();
        }
        self.recipients.iter_mut().for_each(Vec::clear);
        let Outlet { routes, emitted, transferred, .. } = &mut self.outlets[stream];
        for Route { picker, tasks, first_channel } in routes {
            if let Some(target) = picker.pick(&values, |target| self.wires.is_full(*first_channel + target)) {
                self.wires.write(*first_channel + target, stream, parents, &values);
                *transferred += 1;
                self.recipients.iter_mut().for_each(|all| all.push(tasks.first + target as TaskId));
            } else if let Picker::Several(several) = picker {
                self.row.set(&values);
                several.pick(self.row.row(), direct, tasks.ids(), &mut self.chosen)?;
                for task in &self.chosen {
                    self.wires.write(
                        *first_channel + (task - tasks.first) as usize,
                        stream,
                        parents,
                        &self.row.row(),
                    );
                }
                self.row.release();
                *transferred += self.chosen.len() as u64;
                self.recipients.iter_mut().for_each(|all| all.extend(&self.chosen));
            }
        }
        *emitted += 1;
        self.emitted += 1;
        Ok(())
    }

    fn check(&self, stream: usize, direct: Option<TaskId>, arity: usize) -> Result<()> {
        let Some(Stream { name, fields, direct: is_direct }) = self.streams().get(stream) else {
            return Err(self.undeclared(DEFAULT_STREAM));
        };
        ensure!(
            arity == fields.len(),
            "emitted {arity} values on the stream `{name}`, whose fields are [{}]",
            fields.join(", ")
        );
        let routes = &self.outlets[stream].routes;
        match (is_direct, direct) {
            (true, None) => bail!("the stream `{name}` is direct, so an emit has to name a task"),
            (false, Some(_)) => bail!("an emit named a task, but the stream `{name}` is not direct"),
            (true, Some(task))
                if !routes.is_empty() && !routes.iter().any(|it| it.tasks.ids().contains(&task)) =>
            {
                bail!("emitted to task {task}, which does not read that stream")
            }
            _ => Ok(()),
        }
    }
}
