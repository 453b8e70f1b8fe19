//! What nimbus and its helper say to each other. Both are one executable, so nothing here has a version.

use pampero_proto::v1::{Candidate, EditRequest, EditResponse, SharedStream, Source};
use pampero_topology::Labels;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;
use std::time::Duration;

pub const QUERY_TIME: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Change {
    /// The stored entries.
    Restore(Vec<ByteBuf>),
    /// Checks an edit, and makes its entry: with `whole`, one that has every statement.
    Prepare {
        edit: EditRequest,
        whole: bool,
    },
    /// Shows the prepared edit to queries.
    Commit,
    Observe(Observed),
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    Query(String),
    /// For a spout with those labels.
    Select(String, Labels),
    List,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Change(Change),
    Question(Question),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done,
    Prepared {
        response: EditResponse,
        /// `None` if it changes nothing.
        entry: Option<ByteBuf>,
        /// The sources that go, or get other settings.
        outdated: Vec<String>,
    },
    Json(String),
    Selected {
        candidates: Vec<Candidate>,
        ordered: bool,
        warnings: Vec<String>,
    },
    Sources(Vec<Source>),
}

/// What the running system says of the sources. It is not stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub streams: Vec<SharedStream>,
    /// By IRI.
    pub measures: BTreeMap<String, Measures>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    pub rate: Option<f64>,
    pub loss: Option<f64>,
    pub availability: Option<f64>,
    pub readers: u32,
}

pub fn stream_iri(name: &str) -> String {
    format!("urn:pampero:stream:{name}")
}

/// A message after its length.
pub fn frame(message: &impl Serialize) -> Vec<u8> {
    // Messages hold only strings, numbers and lists, which cannot fail to serialise.
    let content = rmp_serde::to_vec(message).unwrap_or_default();
    [&(content.len() as u64).to_le_bytes()[..], &content].concat()
}
