//! The spout assigns itself partitions and joins no group, so a task that is held back is not evicted, and
//! a partition's position can be in a checkpoint.

use super::keeper::{Books, Keeper};
use super::ledger::{Partition, State};
use super::{Cluster, Listener, Sasl, unusable};
use crate::message::{Read, Reader, text_or_bytes};
use crate::net::{self, Tls};
use anyhow::Context as _;
use pampero_formats::{Named, Parsing, Span};
use pampero_runtime::{Context, Declarer, Next, Positions, Result, Spout, SpoutOutput};
use pampero_topology::{InvalidInput, Value};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// A message wakes the task. This is for one that waits behind an event which nothing hears of.
const POLL_EVERY: Duration = Duration::from_millis(250);
/// For the last commit.
const CLOSING_TIME: Duration = Duration::from_secs(3);
/// The metadata that watermarks can be partitioned by.
const PARTITION: &str = "partition";

/// Reads Kafka topics, whose partitions are spread over the tasks, and emits each message as `value`, or with
/// `parse` as its fields. A partition is read from its saved position, or else the group's offset, or else its start.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSourceSettings {
    /// Some of the brokers, each as `HOST:PORT`.
    brokers: Vec<String>,
    /// The topics. One that does not exist yet is waited for.
    pub(super) topics: Vec<String>,
    /// The consumer group that offsets are committed to. No other consumer may be in it. The default is
    /// `pampero-TOPOLOGY-COMPONENT`.
    group: Option<String>,
    pub parse: Option<Parsing>,
    /// Fields to add. With `partition`, watermarks can follow each partition.
    #[serde(default)]
    metadata: Vec<Metadata>,
    /// What to do when the offset to go on from is gone, as after retention.
    #[serde(default)]
    pub(super) lost_offsets: LostOffsets,
    /// Whether to end at the messages that were the last when the task began.
    #[serde(default)]
    pub(super) stop_at_end: bool,
    /// How often to look for new partitions, and to measure the lag.
    #[serde(default = "Span::seconds::<5>")]
    pub(super) refresh: Span,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
    sasl: Option<Sasl>,
    /// Other settings of librdkafka.
    #[serde(default)]
    options: Named<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metadata {
    Topic,
    Partition,
    Offset,
    Key,
    Timestamp,
    Headers,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum LostOffsets {
    #[default]
    Fail,
    Skip,
}

impl KafkaSourceSettings {
    pub(super) fn cluster(&self) -> Cluster<'_> {
        Cluster { brokers: &self.brokers, tls: &self.tls, sasl: &self.sasl, options: &self.options }
    }
}

pub struct KafkaSource {
    settings: KafkaSourceSettings,
    open: Option<(Arc<Keeper>, Reader)>,
}

impl From<KafkaSourceSettings> for KafkaSource {
    fn from(settings: KafkaSourceSettings) -> Self {
        Self { settings, open: None }
    }
}

impl Spout for KafkaSource {
    fn declare(&self, declarer: &mut Declarer) {
        Reader::declare(
            Reader::new(self.settings.parse.as_ref(), &self.settings.metadata),
            declarer.rewinds(),
        );
        self.settings.cluster().declare(&self.settings.topics, declarer);
        self.settings
            .refresh
            .positive_millis("`refresh`")
            .err()
            .into_iter()
            .for_each(|why| _ = declarer.refuse(why));
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let settings = self.settings.clone();
        let reader = Reader::new(settings.parse.as_ref(), &settings.metadata).map_err(InvalidInput::new)?;
        let group = settings.group.clone().unwrap_or_else(|| crate::stable_name(context));
        let usual = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("queued.max.messages.kbytes", "16384"),
            // By default a full queue stops fetching for a second.
            ("fetch.queue.backoff.ms", "10"),
        ];
        let config = settings.cluster().config(&usual, context)?;
        let mut consumer: BaseConsumer<Listener> =
            config.create_with_context(Listener::default()).map_err(unusable)?;
        let (waker, task) = (context.waker(), (context.task_index(), context.task_count()));
        consumer.set_nonempty_callback(move || waker.wake());
        let (books, changed) = Default::default();
        let keeper = Arc::new(Keeper {
            consumer,
            books,
            changed,
            settings,
            task,
            has_checkpoints: context.has_checkpoints(),
            waker: context.waker(),
        });
        let saved = context.positions::<i64>()?.into_iter().filter_map(|(name, next)| {
            let (topic, number) = name.rsplit_once('/')?;
            let number = number.parse().ok().filter(|&number| number >= 0 && keeper.owns(topic, number))?;
            self.settings.topics.iter().any(|it| it == topic).then(|| Partition::new(topic, number, next))
        });
        keeper.books.lock().ledger.partitions = saved.collect();
        self.open = Some((keeper.clone(), reader));
        for work in [Keeper::keep_looking, Keeper::keep_committing] {
            let keeper = keeper.clone();
            let started = std::thread::Builder::new().name("kafka".to_owned()).spawn(move || work(&keeper));
            started.inspect_err(|_| _ = self.close())?;
        }
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let (keeper, reader) = self.open.as_ref().context("the spout is not open")?;
        let (polled, books) = (keeper.consumer.poll(Duration::ZERO), &mut *keeper.books.lock());
        if books.has_news {
            assign(keeper, books, out)?;
        }
        match polled {
            Some(Ok(message)) => emit(&message, books, reader, out),
            // The keeper finds out which partition it is, and what has been lost.
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                keeper.consumer.unassign()?;
                let assigned = books.ledger.partitions.iter_mut().filter(|it| it.state == State::Assigned);
                assigned.for_each(|partition| partition.state = State::Unchecked);
                keeper.changed.notify_all();
            }
            Some(Err(error)) => match error.rdkafka_error_code() {
                // It connects again by itself, and the keeper says so if that fails.
                Some(
                    RDKafkaErrorCode::BrokerTransportFailure
                    | RDKafkaErrorCode::AllBrokersDown
                    | RDKafkaErrorCode::Resolve,
                ) => {}
                _ => out.report(keeper.consumer.context().explain(super::plain(&error))),
            },
            None if keeper.consumer.context().take_call() => {}
            None => return idle(keeper, books, out),
        }
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.open.iter().for_each(|(keeper, _)| keeper.books.lock().ledger.ack(id));
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        let Some((keeper, _)) = &self.open else { return Ok(()) };
        let partitions = &keeper.books.lock().ledger.partitions;
        partitions.iter().try_for_each(|it| positions.set(format!("{}/{}", it.topic, it.number), it.next))
    }

    fn lag(&self) -> u64 {
        self.open.as_ref().map_or(0, |(keeper, _)| keeper.books.lock().ledger.lag())
    }

    fn close(&mut self) -> Result<()> {
        let Some((keeper, _)) = self.open.take() else { return Ok(()) };
        let mut books = keeper.books.lock();
        books.is_closing = true;
        keeper.changed.notify_all();
        keeper.changed.wait_while_for(&mut books, |books| !books.is_committed, CLOSING_TIME);
        Ok(())
    }
}

fn assign(keeper: &Keeper, books: &mut Books, out: &mut SpoutOutput) -> Result<()> {
    let mut list = TopicPartitionList::new();
    for partition in books.ledger.partitions.iter().filter(|it| it.state == State::Checked) {
        list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(partition.next))?;
        out.expect_partition(PARTITION, partition.number);
    }
    if list.count() > 0 {
        keeper.consumer.incremental_assign(&list)?;
    }
    // One that has unread messages is not idle, however long they take to come.
    for partition in
        books.ledger.partitions.iter().filter(|it| it.state == State::Assigned && it.next < it.high)
    {
        out.expect_partition(PARTITION, partition.number);
    }
    books
        .ledger
        .partitions
        .iter_mut()
        .filter(|it| it.state == State::Checked)
        .for_each(|it| it.state = State::Assigned);
    books.has_news = false;
    Ok(())
}

fn emit(message: &BorrowedMessage<'_>, books: &mut Books, reader: &Reader, out: &mut SpoutOutput) {
    let Some(place) = books.ledger.place(message.topic(), message.partition()) else { return };
    let partition = &mut books.ledger.partitions[place];
    if let Some(end) = partition.end.filter(|&end| message.offset() >= end) {
        return partition.next = partition.next.max(end);
    }
    let about = || {
        let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
        let headers = headers.map(|header| (header.key.to_owned(), header.value.map(text_or_bytes).into()));
        vec![
            ("topic", message.topic().into()),
            (PARTITION, message.partition().into()),
            ("offset", message.offset().into()),
            ("key", message.key().map(text_or_bytes).into()),
            ("timestamp", message.timestamp().to_millis().into()),
            ("headers", Value::Map(headers.collect())),
        ]
    };
    let id = books.ledger.read(place, message.offset());
    if let Read::Blank = reader.emit(id, message.payload(), about, out) {
        books.ledger.ack(id);
    }
}

fn idle(keeper: &Keeper, books: &mut Books, out: &mut SpoutOutput) -> Result<Next> {
    // A transaction's marker takes an offset, and is not delivered.
    let positions = keeper.consumer.position()?;
    for partition in books.ledger.partitions.iter_mut().filter(|it| it.state == State::Assigned) {
        let position =
            positions.find_partition(&partition.topic, partition.number).and_then(|it| it.offset().to_raw());
        partition.next = partition.next.max(position.unwrap_or(0).min(partition.end.unwrap_or(i64::MAX)));
        if partition.end.is_some_and(|end| partition.next >= end) {
            partition.state = State::Ended;
            out.end_partition(PARTITION, partition.number);
        }
    }
    let is_read = |it: &Partition| it.state == State::Ended || (it.is_gone() && it.next == 0);
    let has_ended = books.has_looked && books.ledger.partitions.iter().all(is_read);
    match &books.trouble {
        _ if keeper.settings.stop_at_end && has_ended => Ok(Next::Done),
        Some(error) => Err(crate::copy(error)),
        None => Ok(Next::After(POLL_EVERY)),
    }
}
