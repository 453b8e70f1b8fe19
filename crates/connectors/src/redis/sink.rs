use super::{Server, judge};
use crate::message::{self, MessageFormat};
use crate::net::{self, Address, Tls};
use crate::outlet::{Rejected, Sink};
use anyhow::Context as _;
use pampero_formats::{Escape, Span, Template};
use pampero_runtime::{Context, Declarer, Result, Secret, Tuple};
use pampero_topology::{Guarantee, ValueRef};
use redis::{Cmd, RedisResult, aio::MultiplexedConnection};
use schemars::JsonSchema;
use serde::Deserialize;

/// Adds each tuple to a Redis stream, as an entry of its fields that are not null, or sets a key to it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedisSinkSettings {
    /// The server.
    server: Address,
    /// The stream to add to. It may have `{FIELD}` in it.
    stream: Option<Template>,
    /// About how many entries the stream is trimmed to.
    max_length: Option<u64>,
    /// The key to set. It may have `{FIELD}` in it.
    key: Option<Template>,
    /// How a key's value is written.
    #[serde(default)]
    format: MessageFormat,
    /// The one field to write, in place of them all.
    field: Option<String>,
    /// How long a key lasts.
    expire: Option<Span>,
    /// The database's number.
    #[serde(default)]
    db: u32,
    /// The name to log in with.
    username: Option<String>,
    /// The password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

pub struct RedisSink {
    settings: RedisSinkSettings,
    server: Option<Server>,
    connection: Option<MultiplexedConnection>,
}

impl From<RedisSinkSettings> for RedisSink {
    fn from(settings: RedisSinkSettings) -> Self {
        Self { settings, server: None, connection: None }
    }
}

impl RedisSinkSettings {
    fn fields(&self) -> impl Iterator<Item = &str> {
        self.stream.iter().chain(&self.key).flat_map(Template::fields)
    }
}

impl Sink for RedisSink {
    type Item = Cmd;

    fn declare(&self, declarer: &mut Declarer) {
        let RedisSinkSettings { stream, max_length, key, field, expire, .. } = &self.settings;
        declarer
            .reads(self.settings.fields())
            .reads(field)
            .guarantee(Guarantee::AtLeastOnce, "a write may be made again");
        match (stream, key, expire.map(|span| span.positive_millis("`expire`"))) {
            (_, _, Some(Err(why))) => declarer.refuse(why),
            (Some(_), None, Some(_)) => {
                declarer.refuse("`expire` is for a `key`; trim a stream with `max_length`")
            }
            (None, Some(_), _) if max_length.is_some() => declarer.refuse("`max_length` is for a `stream`"),
            (Some(_), None, _) if self.settings.format != MessageFormat::Json => {
                declarer.refuse("`format` is for a `key`")
            }
            (Some(_), None, _) | (None, Some(_), _) => declarer,
            _ => declarer.refuse("give either `stream` or `key`"),
        };
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let RedisSinkSettings { server, tls, db, username, password, .. } = &self.settings;
        self.server = Some(Server::new(server, tls, *db, (username, password), context)?);
        Ok(())
    }

    fn peer(&self) -> String {
        format!("Redis at {}", self.settings.server)
    }

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<Cmd, String> {
        let RedisSinkSettings { stream, max_length, key, format, field, expire, .. } = &self.settings;
        let name = stream
            .as_ref()
            .or(key.as_ref())
            .ok_or("it has no key")?
            .render(Escape::Nothing, |it| input.get(it).ok())?;
        let mut command = redis::cmd(if key.is_some() { "SET" } else { "XADD" });
        command.arg(name);
        if key.is_some() {
            command
                .arg(message::encode(&format.encoder(field), input)?)
                .arg(expire.map(|it| ("PX", it.0.as_millis() as u64)));
            return Ok(command);
        }
        let wanted = input
            .fields()
            .iter()
            .zip(input.values())
            .filter(|(name, _)| field.as_ref().is_none_or(|only| only == *name));
        let mut wanted = wanted.filter(|(_, value)| *value != ValueRef::Null).peekable();
        wanted.peek().ok_or("all its fields are null, and an entry needs one")?;
        command.arg(max_length.map(|length| ("MAXLEN", "~", length))).arg("*");
        for (name, value) in wanted {
            match value {
                ValueRef::Bytes(bytes) => command.arg(name).arg(bytes),
                other => command.arg(name).arg(other.to_string()),
            };
        }
        Ok(command)
    }

    async fn write(&mut self, commands: &mut [Cmd]) -> Result<Rejected> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.server.as_ref().context("the bolt is not open")?.connect().await?,
        };
        let mut pipeline = redis::pipe();
        commands.iter().for_each(|command| _ = pipeline.add_command(command.clone()));
        let answers: Vec<RedisResult<redis::Value>> =
            pipeline.ignore_errors().query_async(&mut connection).await.map_err(judge)?;
        let (mut rejected, keys_differ) = (Rejected::new(), self.settings.fields().next().is_some());
        for (at, error) in
            answers.into_iter().enumerate().filter_map(|(at, answer)| Some((at, answer.err()?)))
        {
            match error.code() {
                Some("WRONGTYPE") if keys_differ => rejected.push((at, error.to_string())),
                _ => return Err(judge(error)),
            }
        }
        self.connection = Some(connection);
        Ok(rejected)
    }
}
