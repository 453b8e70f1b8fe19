//! The thread that runs a share's member, and in the first share the coordinator too.

use super::archivist::Archivist;
use super::coordinator::{Chore, Coordinator, Outcome};
use super::member::{Member, Order};
use super::protocol::{Control, Readiness, TaskReport};
use super::scribe::{Job, Scribe, Snapshot};
use super::{Keeping, Origin};
use crate::exec::guard::{capture_panics_on_this_thread, guard, or_abort};
use crate::exec::journal::message;
use crate::exec::shared::Shared;
use crate::flow::mailbox::{Event, Step};
use crate::{Barrier, Context, Message, Placement};
use pampero_topology::Wishes;
use pampero_topology::status::{CheckpointStatus, Fault, Progress, Stage};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

/// The clerk never waits for anything else, so a sender that finds this full is not held for long.
const NOTES_WAITING: usize = 1024;
/// Enough to hide an object store's latency.
const MOST_SCRIBES: usize = 4;
const FIRST: usize = 0;

pub enum Note {
    /// A task has published something.
    Poke,
    Link {
        share: usize,
        is_up: bool,
    },
    Control {
        share: usize,
        control: Control,
    },
    Broken {
        attempt: u64,
        why: String,
    },
    Saved {
        attempt: u64,
        number: u64,
        report: Result<TaskReport, String>,
    },
    Done(Outcome),
    Wishes(Wishes),
    Reopen,
    Stop,
}

/// What the rest of the engine has of the clerk.
pub struct Desk {
    notes: SyncSender<Note>,
    is_poked: AtomicBool,
    /// Each has one job for a task at most, since one checkpoint is in flight.
    scribes: Vec<Sender<Job>>,
    committed: AtomicU64,
    view: Mutex<View>,
}

#[derive(Default, PartialEq)]
struct View {
    stage: Stage,
    fault: Option<Fault>,
    status: Option<CheckpointStatus>,
    /// Changes of mode that the member has yet to hear of. Its stage does not count until it has.
    reopenings: usize,
}

impl Desk {
    pub fn tell(&self, note: Note) {
        self.notes.send(note).ok();
    }

    pub fn poke(&self) {
        if !self.is_poked.swap(true, Ordering::AcqRel) {
            self.tell(Note::Poke);
        }
    }

    pub fn reopen(&self) {
        self.view.lock().reopenings += 1;
        self.tell(Note::Reopen);
    }

    pub fn write(&self, context: &Context, barrier: Barrier, stage: Stage, snapshot: Snapshot) {
        let (task, attempt, committed) =
            (context.task, context.attempt, self.committed.load(Ordering::Acquire));
        self.scribes[task as usize % self.scribes.len()]
            .send(Job { task, attempt, barrier, committed, stage, snapshot })
            .ok();
    }

    pub fn amend(&self, progress: &mut Progress) {
        let view = self.view.lock();
        let most =
            if view.reopenings > 0 && view.stage == Stage::Drained { Stage::Running } else { view.stage };
        (progress.stage, progress.checkpoints) = (progress.stage.min(most), view.status.clone());
        progress.blame(view.fault.as_ref());
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let run = move || {
        capture_panics_on_this_thread();
        or_abort(work);
    };
    thread::Builder::new().name(name.to_owned()).spawn(run).map(drop)
}

/// The threads end when the clerk has been told to stop and the engine's tasks are gone. `running` is
/// dropped once the last chore is done.
pub fn start(
    shared: &Arc<Shared>,
    keeping: Keeping,
    placement: &Placement,
    running: Sender<usize>,
) -> io::Result<()> {
    let (notes, inbox) = mpsc::sync_channel(NOTES_WAITING);
    let (tasks, shares) = (shared.threads.iter().map(Vec::len).sum::<usize>(), placement.shares.len());
    let mut scribes = Vec::new();
    for _ in 0..tasks.clamp(1, MOST_SCRIBES) {
        let ((jobs, waiting), shared, scribe) =
            (mpsc::channel(), Arc::downgrade(shared), Scribe::new(keeping.clone()));
        spawn("scribe", move || write_snapshots(scribe, &waiting, &shared))?;
        scribes.push(jobs);
    }
    let (chores, waiting) = mpsc::channel();
    let mut coordinator = None;
    if placement.this_share == FIRST {
        let (mut archivist, notes) = (Archivist::new(keeping.clone(), shared.graph().clone()), notes.clone());
        spawn("archivist", move || {
            waiting.iter().for_each(|chore| drop(notes.send(Note::Done(archivist.run(chore)))));
            drop(running);
        })?;
        coordinator =
            Some(Coordinator::new(shares, shared.graph().checkpoint_interval, keeping.wishes.clone()));
    }
    let (is_poked, committed, view) = Default::default();
    shared.desk.get_or_init(|| Desk { notes, is_poked, scribes, committed, view });
    let peers = (0..shares).filter(|&share| share != placement.this_share);
    let member = Member::new(tasks, peers, shared.random_seed(0));
    let clerk = Clerk {
        shared: shared.clone(),
        keeping,
        member,
        coordinator,
        chores,
        sent: vec![None; shares],
        reopened: 0,
    };
    spawn("clerk", move || clerk.run(&inbox))
}

fn write_snapshots(mut scribe: Scribe, jobs: &Receiver<Job>, shared: &Weak<Shared>) {
    for job in jobs {
        let (task, attempt, number) = (job.task, job.attempt, job.barrier.checkpoint);
        // A state's `Serialize` is the user's code.
        let report = guard(|| scribe.write(job));
        let Some(shared) = shared.upgrade() else { return };
        let report =
            report.map_err(|error| format!("`{}`: {}", shared.context(task).component(), message(&error)));
        shared.tell_clerk(Note::Saved { attempt, number, report });
    }
}

struct Clerk {
    shared: Arc<Shared>,
    keeping: Keeping,
    member: Member,
    coordinator: Option<Coordinator>,
    chores: Sender<Chore>,
    /// What each share was last sent on its present link.
    sent: Vec<Option<Control>>,
    reopened: usize,
}

impl Clerk {
    fn run(mut self, inbox: &Receiver<Note>) {
        loop {
            let now = Instant::now();
            self.review(now);
            let deadline = self.coordinator.as_ref().and_then(|coordinator| coordinator.deadline(now));
            let first = match inbox.recv_timeout(deadline.map_or(Duration::MAX, |due| due - now)) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            for note in first.into_iter().chain(inbox.try_iter().take(NOTES_WAITING)) {
                if let Note::Stop = note {
                    return;
                }
                self.take(note);
            }
        }
    }

    fn take(&mut self, note: Note) {
        let now = Instant::now();
        let orders = match (note, &mut self.coordinator) {
            (Note::Link { share, is_up }, coordinator) => {
                self.sent[share] = None;
                coordinator.iter_mut().for_each(|coordinator| coordinator.hear(now, share, None));
                Vec::from_iter(self.member.link(share, is_up))
            }
            (Note::Control { share: FIRST, control: Control::Directive(directive) }, _) => {
                self.member.follow(directive)
            }
            (Note::Broken { attempt, why }, _) => Vec::from_iter(self.member.broken(attempt, why)),
            (note, coordinator) => {
                match (note, coordinator) {
                    (Note::Saved { attempt, number, report }, _) => {
                        self.member.saved(attempt, number, report)
                    }
                    (Note::Reopen, _) => {
                        self.member.reopen();
                        self.reopened += 1;
                    }
                    (Note::Control { share, control: Control::Standing(standing) }, Some(coordinator)) => {
                        coordinator.hear(now, share, Some(standing))
                    }
                    (Note::Done(outcome), Some(coordinator)) => coordinator.done(now, outcome),
                    (Note::Wishes(wishes), Some(coordinator)) => coordinator.wish(wishes),
                    _ => {}
                }
                return;
            }
        };
        self.carry_out(orders);
    }

    fn carry_out(&self, orders: Vec<Order>) {
        let set_committed = |number| {
            self.shared.desk.get().into_iter().for_each(|it| it.committed.store(number, Ordering::Release))
        };
        for order in orders {
            let step = match order {
                Order::Halt => Step::Halt,
                Order::Restore { attempt, base, location } => {
                    set_committed(base);
                    Step::Restore(Arc::new(Origin::new(attempt, base, location, self.keeping.clone())))
                }
                Order::Barrier(barrier) => Step::Barrier(barrier),
                Order::Commit(number) => {
                    set_committed(number);
                    Step::Commit(number)
                }
                Order::Hold(hold) => Step::Hold(hold),
            };
            self.shared.post.tell_all(|| Event::Checkpoint(step.clone()));
        }
    }

    /// The stage and readiness of all the tasks together.
    fn survey(&self) -> (Stage, Option<Readiness>) {
        let (mut stage, mut all) = (Stage::Finished, None::<Option<Readiness>>);
        for &task in self.shared.threads.iter().flatten() {
            let published = self.shared.published(task);
            stage = stage.min(published.stage);
            let both = all
                .unwrap_or(published.readiness)
                .zip(published.readiness)
                .filter(|(a, b)| a.attempt == b.attempt);
            all = Some(both.map(|(a, b)| Readiness {
                published: a.published.min(b.published),
                pressure: a.pressure.max(b.pressure),
                ..a
            }));
        }
        (stage, all.flatten())
    }

    fn review(&mut self, now: Instant) {
        let shared = self.shared.clone();
        let Some(desk) = shared.desk.get() else { return };
        desk.is_poked.swap(false, Ordering::AcqRel);
        let (stage, readiness) = self.survey();
        let standing = self.member.standing(stage, readiness);
        match &mut self.coordinator {
            None => self.send(FIRST, Control::Standing(standing)),
            Some(coordinator) => {
                coordinator.hear(now, FIRST, Some(standing));
                coordinator.next_chore(now).into_iter().for_each(|chore| drop(self.chores.send(chore)));
                let directives =
                    Vec::from_iter((0..self.sent.len()).map_while(|share| coordinator.directive(share)));
                for (share, directive) in directives.into_iter().enumerate() {
                    match share {
                        FIRST => {
                            let orders = self.member.follow(directive);
                            self.carry_out(orders);
                        }
                        _ => self.send(share, Control::Directive(directive)),
                    }
                }
            }
        }
        let mut view = desk.view.lock();
        let coordinator = self.coordinator.as_ref();
        let latest = View {
            stage: self.member.stage(readiness),
            fault: coordinator.and_then(Coordinator::fault),
            status: coordinator.map(|coordinator| coordinator.status().clone()),
            reopenings: view.reopenings - std::mem::take(&mut self.reopened),
        };
        if *view != latest {
            let before = view.status.take().unwrap_or_default();
            latest.status.iter().for_each(|status| log_news(&before, status, view.stage));
            *view = latest;
            drop(view);
            (shared.changed)();
        }
    }

    fn send(&mut self, share: usize, control: Control) {
        let link = self.shared.post.links[share].as_ref().filter(|_| self.member.is_linked_to(share));
        if let Some(link) = link.filter(|_| self.sent[share].as_ref() != Some(&control)) {
            link.push(Message::Control(serde_json::to_vec(&control).unwrap_or_default()));
            link.dispatch();
            self.sent[share] = Some(control);
        }
    }
}

fn log_news(before: &CheckpointStatus, now: &CheckpointStatus, stage_before: Stage) {
    let CheckpointStatus { number, bytes, written_bytes, took_ms, restore_ms, attempt, .. } = *now;
    // At the end the shares stop one by one, and break their links.
    if now.rollbacks != before.rollbacks && stage_before < Stage::Drained {
        tracing::warn!("rolling back to the last checkpoint: {}", now.last_rollback);
    }
    if attempt != before.attempt && number > 0 {
        tracing::info!(attempt, "starting from {}", now.location);
    } else if number != before.number {
        tracing::debug!(checkpoint = number, bytes, written_bytes, took_ms, "committed");
    }
    if restore_ms != before.restore_ms {
        tracing::debug!(checkpoint = number, restore_ms, "restored");
    }
}
