use super::{Broker, Connection, receive};
use crate::inlet::{Feed, Message, Source};
use crate::message::{Reader, text_or_bytes};
use crate::net::{self, Address, Tls};
use anyhow::bail;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use pampero_formats::{Parsing, Span};
use pampero_runtime::{Context, Declarer, Result, Secret};
use pampero_topology::InvalidInput;
use pampero_topology::status::unix_ms;
use rumqttc::v5::mqttbytes::{QoS, v5::*, valid_filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::mpsc;

const KEEP_ALIVE_SECONDS: u16 = 30;

/// Subscribes to MQTT topics at QoS 1, and emits each message as `value`, or with `parse` as its fields. A
/// message is acknowledged once it is processed. The broker has to speak MQTT 5.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MqttSource {
    /// The broker.
    broker: Address,
    /// Topics, which may have the wildcards `+` and `#`.
    topics: Vec<String>,
    pub parse: Option<Parsing>,
    /// Fields to add. `received` is the wall clock in milliseconds.
    #[serde(default)]
    metadata: Vec<Metadata>,
    /// The name of a shared subscription, whose messages the broker deals among the tasks.
    share: Option<String>,
    /// The start of each task's client id, which ends in `-` and its index. The default is
    /// `pampero-TOPOLOGY-COMPONENT`.
    client_id: Option<String>,
    /// How long the broker keeps messages for a task that is away.
    #[serde(default = "Span::seconds::<86_400>")]
    session: Span,
    /// How many messages a task may have unacknowledged. Half of that brings a checkpoint forward, so if the
    /// broker allows fewer, give its number.
    #[serde(default = "crate::number::<1000>")]
    in_flight: u32,
    /// The name to log in with.
    username: Option<String>,
    /// Its password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metadata {
    Topic,
    Received,
}

impl Source for MqttSource {
    fn reader(&self) -> Result<Reader, String> {
        Reader::new(self.parse.as_ref(), &self.metadata)
    }

    fn declare(&self, declarer: &mut Declarer) {
        match &self.share {
            None => {
                _ = declarer.single_task("each would get every message, so name a subscription in `share`")
            }
            Some(name) if name.is_empty() || name.contains(['/', '+', '#']) => {
                _ = declarer.refuse("`share` has to be a plain name")
            }
            Some(_) => {}
        }
        for topic in self.topics.iter().filter(|topic| !valid_filter(topic) || topic.len() > 60_000) {
            declarer.refuse(format!(
                "`{topic:.80}` is not a topic; a `+` is a whole level, and a `#` the whole last one"
            ));
        }
        if self.topics.is_empty() {
            declarer.refuse("name at least one topic");
        }
        if !(1..=65_535).contains(&self.in_flight) {
            declarer.refuse("`in_flight` must be from 1 to 65535");
        }
        if self.session.0 < Duration::from_secs(1) {
            declarer.guarantee(
                pampero_topology::Guarantee::AtMostOnce,
                "with no `session` the broker forgets what is unacknowledged",
            );
        }
    }

    fn window(&self) -> usize {
        self.in_flight as usize
    }

    fn start(&self, context: &Context, feed: Feed) -> Result<impl Future<Output = ()> + Send + 'static> {
        let broker = Broker::new(&self.broker, &self.tls, (&self.username, &self.password), context)?;
        let name = self.client_id.clone().unwrap_or_else(|| crate::stable_name(context));
        let properties = ConnectProperties {
            session_expiry_interval: Some(self.session.0.as_secs().try_into().unwrap_or(u32::MAX)),
            receive_maximum: Some(self.in_flight as u16),
            ..ConnectProperties::new()
        };
        let client_id = format!("{name}-{}", context.task_index());
        let connect = Connect {
            keep_alive: KEEP_ALIVE_SECONDS,
            client_id,
            clean_start: false,
            properties: Some(properties),
        };
        let filters = self.topics.iter().map(|topic| {
            let path = self.share.as_ref().map_or(topic.clone(), |name| format!("$share/{name}/{topic}"));
            Filter {
                retain_forward_rule: RetainForwardRule::OnNewSubscribe,
                ..Filter::new(path, QoS::AtLeastOnce)
            }
        });
        let subscribe = Subscribe { pkid: 1, filters: filters.collect(), properties: None };
        Ok(async move {
            let peer = format!("the MQTT broker at {}", broker.address);
            feed.keep_up(&peer, || session(&broker, connect.clone(), &subscribe, &feed)).await
        })
    }
}

async fn session(broker: &Broker, connect: Connect, subscribe: &Subscribe, feed: &Feed) -> Result<()> {
    let (mut connection, granted) = broker.connect(connect).await?;
    let keep_alive =
        granted.and_then(|it| it.server_keep_alive).filter(|&it| it > 0).unwrap_or(KEEP_ALIVE_SECONDS);
    let keep_alive = Duration::from_secs(keep_alive.into());
    connection.send(Packet::Subscribe(subscribe.clone())).await?;
    // The window bounds it. It ends with the connection, whose packet ids mean nothing in the next.
    let ((sink, mut packets), (processed, to_ack)) = (connection.split(), mpsc::unbounded_channel());
    tokio::select! {
        read = read(&mut packets, subscribe, processed, keep_alive, feed) => return read,
        written = acknowledge(sink, to_ack, keep_alive, feed) => written?,
    }
    // To close with messages unread would reset the connection, and could lose the last acks.
    while receive(&mut packets).await.is_ok() {}
    Ok(())
}

async fn read(
    packets: &mut SplitStream<Connection>,
    subscribe: &Subscribe,
    processed: mpsc::UnboundedSender<(u64, u16)>,
    keep_alive: Duration,
    feed: &Feed,
) -> Result<()> {
    let mut count = 0;
    loop {
        match net::within(keep_alive, receive(packets)).await? {
            Packet::Publish(Publish { qos, topic, pkid, payload, .. }) => {
                let (processed, number) = (Some(processed.clone()).filter(|_| qos != QoS::AtMostOnce), count);
                count += u64::from(processed.is_some());
                let about = vec![("topic", text_or_bytes(&topic)), ("received", unix_ms().into())];
                let receipt =
                    Box::new(move |_| _ = processed.map(|processed| processed.send((number, pkid))));
                feed.deliver(Message { payload: payload.into(), flaw: None, about, receipt }).await;
            }
            Packet::SubAck(SubAck { return_codes, .. }) => {
                for (code, Filter { path, .. }) in return_codes.iter().zip(&subscribe.filters) {
                    if *code != SubscribeReasonCode::Success(QoS::AtLeastOnce) {
                        bail!(InvalidInput::new(format!("it does not grant `{path}` at QoS 1: {code:?}")));
                    }
                }
                feed.connected();
            }
            _ => {}
        }
    }
}

/// MQTT wants acks in the order of the messages.
async fn acknowledge(
    mut sink: SplitSink<Connection, Packet>,
    mut processed: mpsc::UnboundedReceiver<(u64, u16)>,
    keep_alive: Duration,
    feed: &Feed,
) -> Result<()> {
    let (mut early, mut next, mut pings) = (BTreeMap::new(), 0, tokio::time::interval(keep_alive / 3));
    loop {
        let is_closing = tokio::select! {
            Some(done) = processed.recv() => { early.extend([done]); false }
            _ = pings.tick() => sink.feed(Packet::PingReq(PingReq)).await.map(|()| false)?,
            () = feed.closing.cancelled() => true,
        };
        early.extend(std::iter::from_fn(|| processed.try_recv().ok()));
        while let Some(pkid) = early.remove(&next) {
            sink.feed(Packet::PubAck(PubAck::new(pkid, None))).await?;
            next += 1;
        }
        if is_closing {
            return Ok(sink
                .send(Packet::Disconnect(Disconnect::new(DisconnectReasonCode::NormalDisconnection)))
                .await?);
        }
        sink.flush().await?;
    }
}
