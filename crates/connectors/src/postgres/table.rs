//! Writes rows to one table.

use super::{fault_of_row, judge};
use crate::outlet::Rejected;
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
                true => format!("CASE WHEN {value} ~ '^-?[0-9]+$' THEN to_timestamp({value}::numeric / 1000) ELSE {value}::timestamptz END"),
                false => value,
            });
        }
        let (is_key, list) =
            (|at: &usize| self.key.contains(&self.columns[*at]), |all: Vec<&str>| all.join(", "));
        let (key, others): (Vec<usize>, Vec<usize>) = (0..quoted.len()).partition(is_key);
        let (columns, key_values) =
            (quoted.join(", "), list(key.iter().map(|&at| values[at].as_str()).collect()));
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
    transaction.batch_execute("SET CONSTRAINTS ALL IMMEDIATE").await.map_err(judge)?;
    Ok(transaction)
}

/// Halves a batch that is refused, until the rows at fault are found.
pub async fn insert(
    transaction: &mut Transaction<'_>,
    statement: &Statement,
    rows: &[String],
) -> Result<Rejected> {
    let (mut untried, mut rejected) = (Vec::from_iter(std::iter::once(0..rows.len())), Rejected::new());
    while let Some(part) = untried.pop() {
        let attempt = transaction.transaction().await.map_err(judge)?;
        let Err(error) = attempt.execute(statement, &[&format!("[{}]", rows[part.clone()].join(","))]).await
        else {
            attempt.commit().await.map_err(judge)?;
            continue;
        };
        let (why, middle) =
            (fault_of_row(&error).ok_or_else(|| judge(error))?, part.start.midpoint(part.end));
        attempt.rollback().await.map_err(judge)?;
        match part.len() {
            ..=1 => rejected.push((part.start, why)),
            _ => untried.extend([middle..part.end, part.start..middle]),
        }
    }
    Ok(rejected)
}
