//! The tuples that a bolt's child is sent.

use pampero_runtime::Tuple;
use pampero_topology::ValueRef;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub struct Input<'a, V> {
    /// Ticks and heartbeats have negative ones.
    #[serde(serialize_with = "as_text")]
    id: i64,
    comp: Option<&'a str>,
    stream: &'a str,
    task: i64,
    tuple: V,
}

fn as_text<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl Input<'static, [u8; 0]> {
    pub const HEARTBEAT: Self = Self { id: -1, comp: None, stream: "__heartbeat", task: -1, tuple: [] };
}

impl Input<'static, [serde_json::Value; 1]> {
    pub fn tick(number: i64, seconds: serde_json::Value) -> Self {
        Self { id: -2 - number, comp: Some("__system"), stream: "__tick", task: -1, tuple: [seconds] }
    }
}

impl<'a> Input<'a, ValueRef<'a>> {
    pub fn of(id: i64, input: &Tuple<'a>) -> Self {
        let (task, tuple) = (input.source_task().into(), ValueRef::List(input.values()));
        Self { id, comp: Some(input.source()), stream: input.stream(), task, tuple }
    }
}
