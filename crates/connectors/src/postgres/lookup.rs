use super::{Database, Url, fault_of_row, judge, rows};
use crate::net::{self, Tls};
use crate::{Async, AsyncBolt, BadRecord, OwnedTuple};
use anyhow::{Context as _, bail};
use foldhash::HashMap;
use pampero_formats::Span;
use pampero_runtime::{Context, Declarer, Result, Secret, Tuple};
use pampero_topology::{DEFAULT_STREAM, InvalidInput, OwnedRow, Value, ValueRef, Values, unknown};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;
use tokio_postgres::types::{self, IsNull, ToSql, Type, private::BytesMut};
use tokio_postgres::{Client, Statement};

/// Adds to each tuple the columns of the first row that a PostgreSQL query finds for it. Tuples keep their order.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LookupSettings {
    url: Url,
    /// A `SELECT`, with `$1`, `$2` and so on for the fields of `by`.
    query: String,
    /// The fields that are the query's parameters.
    pub by: Vec<String>,
    /// The columns to add as fields.
    pub into: Vec<String>,
    /// For a tuple that has no row: add nulls, or drop it.
    #[serde(default)]
    unmatched: Unmatched,
    /// How long an answer is used for, even that there is no row; `0s` for not at all.
    #[serde(default = "Span::seconds::<60>")]
    cache: Span,
    /// How many answers a task remembers at most.
    #[serde(default = "crate::number::<100_000>")]
    cache_size: u32,
    /// How many queries a task sends before it waits. The server answers them one after another.
    #[serde(default = "crate::number::<8>")]
    concurrency: u32,
    /// How long a query may take, with its wait behind the others.
    #[serde(default = "Span::seconds::<20>")]
    timeout: Span,
    /// The user's password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unmatched {
    #[default]
    Keep,
    Drop,
}

impl LookupSettings {
    pub fn bolt(self) -> Async<impl AsyncBolt> {
        let (concurrency, timeout) = (self.concurrency as usize, self.timeout.0);
        let lookup = Lookup {
            settings: self,
            database: None,
            connection: Default::default(),
            cache: Mutex::default(),
        };
        Async::new(lookup).concurrency(concurrency).timeout(timeout)
    }

    /// What is emitted for an input, given the values of `into` in its row.
    pub fn join(&self, fields: &[String], values: &[Value], found: Option<&[Value]>) -> Option<Vec<Value>> {
        let (mut joined, found) = (Vec::new(), found.map(<[Value]>::iter));
        self.join_with(fields, values.iter(), found, &Value::Null, |it| joined.push(it.clone()))
            .then_some(joined)
    }

    /// False if the tuple is dropped.
    #[inline(always)]
    fn join_with<V: Clone, I: Iterator<Item = V>>(
        &self,
        fields: &[String],
        values: I,
        found: Option<I>,
        null: V,
        mut push: impl FnMut(V),
    ) -> bool {
        let is_kept = found.is_some() || self.unmatched == Unmatched::Keep;
        fields
            .iter()
            .zip(values)
            .filter(|(name, _)| !self.into.contains(name))
            .for_each(|(_, value)| push(value));
        match found {
            Some(found) => found.for_each(push),
            None => std::iter::repeat_n(null, self.into.len()).for_each(push),
        }
        is_kept
    }
}

/// A value as text, which the server reads as whatever type the query needs.
#[derive(Debug)]
struct Parameter(Option<String>);

impl ToSql for Parameter {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        let millis =
            text.parse().ok().filter(|_| [Type::TIMESTAMPTZ, Type::TIMESTAMP, Type::DATE].contains(kind));
        let time =
            millis.and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok()).map(|it| it.to_string());
        out.extend_from_slice(time.as_ref().unwrap_or(text).as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> types::Format {
        types::Format::Text
    }

    types::to_sql_checked!();
}

type Connection = tokio::sync::OnceCell<(Client, Statement)>;
/// When the query was sent, and the values of `into` in its row.
type Answer = (Instant, Option<Arc<OwnedRow>>);

/// By the encoding of their keys.
#[derive(Default)]
struct Answers {
    /// When this is half of what may be kept, it takes the place of `older`.
    newer: HashMap<Vec<u8>, Answer>,
    older: HashMap<Vec<u8>, Answer>,
    key: Vec<u8>,
}

struct Lookup {
    settings: LookupSettings,
    database: Option<Database>,
    connection: Mutex<Option<Arc<Connection>>>,
    cache: Mutex<Answers>,
}

/// Has the next query connect anew, unless it is disarmed.
struct Suspicion<'a>(Option<&'a Lookup>);

impl Drop for Suspicion<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|lookup| *lookup.connection.lock() = None);
    }
}

impl Lookup {
    async fn connect(&self) -> Result<(Client, Statement)> {
        let LookupSettings { query, by, into, .. } = &self.settings;
        let client = self.database.as_ref().context("the bolt is not open")?.connect().await?;
        client.batch_execute("SET default_transaction_read_only = on").await.map_err(judge)?;
        let (query, own) = (query.trim().trim_end_matches(';'), client.prepare(query).await.map_err(judge)?);
        let columns = Vec::from_iter(own.columns().iter().map(|column| column.name()));
        if let Some(missing) = into.iter().find(|name| !columns.contains(&name.as_str())) {
            bail!(InvalidInput::new(format!(
                "in the query's result: {}",
                unknown("column", missing, columns)
            )));
        } else if own.params().len() != by.len() {
            bail!(InvalidInput::new(format!(
                "the query has {} parameters, and `by` has {}",
                own.params().len(),
                by.len()
            )));
        }
        let statement =
            client.prepare(&format!("SELECT to_json(found.*)::text FROM ({query}\n) found LIMIT 1")).await;
        Ok((client, statement.map_err(judge)?))
    }

    async fn query(&self, key: &[Parameter]) -> Result<Option<Vec<Value>>> {
        let (connection, mut suspicion) =
            (self.connection.lock().get_or_insert_default().clone(), Suspicion(Some(self)));
        let (client, statement) = connection.get_or_try_init(|| self.connect()).await?;
        let found = client
            .query_opt(statement, &Vec::from_iter(key.iter().map(|it| it as &(dyn ToSql + Sync))))
            .await;
        suspicion.0.take_if(|_| found.as_ref().err().is_none_or(|error| fault_of_row(error).is_some()));
        let found = found.map_err(|error| {
            fault_of_row(&error).map_or_else(|| judge(error), |why| BadRecord::new(why).into())
        })?;
        let Some(row) = found else { return Ok(None) };
        let Value::Map(columns) = serde_json::from_str(row.try_get(0)?).map_err(BadRecord::new)? else {
            return Ok(None);
        };
        let value = |name| {
            columns.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone()).unwrap_or_default()
        };
        Ok(Some(self.settings.into.iter().map(value).collect()))
    }

    fn is_fresh(&self, (asked, _): &Answer, now: Instant) -> bool {
        now.saturating_duration_since(*asked) < self.settings.cache.0
    }

    fn remember(&self, key: Vec<u8>, answer: Answer) {
        let Answers { newer, older, .. } = &mut *self.cache.lock();
        if newer.len() >= (self.settings.cache_size as usize).div_ceil(2) {
            *older = std::mem::take(newer);
        }
        newer.insert(key, answer);
    }
}

impl AsyncBolt for Lookup {
    fn declare(&self, declarer: &mut Declarer) {
        let into = Vec::from_iter(self.settings.into.iter().map(String::as_str));
        declarer.reads(&self.settings.by).stream_like_input(DEFAULT_STREAM, &into, &into);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.database =
            Some(self.settings.url.database(&self.settings.password, &self.settings.tls, context)?);
        Ok(())
    }

    async fn execute(&self, input: &OwnedTuple) -> Result<Vec<Vec<Value>>> {
        let key =
            OwnedRow::of(self.settings.by.iter().map(|field| input.get(field)).collect::<Result<Vec<_>>>()?);
        let text = |value: ValueRef<'_>| {
            (value != ValueRef::Null).then(|| rows::special(&value).unwrap_or_else(|| value.to_string()))
        };
        let (parameters, mut encoded) = (Vec::from_iter(key.row().map(|it| Parameter(text(it)))), Vec::new());
        encode(&key.row(), &mut encoded);
        let known = {
            let Answers { newer, older, .. } = &*self.cache.lock();
            newer.get(&encoded).or_else(|| older.get(&encoded)).cloned()
        };
        let answer = match known.filter(|answer| self.is_fresh(answer, Instant::now())) {
            Some(answer) => answer,
            None => {
                let (asked, peer) = (Instant::now(), self.settings.url.peer());
                let found =
                    self.query(&parameters).await.map(|found| found.map(|row| OwnedRow::of(row).into()));
                (
                    asked,
                    found.map_err(|error| {
                        if error.is::<BadRecord>() { error } else { crate::trouble(&peer, &error) }
                    })?,
                )
            }
        };
        let found = answer.1.as_ref().map(|found| Vec::from_iter(found.row().map(Value::from)));
        self.remember(encoded, answer);
        Ok(Vec::from_iter(self.settings.join(input.fields(), input.values(), found.as_deref())))
    }

    #[inline]
    fn recall(
        &self,
        input: &Tuple<'_>,
        now: Instant,
        mut emit: impl FnMut(&[ValueRef<'_>]) -> Result<()>,
    ) -> Option<Result<()>> {
        let Answers { newer, key, .. } = &mut *self.cache.lock();
        key.clear();
        for field in &self.settings.by {
            encode(&[input.get::<ValueRef<'_>>(field).ok()?], key);
        }
        let (_, found) = newer.get(key).filter(|answer| self.is_fresh(answer, now))?;
        let mut joined = SmallVec::<[ValueRef<'_>; 12]>::new();
        let found = found.as_deref().map(OwnedRow::row);
        let is_kept = self
            .settings
            .join_with(input.fields(), input.values(), found, ValueRef::Null, |it| joined.push(it));
        Some(if is_kept { emit(&joined) } else { Ok(()) })
    }
}

#[inline(always)]
fn encode(values: &impl Values, bytes: &mut Vec<u8>) {
    values.append_to(bytes, []);
}
