use super::{Broker, Connection, receive};
use crate::message::{self, MessageFormat};
use crate::net::{self, Address, Tls};
use crate::outlet::{Rejected, Sink};
use anyhow::{Context as _, bail};
use futures_util::{FutureExt, SinkExt};
use pampero_formats::{Escape, Template};
use pampero_runtime::{Context, Declarer, Result, Secret, Tuple};
use pampero_topology::{Guarantee, InvalidInput, ValueRef};
use rumqttc::v5::mqttbytes::{self, QoS, v5::*, valid_topic};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

/// More could fill the socket with acks that are not being read.
const MOST_UNACKED: u16 = 1000;
/// Mosquitto answers a publish with this, which MQTT does not allow there, so the codec gives up on the connection.
const PACKET_TOO_LARGE: u8 = 0x95;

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

pub struct Outgoing {
    publish: Publish,
    /// Once the broker has answered: why it refuses it, if it does.
    answer: Option<Result<(), String>>,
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
    type Item = Outgoing;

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

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<Outgoing, String> {
        let MqttSinkSettings { topic, format, field, retain, .. } = &self.settings;
        let topic = topic.render(Escape::Topic, |name| input.get(name).ok())?;
        if !(1..=usize::from(u16::MAX)).contains(&topic.len()) {
            return Err(format!("its topic would have {} bytes", topic.len()));
        }
        let payload = message::encode(&format.encoder(field), input)?;
        Ok(Outgoing {
            publish: Publish { retain: *retain, ..Publish::new(topic, QoS::AtLeastOnce, payload, None) },
            answer: None,
        })
    }

    async fn write(&mut self, messages: &mut [Outgoing]) -> Result<Rejected> {
        while messages.iter().any(|message| message.answer.is_none()) {
            self.send(messages).await?;
        }
        let refusal = |(at, message): (usize, &Outgoing)| Some((at, message.answer.clone()?.err()?));
        Ok(messages.iter().enumerate().filter_map(refusal).collect())
    }
}

impl MqttSink {
    /// Gets an answer for at least one more message.
    async fn send(&mut self, messages: &mut [Outgoing]) -> Result<()> {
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
        let mut unsent = messages.iter_mut().zip(1..).filter(|(message, _)| message.answer.is_none());
        let mut unacked = BTreeMap::new();
        loop {
            while unacked.len() < window.into()
                && let Some((message, pkid)) = unsent.next()
            {
                message.publish.pkid = pkid;
                if message.publish.size() > most_bytes {
                    message.answer = Some(Err(format!("it takes {most_bytes} bytes at most")));
                    continue;
                }
                connection.feed(Packet::Publish(message.publish.clone())).await?;
                unacked.insert(pkid, &mut message.answer);
            }
            let Some(oldest) = unacked.first_entry() else {
                self.connection = Some((connection, granted));
                return Ok(());
            };
            connection.flush().await?;
            match receive(&mut connection).await {
                Ok(Packet::PubAck(PubAck { pkid, reason, .. })) => {
                    let answer =
                        unacked.remove(&pkid).context("it has acknowledged a message that was not sent")?;
                    *answer = Some(self.judge(reason)?);
                }
                Err(why)
                    if matches!(
                        why.downcast_ref(),
                        Some(mqttbytes::Error::InvalidConnectReturnCode(PACKET_TOO_LARGE))
                    ) =>
                {
                    *oldest.remove() = Some(Err("it is too large".to_owned()));
                    return Ok(());
                }
                other => drop(other?),
            }
        }
    }

    fn judge(&self, reason: PubAckReason) -> Result<Result<(), String>> {
        let topic = &self.settings.topic;
        match reason {
            PubAckReason::Success | PubAckReason::NoMatchingSubscribers => Ok(Ok(())),
            PubAckReason::NotAuthorized if topic.fields().next().is_none() => {
                bail!(InvalidInput::new(format!(
                    "it does not let this client publish to `{}`",
                    topic.start()
                )))
            }
            PubAckReason::NotAuthorized
            | PubAckReason::TopicNameInvalid
            | PubAckReason::PayloadFormatInvalid => Ok(Err(format!("{reason:?}"))),
            _ => bail!("it does not take a message: {reason:?}"),
        }
    }
}
