//! Turns a tuple into a line or a message.

use crate::csv;
use pampero_topology::{Row, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use std::io::Write;

/// How a tuple is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// The values with tabs between them: strings as they are, others as JSON.
    #[default]
    Text,
    /// A JSON object of the fields.
    Jsonl,
    /// A row of a table, with commas.
    Csv,
    /// The same, with tabs.
    Tsv,
}

impl Format {
    fn delimiter(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Text | Self::Jsonl => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Encoder {
    pub format: Format,
    /// The one field to write, in place of them all.
    pub field: Option<String>,
}

impl Encoder {
    /// Appends a tuple, with no line end.
    #[inline]
    pub fn encode(&self, fields: &[String], row: Row<'_>, out: &mut Vec<u8>) -> std::io::Result<()> {
        let only = self.field.as_ref().map(|only| fields.iter().position(|field| field == only));
        let only = only.map(|at| at.and_then(|at| row.get(at)).unwrap_or(ValueRef::Null));
        match (self.format, only) {
            (Format::Jsonl, Some(value)) => Ok(serde_json::to_writer(out, &value)?),
            (Format::Jsonl, None) => {
                Ok(serde_json::Serializer::new(out).collect_map(fields.iter().zip(row))?)
            }
            (Format::Text, Some(ValueRef::Bytes(bytes))) => out.write_all(bytes),
            (_, Some(value)) => self.separated([value].into_iter(), out),
            (_, None) => self.separated(row, out),
        }
    }

    /// The line that a table begins with, with its end. Other formats have none.
    pub fn header(&self, fields: &[String]) -> Vec<u8> {
        let (names, mut line) = (self.field.as_ref().map_or(fields, std::slice::from_ref), Vec::new());
        if self.is_a_table()
            && self.separated(names.iter().map(|name| ValueRef::Str(name)), &mut line).is_ok()
        {
            line.push(b'\n');
        }
        line
    }

    pub fn is_a_table(&self) -> bool {
        self.format.delimiter().is_some()
    }

    #[inline]
    fn separated<'a>(
        &self,
        values: impl Iterator<Item = ValueRef<'a>>,
        out: &mut Vec<u8>,
    ) -> std::io::Result<()> {
        let delimiter = self.format.delimiter();
        for (position, value) in values.enumerate() {
            if position > 0 {
                out.push(delimiter.unwrap_or(b'\t'));
            }
            match (delimiter, value) {
                (None, ValueRef::Str(text)) => out.extend_from_slice(text.as_bytes()),
                (Some(_), ValueRef::Null) => {}
                (Some(delimiter), ValueRef::Str(text)) => csv::write_text(text, delimiter, out),
                (Some(delimiter), value @ (ValueRef::List(_) | ValueRef::Map(_) | ValueRef::Bytes(_))) => {
                    csv::write_text(&value.to_string(), delimiter, out)
                }
                (_, value) => write!(out, "{value}")?,
            }
        }
        Ok(())
    }
}
