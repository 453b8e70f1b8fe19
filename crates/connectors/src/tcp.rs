//! Lines over TCP.

use crate::inlet::{Feed, Message, Source};
use crate::listen::{self, Listener, Port, ServerTls};
use crate::message::{self, MessageFormat, Reader};
use crate::net::{self, Address, Stream, Tls};
use crate::outlet::{Rejected, Sink};
use anyhow::{bail, ensure};
use futures_util::FutureExt;
use pampero_formats::Parsing;
use pampero_runtime::{Context, Declarer, Result, Tuple};
use pampero_topology::{Guarantee, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

/// Emits each line that comes over TCP as `value`, or with `parse` as its fields. It listens or connects.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TcpSource {
    /// A port on loopback, or `IP:PORT`.
    listen: Option<Port>,
    /// A server to connect to, and again whenever the connection ends.
    connect: Option<Address>,
    pub parse: Option<Parsing>,
    /// Fields to add.
    #[serde(default)]
    metadata: Vec<Metadata>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
    server_tls: Option<ServerTls>,
    /// Lets it listen beyond loopback without asking clients for a certificate.
    #[serde(default)]
    insecure: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metadata {
    Peer,
}

async fn read_lines(stream: Stream, peer: String, feed: &Feed) -> Result<()> {
    let mut stream = BufReader::new(stream);
    for number in 1u64.. {
        let mut line = Vec::new();
        let read = (&mut stream).take(limits::TUPLE_BYTES as u64 + 2).read_until(b'\n', &mut line).await;
        let payload = line.strip_suffix(b"\n").unwrap_or(&line);
        let payload = payload.strip_suffix(b"\r").unwrap_or(payload).to_vec();
        ensure!(
            payload.len() <= limits::TUPLE_BYTES,
            "line {number} is longer than the limit of {} MiB",
            limits::TUPLE_BYTES >> 20
        );
        if read? == 0 {
            break;
        }
        let about = vec![("peer", peer.as_str().into()), ("line", number.into())];
        feed.deliver(Message { payload, flaw: None, about, receipt: Box::new(drop) }).await;
    }
    Ok(())
}

impl Source for TcpSource {
    fn reader(&self) -> Result<Reader, String> {
        Reader::new(self.parse.as_ref(), &self.metadata)
    }

    fn declare(&self, declarer: &mut Declarer) {
        declarer.guarantee(
            Guarantee::AtMostOnce,
            "TCP cannot send again the lines that were in its worker when that stopped",
        );
        match (self.listen, &self.connect) {
            (Some(_), None) if self.tls.is_some() => {
                _ = declarer.refuse("to listen with TLS, give `server_tls`")
            }
            (None, Some(_)) if self.server_tls.is_some() => {
                _ = declarer.refuse("to connect with TLS, give `tls`")
            }
            (Some(port), None) => {
                listen::declare(port, self.server_tls.as_ref(), None, self.insecure, declarer)
            }
            (None, Some(_)) => {}
            _ => _ = declarer.refuse("give either `listen` or `connect`"),
        }
    }

    fn start(&self, _: &Context, feed: Feed) -> Result<impl Future<Output = ()> + Send + 'static> {
        let listener = self.listen.map(|port| Listener::bind(port, self.server_tls.as_ref())).transpose()?;
        let (address, tls, closing) = (self.connect.clone(), self.tls.clone(), feed.closing.clone());
        let work = async move {
            if let Some(listener) = listener {
                let closing = feed.closing.clone();
                let serve = move |stream, peer: std::net::SocketAddr| {
                    let feed = feed.clone();
                    async move { read_lines(stream, peer.to_string(), &feed).await }
                };
                listener.serve(closing, serve).await;
            } else if let Some(address) = address {
                let session = || async {
                    let stream = net::connect(&address, tls.as_ref()).await?;
                    feed.connected();
                    read_lines(stream, address.to_string(), &feed).await?;
                    bail!("it has closed the connection")
                };
                feed.keep_up(&address.to_string(), session).await;
            }
        };
        Ok(closing.run_until_cancelled_owned(work).map(drop))
    }
}

/// Sends a line for each tuple to a TCP server.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TcpSinkSettings {
    /// The server.
    connect: Address,
    /// How a tuple is written. One that would have a line break in it is set aside.
    #[serde(default)]
    format: MessageFormat,
    /// The one field to send, in place of them all.
    field: Option<String>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

pub struct TcpSink {
    settings: TcpSinkSettings,
    stream: Option<Stream>,
}

impl From<TcpSinkSettings> for TcpSink {
    fn from(settings: TcpSinkSettings) -> Self {
        Self { settings, stream: None }
    }
}

/// A write to a connection that the peer has closed would succeed once, and be lost.
fn is_open(stream: &mut Stream) -> bool {
    let mut said = [0; 4096];
    let mut reads = std::iter::from_fn(|| stream.read(&mut said).now_or_never()).take(1000);
    reads.all(|read| read.is_ok_and(|bytes| bytes > 0))
}

impl Sink for TcpSink {
    type Item = Vec<u8>;

    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(&self.settings.field);
        declarer.guarantee(
            Guarantee::AtMostOnce,
            "TCP does not say which lines a server had read when it failed",
        );
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn peer(&self) -> String {
        self.settings.connect.to_string()
    }

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<Vec<u8>, String> {
        let mut line = message::encode(&self.settings.format.encoder(&self.settings.field), input)?;
        if line.contains(&b'\n') {
            return Err("it has a line break, and would arrive as two records; send it as `json`".to_owned());
        }
        line.push(b'\n');
        Ok(line)
    }

    async fn write(&mut self, lines: &mut [Vec<u8>]) -> Result<Rejected> {
        let mut stream =
            match self.stream.take().and_then(|mut stream| is_open(&mut stream).then_some(stream)) {
                Some(stream) => stream,
                None => net::connect(&self.settings.connect, self.settings.tls.as_ref()).await?,
            };
        stream.write_all(&lines.concat()).await?;
        stream.flush().await?;
        self.stream = Some(stream);
        Ok(Rejected::new())
    }
}
