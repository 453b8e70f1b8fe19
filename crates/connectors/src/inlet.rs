//! The spout for a source that pushes messages, and wants to hear when each is done.

use crate::background::Background;
use crate::message::{About, Read, Reader, set_aside};
use anyhow::Context as _;
use pampero_runtime::{Context, Declarer, Error, Next, Result, Spout, SpoutOutput, Waker};
use pampero_topology::InvalidInput;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// For messages that have come and have not been emitted.
const ROOM_BYTES: usize = 32 << 20;
const BYTES_FOR_EACH: usize = 512;
const RECONNECT_AFTER: std::ops::Range<Duration> = Duration::from_millis(50)..Duration::from_secs(2);
/// For the last acks to reach the source.
const CLOSING_TIME: Duration = Duration::from_secs(3);

pub trait Source: 'static {
    fn reader(&self) -> Result<Reader, String>;

    fn declare(&self, declarer: &mut Declarer);

    /// How many messages the source sends before it waits for acks.
    fn window(&self) -> usize {
        usize::MAX
    }

    /// The future runs until the feed is closing.
    fn start(&self, context: &Context, feed: Feed) -> Result<impl Future<Output = ()> + Send + 'static>;
}

/// Called once a message is processed, with the reason if it was set aside. It is dropped uncalled if the
/// spout closes first.
pub type Receipt = Box<dyn FnOnce(Option<String>) + Send>;

pub struct Message {
    pub payload: Vec<u8>,
    /// Why it is no record, if the source can tell.
    pub flaw: Option<String>,
    pub about: About,
    pub receipt: Receipt,
}

/// A source's way to its spout.
#[derive(Clone)]
pub struct Feed {
    /// `room` is its bound.
    messages: mpsc::UnboundedSender<(Message, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    trouble: Arc<Mutex<Option<Error>>>,
    waker: Waker,
    pub closing: CancellationToken,
}

impl Feed {
    /// Waits while the spout is behind.
    pub async fn deliver(&self, message: Message) {
        let cost = ROOM_BYTES.min(message.payload.len() + BYTES_FOR_EACH) as u32;
        if let Ok(room) = self.room.clone().acquire_many_owned(cost).await {
            self.messages.send((message, room)).ok();
            self.waker.wake();
        }
    }

    pub fn connected(&self) {
        *self.trouble.lock() = None;
    }

    /// Begins a session anew whenever one fails, with back-off.
    pub async fn keep_up<F: Future<Output = Result<()>>>(&self, peer: &str, session: impl Fn() -> F) {
        let mut wait = RECONNECT_AFTER.start;
        loop {
            let began = Instant::now();
            let Err(error) = session().await else { break };
            *self.trouble.lock() = Some(crate::trouble(peer, &error));
            let has_lasted = began.elapsed() > RECONNECT_AFTER.end;
            wait = if has_lasted { RECONNECT_AFTER.start } else { RECONNECT_AFTER.end.min(wait * 2) };
            self.waker.wake();
            if self.closing.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                break;
            }
        }
    }
}

pub struct Inlet<S> {
    source: S,
    open: Option<Open>,
}

struct Open {
    reader: Reader,
    messages: mpsc::UnboundedReceiver<(Message, OwnedSemaphorePermit)>,
    feed: Feed,
    unacked: HashMap<u64, (Receipt, Option<String>)>,
    next_id: u64,
    running: JoinHandle<()>,
    background: Background,
}

impl<S: Source> From<S> for Inlet<S> {
    fn from(source: S) -> Self {
        Self { source, open: None }
    }
}

impl<S: Source> Spout for Inlet<S> {
    fn declare(&self, declarer: &mut Declarer) {
        Reader::declare(self.source.reader(), declarer);
        self.source.declare(declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (reader, background) = (self.source.reader().map_err(InvalidInput::new)?, Background::start()?);
        let ((sender, messages), room) = (mpsc::unbounded_channel(), Semaphore::new(ROOM_BYTES).into());
        let (trouble, waker, closing) = (Arc::default(), context.waker(), CancellationToken::new());
        let feed = Feed { messages: sender, room, trouble, waker, closing };
        let current = background.enter();
        let running = tokio::spawn(self.source.start(context, feed.clone())?);
        drop(current);
        self.open =
            Some(Open { reader, messages, feed, unacked: HashMap::new(), next_id: 0, running, background });
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let open = self.open.as_mut().context("the spout is not open")?;
        // Looked at first, so that nothing can come between this and the end.
        let has_ended = open.running.is_finished();
        let Ok((Message { payload, flaw, about, receipt }, _room)) = open.messages.try_recv() else {
            return match &*open.feed.trouble.lock() {
                Some(error) => Err(crate::copy(error)),
                None if has_ended => anyhow::bail!("its connection's task has stopped"),
                None => Ok(Next::After(Duration::MAX)),
            };
        };
        open.next_id += 1;
        let read = match flaw {
            Some(why) => set_aside(open.next_id, Some(&payload), about, anyhow::anyhow!(why), out),
            None => open.reader.emit(open.next_id, Some(&payload), || about.clone(), out),
        };
        match read {
            Read::Emitted => _ = open.unacked.insert(open.next_id, (receipt, None)),
            Read::SetAside(why) => _ = open.unacked.insert(open.next_id, (receipt, Some(why))),
            Read::Blank => receipt(None),
        }
        // At half, so that the rest of the window can flow while the checkpoint is taken.
        if open.unacked.len() >= self.source.window().div_ceil(2) {
            out.request_checkpoint();
        }
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.open
            .iter_mut()
            .filter_map(|open| open.unacked.remove(&id))
            .for_each(|(receipt, why)| receipt(why));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Open { messages, feed, unacked, running, background, .. }) = self.open.take() else {
            return Ok(());
        };
        feed.room.close();
        drop((messages, unacked));
        feed.closing.cancel();
        background.block_on(async { tokio::time::timeout(CLOSING_TIME, running).await }).ok();
        Ok(())
    }
}
