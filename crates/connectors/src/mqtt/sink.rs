use super::{Broker, Connection, receive};
use crate::message::{self, MessageFormat};
use crate::net::{self, Address, Tls};
use crate::outlet::{Rejected, Sink};
use anyhow::{Context as _, bail};
use futures_util::{FutureExt, SinkExt};
use pampero_formats::{Escape, Template};
use pampero_runtime::{Context, Declarer, Result, Secret, Tuple};
use pampero_topology::{Guarantee, InvalidInput, ValueRef};
use rumqttc::v5::mqttbytes::{QoS, v5::*, valid_topic};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeSet;

/// More could fill the socket with acks that are not being read.
const MOST_UNACKED: u16 = 1000;

/// Publishes each tuple to an MQTT broker at QoS 1. The broker has to speak MQTT 5.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MqttSinkSettings {
    /// The broker.
    broker: Address,
    /// It may have `{FIELD}` in it.
    topic: Template,
    /// How a tuple is written.
    #[serde(default)]
    format: MessageFormat,
    /// The one field to send, in place of them all.
    field: Option<String>,
    /// Whether the broker keeps each topic's last message for new subscribers.
    #[serde(default)]
    retain: bool,
    /// The start of each task's client id, which ends in `-` and its index. The default is
    /// `pampero-TOPOLOGY-COMPONENT`.
    client_id: Option<String>,
    /// The name to log in with.
    username: Option<String>,
    /// Its password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

pub struct MqttSink {
    settings: MqttSinkSettings,
    /// With the client's id.
    broker: Option<(Broker, String)>,
    connection: Option<(Connection, Option<ConnAckProperties>)>,
}

impl From<MqttSinkSettings> for MqttSink {
    fn from(settings: MqttSinkSettings) -> Self {
        Self { settings, broker: None, connection: None }
    }
}

impl Sink for MqttSink {
    type Item = Publish;

    fn declare(&self, declarer: &mut Declarer) {
        let MqttSinkSettings { topic, field, .. } = &self.settings;
        declarer
            .reads(topic.fields())
            .reads(field)
            .guarantee(Guarantee::AtLeastOnce, "a message may be published again");
        if !topic
            .render(Escape::Topic, |_| Some(ValueRef::Int(0)))
            .is_ok_and(|it| !it.is_empty() && valid_topic(&it))
        {
            declarer.refuse("its `topic` cannot be empty, or have a `+` or `#`");
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let MqttSinkSettings { broker, tls, username, password, client_id, .. } = &self.settings;
        let name = client_id.clone().unwrap_or_else(|| crate::stable_name(context));
        let broker = Broker::new(broker, tls, (username, password), context)?;
        self.broker = Some((broker, format!("{name}-{}", context.task_index())));
        Ok(())
    }

    fn peer(&self) -> String {
        format!("the MQTT broker at {}", self.settings.broker)
    }

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<Publish, String> {
        let MqttSinkSettings { topic, format, field, retain, .. } = &self.settings;
        let topic = topic.render(Escape::Topic, |name| input.get(name).ok())?;
        if !(1..=usize::from(u16::MAX)).contains(&topic.len()) {
            return Err(format!("its topic would have {} bytes", topic.len()));
        }
        let payload = message::encode(&format.encoder(field), input)?;
        Ok(Publish { retain: *retain, ..Publish::new(topic, QoS::AtLeastOnce, payload, None) })
    }

    async fn write(&mut self, messages: &mut [Publish]) -> Result<Rejected> {
        let (broker, client_id) = self.broker.as_ref().context("the bolt is not open")?;
        // A broker has nothing to say between batches, unless it is leaving.
        self.connection.take_if(|(connection, _)| receive(connection).now_or_never().is_some());
        let connect =
            Connect { keep_alive: 0, client_id: client_id.clone(), clean_start: true, properties: None };
        let (mut connection, granted) = match self.connection.take() {
            Some(open) => open,
            None => broker.connect(connect).await?,
        };
        let window =
            granted.as_ref().and_then(|it| it.receive_max).unwrap_or(u16::MAX).clamp(1, MOST_UNACKED);
        let most_bytes =
            granted.as_ref().and_then(|it| it.max_packet_size).map_or(usize::MAX, |it| it as usize);
        let (mut unsent, mut unacked, mut rejected) =
            (messages.iter().zip(1..), BTreeSet::new(), Rejected::new());
        loop {
            while unacked.len() < window.into()
                && let Some((message, pkid)) = unsent.next()
            {
                let message = Publish { pkid, ..message.clone() };
                if message.size() > most_bytes {
                    rejected.push((usize::from(pkid) - 1, format!("it takes {most_bytes} bytes at most")));
                    continue;
                }
                connection.feed(Packet::Publish(message)).await?;
                unacked.insert(pkid);
            }
            if unacked.is_empty() {
                self.connection = Some((connection, granted));
                return Ok(rejected);
            }
            connection.flush().await?;
            let Packet::PubAck(PubAck { pkid, reason, .. }) = receive(&mut connection).await? else {
                continue;
            };
            match reason {
                _ if !unacked.remove(&pkid) => bail!("it has acknowledged a message that was not sent"),
                PubAckReason::Success | PubAckReason::NoMatchingSubscribers => {}
                PubAckReason::NotAuthorized if self.settings.topic.fields().next().is_none() => {
                    bail!(InvalidInput::new(format!(
                        "it does not let this client publish to `{}`",
                        self.settings.topic.start()
                    )))
                }
                PubAckReason::NotAuthorized
                | PubAckReason::TopicNameInvalid
                | PubAckReason::PayloadFormatInvalid => {
                    rejected.push((usize::from(pkid) - 1, format!("{reason:?}")))
                }
                _ => bail!("it does not take a message: {reason:?}"),
            }
        }
    }
}
