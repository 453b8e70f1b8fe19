use super::{Server, judge};
use crate::inlet::{Feed, Message, Source};
use crate::message::Reader;
use crate::net::{self, Address, Tls};
use pampero_formats::{Parsing, Span, to_text};
use pampero_runtime::{Context, Declarer, Result, Secret};
use pampero_topology::{Value, limits};
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::Notify;

const MOST_IN_A_READ: usize = 500;
const BLOCK_MS: u64 = 1000;

/// Reads a Redis stream in a consumer group, and acknowledges an entry once it is processed. It emits the
/// entry as `value`, a JSON object of strings, or with `parse` as its fields.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedisSource {
    /// The server.
    server: Address,
    /// The stream's key.
    stream: String,
    /// The consumer group, which is made at the stream's start if need be. The default is
    /// `pampero-TOPOLOGY-COMPONENT`.
    group: Option<String>,
    /// The one field of an entry that has the record.
    field: Option<String>,
    pub parse: Option<Parsing>,
    /// Fields to add.
    #[serde(default)]
    metadata: Vec<Metadata>,
    /// How many entries a task may have unacknowledged.
    #[serde(default = "crate::number::<10_000>")]
    in_flight: u32,
    /// An entry that another consumer has left unacknowledged for this long is taken over.
    #[serde(default = "Span::seconds::<60>")]
    claim_after: Span,
    /// The database's number.
    #[serde(default)]
    db: u32,
    /// The name to log in with.
    username: Option<String>,
    /// The password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Metadata {
    EntryId,
}

impl Source for RedisSource {
    fn reader(&self) -> Result<Reader, String> {
        Reader::new(self.parse.as_ref(), &self.metadata)
    }

    fn declare(&self, declarer: &mut Declarer) {
        self.claim_after
            .positive_millis("`claim_after`")
            .err()
            .into_iter()
            .for_each(|why| _ = declarer.refuse(why));
        if !(1..=limits::PENDING).contains(&self.in_flight) {
            declarer.refuse(format!("`in_flight` must be from 1 to {}", limits::PENDING));
        }
    }

    fn window(&self) -> usize {
        self.in_flight as usize
    }

    fn start(&self, context: &Context, feed: Feed) -> Result<impl Future<Output = ()> + Send + 'static> {
        let consumer = Consumer {
            server: Server::new(&self.server, &self.tls, self.db, (&self.username, &self.password), context)?,
            group: self.group.clone().unwrap_or_else(|| crate::stable_name(context)),
            name: format!("{}-{}", crate::stable_name(context), context.task_index()),
            settings: self.clone(),
            entries: Arc::default(),
            feed,
        };
        Ok(async move {
            consumer
                .feed
                .keep_up(&format!("Redis at {}", consumer.server.address), || consumer.session())
                .await
        })
    }
}

/// An id, and names and values in turn. One that has been trimmed from the stream has none.
type Entry = (String, Option<Vec<Vec<u8>>>);

/// It outlives connections, so that a new one repeats nothing.
#[derive(Default)]
struct Entries {
    /// Those that have been delivered and are not acknowledged, and those of them that are processed.
    ids: Mutex<(HashSet<String>, Vec<String>)>,
    processed: Notify,
    acknowledged: Notify,
}

struct Consumer {
    server: Server,
    settings: RedisSource,
    group: String,
    name: String,
    entries: Arc<Entries>,
    feed: Feed,
}

impl Consumer {
    async fn session(&self) -> Result<()> {
        // A read blocks its connection.
        let (mut reading, acking) = (self.server.connect().await?, self.server.connect().await?);
        let mut create = redis::cmd("XGROUP");
        create.arg(("CREATE", &self.settings.stream, &self.group, 0, "MKSTREAM"));
        create
            .exec_async(&mut reading)
            .await
            .or_else(|why| if why.code() == Some("BUSYGROUP") { Ok(()) } else { Err(judge(why)) })?;
        self.feed.connected();
        tokio::select! {
            read = self.read(reading) => read,
            acked = self.acknowledge(acking) => acked,
        }
    }

    async fn room(&self) -> usize {
        loop {
            let unacked = self.entries.ids.lock().0.len();
            match (self.settings.in_flight as usize).saturating_sub(unacked) {
                0 => self.entries.acknowledged.notified().await,
                room => return room.min(MOST_IN_A_READ),
            }
        }
    }

    async fn read(&self, mut connection: MultiplexedConnection) -> Result<()> {
        let (RedisSource { stream, claim_after, .. }, start) = (&self.settings, "0-0");
        // First what this consumer was given before, and then, from `>`, what is new.
        let (mut after, mut claim_from, mut claimed) = (start.to_owned(), start.to_owned(), Instant::now());
        loop {
            let mut read = redis::cmd("XREADGROUP");
            read.arg((
                "GROUP",
                &self.group,
                &self.name,
                "COUNT",
                self.room().await,
                "BLOCK",
                BLOCK_MS,
                "STREAMS",
                stream,
                &after,
            ));
            let streams: Option<Vec<redis::Value>> =
                read.query_async(&mut connection).await.map_err(judge)?;
            let first = streams
                .into_iter()
                .flatten()
                .next()
                .map(redis::from_redis_value::<(String, Vec<redis::Value>)>);
            let entries = entries(first.transpose()?.unwrap_or_default().1)?;
            after = entries.last().filter(|_| after != ">").map_or(">".to_owned(), |(id, _)| id.clone());
            self.deliver(entries).await;
            if claim_from != start || claimed.elapsed() >= claim_after.0 / 2 {
                let mut claim = redis::cmd("XAUTOCLAIM");
                let idle = claim_after.0.as_millis() as u64;
                claim.arg((stream, &self.group, &self.name, idle, &claim_from, "COUNT", self.room().await));
                let mut answer =
                    claim.query_async::<Vec<redis::Value>>(&mut connection).await.map_err(judge)?.into_iter();
                claim_from = redis::from_redis_value(answer.next().unwrap_or(redis::Value::Nil))?;
                self.deliver(self::entries(redis::from_redis_value(
                    answer.next().unwrap_or(redis::Value::Nil),
                )?)?)
                .await;
                claimed = Instant::now();
            }
        }
    }

    async fn deliver(&self, entries: Vec<Entry>) {
        for (id, fields) in entries.into_iter().filter(|(id, _)| !self.entries.ids.lock().0.contains(id)) {
            let Some(fields) = fields else {
                tracing::warn!(
                    "the entry {id} was trimmed from `{}` before it was processed",
                    self.settings.stream
                );
                self.entries.ids.lock().1.push(id);
                self.entries.processed.notify_one();
                continue;
            };
            let (entries, own, pairs) = (self.entries.clone(), id.clone(), fields.as_chunks::<2>().0);
            let wanted = |name: &String| pairs.iter().find(|[own, _]| own == name.as_bytes());
            let whole = || {
                let members = pairs
                    .iter()
                    .map(|[name, value]| (to_text(name).into(), to_text(value).into_owned().into()));
                serde_json::to_vec(&Value::Map(members.collect())).unwrap_or_default()
            };
            let payload =
                self.settings.field.as_ref().and_then(wanted).map_or_else(whole, |[_, value]| value.clone());
            let lacking = self.settings.field.as_ref().filter(|name| wanted(name).is_none());
            let flaw = lacking.map(|name| format!("the entry has no field `{name}`"));
            let about =
                vec![("stream", self.settings.stream.as_str().into()), ("entry_id", id.as_str().into())];
            let receipt = Box::new(move |_| {
                entries.ids.lock().1.push(own);
                entries.processed.notify_one();
            });
            self.feed.deliver(Message { payload, flaw, about, receipt }).await;
            // Only now, since a session may end during that wait. Acks are sent by this same task.
            self.entries.ids.lock().0.insert(id);
        }
    }

    async fn acknowledge(&self, mut connection: MultiplexedConnection) -> Result<()> {
        loop {
            let (is_closing, done) = (self.feed.closing.is_cancelled(), self.entries.ids.lock().1.clone());
            if !done.is_empty() {
                let mut ack = redis::cmd("XACK");
                ack.arg((&self.settings.stream, &self.group))
                    .arg(&done)
                    .exec_async(&mut connection)
                    .await
                    .map_err(judge)?;
                let (unacked, processed) = &mut *self.entries.ids.lock();
                processed.drain(..done.len()).for_each(|id| _ = unacked.remove(&id));
                self.entries.acknowledged.notify_one();
            }
            if is_closing {
                return Ok(());
            }
            self.feed.closing.run_until_cancelled(self.entries.processed.notified()).await;
        }
    }
}

/// Redis 6 has a nil for a claimed entry that has been trimmed.
fn entries(values: Vec<redis::Value>) -> Result<Vec<Entry>> {
    let present = values.into_iter().filter(|value| *value != redis::Value::Nil);
    Ok(present.map(redis::from_redis_value).collect::<Result<_, _>>()?)
}
