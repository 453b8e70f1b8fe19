//! What the engine logs about checkpoints.

use serde::Deserialize;

/// The environment in which a topology logs these, and otherwise only trouble.
pub const VARIABLES: [(&str, &str); 2] =
    [("PAMPERO_LOG", "warn,pampero_runtime::checkpoint=debug"), ("PAMPERO_LOG_FORMAT", "json")];

#[derive(Deserialize)]
#[serde(tag = "message", rename_all = "lowercase")]
pub enum Logged {
    Committed(Commit),
    Restored { restore_ms: f64 },
}

#[derive(Deserialize)]
pub struct Commit {
    pub written_bytes: f64,
    pub took_ms: f64,
}

impl Logged {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}

pub fn is_trouble(line: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(line)
        .is_ok_and(|line| matches!(line["level"].as_str(), Some("WARN" | "ERROR")))
}
