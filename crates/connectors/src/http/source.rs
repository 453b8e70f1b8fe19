use crate::inlet::{Feed, Message, Source};
use crate::listen::{self, Listener, Port, ServerTls};
use crate::message::Reader;
use crate::net::Stream;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use pampero_formats::{Parsing, Span};
use pampero_runtime::{Context, Declarer, Result, Secret};
use pampero_topology::limits;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

/// Of the bodies that are being read or handed over.
const MOST_BYTES: usize = 4 * limits::TUPLE_BYTES;
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Takes POST requests, and emits each record of a body as `value`, or with `parse` as its fields. A body is
/// lines, or with `parse` also a JSON object or array. It is answered once all its records are processed.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSource {
    /// A port on loopback, or `IP:PORT`.
    listen: Port,
    pub parse: Option<Parsing>,
    /// Fields to add.
    #[serde(default)]
    metadata: Vec<Metadata>,
    /// While this many records are not processed, a request gets 429.
    #[serde(default = "crate::number::<10_000>")]
    in_flight: u32,
    /// A request that is not processed in this time gets 504.
    #[serde(default = "Span::seconds::<30>")]
    timeout: Span,
    /// What a request has to have after `Authorization: Bearer`.
    token: Option<Secret>,
    server_tls: Option<ServerTls>,
    /// Lets it listen beyond loopback without TLS and a proof of who is sending.
    #[serde(default)]
    insecure: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metadata {
    Path,
    Peer,
}

impl Source for HttpSource {
    fn reader(&self) -> Result<Reader, String> {
        Reader::new(self.parse.as_ref(), &self.metadata)
    }

    fn declare(&self, declarer: &mut Declarer) {
        listen::declare(
            self.listen,
            self.server_tls.as_ref(),
            Some(self.token.is_some()),
            self.insecure,
            declarer,
        );
        self.timeout.positive_millis("`timeout`").err().into_iter().for_each(|why| _ = declarer.refuse(why));
        if !(1..=limits::PENDING).contains(&self.in_flight) {
            declarer.refuse(format!("`in_flight` must be from 1 to {}", limits::PENDING));
        }
    }

    fn window(&self) -> usize {
        self.in_flight as usize
    }

    fn start(&self, context: &Context, feed: Feed) -> Result<impl Future<Output = ()> + Send + 'static> {
        let token = self.token.as_ref().map(|token| context.secret(token)).transpose()?;
        let (listener, closing) =
            (Listener::bind(self.listen, self.server_tls.as_ref())?, feed.closing.clone());
        let server = Arc::new(Server {
            settings: self.clone(),
            token: token.map(|token| blake3::hash(token.as_bytes())),
            records: Semaphore::new(self.in_flight as usize).into(),
            bytes: Semaphore::new(MOST_BYTES),
            feed,
        });
        Ok(listener.serve(closing, move |stream, peer| server.clone().serve(stream, peer)))
    }
}

struct Server {
    settings: HttpSource,
    /// Hashes are compared in constant time.
    token: Option<blake3::Hash>,
    records: Arc<Semaphore>,
    bytes: Semaphore,
    feed: Feed,
}

type Refusal = (StatusCode, String);

fn refusal(status: StatusCode, why: impl ToString) -> Refusal {
    (status, why.to_string())
}

fn behind<T>(_: T) -> Refusal {
    refusal(StatusCode::TOO_MANY_REQUESTS, "the topology is behind; nothing was taken, so send it again")
}

impl Server {
    async fn serve(self: Arc<Self>, stream: Stream, peer: SocketAddr) -> Result<()> {
        let service = hyper::service::service_fn(|request| async {
            let (status, body) = self
                .answer(request, peer)
                .await
                .unwrap_or_else(|(status, why)| (status, json!({"error": why})));
            let mut response =
                Response::builder().status(status).header(header::CONTENT_TYPE, "application/json");
            response = match status {
                StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                    response.header(header::RETRY_AFTER, 1)
                }
                StatusCode::METHOD_NOT_ALLOWED => response.header(header::ALLOW, "POST"),
                StatusCode::UNAUTHORIZED => response.header(header::WWW_AUTHENTICATE, "Bearer"),
                _ => response,
            };
            response.body(Full::<Bytes>::from(format!("{body}\n")))
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        if let Some(ended) = self.feed.closing.run_until_cancelled(&mut connection).await {
            return Ok(ended?);
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    }

    fn admit(&self, request: &Request<Incoming>) -> Result<(), Refusal> {
        let headers = request.headers();
        let offered = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Err(
            if self.token.is_some()
                && offered.map(|(_, token)| blake3::hash(token.trim().as_bytes())) != self.token
            {
                refusal(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong")
            } else if self.token.is_none() && headers.contains_key(header::ORIGIN) {
                // Any page that the user visits could post to loopback.
                refusal(StatusCode::FORBIDDEN, "a browser may post only to a spout that has a `token`")
            } else if request.method() != Method::POST {
                refusal(StatusCode::METHOD_NOT_ALLOWED, "send records with POST")
            } else if headers
                .get(header::CONTENT_ENCODING)
                .is_some_and(|it| it != HeaderValue::from_static("identity"))
            {
                refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body uncompressed")
            } else {
                return Ok(());
            },
        )
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> Result<(StatusCode, serde_json::Value), Refusal> {
        self.admit(&request)?;
        let (path, mut incoming) = (request.uri().path().to_owned(), request.into_body());
        let (mut body, mut room) = (Vec::new(), self.bytes.try_acquire_many(0).map_err(behind)?);
        let read = async {
            while body.len() + incoming.size_hint().lower() as usize <= limits::TUPLE_BYTES {
                let Some(frame) = incoming.frame().await else { return Ok(()) };
                let data = frame
                    .map_err(|why| refusal(StatusCode::BAD_REQUEST, why))?
                    .into_data()
                    .unwrap_or_default();
                room.merge(self.bytes.try_acquire_many(data.len() as u32).map_err(behind)?);
                body.extend(data);
            }
            let why = format!("the body is larger than the limit of {} MiB", limits::TUPLE_BYTES >> 20);
            Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, why))
        };
        tokio::time::timeout(READ_TIMEOUT, read)
            .await
            .map_err(|why| refusal(StatusCode::REQUEST_TIMEOUT, why))??;
        let (records, most) = (
            split(&body, self.settings.parse.is_some(), self.settings.in_flight as usize + 1)?,
            self.settings.in_flight,
        );
        if records.len() > most as usize {
            return Err(refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body has more than `in_flight`, {most}, records"),
            ));
        }
        let permits = self.records.clone().try_acquire_many_owned(records.len() as u32).map_err(behind)?;
        let processed = self.process(&records, permits, (&path, peer));
        let late =
            |_| refusal(StatusCode::GATEWAY_TIMEOUT, "the records are not processed yet, and may still be");
        let unreadable = tokio::time::timeout(self.settings.timeout.0, processed).await.map_err(late)??;
        let mut report =
            json!({"processed": records.len() - unreadable.len(), "set_aside": unreadable.len()});
        let Some((number, why)) = unreadable.iter().min() else { return Ok((StatusCode::OK, report)) };
        report["error"] = format!("record {number}: {why}").into();
        Ok((StatusCode::UNPROCESSABLE_ENTITY, report))
    }

    /// Returns the number of each record that was set aside, and why.
    async fn process(
        &self,
        records: &[&[u8]],
        mut permits: OwnedSemaphorePermit,
        (path, peer): (&str, SocketAddr),
    ) -> Result<Vec<(usize, String)>, Refusal> {
        let (done, mut outcomes) = mpsc::channel(records.len().max(1));
        for (record, number) in records.iter().zip(1..) {
            let (done, permit) = (done.clone(), permits.split(1));
            let about =
                vec![("path", path.into()), ("peer", peer.to_string().into()), ("record", number.into())];
            let receipt = Box::new(move |why: Option<String>| {
                drop(permit);
                done.try_send(why.map(|why| (number, why))).ok();
            });
            self.feed.deliver(Message { payload: record.to_vec(), flaw: None, about, receipt }).await;
        }
        drop(done);
        let mut unreadable = Vec::new();
        for _ in records {
            let stopping =
                || refusal(StatusCode::SERVICE_UNAVAILABLE, "the topology is stopping; send it again");
            unreadable.extend(outcomes.recv().await.ok_or_else(stopping)?);
        }
        Ok(unreadable)
    }
}

/// Of lines, it takes `most` at most.
fn split(body: &[u8], is_parsed: bool, most: usize) -> Result<Vec<&[u8]>, Refusal> {
    let mut start = body.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    match (is_parsed, start.next(), start.next()) {
        (true, Some(b'['), Some(b'{' | b']')) => {
            let items = serde_json::from_slice::<Vec<&RawValue>>(body);
            let items = items
                .map_err(|why| refusal(StatusCode::BAD_REQUEST, format!("the body is not JSON: {why}")))?;
            Ok(items.into_iter().map(|item| item.get().as_bytes()).collect())
        }
        (true, Some(b'{'), _) if serde_json::from_slice::<&RawValue>(body).is_ok() => Ok(vec![body]),
        _ => {
            let lines =
                body.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
            Ok(lines.filter(|line| !line.trim_ascii().is_empty()).take(most).collect())
        }
    }
}
