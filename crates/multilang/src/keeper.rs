//! Keeps one child running for a task, and spaces out its restarts.

use crate::ShellSettings;
use crate::child::{Child, Death};
use crate::doorbell::Doorbell;
use crate::input::Input;
use crate::launch::Launch;
use crate::message::Message;
use crate::pipes::Interest;
use anyhow::{Error, Result, anyhow, ensure};
use pampero_runtime::Context;
use pampero_topology::{InvalidInput, Kind};
use std::rc::Rc;
use std::time::{Duration, Instant};

const BACK_OFF: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(5);
/// A child that has lived this long is restarted as if none had failed before it.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);
/// Deaths in a row after which the topology is shown as failing.
const FAILING_AFTER: u32 = 3;
const STARTING_LOOK: Duration = Duration::from_millis(100);

pub struct Keeper {
    pub launch: Rc<Launch>,
    pub child: Option<Child>,
    kind: Kind,
    doorbell: Doorbell,
    /// When the child started, or the next may.
    since: Instant,
    failures: u32,
    last_was_killed: bool,
    /// Why the topology is failing, until a child has started.
    trouble: Option<Result<String, InvalidInput>>,
}

/// For a wait that holds the task's thread: the spouts upstream pause, so that their trees do not time out.
struct Waiting<'a> {
    context: &'a Context,
    told: Instant,
    has_paused: bool,
}

impl<'a> Waiting<'a> {
    fn new(context: &'a Context) -> Self {
        Self { context, told: Instant::now(), has_paused: false }
    }

    fn go_on(&mut self) -> Result<()> {
        if self.told.elapsed() >= Duration::from_millis(500) {
            (self.told, self.has_paused) = (Instant::now(), true);
            self.context.pause_spouts(true);
        }
        self.context.keep_waiting()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.has_paused {
            self.context.pause_spouts(false);
        }
    }
}

impl Keeper {
    pub fn new(kind: Kind, settings: &ShellSettings, context: &Context) -> Result<Self> {
        let mut waiting = Waiting::new(context);
        let launch = Launch::prepare(settings, context, &mut || waiting.go_on())?.into();
        let doorbell = Doorbell::start(context.waker())?;
        Ok(Self {
            launch,
            child: None,
            kind,
            doorbell,
            since: Instant::now(),
            failures: 0,
            last_was_killed: false,
            trouble: None,
        })
    }

    /// Starts a child if there is none and one is due, and waits for it. A bolt's has been sent one heartbeat.
    /// It is an error while children keep failing.
    pub fn revive(&mut self) -> Result<()> {
        if self.child.is_none() && Instant::now() >= self.since {
            match self.start() {
                Ok(child) => (self.child, self.since, self.trouble) = (Some(child), Instant::now(), None),
                Err(why) => {
                    self.back_off();
                    self.trouble =
                        Some(why.downcast::<InvalidInput>().map_or_else(|why| Ok(format!("{why:#}")), Err));
                }
            }
        }
        match self.trouble.clone() {
            None => Ok(()),
            Some(trouble) => Err(anyhow!(trouble?)),
        }
    }

    fn start(&self) -> Result<Child> {
        let mut child = Child::spawn(&self.launch)?;
        match self.greet(&mut child) {
            Ok(()) => Ok(child),
            Err(why) => Err(anyhow!(child.bury(&why).report)),
        }
    }

    fn greet(&self, child: &mut Child) -> Result<()> {
        let mut waiting = Waiting::new(&self.launch.context);
        ensure!(matches!(Self::hear(child, &mut waiting)?, Message::Pid), "did not begin with its pid");
        // Most libraries give the pid before they run the component's own start-up.
        if self.kind == Kind::Bolt {
            child.pipes.send(&Input::HEARTBEAT);
            child.unheeded = Some(Self::hear(child, &mut waiting)?);
        }
        Ok(())
    }

    fn hear(child: &mut Child, waiting: &mut Waiting<'_>) -> Result<Message> {
        loop {
            if let Some(message) = child.message()? {
                return Ok(message);
            }
            // A child that prints for ever must not fill our memory.
            child.complaints.truncate(10);
            waiting.go_on()?;
            child.check(true)?;
            child.pipes.write()?;
            child.pipes.interest(true).wait(Some(STARTING_LOOK), None);
            child.pipes.read()?;
        }
    }

    /// For a child that has got work done, and so is not in a crash loop.
    pub fn forgive(&mut self) {
        self.failures = 0;
    }

    pub fn bury(&mut self, why: &Error) -> Option<Death> {
        let mut death = self.child.take()?.bury(why);
        // Kills in a row are more likely the kernel's, for want of memory, than an operator's.
        let last_was_killed = std::mem::replace(&mut self.last_was_killed, death.was_killed);
        death.was_killed &= !last_was_killed;
        if self.since.elapsed() >= HEALTHY_AFTER {
            self.forgive();
        }
        self.back_off();
        self.trouble = (self.failures >= FAILING_AFTER).then(|| Ok(death.report.clone()));
        Some(death)
    }

    fn back_off(&mut self) {
        self.since = Instant::now() + BACK_OFF.end.min(BACK_OFF.start * (1 << self.failures.min(8)));
        self.failures = self.failures.saturating_add(1);
    }

    /// Has the task woken when the child needs it or the next is due, and at the latest at `at`.
    pub fn wake_me(&self, reads: bool, at: Option<Instant>) {
        let (interest, due) = match &self.child {
            None => (Interest::default(), self.since),
            Some(child) => (
                child.pipes.interest(reads),
                Instant::now() + Duration::from_secs(1).min(self.launch.timeout / 4),
            ),
        };
        self.doorbell.set(interest, at.map_or(due, |at| at.min(due)));
    }

    pub fn stop(&mut self) {
        // The doorbell has to let go of the child's input for that to close.
        self.doorbell.set(Interest::default(), Instant::now() + HEALTHY_AFTER);
        self.child.take().into_iter().for_each(Child::stop);
    }
}
