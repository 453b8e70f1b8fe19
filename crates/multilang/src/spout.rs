//! The `shell` spout. Its child is sent rounds of commands, each when it has answered all of the last.

use crate::ShellSettings;
use crate::child::Child;
use crate::keeper::Keeper;
use crate::launch::Launch;
use crate::message::{Emit, Message};
use anyhow::{Context as _, anyhow, ensure};
use foldhash::HashMap;
use pampero_runtime::{Context, Declarer, FailCause, Next, OnFail, Result, Spout, SpoutOutput, Tracking};
use pampero_topology::{InvalidInput, Kind, Unavailable, limits};
use serde::Serialize;
use serde_json::value::RawValue;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Few, since a spout that has run dry may sleep in each, and its acks wait behind them.
const MOST_NEXTS: usize = 16;
/// A round that takes longer than this for each command is made smaller.
const QUICK: Duration = Duration::from_micros(500);
/// How long a call waits for an answer before it leaves that to the doorbell.
const BRIEFLY: Duration = Duration::from_millis(1);
const UNTIL_WOKEN: Duration = Duration::from_secs(1);
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub struct ShellSpout {
    settings: ShellSettings,
    keeper: Option<Keeper>,
    dialogue: Dialogue,
    is_active: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Command {
    Plain {
        command: &'static str,
        id: &'static str,
    },
    Outcome {
        command: &'static str,
        id: Box<RawValue>,
        /// A failed tuple, which is ours to replay if the child dies before it has answered.
        #[serde(skip)]
        owed: Option<Emit>,
    },
}

impl Command {
    fn plain(command: &'static str) -> Self {
        Self::Plain { command, id: "" }
    }

    fn into_owed(self) -> Option<Emit> {
        if let Self::Outcome { owed, .. } = self { owed } else { None }
    }
}

/// What has passed between the task and its present child.
#[derive(Default)]
struct Dialogue {
    is_lockstep: bool,
    /// The child's pending tuples, by our ids. Those are not used again by the next child.
    ids: HashMap<u64, Emit>,
    last_id: u64,
    queued: VecDeque<Command>,
    round: Option<Round>,
    /// How many times the next round asks for a tuple.
    nexts: usize,
    /// Whether the last round asked, and got none.
    is_dry: bool,
}

struct Round {
    began: Instant,
    commands: usize,
    unanswered: usize,
    nexts: usize,
    emits: usize,
    owed: Vec<Emit>,
}

impl From<ShellSettings> for ShellSpout {
    fn from(settings: ShellSettings) -> Self {
        let dialogue = Dialogue { is_lockstep: settings.is_lockstep(), ..Dialogue::default() };
        Self { settings, keeper: None, dialogue, is_active: false }
    }
}

impl ShellSpout {
    fn queue(&mut self, command: Command) {
        self.dialogue.queued.push_back(command);
        self.wake();
    }

    fn wake(&self) {
        self.keeper.iter().for_each(|keeper| keeper.launch.context.waker().wake());
    }

    /// False if the tuple is an earlier child's.
    fn tell(&mut self, command: &'static str, id: u64) -> bool {
        let Some((id, emit)) = self.dialogue.ids.remove(&id).and_then(|mut it| Some((it.id.take()?, it)))
        else {
            return false;
        };
        self.queue(Command::Outcome { command, id, owed: (command == "fail").then_some(emit) });
        true
    }

    /// Asks for that many tuples at most, if a round is due. It is an error while children keep failing.
    fn go_on(&mut self, most: usize, out: &mut SpoutOutput) -> Result<()> {
        let keeper = self.keeper.as_mut().context("the spout is not open")?;
        let revived = keeper.revive();
        let Some(child) = &mut keeper.child else { return revived };
        let outcome = self.dialogue.go_on(child, most, out);
        child.complain(|complaint| out.report(complaint));
        if let Some(death) = outcome.err().and_then(|why| keeper.bury(&why)) {
            out.report(anyhow!(death.report));
            self.dialogue.begin_again(&keeper.launch, out);
            self.dialogue.queued.extend(self.is_active.then(|| Command::plain("activate")));
        }
        Ok(())
    }
}

impl Spout for ShellSpout {
    fn declare(&self, declarer: &mut Declarer) {
        self.settings.declare(Kind::Spout, declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.keeper.insert(Keeper::new(Kind::Spout, &self.settings, context)?).revive()
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if std::mem::take(&mut self.dialogue.is_dry) {
            return Ok(Next::Idle);
        }
        let max_pending = self.keeper.as_ref().and_then(|keeper| keeper.launch.context.graph().max_pending);
        let room =
            max_pending.map_or(MOST_NEXTS, |most| (most as usize).saturating_sub(self.dialogue.ids.len()));
        self.go_on(room.max(1), out)
            .map_err(|why| if why.is::<InvalidInput>() { why } else { Unavailable::new(why).into() })?;
        let is_up = self.keeper.as_ref().is_some_and(|keeper| keeper.child.is_some());
        Ok(if is_up && self.dialogue.round.is_none() { Next::More } else { Next::After(UNTIL_WOKEN) })
    }

    fn flush(&mut self, out: &mut SpoutOutput) {
        let can_ask = |it: &Self| {
            it.dialogue.round.is_none() && it.keeper.as_ref().is_some_and(|it| it.child.is_some())
        };
        let could_ask = can_ask(self);
        // `next` tells of children that keep failing.
        self.go_on(0, out).ok();
        if can_ask(self) && !could_ask {
            self.wake();
        }
        let Some(keeper) = &self.keeper else { return };
        out.set_backlog(keeper.child.is_some() && self.dialogue.is_busy());
        keeper.wake_me(self.dialogue.has_room(out), None);
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.tell("ack", id);
        Ok(())
    }

    /// As in Storm, a replay is the child's business. Only for one that has died does the engine see to it.
    fn fail(&mut self, id: u64, _: FailCause) -> Result<OnFail> {
        Ok(if self.tell("fail", id) { OnFail::Forget } else { OnFail::Replay })
    }

    fn activate(&mut self) -> Result<()> {
        self.is_active = true;
        self.queue(Command::plain("activate"));
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.is_active = false;
        self.queue(Command::plain("deactivate"));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        let began = Instant::now();
        while let Some(child) = &mut keeper.child
            && self.dialogue.is_busy()
            && began.elapsed() < CLOSE_PATIENCE
            && self.dialogue.exchange(child, 0, BRIEFLY, None).is_ok()
        {}
        keeper.stop();
        Ok(())
    }
}

impl Dialogue {
    /// For a child that has died. From here on the engine replays what it had been told to.
    fn begin_again(&mut self, launch: &Launch, out: &mut SpoutOutput) {
        let fresh = Self { is_lockstep: self.is_lockstep, last_id: self.last_id, ..Self::default() };
        let Self { round, queued, .. } = std::mem::replace(self, fresh);
        let sent = round.into_iter().flat_map(|round| round.owed);
        for emit in sent.chain(queued.into_iter().filter_map(Command::into_owed)) {
            self.last_id += 1;
            let Ok(values) = &emit.values else { continue };
            if let Err(why) = out.emit_to(launch.destination(&emit), Tracking::Id(self.last_id), values) {
                out.report(why);
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.round.is_some() || !self.queued.is_empty()
    }

    /// A child that emits without end is held back by its pipe.
    fn has_room(&self, out: &SpoutOutput) -> bool {
        !out.is_blocked() && self.ids.len() < limits::SHELL_PENDING
    }

    /// An error is the end of the child.
    fn go_on(&mut self, child: &mut Child, mut most: usize, out: &mut SpoutOutput) -> Result<()> {
        ensure!(
            self.queued.len() <= 4 * limits::SHELL_PENDING,
            "emits without ever ending its command with `sync`"
        );
        let (began, patience) = (Instant::now(), if most > 0 { BRIEFLY } else { Duration::ZERO });
        while self.has_room(out) {
            let has_come = self.exchange(child, std::mem::take(&mut most), patience, Some(out))?;
            if !(has_come && self.is_busy()) || began.elapsed() > 2 * BRIEFLY {
                break;
            }
        }
        self.begin_round(child, 0);
        child.pipes.write()?;
        match self.has_room(out) {
            true => return child.check(self.round.is_some()),
            false => child.excuse(),
        }
        Ok(())
    }

    /// Writes and reads once. False if nothing has come. With no `out`, emits are dropped.
    fn exchange(
        &mut self,
        child: &mut Child,
        most: usize,
        patience: Duration,
        mut out: Option<&mut SpoutOutput>,
    ) -> Result<bool> {
        self.hear_all(child, out.as_deref_mut())?;
        self.begin_round(child, most);
        child.pipes.write()?;
        if self.round.is_some() && !patience.is_zero() {
            child.pipes.interest(true).wait(Some(patience), None);
        }
        let has_come = child.pipes.read()?;
        self.hear_all(child, out).map(|()| has_come)
    }

    fn begin_round(&mut self, child: &mut Child, most: usize) {
        let (told, nexts) = match (self.is_lockstep, self.queued.len()) {
            (true, 0) => (0, most.min(1)),
            (true, _) => (1, 0),
            (false, all) => (all, most.min(self.nexts.max(1))),
        };
        if self.round.is_none() && told + nexts > 0 {
            let all = self.queued.drain(..told).chain((0..nexts).map(|_| Command::plain("next")));
            let owed =
                all.inspect(|command| _ = child.pipes.send(command)).filter_map(Command::into_owed).collect();
            let (began, commands) = (Instant::now(), told + nexts);
            self.round = Some(Round { began, commands, unanswered: commands, nexts, emits: 0, owed });
        }
    }

    fn hear_all(&mut self, child: &mut Child, mut out: Option<&mut SpoutOutput>) -> Result<()> {
        while let Some(message) = child.message()? {
            match message {
                Message::Emit(emit) => self.emit(child, emit, out.as_deref_mut()),
                Message::Sync => {
                    child.has_started = true;
                    self.hear_sync();
                }
                _ => child.complaints.push(anyhow!("sent a command that only a bolt has")),
            }
        }
        Ok(())
    }

    /// pystorm sends one unasked after an error, so there may be no round.
    fn hear_sync(&mut self) {
        self.round.iter_mut().for_each(|round| round.unanswered -= 1);
        let ended = self.round.take_if(|round| round.unanswered == 0).filter(|round| round.nexts > 0);
        if let Some(Round { began, commands, nexts, emits, .. }) = ended {
            let keeps_up = emits >= nexts && began.elapsed() < QUICK * commands as u32;
            (self.nexts, self.is_dry) = (if keeps_up { MOST_NEXTS.min(2 * nexts) } else { 1 }, emits == 0);
        }
    }

    fn emit(&mut self, child: &mut Child, emit: Emit, out: Option<&mut SpoutOutput>) {
        self.round.iter_mut().for_each(|round| round.emits += 1);
        (child.last_error, self.last_id) = (None, self.last_id + 1);
        let tracking = if emit.id.is_some() { Tracking::Id(self.last_id) } else { Tracking::Off };
        let sent = out.context("the topology is stopping").and_then(|out| {
            if emit.asks_for_tasks {
                out.recipients();
            }
            out.emit_to(
                child.launch.destination(&emit),
                tracking,
                emit.values.as_ref().map_err(|why| anyhow!("{why}"))?,
            )?;
            Ok(if emit.asks_for_tasks { out.recipients() } else { &[] })
        });
        if emit.asks_for_tasks {
            child.pipes.send(&sent.as_deref().unwrap_or_default());
        }
        match sent {
            Ok(_) => self.ids.extend(emit.id.is_some().then_some((self.last_id, emit))),
            Err(why) => {
                child.complaints.push(why);
                self.queued.extend(emit.id.map(|id| Command::Outcome { command: "fail", id, owed: None }));
            }
        }
    }
}
