//! MQTT 5.
//!
//! `rumqttc` gives the packets. Its event loop reads and writes in one call, so a subscriber that was behind
//! could neither ack nor ping.

mod sink;
mod source;

pub use sink::{MqttSink, MqttSinkSettings};
pub use source::MqttSource;

use crate::net::{self, Address, CONNECT_TIMEOUT, Stream, Tls};
use anyhow::{Context as _, bail};
use futures_util::{SinkExt, StreamExt};
use pampero_runtime::{Context, Result, Secret};
use pampero_topology::InvalidInput;
use rumqttc::v5::mqttbytes::{self, v5::*};
use tokio_util::codec::Framed;

type Connection = Framed<Stream, Codec>;

struct Broker {
    address: Address,
    tls: Option<Tls>,
    login: Option<Login>,
}

impl Broker {
    fn new(
        address: &Address,
        tls: &Option<Tls>,
        login: (&Option<String>, &Option<Secret>),
        context: &Context,
    ) -> Result<Self> {
        let password = login.1.as_ref().map(|secret| context.secret(secret)).transpose()?;
        let has_login = login.0.is_some() || password.is_some();
        let login =
            has_login.then(|| Login::new(login.0.clone().unwrap_or_default(), password.unwrap_or_default()));
        Ok(Self { address: address.clone(), tls: tls.clone(), login })
    }

    async fn connect(&self, connect: Connect) -> Result<(Connection, Option<ConnAckProperties>)> {
        // With a limit, a broker would drop a larger message unseen. Read whole, it can be set aside.
        let codec = Codec { max_incoming_size: None, max_outgoing_size: None };
        let mut connection = Framed::new(net::connect(&self.address, self.tls.as_ref()).await?, codec);
        connection.send(Packet::Connect(connect, None, self.login.clone())).await?;
        let answer = net::within(CONNECT_TIMEOUT, receive(&mut connection)).await;
        match answer.context("it does not answer as a broker of MQTT 5")? {
            Packet::ConnAck(ConnAck { code: ConnectReturnCode::Success, properties, .. }) => {
                Ok((connection, properties))
            }
            Packet::ConnAck(ConnAck {
                code: ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
                ..
            }) => {
                bail!(InvalidInput::new("it does not let this client in; check `username` and `password`"))
            }
            Packet::ConnAck(ConnAck { code, .. }) => bail!("it refuses the connection: {code:?}"),
            _ => bail!("it does not answer as a broker of MQTT 5"),
        }
    }
}

async fn receive(
    packets: &mut (impl StreamExt<Item = Result<Packet, mqttbytes::Error>> + Unpin),
) -> Result<Packet> {
    match packets.next().await.context(
        "it has closed the connection, as it also does when another client has the same `client_id`",
    )?? {
        Packet::Disconnect(Disconnect { reason_code, .. }) => {
            bail!("it has ended the connection: {reason_code:?}")
        }
        packet => Ok(packet),
    }
}
