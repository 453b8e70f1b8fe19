//! The `shell` bolt. `execute` only queues a tuple for the child, and `flush` does all the I/O.

use crate::child::{Child, Death};
use crate::input::Input;
use crate::keeper::Keeper;
use crate::launch::Launch;
use crate::message::{Emit, Message};
use crate::unsettled::Unsettled;
use crate::window::Window;
use crate::{ShellSettings, handshake};
use anyhow::{Context as _, anyhow};
use pampero_runtime::{Backlog, Bolt, BoltOutput, Context, Declarer, Result, Tuple};
use pampero_topology::{Kind, Unavailable};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A child that is this far behind is looked at after a nap. To be woken by each of its writes would slow it.
const NAP_FROM: i64 = 256;
const NAP: Duration = Duration::from_millis(1);
const CREDIT_LOOK: Duration = Duration::from_millis(4);
/// How long one `flush` goes on with a child that waits for the tasks of each emit.
const DIALOGUE_TIME: Duration = Duration::from_millis(4);

pub struct ShellBolt {
    settings: ShellSettings,
    open: Option<(Keeper, Dialogue)>,
}

/// What has passed between the task and its present child.
struct Dialogue {
    launch: Rc<Launch>,
    window: Window,
    unsettled: Unsettled,
    next_tick: Option<Instant>,
    ticks: i64,
    /// The heartbeats that followed the last tick, and the end of the input.
    after_tick: u64,
    after_end: u64,
    /// Whether the child has failed the last tuple that it settled.
    has_just_failed: bool,
    has_acked: bool,
    /// Whether it has asked for an emit's tasks since the last `flush` began.
    asks_for_tasks: bool,
    /// Whether its output is left in its pipe, because a bolt downstream is behind.
    is_held_back: bool,
    stale_ids: u64,
}

impl From<ShellSettings> for ShellBolt {
    fn from(settings: ShellSettings) -> Self {
        Self { settings, open: None }
    }
}

impl Bolt for ShellBolt {
    fn declare(&self, declarer: &mut Declarer) {
        self.settings.declare(Kind::Bolt, declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let mut keeper = Keeper::new(Kind::Bolt, &self.settings, context)?;
        keeper.revive()?;
        let dialogue = Dialogue::new(&keeper.launch);
        self.open = Some((keeper, dialogue));
        context.waker().wake();
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        let Some((Keeper { child: Some(child), .. }, dialogue)) = &mut self.open else {
            return Err(Unavailable::new("its process is being restarted").into());
        };
        let id = dialogue.window.take_id();
        let bytes = child.pipes.send(&Input::of(id, &input));
        dialogue.unsettled.add(id, out.hold(input), bytes);
        if dialogue.window.needs_beat() {
            dialogue.beat(child);
        }
        out.set_backlog(dialogue.backlog(child));
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        let (keeper, dialogue) = self.open.as_mut().context("the bolt is not open")?;
        let revived = keeper.revive();
        if let Some(child) = &mut keeper.child {
            let outcome = dialogue.go_on(child, out);
            child.complain(|complaint| out.report(complaint));
            if std::mem::take(&mut dialogue.has_acked) {
                keeper.forgive();
            }
            if let Some(death) = outcome.err().and_then(|why| keeper.bury(&why)) {
                std::mem::replace(dialogue, Dialogue::new(&keeper.launch)).end(death, out);
            }
        }
        out.set_backlog(keeper.child.as_ref().map_or(Backlog::Full, |child| dialogue.backlog(child)));
        out.set_working_outside(keeper.child.is_some() && dialogue.window.is_working());
        match dialogue.window.unread() >= NAP_FROM && !dialogue.asks_for_tasks {
            _ if dialogue.is_held_back => keeper.wake_me(false, Some(Instant::now() + CREDIT_LOOK)),
            true => keeper.wake_me(false, Some(Instant::now() + NAP)),
            false => keeper.wake_me(true, dialogue.due().filter(|_| keeper.child.is_some())),
        }
        revived
    }

    /// A child may emit after it has acked, so the end waits for a heartbeat too.
    fn finish(&mut self, _: &mut BoltOutput) -> Result<()> {
        if let Some((Keeper { child: Some(child), .. }, dialogue)) = &mut self.open {
            dialogue.after_end = dialogue.beat(child);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.open.iter_mut().for_each(|(keeper, _)| keeper.stop());
        Ok(())
    }
}

impl Dialogue {
    fn new(launch: &Rc<Launch>) -> Self {
        Self {
            launch: launch.clone(),
            window: Window::new(launch.write_ahead),
            unsettled: Unsettled::default(),
            next_tick: None,
            ticks: 0,
            after_tick: 0,
            after_end: 0,
            has_just_failed: false,
            has_acked: false,
            asks_for_tasks: false,
            is_held_back: false,
            stale_ids: 0,
        }
    }

    fn backlog(&self, child: &Child) -> Backlog {
        if !child.has_started
            || self.window.is_full()
            || self.unsettled.is_full()
            || child.pipes.is_backed_up()
        {
            Backlog::Full
        } else if self.unsettled.is_empty() && self.window.has_answered(self.after_end) {
            Backlog::None
        } else {
            Backlog::Some
        }
    }

    fn beat(&mut self, child: &mut Child) -> u64 {
        child.pipes.send(&Input::HEARTBEAT);
        self.window.beat(Instant::now())
    }

    /// Ticks do not pile up behind one that the child has not read.
    fn tick_due(&self) -> Option<Instant> {
        self.next_tick.filter(|_| self.window.has_answered(self.after_tick))
    }

    fn due(&self) -> Option<Instant> {
        self.tick_due().into_iter().chain(self.window.beat_due()).min()
    }

    fn keep_time(&mut self, child: &mut Child, now: Instant, out: &mut BoltOutput) {
        if let Some((due, period)) = self.tick_due().zip(self.launch.tick).filter(|(due, _)| *due <= now) {
            child.pipes.send(&Input::tick(self.ticks, handshake::seconds(period)));
            (self.ticks, self.after_tick) = (self.ticks + 1, self.beat(child));
            self.next_tick = Some(if due + period > now { due + period } else { now + period });
        }
        if self.window.beat_due().is_some_and(|due| due <= now) {
            self.beat(child);
        }
        // With checkpoints the engine rolls back for a tuple that is held too long.
        let graph = self.launch.context.graph();
        let trees_time_out = graph.timeout.is_some() && !graph.has_checkpoints();
        let age = self.launch.longest_hold;
        if self.unsettled.expire(self.window.next_id(), now, age, trees_time_out) > 0 {
            out.report(anyhow!("has left tuples neither acked nor failed for {age:?}, so they are replayed"));
        }
    }

    /// An error is the end of the child.
    fn go_on(&mut self, child: &mut Child, out: &mut BoltOutput) -> Result<()> {
        let began = Instant::now();
        self.keep_time(child, began, out);
        self.asks_for_tasks = false;
        self.hear_all(child, out)?;
        loop {
            child.pipes.write()?;
            self.is_held_back = out.lacks_credit();
            if self.is_held_back {
                child.excuse();
                return Ok(());
            }
            let has_come = child.pipes.read()?;
            self.hear_all(child, out)?;
            child.pipes.write()?;
            if !(has_come && self.asks_for_tasks) || began.elapsed() > DIALOGUE_TIME {
                return child.check(self.window.beat_due().is_none());
            }
            child.pipes.interest(true).wait(Some(NAP), None);
        }
    }

    fn hear_all(&mut self, child: &mut Child, out: &mut BoltOutput) -> Result<()> {
        while let Some(message) = child.message()? {
            match message {
                Message::Emit(emit) => self.emit(child, &emit, out),
                Message::Ack(id) => {
                    self.settle(id, "acked").into_iter().for_each(|handle| out.ack(handle));
                    (child.last_error, self.has_just_failed) = (None, false);
                    self.has_acked |= id > Some(0);
                }
                Message::Fail(id) => {
                    let why = child.last_error.as_deref().unwrap_or("its process gave no reason");
                    self.settle(id, "failed")
                        .into_iter()
                        .for_each(|it| out.fail_quietly(it, anyhow!(why.to_owned())));
                    self.has_just_failed = true;
                }
                Message::Sync => {
                    let now = Instant::now();
                    self.window.hear_sync(now);
                    if !std::mem::replace(&mut child.has_started, true) {
                        self.next_tick = self.launch.tick.map(|period| now + period);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn settle(&mut self, id: Option<i64>, how: &str) -> Option<pampero_runtime::Handle> {
        let found = id.and_then(|id| self.unsettled.remove(id));
        match (id, &found) {
            (Some(id), Some(_)) => self.window.hear_of(id),
            _ => self.warn_if_stale(id, how),
        }
        found.flatten()
    }

    /// pystorm acks a tuple that its bolt has failed. Ticks are anchored to and settled like any input.
    fn warn_if_stale(&mut self, id: Option<i64>, how: &str) {
        if id.is_some_and(|id| id < 0) {
            return;
        }
        self.stale_ids += 1;
        if self.stale_ids.is_power_of_two() {
            let (component, task, times) =
                (self.launch.context.component(), self.launch.context.task(), self.stale_ids);
            tracing::warn!(
                component,
                task,
                times,
                "{how} a tuple that is not pending; its first outcome stands"
            );
        }
    }

    fn emit(&mut self, child: &mut Child, emit: &Emit, out: &mut BoltOutput) {
        for &stale in &Vec::from_iter(
            emit.anchors.iter().filter(|id| id.and_then(|id| self.unsettled.get(id)).is_none()),
        ) {
            self.warn_if_stale(*stale, "anchored to");
        }
        if emit.asks_for_tasks {
            out.recipients();
        }
        let anchors = Vec::from_iter(emit.anchors.iter().filter_map(|id| self.unsettled.get((*id)?)?));
        let sent = match (&emit.values, anchors.as_slice()) {
            (Err(why), _) => Err(anyhow!("{why}")),
            (Ok(values), [only]) => out.emit_to(self.launch.destination(emit), only, values),
            (Ok(values), _) => out.emit_to(self.launch.destination(emit), &anchors, values),
        };
        if emit.asks_for_tasks {
            child.pipes.send(&if sent.is_ok() { out.recipients() } else { &[] });
            self.asks_for_tasks = true;
        }
        if let Err(why) = sent {
            let handles = emit.anchors.iter().filter_map(|id| self.unsettled.remove((*id)?)?);
            handles.for_each(|handle| out.fail_quietly(handle, anyhow!("{why:#}")));
            out.report(why);
        }
    }

    /// Has all that the child held tried again. Only the tuple that it seems to have died of loses a try.
    fn end(self, Death { report, was_killed }: Death, out: &mut BoltOutput) {
        let (mut blames, first_unread) = (!was_killed && !self.has_just_failed, self.window.first_unread());
        for (id, handle) in self.unsettled.into_handles() {
            match id >= first_unread && std::mem::take(&mut blames) {
                true => out.fail_quietly(handle, anyhow!(report.clone())),
                false => out.fail_quietly(handle, Unavailable::new("its process has died").into()),
            }
        }
        out.report(anyhow!(report));
    }
}
