use crate::message::MessageFormat;
use crate::net::{self, CONNECT_TIMEOUT, Tls};
use crate::{Async, AsyncBolt, BadRecord, OwnedTuple};
use anyhow::{Context as _, anyhow};
use pampero_formats::{Escape, Named, Span, Template};
use pampero_runtime::{Context, Declarer, Result, Secret};
use pampero_topology::{Guarantee, InvalidInput, OwnedRow, Unavailable, Value};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const ANSWER_BYTES_SHOWN: usize = 200;
/// A shorter answer is read whole, so that its connection can be used again.
const ANSWER_BYTES_READ: usize = 64 << 10;

/// Sends each tuple in a request, and acks it on a 2xx answer.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    /// It may have `{FIELD}` in its path and query.
    url: Template,
    /// The request's method.
    #[serde(default)]
    method: Method,
    /// How a tuple is written.
    #[serde(default)]
    format: MessageFormat,
    /// The one field to send, in place of them all.
    field: Option<String>,
    /// Headers to send.
    #[serde(default)]
    headers: Named<String>,
    /// Headers whose values are secrets.
    #[serde(default)]
    secret_headers: Named<Secret>,
    /// What to send after `Authorization: Bearer`.
    token: Option<Secret>,
    /// The most requests that a task has under way.
    #[serde(default = "crate::number::<16>")]
    concurrency: u32,
    /// How long a request may take.
    #[serde(default = "Span::seconds::<10>")]
    timeout: Span,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[default]
    Post,
    Put,
}

impl WebhookSettings {
    pub fn bolt(self) -> Async<impl AsyncBolt> {
        let (concurrency, timeout) = (self.concurrency as usize, self.timeout.0);
        Async::new(Webhook { settings: self, client: None })
            .concurrency(concurrency)
            .timeout(timeout)
            .unordered()
    }

    /// The part of the URL that no tuple can change.
    fn base(&self) -> Result<Url, String> {
        let (start, has_fields) = (self.url.start(), self.url.fields().next().is_some());
        let url = Url::parse(start).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        match url.ok_or("its `url` has to begin with http:// or https://, and a host")? {
            _ if has_fields && !start.splitn(3, '/').nth(2).is_some_and(|rest| rest.contains(['/', '?'])) => {
                Err("a field can be in its `url` only after the host and a `/`".to_owned())
            }
            url if url.password().is_some() => {
                Err("its `url` has a password; use `token` or `secret_headers`".to_owned())
            }
            url if self.tls.is_some() && url.scheme() != "https" => {
                Err("`tls` needs an https:// `url`".to_owned())
            }
            url => Ok(url),
        }
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parsed = name.parse().ok().zip(value.parse().ok());
    parsed.ok_or_else(|| format!("the header `{name}` has a character that HTTP does not allow"))
}

struct Webhook {
    settings: WebhookSettings,
    /// With the server's name in messages, which leaves out a path that may be a secret.
    client: Option<(Client, String)>,
}

impl AsyncBolt for Webhook {
    fn declare(&self, declarer: &mut Declarer) {
        let WebhookSettings { url, field, headers, .. } = &self.settings;
        declarer
            .reads(url.fields())
            .reads(field)
            .guarantee(Guarantee::AtLeastOnce, "a request may be sent again");
        let in_the_clear = headers.names().find(|name| name.eq_ignore_ascii_case("authorization"));
        let in_the_clear = in_the_clear.map(|name| {
            format!("`{name}` would be stored as it is written; use `token` or `secret_headers`")
        });
        let mistakes = headers.0.iter().map(|(name, value)| header(name, value).err());
        let mistakes = mistakes.chain([self.settings.base().err(), in_the_clear]);
        mistakes.flatten().for_each(|why| _ = declarer.refuse(why));
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let WebhookSettings { headers, secret_headers, token, tls, format, .. } = &self.settings;
        let kind = match format {
            MessageFormat::Json => "application/json",
            MessageFormat::Text => "text/plain; charset=utf-8",
            MessageFormat::Csv => "text/csv; charset=utf-8",
        };
        let mut all = [vec![("content-type".to_owned(), kind.to_owned())], headers.0.clone()].concat();
        for (name, secret) in &secret_headers.0 {
            all.push((name.clone(), context.secret(secret)?));
        }
        if let Some(token) = token {
            all.push(("authorization".to_owned(), format!("Bearer {}", context.secret(token)?)));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &all {
            header(name, value)
                .map(|(name, value)| headers.insert(name, value))
                .map_err(InvalidInput::new)?;
        }
        let base = self.settings.base().map_err(InvalidInput::new)?;
        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let builder = if is_local { Client::builder().no_proxy() } else { Client::builder() };
        let builder = builder
            .tls_backend_preconfigured(tls.clone().unwrap_or_default().config()?)
            .default_headers(headers);
        let client =
            builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT).build()?;
        self.client = Some((client, base.origin().ascii_serialization()));
        Ok(())
    }

    async fn execute(&self, input: &OwnedTuple) -> Result<Vec<Vec<Value>>> {
        let (settings, (client, server)) =
            (&self.settings, self.client.as_ref().context("the bolt is not open")?);
        let (row, mut body) = (OwnedRow::of(input.values()), Vec::new());
        let value_of = |name: &str| row.row().get(input.fields().iter().position(|field| field == name)?);
        let url = settings.url.render(Escape::Url, value_of).map_err(BadRecord::new)?;
        let url = Url::parse(&url).map_err(BadRecord::new)?;
        settings.format.encoder(&settings.field).encode(input.fields(), row.row(), &mut body)?;
        let request = if matches!(settings.method, Method::Put) { client.put(url) } else { client.post(url) };
        let mut response = request.body(body).send().await.map_err(|why| match why.is_builder() {
            true => BadRecord::new(why.without_url()).into(),
            false => crate::trouble(server, &why.without_url().into()),
        })?;
        let (status, said) = (response.status(), start_of_answer(&mut response).await);
        let message = format!("{server} answers {status}{}{said}", if said.is_empty() { "" } else { ": " });
        Err(match status.as_u16() {
            200..300 => return Ok(Vec::new()),
            404 if settings.url.fields().next().is_some() => BadRecord::new(message).into(),
            // The token or the record may be at fault, so it counts as a try.
            403 if settings.url.fields().next().is_some() => anyhow!(message),
            401 => InvalidInput::new(message).into(),
            300..400 | 403..=408 | 415 | 425 | 429 | 501.. => {
                let asked =
                    response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                tokio::time::sleep(Duration::from_secs(asked.unwrap_or(0)).min(settings.timeout.0 / 2)).await;
                Unavailable::new(message).into()
            }
            400..=499 => BadRecord::new(message).into(),
            // It may be the server or the record, so it counts as a try.
            _ => anyhow!(message),
        })
    }
}

async fn start_of_answer(response: &mut Response) -> String {
    let mut body = Vec::new();
    while body.len() < ANSWER_BYTES_READ
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    String::from_utf8_lossy(&body[..body.len().min(ANSWER_BYTES_SHOWN)])
        .replace(char::is_control, " ")
        .trim()
        .to_owned()
}
