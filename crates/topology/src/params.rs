use crate::conf::Conf;
use crate::{Graph, Guarantee, InvalidInput, unknown};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

/// Settings from the command line, which beat the topology's own.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub name: Option<String>,
    pub workers: Option<u32>,
    pub guarantee: Option<Guarantee>,
    pub checkpoints: Option<String>,
    pub timeout: Option<Option<Duration>>,
    pub max_pending: Option<u32>,
    pub priority: Option<i32>,
    pub conf: Conf,
}

impl Overrides {
    /// What makes a worker's topology match the one that was submitted.
    pub fn of(graph: &Graph) -> Self {
        Self {
            name: Some(graph.name.clone()),
            workers: Some(graph.workers),
            guarantee: Some(graph.guarantee),
            checkpoints: graph.checkpoints.clone(),
            timeout: Some(graph.timeout),
            max_pending: graph.max_pending,
            priority: Some(graph.priority),
            conf: graph.conf.clone(),
        }
    }
}

/// The `--set KEY=VALUE` pairs that a topology was given, and the folder they were typed in.
///
/// Every worker builds the topology again from the same parameters. A key that was set but never
/// asked for is reported as a mistake.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Params {
    values: BTreeMap<String, String>,
    folder: PathBuf,
    #[serde(skip)]
    asked: RefCell<BTreeSet<String>>,
}

impl Params {
    /// Parameters as if typed in `folder`. Of two values for a key, the later one counts.
    pub fn new<K: Into<String>, V: Into<String>>(
        values: impl IntoIterator<Item = (K, V)>,
        folder: impl Into<PathBuf>,
    ) -> Self {
        let values = values.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self { values, folder: folder.into(), asked: RefCell::default() }
    }

    /// The value of `key`, if it was set.
    pub fn get<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, InvalidInput> {
        self.asked.borrow_mut().insert(key.to_owned());
        let parse = |text: &String| {
            text.parse().map_err(|why| InvalidInput::new(format!("--set {key}={text}: {why}")))
        };
        self.values.get(key).map(parse).transpose()
    }

    /// The value of `key`, or `default`.
    pub fn get_or<T: FromStr<Err: Display>>(&self, key: &str, default: T) -> Result<T, InvalidInput> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    /// The value of `key`, which has to be set.
    pub fn require<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, InvalidInput> {
        self.get(key)?.ok_or_else(|| {
            InvalidInput::new(format!("the parameter `{key}` has no value; add --set {key}=VALUE"))
        })
    }

    /// Makes a path absolute from the folder where the command was typed. `-` stays as it is.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        if path == Path::new("-") { path.to_owned() } else { self.folder.join(path) }
    }

    /// Like [`absolute`](Self::absolute), for a folder or URL that holds checkpoints.
    #[doc(hidden)]
    pub fn location(&self, typed: &str) -> String {
        match typed.is_empty() || typed.contains("://") || crate::checkpoints::is_a_switch(typed) {
            true => typed.to_owned(),
            false => PathBuf::from_iter(self.folder.join(typed).components()).to_string_lossy().into_owned(),
        }
    }

    /// A message for each key that was set and never asked for.
    #[doc(hidden)]
    pub fn unused(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let unused = self.values.keys().filter(|key| !asked.contains(*key));
        unused.map(|key| format!("--set: {}", unknown("parameter", key, asked.iter()))).collect()
    }
}
