//! Under exactly-once, staged output is a [`Batch`] in JSON. It is written in one transaction with its
//! number, and only if its writer's row in `pampero_commits` has a lower one. A writer is one life of one
//! task, so numbers never come again, whatever is restored, rescaled or started afresh.

use super::table::{self, Target};
use super::{Database, Url, judge, rows};
use crate::net::{self, Tls, within};
use crate::outlet::{MOST_IN_A_BATCH, Outlet, Rejected, Sink, WRITE_TIMEOUT};
use anyhow::{Context as _, anyhow};
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Result, Secret, Staged, Transaction, Tuple};
use pampero_topology::{Guarantee, ValueRef, check_format};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::{Client, Statement};

const BATCH_FORMAT: u32 = 1;

/// The lock is for tasks that get here together.
const CREATE_OWN_TABLES: &str = "
    SELECT pg_advisory_xact_lock(hashtext('pampero_commits'));
    CREATE TABLE IF NOT EXISTS pampero_commits (writer text PRIMARY KEY, batch bigint NOT NULL, at timestamptz NOT NULL);
    CREATE TABLE IF NOT EXISTS pampero_set_aside (writer text, at timestamptz, target text, tuple text, error text)";
const HAS_OWN_TABLES: &str =
    "SELECT to_regclass('pampero_commits') IS NOT NULL AND to_regclass('pampero_set_aside') IS NOT NULL";
const CLAIM: &str = "
    INSERT INTO pampero_commits VALUES ($1, $2, now())
    ON CONFLICT (writer) DO UPDATE SET batch = $2, at = now() WHERE pampero_commits.batch < $2";

/// Inserts or upserts each tuple as a row of a PostgreSQL table, in batches. A whole number in a date or
/// timestamp column is milliseconds since 1970.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PostgresSinkSettings {
    url: Url,
    /// The table, as SQL would name it. It has to exist.
    table: String,
    /// The fields to write, each to the column of its name. The default is all.
    columns: Option<Vec<String>>,
    /// The columns of a unique key. A tuple then replaces the row that has its key.
    #[serde(default)]
    upsert: Vec<String>,
    /// The user's password.
    password: Option<Secret>,
    #[serde(default, deserialize_with = "net::tls")]
    tls: Option<Tls>,
}

#[derive(Serialize, Deserialize)]
struct Batch {
    format: u32,
    number: i64,
    target: Target,
    rows: Vec<String>,
}

impl Batch {
    fn read(staged: &[u8]) -> Result<Self> {
        check_format(staged, BATCH_FORMAT, "a batch of staged rows")?;
        serde_json::from_slice(staged).context("cannot read staged rows")
    }
}

struct Writer {
    settings: PostgresSinkSettings,
    database: Option<Database>,
    /// Its columns are known from the first tuple.
    target: Target,
    connection: Option<(Client, Statement, Target)>,
}

impl Writer {
    async fn connection(&mut self, target: &Target, is_exact: bool) -> Result<(Client, Statement, Target)> {
        if let Some(open) =
            self.connection.take().filter(|(client, _, own)| own == target && !client.is_closed())
        {
            return Ok(open);
        }
        let client = self.database.as_ref().context("the bolt is not open")?.connect().await?;
        let statement = target.prepare(&client).await?;
        if is_exact && !client.query_one(HAS_OWN_TABLES, &[]).await.map_err(judge)?.try_get::<_, bool>(0)? {
            client
                .batch_execute(CREATE_OWN_TABLES)
                .await
                .map_err(judge)
                .context("cannot create `pampero_commits`")?;
        }
        Ok((client, statement, target.clone()))
    }

    /// Returns the rows that were refused, and why.
    async fn publish(&mut self, writer: &str, batch: &Batch) -> Result<Vec<(String, String)>> {
        let (mut client, statement, target) = self.connection(&batch.target, true).await?;
        let (transaction, mut refused) = (table::begin(&mut client).await?, Vec::new());
        if transaction.execute(CLAIM, &[&writer, &batch.number]).await.map_err(judge)? == 1 {
            for (at, why) in table::insert(&transaction, &statement, &batch.rows).await? {
                let values: pampero_formats::Named<serde_json::Value> =
                    serde_json::from_str(&batch.rows[at])?;
                let named = target.columns.iter().cloned().zip(values.0.into_iter().map(|(_, value)| value));
                let tuple = serde_json::Value::from_iter(named).to_string();
                refused.push((tuple, why));
            }
        }
        if !refused.is_empty() {
            let (tuples, errors): (Vec<&str>, Vec<&str>) = refused.iter().map(|it| (&*it.0, &*it.1)).unzip();
            let keep =
                "INSERT INTO pampero_set_aside SELECT $1, now(), $2, * FROM unnest($3::text[], $4::text[])";
            transaction.execute(keep, &[&writer, &target.table, &tuples, &errors]).await.map_err(judge)?;
        }
        transaction.commit().await.map_err(judge)?;
        self.connection = Some((client, statement, target));
        Ok(refused)
    }
}

impl Sink for Writer {
    type Item = String;

    fn declare(&self, declarer: &mut Declarer) {
        let PostgresSinkSettings { columns, upsert, .. } = &self.settings;
        declarer.reads(upsert);
        match columns {
            None => declarer.inputs_agree(),
            Some(columns) if columns.is_empty() => declarer.refuse("`columns` names none"),
            Some(columns) if !upsert.iter().all(|key| columns.contains(key)) => {
                declarer.refuse("the columns of `upsert` have to be among `columns`")
            }
            Some(columns) => declarer.reads(columns),
        };
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let PostgresSinkSettings { url, table, columns, upsert, password, tls } = &self.settings;
        self.database = Some(url.database(password, tls, context)?);
        self.target = Target {
            table: table.clone(),
            columns: columns.clone().unwrap_or_default(),
            key: upsert.clone(),
        };
        Ok(())
    }

    fn peer(&self) -> String {
        self.settings.url.peer()
    }

    fn encode(&mut self, input: &Tuple<'_>, _: i64) -> Result<String, String> {
        if self.target.columns.is_empty() {
            self.target.columns = input.fields().to_vec();
        }
        rows::object(self.target.columns.iter().map(|field| input.get(field).unwrap_or(ValueRef::Null)))
    }

    async fn write(&mut self, rows: &mut [String]) -> Result<Rejected> {
        let (mut client, statement, target) = self.connection(&self.target.clone(), false).await?;
        let transaction = table::begin(&mut client).await?;
        let rejected = table::insert(&transaction, &statement, rows).await?;
        transaction.commit().await.map_err(judge)?;
        self.connection = Some((client, statement, target));
        Ok(rejected)
    }
}

pub struct PostgresSink {
    outlet: Outlet<Writer>,
    /// Set under exactly-once.
    writer: Option<String>,
    batches: i64,
    unstaged: Vec<String>,
    unstaged_bytes: usize,
}

impl From<PostgresSinkSettings> for PostgresSink {
    fn from(settings: PostgresSinkSettings) -> Self {
        let outlet = Writer { settings, database: None, target: Target::default(), connection: None }.into();
        Self { outlet, writer: None, batches: 0, unstaged: Vec::new(), unstaged_bytes: 0 }
    }
}

impl Bolt for PostgresSink {
    fn declare(&self, declarer: &mut Declarer) {
        self.outlet.declare(declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), context.task());
        let name =
            format!("{}/{}/{}/{seed:016x}", context.topology(), context.component(), context.task_index());
        self.writer = (context.guarantee() == Guarantee::ExactlyOnce).then_some(name);
        self.outlet.open(context)
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        if self.writer.is_none() {
            return self.outlet.execute(input, out);
        }
        let row = self.outlet.sink.encode(&input, out.now()).map_err(|why| anyhow!(why))?;
        self.unstaged_bytes += row.len();
        self.unstaged.push(row);
        out.ack(input);
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.outlet.flush(out)
    }

    fn unstaged_bytes(&self) -> usize {
        self.unstaged_bytes
    }

    fn prepare(&mut self, transaction: &mut Transaction, _: &mut BoltOutput) -> Result<()> {
        let Some(writer) = &self.writer else { return Ok(()) };
        for rows in std::mem::take(&mut self.unstaged).chunks(MOST_IN_A_BATCH) {
            self.batches += 1;
            let target = self.outlet.sink.target.clone();
            let batch = Batch { format: BATCH_FORMAT, number: self.batches, target, rows: rows.to_vec() };
            transaction.stage(writer, serde_json::to_vec(&batch)?);
        }
        self.unstaged_bytes = 0;
        Ok(())
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        let batch = Batch::read(staged.output())?;
        let refused = self
            .outlet
            .run(async |writer, _| within(WRITE_TIMEOUT, writer.publish(staged.partition(), &batch)).await)?;
        for (tuple, why) in refused {
            staged.count_set_aside();
            tracing::warn!("set aside in the table `pampero_set_aside`: {why}: {tuple}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staged_rows_of_format_1_open_and_newer_ones_are_refused() {
        let stored = br#"{"format":1,"number":7,"target":{"table":"t","columns":["n"],"key":["n"]},"rows":["{\"n\":1}"]}"#;
        let batch = Batch::read(stored).unwrap();
        assert_eq!(serde_json::to_vec(&batch).unwrap(), stored);
        let refusal = Batch::read(br#"{"format":2}"#).err().unwrap().to_string();
        assert!(refusal.contains("has format 2"), "{refusal}");
    }
}
