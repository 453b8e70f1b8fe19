//! A small table that is read whole.

use super::Record;
use anyhow::{Result, anyhow};
use encoding_rs::{UTF_8, WINDOWS_1252};
use pampero::Value;

/// By its byte order mark, or else as UTF-8, or else as Windows-1252.
pub fn decode(bytes: &[u8]) -> String {
    match UTF_8.decode(bytes) {
        (text, _, false) => text.into_owned(),
        _ => WINDOWS_1252.decode(bytes).0.into_owned(),
    }
}

/// Its header, as a record of nulls, and its rows, each of which may be wrong by itself.
pub fn read(bytes: &[u8]) -> Result<(Record, Vec<Result<Record>>)> {
    let text = decode(bytes);
    let mut text = text.trim_start();
    while text.starts_with('#') || text.starts_with("sep=") {
        text = text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest.trim_start());
    }
    let first = text.split(['\n', '\r']).next().unwrap_or_default();
    let delimiter = b"|\t;,".iter().max_by_key(|&&it| first.bytes().filter(|&byte| byte == it).count());
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(*delimiter.unwrap_or(&b','))
        .flexible(true)
        .from_reader(text.as_bytes());
    let names = Vec::from_iter(reader.headers()?.iter().map(str::to_owned));
    let mut rows = Vec::new();
    for row in reader.records() {
        let row = row?;
        let is_blank = |from: usize| row.iter().skip(from).all(|cell| cell.trim().is_empty());
        let is_comment = row.len() == 1 && row[0].starts_with('#');
        if !is_blank(names.len()) {
            rows.push(Err(anyhow!("it has {} values, and the header {}", row.len(), names.len())));
        } else if !is_blank(0) && !is_comment {
            let cells = row.iter().map(Value::from).chain(std::iter::repeat(Value::Null));
            rows.push(Ok(Record(names.iter().cloned().zip(cells).collect())));
        }
    }
    Ok((Record(names.into_iter().map(|name| (name, Value::Null)).collect()), rows))
}
