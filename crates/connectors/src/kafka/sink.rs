use super::{Cluster, Listener, Sasl, plain, unusable};
use crate::message::{self, MessageFormat};
use crate::net::{self, Tls};
use crate::outlet::{Rejected, Sink};
use anyhow::{Context as _, anyhow};
use pampero_formats::{Named, millis_of};
use pampero_runtime::{Context, Declarer, Result, Tuple};
use pampero_topology::{Guarantee, InvalidInput, ValueRef};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;

/// With no delivery for this long, it is an outage.
const PATIENCE: Duration = Duration::from_secs(5);

/// Sends each tuple to a Kafka topic, with an idempotent producer, and acks it once the replicas have it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSinkSettings {
    /// Some of the brokers, each as `HOST:PORT`.
    brokers: Vec<String>,
    /// The topic.
    topic: String,
    /// The field whose text is the key. A key goes to the partition that Java's client would choose.
    key: Option<String>,
    /// The field with the message's time. Without it the wall clock counts.
    timestamp: Option<String>,
    /// How a tuple is written.
    #[serde(default)]
    format: MessageFormat,
    /// The one field to send, in place of them all.
    field: Option<String>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
    sasl: Option<Sasl>,
    /// Other settings of librdkafka, such as `compression.type`.
    #[serde(default)]
    options: Named<String>,
}

impl KafkaSinkSettings {
    fn cluster(&self) -> Cluster<'_> {
        Cluster { brokers: &self.brokers, tls: &self.tls, sasl: &self.sasl, options: &self.options }
    }
}

pub struct KafkaSink {
    settings: KafkaSinkSettings,
    config: ClientConfig,
    listener: Listener,
    producer: Option<FutureProducer<Listener>>,
}

impl From<KafkaSinkSettings> for KafkaSink {
    fn from(settings: KafkaSinkSettings) -> Self {
        Self { settings, config: ClientConfig::new(), listener: Listener::default(), producer: None }
    }
}

pub struct Record {
    key: Option<Vec<u8>>,
    payload: Vec<u8>,
    timestamp: Option<i64>,
    /// It lasts through outages, so that only the producer sends it again, which it does without repeats.
    progress: Progress,
}

enum Progress {
    Unsent,
    Sent(DeliveryFuture),
    /// A broker has refused the batch that it was in, which may be another record's fault.
    Suspect,
    SentAlone(DeliveryFuture),
    Delivered,
    Refused(String),
}

fn is_fault_of_record(error: &KafkaError) -> bool {
    let codes =
        [Code::MessageSizeTooLarge, Code::InvalidRecord, Code::InvalidTimestamp, Code::InvalidMessageSize];
    error.rdkafka_error_code().is_some_and(|code| codes.contains(&code))
}

impl KafkaSink {
    fn send(&self, record: &mut Record, sent: fn(DeliveryFuture) -> Progress) -> Result<()> {
        let mut message = FutureRecord::to(&self.settings.topic).payload(&record.payload);
        (message.key, message.timestamp) = (record.key.as_ref(), record.timestamp);
        record.progress = match self.producer.as_ref().context("the bolt is not open")?.send_result(message) {
            Ok(delivery) => sent(delivery),
            Err((error, _)) if is_fault_of_record(&error) => Progress::Refused(plain(&error)),
            Err((error, _)) => return Err(self.failure(&error)),
        };
        Ok(())
    }

    fn failure(&self, error: &KafkaError) -> anyhow::Error {
        let why = format!("`{}`: {}", self.settings.topic, plain(error));
        match error.rdkafka_error_code() {
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                InvalidInput::new(why).into()
            }
            _ => anyhow!(why),
        }
    }

    async fn hear(&self, record: &mut Record) -> Result<()> {
        let is_alone = matches!(record.progress, Progress::SentAlone(_));
        let (Progress::Sent(delivery) | Progress::SentAlone(delivery)) = &mut record.progress else {
            return Ok(());
        };
        let silence =
            |_| self.listener.explain(format!("nothing is being delivered to `{}`", self.settings.topic));
        let outcome = tokio::time::timeout(PATIENCE, delivery).await.map_err(silence)?;
        record.progress = Progress::Unsent;
        record.progress = match outcome? {
            Ok(_) => Progress::Delivered,
            Err((error, _)) if !is_fault_of_record(&error) => return Err(self.failure(&error)),
            Err((error, _)) if is_alone => Progress::Refused(plain(&error)),
            Err(_) => Progress::Suspect,
        };
        Ok(())
    }
}

impl Sink for KafkaSink {
    type Item = Record;

    fn declare(&self, declarer: &mut Declarer) {
        let KafkaSinkSettings { topic, key, timestamp, field, .. } = &self.settings;
        declarer.reads(key.iter().chain(timestamp).chain(field));
        declarer
            .guarantee(Guarantee::AtLeastOnce, "a message may be sent again after a replay or a rollback");
        self.settings.cluster().declare(std::slice::from_ref(topic), declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let usual = [
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "0"),
            ("partitioner", "murmur2_random"),
            ("linger.ms", "1"),
        ];
        self.config = self.settings.cluster().config(&usual, context)?;
        self.producer = Some(self.config.create_with_context(self.listener.clone()).map_err(unusable)?);
        Ok(())
    }

    fn peer(&self) -> String {
        self.settings.cluster().peer()
    }

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<Record, String> {
        let KafkaSinkSettings { key, timestamp, format, field, .. } = &self.settings;
        let key = key.as_ref().and_then(|field| match input.get(field).ok()? {
            ValueRef::Null => None,
            ValueRef::Bytes(bytes) => Some(bytes.to_vec()),
            other => Some(other.to_string().into_bytes()),
        });
        let time = |field| {
            input
                .get(field)
                .ok()
                .as_ref()
                .and_then(millis_of)
                .ok_or_else(|| format!("`{field}` is not a time"))
        };
        let (payload, timestamp) =
            (message::encode(&format.encoder(field), input)?, timestamp.as_ref().map(time).transpose()?);
        Ok(Record { key, payload, timestamp, progress: Progress::Unsent })
    }

    async fn write(&mut self, records: &mut [Record]) -> Result<Rejected> {
        if self.producer.as_ref().is_some_and(|producer| producer.client().fatal_error().is_some()) {
            self.producer = Some(self.config.create_with_context(self.listener.clone()).map_err(unusable)?);
        }
        // All are heard of before any is sent again, so that those which failed together keep their order.
        let mut failure = None;
        for record in records.iter_mut().filter(|record| matches!(record.progress, Progress::Unsent)) {
            self.send(record, Progress::Sent)?;
        }
        for record in records.iter_mut() {
            match (self.hear(record).await, &record.progress) {
                (Err(silence), Progress::Sent(_) | Progress::SentAlone(_)) => return Err(silence),
                (outcome, _) => failure = failure.or(outcome.err()),
            }
        }
        failure.map_or(Ok(()), Err)?;
        for record in records.iter_mut().filter(|record| matches!(record.progress, Progress::Suspect)) {
            self.send(record, Progress::SentAlone)?;
            self.hear(record).await?;
        }
        self.listener.forget();
        let refused = |(at, record): (usize, &Record)| match &record.progress {
            Progress::Refused(why) => Some((at, why.clone())),
            _ => None,
        };
        Ok(records.iter().enumerate().filter_map(refused).collect())
    }
}
