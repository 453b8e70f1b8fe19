//! A Kafka topic that records come from.

use std::fmt;
use std::str::FromStr;

const TO_THE_END: &str = "?stop_at_end";

/// `kafka://HOST:PORT[,HOST:PORT]/TOPIC[?stop_at_end]`.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Topic {
    brokers: String,
    topics: String,
    stop_at_end: bool,
    metadata: [&'static str; 1],
}

impl FromStr for Topic {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let rest = url.strip_suffix(TO_THE_END).unwrap_or(url).strip_prefix("kafka://");
        let (brokers, topic) =
            rest.and_then(|it| it.split_once('/')).ok_or("expected kafka://HOST:PORT/TOPIC")?;
        let (brokers, topics) = (brokers.to_owned(), topic.to_owned());
        Ok(Self { brokers, topics, stop_at_end: url.ends_with(TO_THE_END), metadata: ["partition"] })
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "kafka://{}/{}{}",
            self.brokers,
            self.topics,
            if self.stop_at_end { TO_THE_END } else { "" }
        )
    }
}
