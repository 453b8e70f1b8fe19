//! Writes rows to one table.

use super::{fault_of_row, judge};
use crate::outlet::Rejected;
use futures_util::future::try_join_all;
use pampero_runtime::Result;
use pampero_topology::{InvalidInput, unknown};
use serde::{Deserialize, Serialize};
use tokio_postgres::{Client, Statement, Transaction};

/// Where rows go. It is part of staged output.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub table: String,
    pub columns: Vec<String>,
    /// For an upsert.
    pub key: Vec<String>,
}

/// Few enough for `try_join_all` to begin them in order.
const ATTEMPTS_AT_ONCE: usize = 25;

const COLUMNS: &str = "
    SELECT attname::text, quote_ident(attname), format_type(atttypid, atttypmod), attrelid::regclass::text,
           atttypid IN ('timestamptz'::regtype, 'timestamp'::regtype, 'date'::regtype)
    FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

impl Target {
    /// The statement takes a JSON array of [objects](super::rows::object), which the server turns into the
    /// columns' types.
    pub async fn prepare(&self, client: &Client) -> Result<Statement> {
        let known = client.query(COLUMNS, &[&self.table]).await.map_err(judge)?;
        let names = known.iter().map(|row| row.try_get(0)).collect::<Result<Vec<&str>, _>>()?;
        let (mut table, mut quoted, mut types, mut values) = ("", Vec::<&str>::new(), Vec::new(), Vec::new());
        for (at, column) in self.columns.iter().enumerate() {
            let found = names
                .iter()
                .position(|name| name == column)
                .or(names.iter().position(|name| *name == column.to_lowercase()));
            let missing = || {
                format!(
                    "the table `{}`: {} (`columns` says which to fill)",
                    self.table,
                    unknown("column", column, &names)
                )
            };
            let row = &known[found.ok_or_else(|| InvalidInput::new(missing()))?];
            let (is_time, value) = (row.try_get(4)?, format!("r.\"{at}\""));
            table = row.try_get(3)?;
            quoted.push(row.try_get(1)?);
            types.push(format!("\"{at}\" {}", if is_time { "text" } else { row.try_get(2)? }));
            values.push(match is_time {
                true => format!(
                    "(CASE WHEN json_typeof(e.v->'{at}') = 'number' THEN to_timestamp({value}::numeric / 1000) \
                     ELSE {value}::timestamptz END)::{}",
                    row.try_get::<_, &str>(2)?
                ),
                false => value,
            });
        }
        let (is_key, list) =
            (|at: &usize| self.key.contains(&self.columns[*at]), |all: Vec<&str>| all.join(", "));
        let (key, others): (Vec<usize>, Vec<usize>) = (0..quoted.len()).partition(is_key);
        let (columns, key_values) =
            (quoted.join(", "), list(key.iter().map(|&at| values[at].as_str()).collect()));
        // To a unique index no null equals another.
        let key_values = format!("{key_values}, CASE WHEN num_nulls({key_values}) > 0 THEN e.n END");
        let (values, types) = (values.join(", "), types.join(", "));
        let rows = format!(
            "json_array_elements($1::text::json) WITH ORDINALITY e(v, n), json_to_record(e.v) r({types})"
        );
        let sql = if key.is_empty() {
            format!("INSERT INTO {table} ({columns}) SELECT {values} FROM {rows} ORDER BY e.n")
        } else {
            let updates = Vec::from_iter(others.iter().map(|&at| format!("{0} = excluded.{0}", quoted[at])));
            let action = if updates.is_empty() {
                "NOTHING".to_owned()
            } else {
                format!("UPDATE SET {}", updates.join(", "))
            };
            // One statement may change a row only once, so a key's last tuple stands for it.
            format!(
                "INSERT INTO {table} ({columns}) SELECT DISTINCT ON ({key_values}) {values} FROM {rows} \
                 ORDER BY {key_values}, e.n DESC ON CONFLICT ({}) DO {action}",
                list(key.iter().map(|&at| quoted[at]).collect())
            )
        };
        client.prepare(&sql).await.map_err(judge)
    }
}

pub async fn begin(client: &mut Client) -> Result<Transaction<'_>> {
    let transaction = client.transaction().await.map_err(judge)?;
    // Or one bad row would fail the commit of them all.
    transaction.batch_execute("SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT attempt").await.map_err(judge)?;
    Ok(transaction)
}

/// Its three statements need no answer in between: after a failure the second is refused, and after a success
/// the third has nothing to undo. So many attempts can be on their way at once.
async fn attempt(
    transaction: &Transaction<'_>,
    statement: &Statement,
    rows: &[String],
) -> Result<Option<String>> {
    let rows = [format!("[{}]", rows.join(","))];
    let (inserted, kept, undone) = futures_util::future::join3(
        transaction.execute_raw(statement, &rows),
        transaction.batch_execute("RELEASE attempt; SAVEPOINT attempt"),
        transaction.batch_execute("ROLLBACK TO attempt"),
    )
    .await;
    let refusal = match inserted {
        Ok(_) => kept.map(|()| None).map_err(judge),
        Err(error) => fault_of_row(&error).map(Some).ok_or_else(|| judge(error)),
    };
    refusal.and_then(|refusal| undone.map(|()| refusal).map_err(judge))
}

/// A batch that is refused is tried a row at a time.
pub async fn insert(
    transaction: &Transaction<'_>,
    statement: &Statement,
    rows: &[String],
) -> Result<Rejected> {
    let mut refusals = Vec::new();
    if attempt(transaction, statement, rows).await?.is_some() {
        for some in rows.chunks(ATTEMPTS_AT_ONCE) {
            refusals
                .extend(try_join_all(some.chunks(1).map(|row| attempt(transaction, statement, row))).await?);
        }
    }
    Ok(refusals.into_iter().enumerate().filter_map(|(at, why)| Some((at, why?))).collect())
}
