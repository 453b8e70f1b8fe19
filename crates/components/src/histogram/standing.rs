//! The standing queries: those of the settings, as a stream has changed them.

use anyhow::ensure;
use pampero_histogram::Query;
use pampero_runtime::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_CHANGED: usize = 1000;
const NAME_BYTES: usize = 256;

/// `75`, or a range such as `80..100` or `80..`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Written(pub Query);

impl TryFrom<String> for Written {
    type Error = pampero_histogram::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Written> for String {
    fn from(Written(query): Written) -> Self {
        query.to_string()
    }
}

#[derive(Default)]
pub struct Standing {
    pub given: Vec<(String, Written)>,
    /// `None` hides one that was given. Only these are state, so that new settings take effect.
    pub changed: BTreeMap<String, Option<Written>>,
}

impl Standing {
    pub fn iter(&self) -> impl Iterator<Item = (&str, Query)> {
        let given = self.given.iter().filter(|(name, _)| !self.changed.contains_key(name));
        let changed =
            self.changed.iter().filter_map(|(name, query)| Some((name.as_str(), query.as_ref()?.0)));
        given.map(|(name, query)| (name.as_str(), query.0)).chain(changed)
    }

    /// No query removes the name's.
    pub fn change(&mut self, name: &str, query: Option<Query>) -> Result<()> {
        ensure!((1..=NAME_BYTES).contains(&name.len()), "a query's name has 1 to {NAME_BYTES} bytes");
        let is_given = self.given.iter().any(|(given, _)| given == name);
        if query.is_none() && !is_given {
            self.changed.remove(name);
            return Ok(());
        }
        let has_room = is_given || self.changed.len() < MOST_CHANGED || self.changed.contains_key(name);
        ensure!(has_room, "{MOST_CHANGED} queries have been added already; remove one first");
        self.changed.insert(name.to_owned(), query.map(Written));
        Ok(())
    }
}
