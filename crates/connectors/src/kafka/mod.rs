//! Kafka, through librdkafka.

mod keeper;
mod ledger;
mod sink;
mod source;

pub use sink::{KafkaSink, KafkaSinkSettings};
pub use source::{KafkaSource, KafkaSourceSettings};

use crate::net::{Address, Tls};
use pampero_formats::Named;
use pampero_runtime::{Context, Declarer, Error, Result, Secret};
use pampero_topology::InvalidInput;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, TopicPartitionList, consumer::ConsumerContext};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The guarantees depend on these.
const RESERVED: [&str; 13] = [
    "acks",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.idempotence",
    "group.id",
    "message.timeout.ms",
    "metadata.broker.list",
    "request.required.acks",
    "security.protocol",
    "transactional.id",
];

/// Logs in to Kafka. Use it with `tls`, or `PLAIN` sends the password in the clear.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "sasl")]
struct Sasl {
    /// What the brokers expect.
    mechanism: Mechanism,
    /// The name to log in with.
    username: String,
    /// Its password.
    password: Secret,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
}

/// Left to itself, OpenSSL frees its state at exit, and a thread of librdkafka that is still connecting
/// crashes. `init` turns that off, but only if it comes before OpenSSL's first use.
fn blank_config() -> ClientConfig {
    openssl_sys::init();
    ClientConfig::new()
}

/// The settings that the spout and the bolt share.
struct Cluster<'a> {
    brokers: &'a [String],
    tls: &'a Option<Tls>,
    sasl: &'a Option<Sasl>,
    options: &'a Named<String>,
}

impl Cluster<'_> {
    fn peer(&self) -> String {
        format!("Kafka at {}", self.brokers.join(","))
    }

    fn declare(&self, topics: &[String], declarer: &mut Declarer) {
        let is_address = |broker: &str| {
            Address::try_from(broker.to_owned()).is_ok()
                || Address::try_from(format!("{broker}:9092")).is_ok()
        };
        if !self.brokers.join(",").split(',').all(is_address) {
            declarer.refuse("name its brokers, each as HOST:PORT");
        }
        let is_legal = |topic: &String| {
            (1..250).contains(&topic.len())
                && topic.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        };
        if topics.is_empty() || !topics.iter().all(is_legal) {
            declarer.refuse("it needs a topic, whose name has only letters, digits, `.`, `_` and `-`");
        }
        for (name, value) in &self.options.0 {
            if RESERVED.contains(&name.as_str()) {
                declarer.refuse(format!("the option `{name}` is set by Pampero"));
            } else if name.contains("password") || name.contains("secret") || name.ends_with("key.pem") {
                declarer.refuse(format!(
                    "the option `{name}` would be stored as it is written; use `sasl` or `tls`"
                ));
            } else if let Err(why) = blank_config().set(name, value).create_native_config() {
                declarer.refuse(format!("the option `{name}`: {}", plain(&why)));
            }
        }
    }

    /// The user's options beat `usual`.
    fn config(&self, usual: &[(&str, &str)], context: &Context) -> Result<ClientConfig> {
        let mut config = blank_config();
        config.set("bootstrap.servers", self.brokers.join(",")).set("client.id", crate::stable_name(context));
        config.set("reconnect.backoff.max.ms", "2000").set("socket.keepalive.enable", "true");
        let protocol = if self.tls.is_some() { "ssl" } else { "plaintext" };
        config.set("security.protocol", protocol).set_log_level(RDKafkaLogLevel::Warning);
        for tls in self.tls.iter() {
            for (name, pem) in [("ca", &tls.ca), ("certificate", &tls.cert), ("key", &tls.key)] {
                pem.iter()
                    .for_each(|pem| _ = config.set(format!("ssl.{name}.location"), pem.0.to_string_lossy()));
            }
        }
        if let Some(Sasl { mechanism, username, password }) = self.sasl {
            let mechanism = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"][*mechanism as usize];
            config.set("security.protocol", format!("sasl_{protocol}")).set("sasl.mechanism", mechanism);
            config.set("sasl.username", username).set("sasl.password", context.secret(password)?);
        }
        let options = self.options.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        usual.iter().copied().chain(options).for_each(|(name, value)| _ = config.set(name, value));
        Ok(config)
    }
}

/// Without the setting's value, which may be a secret.
fn plain(error: &KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why.clone(),
        other => other.rdkafka_error_code().map_or_else(|| other.to_string(), |code| code.to_string()),
    }
}

fn unusable(error: KafkaError) -> Error {
    InvalidInput::new(format!("cannot make a Kafka client: {}", plain(&error))).into()
}

/// Hears why connections fail, which the calls that time out because of that do not say.
#[derive(Clone, Default)]
struct Listener {
    /// With whether it is a refused login.
    reason: Arc<Mutex<Option<(String, bool)>>>,
    /// Whether a poll has been spent on something other than a message.
    was_called: Arc<AtomicBool>,
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.was_called.store(true, Ordering::Relaxed);
        tracing::debug!("librdkafka: {facility}: {message}");
    }

    fn stats_raw(&self, _: &[u8]) {
        self.was_called.store(true, Ordering::Relaxed);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (code, mut kept) = (error.rdkafka_error_code(), self.reason.lock());
        if code != Some(RDKafkaErrorCode::AllBrokersDown) && !matches!(*kept, Some((_, true))) {
            // Without how long it took, so that the same fault reads the same.
            let reason = reason.split(" (after ").next().unwrap_or(reason).to_owned();
            *kept = Some((reason, code == Some(RDKafkaErrorCode::Authentication)));
        }
    }
}

impl ConsumerContext for Listener {
    fn commit_callback(&self, _: KafkaResult<()>, _: &TopicPartitionList) {
        self.was_called.store(true, Ordering::Relaxed);
    }
}

impl Listener {
    fn take_call(&self) -> bool {
        self.was_called.swap(false, Ordering::Relaxed)
    }

    fn forget(&self) {
        *self.reason.lock() = None;
    }

    fn explain(&self, what: impl std::fmt::Display) -> Error {
        match self.reason.lock().clone() {
            Some((reason, true)) => InvalidInput::new(reason).into(),
            Some((reason, false)) => anyhow::anyhow!("{what}: {reason}"),
            None => anyhow::anyhow!("{what}"),
        }
    }
}
