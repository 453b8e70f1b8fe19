//! What a client uploads, and what every worker builds its tasks from.

use crate::{Graph, InvalidInput, Params, check_format};
use serde::{Deserialize, Serialize};
use std::fmt;

const FORMAT: u32 = 1;

/// Names the folder that virtualenvs are built and kept in.
pub const VIRTUALENVS_VARIABLE: &str = "PAMPERO_VIRTUALENVS";

/// A topology's graph and the way to its code. Stored as JSON beside a `format` number.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub graph: Graph,
    pub program: Program,
    pub params: Params,
    /// An uploaded archive of the files that its shell components run in.
    pub resources: Option<UploadId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    /// Run by the supervisor's own `pampero worker`.
    Yaml { text: String },
    /// An uploaded executable, which is its own worker.
    Binary { upload: UploadId, platform: Platform },
    /// Rust code in the supervisor's own executable, as under `run --workers`.
    Embedded,
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Definition {
    pub fn new(graph: Graph, program: Program, params: Params) -> Self {
        Self { graph, program, params, resources: None }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, InvalidInput> {
        serde_json::to_vec(&Versioned { format: FORMAT, content: self })
            .map_err(|why| InvalidInput::new(format!("cannot store the topology's definition: {why}")))
    }

    /// Reads a definition and validates its graph.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidInput> {
        check_format(bytes, FORMAT, "the topology's definition")?;
        let unreadable = |why| InvalidInput::new(format!("not a topology definition: {why}"));
        let definition: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        definition.graph.validate().map_err(InvalidInput::new)?;
        Ok(definition)
    }

    /// The other uploads that it refers to.
    pub fn attachments(&self) -> Vec<UploadId> {
        let binary = if let Program::Binary { upload, .. } = &self.program { Some(upload) } else { None };
        binary.into_iter().chain(&self.resources).cloned().collect()
    }
}

/// The BLAKE3 hash of an upload, in hexadecimal. It is always safe as a file name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct UploadId(String);

impl TryFrom<String> for UploadId {
    type Error = InvalidInput;

    fn try_from(text: String) -> Result<Self, InvalidInput> {
        if text.len() == 64 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
            Ok(Self(text))
        } else {
            Err(InvalidInput::new("an upload's id is 64 hexadecimal digits"))
        }
    }
}

impl From<[u8; 32]> for UploadId {
    fn from(hash: [u8; 32]) -> Self {
        Self(hex::encode(hash))
    }
}

impl fmt::Display for UploadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What an executable was built for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

impl Platform {
    pub fn current() -> Self {
        Self { os: std::env::consts::OS.to_owned(), arch: std::env::consts::ARCH.to_owned() }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.os, self.arch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_by_number() {
        let error = Definition::from_bytes(br#"{"format":2,"shape":"new"}"#).unwrap_err();
        assert!(error.to_string().contains("has format 2"), "{error}");
    }

    #[test]
    fn an_upload_id_cannot_name_another_folder() {
        assert!(UploadId::try_from(format!("../{}", "a".repeat(61))).is_err());
        assert_eq!(UploadId::try_from("ab".repeat(32)).unwrap(), UploadId::from([0xab; 32]));
    }
}
