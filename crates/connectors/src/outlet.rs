//! The bolt for a sink that takes batches. A batch is what has come while the last was being written.

use crate::background::Background;
use crate::net::within;
use anyhow::{Context as _, anyhow};
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Handle, Result, Tuple};
use std::time::Duration;

pub const MOST_IN_A_BATCH: usize = 1000;
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(20);

/// The items of a batch that will never be taken, each by its position and with the reason.
pub type Rejected = Vec<(usize, String)>;

pub trait Sink: 'static {
    type Item;

    fn declare(&self, declarer: &mut Declarer);

    /// It does not connect, since the peer may be down.
    fn open(&mut self, context: &Context) -> Result<()>;

    /// Its name in messages.
    fn peer(&self) -> String;

    /// An error sets the tuple aside.
    fn encode(&mut self, input: &Tuple<'_>, now: i64) -> Result<Self::Item, String>;

    /// After an error or a timeout it is given the same items again. It takes its connection out of `self`
    /// and puts it back on success, so that one in an unknown state is not used again.
    fn write(&mut self, items: &mut [Self::Item]) -> impl Future<Output = Result<Rejected>>;
}

pub struct Outlet<S: Sink> {
    pub(crate) sink: S,
    items: Vec<S::Item>,
    held: Vec<Handle>,
    background: Option<Background>,
}

impl<S: Sink> From<S> for Outlet<S> {
    fn from(sink: S) -> Self {
        Self { sink, items: Vec::new(), held: Vec::new(), background: None }
    }
}

impl<S: Sink> Outlet<S> {
    pub(crate) fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut S, &mut [S::Item]) -> Result<T>,
    ) -> Result<T> {
        let (background, count) =
            (self.background.as_ref().context("the bolt is not open")?, self.items.len());
        let outcome =
            background.block_on(work(&mut self.sink, &mut self.items[..count.min(MOST_IN_A_BATCH)]));
        outcome.map_err(|error| crate::trouble(&self.sink.peer(), &error))
    }
}

impl<S: Sink> Bolt for Outlet<S> {
    fn declare(&self, declarer: &mut Declarer) {
        self.sink.declare(declarer.sets_aside());
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.background = Some(Background::start()?);
        self.sink.open(context)
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        match self.sink.encode(&input, out.now()) {
            Ok(item) => {
                self.items.push(item);
                self.held.push(out.hold(input));
            }
            Err(why) => out.set_aside(input, anyhow!(why)),
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        while let Some(oldest) = self.held.first() {
            let count = self.held.len().min(MOST_IN_A_BATCH);
            if count < self.held.len() {
                out.reset_timeout(oldest);
            }
            let rejected = self.run(async |sink, items| within(WRITE_TIMEOUT, sink.write(items)).await)?;
            self.items.drain(..count);
            for (at, input) in self.held.drain(..count).enumerate() {
                match rejected.iter().find(|(position, _)| *position == at) {
                    Some((_, why)) => out.set_aside(input, anyhow!("{} refuses it: {why}", self.sink.peer())),
                    None => out.ack(input),
                }
            }
        }
        Ok(())
    }
}
