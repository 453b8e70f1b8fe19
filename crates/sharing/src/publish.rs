use crate::archive::{self, Archive, Extent};
use crate::journal::{self, Journal, Ring};
use crate::{Commons, now_ms};
use anyhow::Context as _;
use bytesize::ByteSize;
use pampero_formats::Span;
use pampero_proto::v1::{Block, Segment, StreamEnd, StreamHeader};
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Result, Staged, Transaction, Tuple};
use pampero_topology::{Archiving, Params, Rows, Sharing, Unavailable};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

const BLOCK_BYTES: usize = 64 << 10;
const BUFFERS: std::ops::RangeInclusive<ByteSize> = ByteSize::kib(1)..=ByteSize::gib(4);
/// The longest that readers can hold up the end of the input, and the closing of the task.
const COURTESY: Duration = Duration::from_secs(2);
const EXPIRY_INTERVALS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

/// Offers its input to other topologies, under a name. It never waits for them.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishSettings {
    /// The stream's name, which is unique in the cluster.
    stream: String,
    /// Keeps the stream, so that it can be replayed: `{}`, or `{retention: 7d, store: s3://BUCKET/PREFIX}`. It needs checkpoints.
    archive: Option<ArchiveSettings>,
    /// How much of the latest is kept in memory for readers that are behind. The default is `16MiB`.
    buffer: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct ArchiveSettings {
    /// A folder or `s3://BUCKET/PREFIX`. The default is the store of the topology's checkpoints.
    store: Option<String>,
    /// How long tuples are kept. The default is for ever.
    retention: Option<Span>,
}

impl PublishSettings {
    /// Makes the archive's folder absolute.
    pub fn place_in(&mut self, params: &Params) {
        self.archive
            .iter_mut()
            .flat_map(|it| &mut it.store)
            .for_each(|store| *store = params.location(store));
    }

    fn buffer(&self) -> Result<usize, String> {
        let Some(text) = &self.buffer else { return Ok(16 << 20) };
        let size =
            text.parse().ok().filter(|size| BUFFERS.contains(size)).map(|size: ByteSize| size.0 as usize);
        size.ok_or_else(|| format!("the `buffer` is `{text}`; give a size from 1KiB to 4GiB"))
    }
}

pub struct Publish {
    settings: PublishSettings,
    /// `None` where there is no cluster, as in a test.
    open: Option<Open>,
}

struct Open {
    commons: Arc<Commons>,
    component: String,
    journal: Arc<Journal>,
    filling: (Rows, u32),
    run: u64,
    time_ms: i64,
    refusal: Option<String>,
    has_finished: bool,
    keeping: Option<Keeping>,
}

struct Keeping {
    archive: Arc<Archive>,
    /// The last that was staged.
    last: Extent,
    labels: Vec<String>,
    unstaged: (Vec<Arc<Block>>, usize),
    _expiry: Option<AbortOnDropHandle<()>>,
}

impl From<PublishSettings> for Publish {
    fn from(settings: PublishSettings) -> Self {
        Self { settings, open: None }
    }
}

async fn keep_expiring(archive: Arc<Archive>, retention: Duration) {
    loop {
        tokio::time::sleep((retention / 10).clamp(EXPIRY_INTERVALS[0], EXPIRY_INTERVALS[1])).await;
        let (archive, before) = (
            archive.clone(),
            now_ms().saturating_sub_unsigned(retention.as_millis().try_into().unwrap_or(u64::MAX)),
        );
        // It stops once this task has.
        let (_wanted, waiting) = watch::channel(());
        if let Ok(Err(why)) =
            tokio::task::spawn_blocking(move || archive.expire(before, || waiting.has_changed().is_ok()))
                .await
        {
            tracing::warn!("old tuples are left in the archive for now: {why:#}");
        }
    }
}

impl Open {
    fn seal(&mut self) {
        if self.filling.1 == 0 {
            return;
        }
        self.time_ms = self.time_ms.max(now_ms());
        let ((rows, tuples), first) = (std::mem::take(&mut self.filling), self.journal.ring.borrow().head);
        let mut values = rows.into_bytes();
        values.shrink_to_fit();
        let block = Arc::new(Block { run: self.run, first, tuples, time_ms: self.time_ms, values });
        if let Some(Keeping { unstaged: (blocks, bytes), .. }) = &mut self.keeping {
            *bytes += journal::size(&block);
            blocks.push(block.clone());
        }
        self.journal.ring.send_modify(|ring| ring.push(block));
    }

    fn linger_until(&self, is_over: impl Fn(usize) -> bool) {
        let began = Instant::now();
        while !is_over(self.journal.readers.load(Ordering::Relaxed)) && began.elapsed() < COURTESY {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Bolt for Publish {
    fn declare(&self, declarer: &mut Declarer) {
        let PublishSettings { stream, archive, .. } = &self.settings;
        let archiving = archive.as_ref().map(|it| Archiving { store: it.store.clone() });
        declarer.shares(Sharing::Publishes { stream: stream.clone(), archive: archiving }).inputs_agree();
        declarer.single_task(
            "a stream has one writer, so that it has one order. Publish several streams to spread the load",
        );
        let too_short = archive.iter().flat_map(|it| it.retention).any(|it| it.0 < Duration::from_secs(1));
        let mistakes = [
            self.settings.buffer().err(),
            too_short.then(|| "the `retention` must be at least 1s".to_owned()),
        ];
        mistakes.iter().flatten().for_each(|why| _ = declarer.refuse(why));
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (Ok(commons), stream) = (Commons::of(context), &self.settings.stream) else { return Ok(()) };
        let outlet = commons.outlet(stream).context("the worker's orders leave the stream out")?;
        let (run, mut keeping, graph) = (fastrand::u64(..), None, context.graph());
        let (mut lineage, mut committed) = (run, None);
        if let Some(settings) = &self.settings.archive {
            let archive = Arc::new(Archive::at(outlet.archive));
            lineage = archive.open()?;
            // The archive is behind a checkpoint that is not published yet, and ahead of a savepoint.
            let (written, staged) =
                (archive.last()?.unwrap_or_default(), context.position::<Extent>(&archive.location)?);
            committed = Some(written.end);
            let last = staged.filter(|it| it.end > written.end).unwrap_or(written);
            let _expiry = settings
                .retention
                .map(|Span(retention)| commons.spawn(keep_expiring(archive.clone(), retention)));
            keeping =
                Some(Keeping { archive, last, labels: outlet.labels, unstaged: Default::default(), _expiry });
        }
        let inputs =
            graph.position(context.component()).into_iter().flat_map(|at| &graph.components[at].inputs);
        let fields = inputs
            .filter_map(|input| graph.source_of(input))
            .next()
            .map(|it| it.fields.clone())
            .unwrap_or_default();
        let (head, time_ms) = keeping.as_ref().map_or((0, 0), |it| (it.last.end, it.last.time_ms));
        let ring = watch::Sender::new(Ring::new(
            self.settings.buffer().map_err(anyhow::Error::msg)?,
            head,
            committed,
        ));
        let journal = Arc::new(Journal {
            header: StreamHeader { lineage, fields, started_ms: now_ms() },
            ring,
            readers: 0.into(),
        });
        commons.journals.lock().insert(stream.clone(), journal.clone());
        let component = context.component().to_owned();
        self.open = Some(Open {
            commons,
            component,
            journal,
            filling: Default::default(),
            run,
            time_ms,
            refusal: None,
            has_finished: false,
            keeping,
        });
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        if let Some(open) = &mut self.open {
            if open.filling.1 == 0 {
                (open.refusal, open.has_finished) = (open.commons.refusal(&open.component), false);
            }
            open.refusal.iter().try_for_each(|why| Err(Unavailable::new(why)))?;
            open.filling.0.push(input.values());
            open.filling.1 += 1;
            if open.filling.0.size() >= BLOCK_BYTES {
                open.seal();
            }
        }
        out.ack(input);
        Ok(())
    }

    fn flush(&mut self, _: &mut BoltOutput) -> Result<()> {
        self.open.iter_mut().for_each(Open::seal);
        Ok(())
    }

    fn prepare(&mut self, transaction: &mut Transaction, _: &mut BoltOutput) -> Result<()> {
        self.open.iter_mut().for_each(Open::seal);
        let Some(Open { keeping: Some(keeping), journal, .. }) = &mut self.open else { return Ok(()) };
        let (blocks, _) = std::mem::take(&mut keeping.unstaged);
        if let Some(latest) = blocks.last() {
            keeping.last = keeping.last.next(journal::end_of(latest), latest.time_ms);
            let blocks = blocks.into_iter().map(Arc::unwrap_or_clone).collect();
            let segment =
                Segment { fields: journal.header.fields.clone(), labels: keeping.labels.clone(), blocks };
            transaction.stage(keeping.archive.location_of(&keeping.last), archive::encode(&segment));
        }
        transaction.set_position(&keeping.archive.location, &keeping.last)
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        let Some(Open { keeping: Some(Keeping { archive, .. }), journal, .. }) = &self.open else {
            return Ok(());
        };
        archive.put(staged.partition(), staged.output().to_vec())?;
        let end = archive.extent_at(staged.partition()).map(|it| it.end);
        journal.ring.send_modify(|ring| ring.committed = ring.committed.max(end));
        Ok(())
    }

    fn unstaged_bytes(&self) -> usize {
        self.open.iter().flat_map(|it| &it.keeping).map(|it| it.unstaged.1).sum()
    }

    /// Without an archive, a short input could be over before its subscribers had found it.
    fn finish(&mut self, _: &mut BoltOutput) -> Result<()> {
        if let Some(open) = &mut self.open {
            open.seal();
            open.has_finished = true;
            let expected = open.commons.outlet(&self.settings.stream).map_or(0, |it| it.subscribers as usize);
            open.linger_until(|readers| open.keeping.is_some() || readers >= expected);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if let Some(mut open) = self.open.take() {
            open.seal();
            let end = if open.has_finished { StreamEnd::Finished } else { StreamEnd::Closed };
            open.journal.ring.send_modify(|ring| ring.end = Some(end));
            open.commons.journals.lock().retain(|_, journal| !Arc::ptr_eq(journal, &open.journal));
            open.linger_until(|readers| open.keeping.is_some() || readers == 0);
        }
        Ok(())
    }
}
