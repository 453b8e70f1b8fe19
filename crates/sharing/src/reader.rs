//! Fetches a stream for a `subscribe` spout: from its publisher while that has what comes next, and otherwise
//! from its archive.

use crate::Commons;
use crate::archive::Archive;
use crate::journal::end_of;
use crate::position::{Place, Position};
use anyhow::{Context as _, anyhow, ensure};
use pampero_proto::net::{self, Expect};
use pampero_proto::v1::streams_client::StreamsClient;
use pampero_proto::v1::{Block, Feed, FollowRequest, StreamEnd, StreamHeader, StreamNews};
use pampero_runtime::{Result, Waker};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tonic::{Status, Streaming};

const RETRY_WAIT: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_secs(1);
/// A publisher that moves is away for less than this.
const QUIET_OUTAGE: Duration = Duration::from_secs(10);

/// A publisher with no archive that has moved or gone may still have its last tuples to give.
const LAST_WORDS: Duration = Duration::from_secs(3);
/// With messages of 256 KiB, that is 64 MiB.
const LAST_NEWS: usize = 256;

pub enum Piece {
    /// `before` is the place without it.
    Block {
        fields: Arc<[String]>,
        block: Block,
        before: Place,
        committed: u64,
    },
    Place(Place),
    /// With whether that is the exact number, and not the least.
    Missed(u64, bool),
    /// Why nothing has come for a while, or `None` once that is over.
    Trouble(Option<String>),
    End,
}

pub struct Reader {
    pub commons: Arc<Commons>,
    pub component: String,
    pub stream: String,
    pub committed_only: bool,
    pub follows: bool,
    /// That which the spout will have once it has had every piece.
    pub position: Position,
    pub pieces: mpsc::Sender<Piece>,
    pub waker: Waker,
    /// The furthest offset that is known to exist.
    pub head: Arc<AtomicU64>,
}

/// What it remembers from one attempt to the next.
#[derive(Default)]
struct Memory {
    archive: Option<Arc<Archive>>,
    /// Whether it had all of the last run, which closed in order, or has said that it did not.
    had_all: bool,
    has_finished: bool,
    /// Whether the last attempt reached the publisher.
    connected: bool,
}

impl Reader {
    pub async fn run(mut self) {
        let (mut memory, mut wait, mut failing_since, mut told) =
            (Memory::default(), RETRY_WAIT.start, None, None);
        while !memory.has_finished || self.follows {
            let (feed, before) = (self.commons.feed(&self.component, &self.stream), self.position);
            let (superseded, changed) =
                (self.until_changed(feed.clone(), true), self.until_changed(feed.clone(), false));
            // The spout looks for a refusal whenever it has nothing to emit. A later one ends this round.
            self.waker.wake();
            let outcome = tokio::select! {
                outcome = self.attempt(feed.as_ref(), &mut memory, &mut told) => outcome,
                () = superseded => Ok(()),
            };
            if self.position != before || std::mem::take(&mut memory.connected) {
                (wait, failing_since) = (RETRY_WAIT.start, None);
            }
            let is_lasting = failing_since.get_or_insert_with(Instant::now).elapsed() >= QUIET_OUTAGE;
            match outcome {
                Ok(()) => failing_since = None,
                Err(why) if is_lasting || why.is::<pampero_topology::InvalidInput>() => {
                    self.tell(&mut told, Some(format!("{why:#}"))).await
                }
                Err(why) => tracing::debug!("cannot read `{}`: {why:#}", self.stream),
            }
            wait = if tokio::time::timeout(wait, changed).await.is_ok() {
                RETRY_WAIT.start
            } else {
                RETRY_WAIT.end.min(wait * 2)
            };
        }
        self.send(Piece::End).await;
    }

    /// Returns when the orders say something else of the stream. With `patient`, only a refusal counts for one that
    /// has no archive.
    fn until_changed(&self, known: Option<Feed>, patient: bool) -> impl Future<Output = ()> + use<> {
        let (commons, component, stream) =
            (self.commons.clone(), self.component.clone(), self.stream.clone());
        let (mut orders, refusal) = (commons.orders.subscribe(), commons.refusal(&component));
        let is_awaited = patient && known.as_ref().is_some_and(|it| it.archive.is_empty());
        async move {
            while (is_awaited || commons.feed(&component, &stream) == known)
                && commons.refusal(&component) == refusal
            {
                orders.changed().await.ok();
            }
        }
    }

    async fn send(&self, piece: Piece) {
        self.pieces.send(piece).await.ok();
        self.waker.wake();
    }

    async fn tell(&self, told: &mut Option<String>, trouble: Option<String>) {
        if *told != trouble {
            self.send(Piece::Trouble(trouble.clone())).await;
            *told = trouble;
        }
    }

    /// It may be dropped wherever it waits: the position changes only after a piece is sent.
    async fn attempt(
        &mut self,
        feed: Option<&Feed>,
        memory: &mut Memory,
        told: &mut Option<String>,
    ) -> Result<()> {
        let Some(feed) = feed else {
            if self.commons.refusal(&self.component).is_none() {
                tracing::info!("waiting for a topology to publish `{}`", self.stream);
                // An archive's stream stays listed, so this one had none.
                if let Some(place) =
                    self.position.place.filter(|_| memory.archive.is_none() && !memory.had_all)
                {
                    self.send(Piece::Missed(
                        self.head.load(Ordering::Relaxed).saturating_sub(place.seen),
                        false,
                    ))
                    .await;
                    memory.had_all = true;
                }
            }
            self.tell(told, None).await;
            return std::future::pending().await;
        };
        if !feed.archive.is_empty() {
            let known = memory.archive.take().filter(|it| it.location == feed.archive);
            let archive = memory
                .archive
                .insert(known.unwrap_or_else(|| Archive::at(feed.archive.clone()).into()))
                .clone();
            self.catch_up(&archive, feed).await?;
            memory.has_finished = feed.finished;
            if feed.address.is_empty() {
                self.tell(told, None).await;
                return Ok(());
            }
        }
        self.follow(feed, memory, told)
            .await
            .with_context(|| format!("cannot reach the publisher of `{}`", self.stream))
    }

    /// Begins on another archive or run.
    async fn move_to(&mut self, place: Place, had_all: bool) {
        if let Some(old) = self.position.place.filter(|_| !had_all) {
            self.send(Piece::Missed(self.head.load(Ordering::Relaxed).saturating_sub(old.seen), false)).await;
            self.position.place = None;
        }
        self.send(Piece::Place(place)).await;
        self.position.place = Some(place);
        self.head.store(place.seen, Ordering::Relaxed);
    }

    /// Tells of the tuples from `next` up to `first`, if there are any, and returns the place then.
    async fn skip(&mut self, next: u64, first: u64) -> Result<Place> {
        let mut place = self.position.place.context("a block came before the stream's header")?;
        if first > next {
            let missed = first.saturating_sub(next.max(place.seen));
            place.settle(first);
            let [one, other] = [self.pieces.reserve().await?, self.pieces.reserve().await?];
            one.send(Piece::Missed(missed, true));
            other.send(Piece::Place(place));
            self.waker.wake();
            self.position.place = Some(place);
        }
        Ok(place)
    }

    /// `next` is the offset that the block should begin at, or before.
    async fn take(&mut self, fields: &Arc<[String]>, block: Block, next: u64, committed: u64) -> Result<()> {
        let mut place = self.skip(next, block.first).await?;
        let (before, is_wanted) = (place, block.time_ms >= self.position.since_ms);
        place.reach(block.run, end_of(&block), committed);
        self.send(if is_wanted {
            Piece::Block { fields: fields.clone(), block, before, committed }
        } else {
            Piece::Place(place)
        })
        .await;
        self.position.place = Some(place);
        Ok(())
    }

    /// Reads to the archive's end.
    async fn catch_up(&mut self, archive: &Arc<Archive>, feed: &Feed) -> Result<()> {
        let missing = || {
            anyhow!(
                "there is no archive at {}; its store has to be one that every host shares",
                archive.location
            )
        };
        let (lineage, since_ms) =
            (ask(archive, Archive::lineage).await?.ok_or_else(missing)?, self.position.since_ms);
        let end = ask(archive, Archive::last).await?.map_or(0, |last| last.end);
        if self.position.place.is_none_or(|place| place.lineage != lineage) {
            let first = ask(archive, move |it| it.from(0, since_ms)).await?.first().map(|it| it.first);
            self.move_to(Place::at(lineage, first.unwrap_or(end)), false).await;
        } else if self.position.place.is_some_and(|place| place.safe > end) {
            // Someone has removed the last files, and their offsets will be used again.
            self.move_to(Place::at(lineage, end), false).await;
        }
        self.head.fetch_max(end, Ordering::Relaxed);
        let safe = |position: Position| position.place.map_or(0, |place| place.safe);
        while safe(self.position) < end {
            let from = safe(self.position);
            for extent in ask(archive, move |it| it.from(from, 0)).await? {
                let after = extent.end;
                let Some(segment) = ask(archive, move |it| it.read(&extent)).await? else {
                    self.skip(safe(self.position), after).await?;
                    continue;
                };
                if let Some(label) = segment.labels.iter().find(|label| !feed.labels.contains(label)) {
                    let why = format!(
                        "part of the archive of `{}` has the label `{label}`, which `{}` was not submitted with",
                        self.stream, self.component
                    );
                    return Err(pampero_topology::InvalidInput::new(why).into());
                }
                let fields = segment.fields.into();
                for block in segment.blocks {
                    self.take(&fields, block, safe(self.position), u64::MAX).await?;
                }
            }
            ensure!(safe(self.position) > from, "the archive {} has lost its last segment", archive.location);
        }
        Ok(())
    }

    /// Reads until the publisher has no more for it.
    async fn follow(&mut self, feed: &Feed, memory: &mut Memory, told: &mut Option<String>) -> Result<()> {
        ensure!(!feed.address.is_empty(), "it has no worker");
        let (lineage, mut next) = self.position.place.map_or((0, 0), |place| (place.lineage, place.safe));
        let (stream, topology_id) = (self.stream.clone(), self.commons.topology_id.clone());
        let request =
            FollowRequest { stream, topology_id, lineage, offset: next, committed_only: self.committed_only };
        let line =
            net::connect(&feed.address, &self.commons.security, Expect::WorkerOf(feed.publisher.clone()))
                .await?;
        let (mut client, failed) =
            (StreamsClient::new(line).max_decoding_message_size(net::MOST_MESSAGE_BYTES), |status| {
                anyhow!(net::explain(&status))
            });
        let incoming =
            tokio::time::timeout(QUIET_OUTAGE, client.follow(request)).await?.map_err(failed)?.into_inner();
        let ((sender, mut news), mut fields) = (mpsc::channel(LAST_NEWS), Arc::default());
        let leaving = self.until_changed(Some(feed.clone()), false);
        let _pump = self.commons.spawn(pump(incoming, sender, leaving));
        while let Some(StreamNews { header, blocks, committed, head, end }) =
            news.recv().await.unwrap_or(Ok(None)).map_err(failed)?
        {
            if let Some(StreamHeader { lineage: theirs, fields: names, started_ms }) = header {
                fields = names.into();
                if theirs != lineage {
                    ensure!(
                        feed.archive.is_empty(),
                        "it writes to another archive than the one at {} here",
                        feed.archive
                    );
                    // What a run had dropped before it was wanted has not been missed.
                    let is_all_wanted = self.position.place.is_some() || started_ms >= self.position.since_ms;
                    next = if is_all_wanted { 0 } else { blocks.first().map_or(head, |it| it.first) };
                    self.move_to(Place::at(theirs, next), memory.had_all).await;
                }
                (memory.had_all, memory.connected) = (false, end != Some(StreamEnd::Behind.into()));
                self.tell(told, None).await;
            }
            self.head.store(if self.committed_only { committed } else { head }, Ordering::Relaxed);
            for block in blocks {
                let expected = std::mem::replace(&mut next, end_of(&block));
                self.take(&fields, block, expected, committed).await?;
            }
            if let Some(mut place) = self.position.place.filter(|place| place.safe < next.min(committed)) {
                place.settle(next.min(committed));
                self.send(Piece::Place(place)).await;
                self.position.place = Some(place);
            }
            if let Some(end) = end {
                memory.had_all = feed.archive.is_empty();
                memory.has_finished = memory.had_all && end == StreamEnd::Finished as i32;
                return Ok(());
            }
        }
        Err(anyhow!("it closed the stream"))
    }
}

async fn ask<T: Send + 'static>(
    archive: &Arc<Archive>,
    question: impl FnOnce(&Archive) -> Result<T> + Send + 'static,
) -> Result<T> {
    let archive = archive.clone();
    spawn_blocking(move || question(&archive)).await?
}

/// Passes news on one at a time. Once the publisher is `leaving`, it takes all that it still can get.
async fn pump(
    mut incoming: Streaming<StreamNews>,
    news: mpsc::Sender<Result<Option<StreamNews>, Status>>,
    leaving: impl Future<Output = ()>,
) {
    let mut pass_on = async |room: usize| {
        while news.reserve_many(room).await.is_ok() {
            let message = incoming.message().await;
            let is_last = !matches!(message, Ok(Some(_)));
            if news.try_send(message).is_err() || is_last {
                break;
            }
        }
    };
    tokio::select! {
    () = pass_on(LAST_NEWS) => return,
    () = leaving => {}
    }
    tokio::time::timeout(LAST_WORDS, pass_on(1)).await.ok();
}
