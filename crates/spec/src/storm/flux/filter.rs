//! Flux's `${key}`, `${key[0]}` and `${ENV-NAME}`, which are replaced in the text before it is parsed.

use crate::storm::Options;
use crate::storm::draft::Warnings;
use pampero_topology::{InvalidInput, limits};
use std::collections::HashMap;
use std::path::Path;

pub struct Filter {
    properties: HashMap<String, String>,
    reads_environment: bool,
}

impl Filter {
    pub fn new(options: &Options) -> Result<Self, InvalidInput> {
        let properties = options.filter.as_deref().map(properties).transpose()?.unwrap_or_default();
        Ok(Self { properties, reads_environment: options.env_filter })
    }

    pub fn apply(&self, text: &str, warnings: &mut Warnings) -> Result<String, String> {
        let mut filled = String::new();
        for mut line in text.split_inclusive('\n') {
            let is_a_comment = line.trim_start().starts_with('#');
            while let Some((before, rest)) = line.split_once("${").filter(|_| !is_a_comment)
                && let Some((key, after)) = rest.split_once('}')
            {
                let value = self.value(key).unwrap_or_else(|| {
                    let flag = if key.starts_with("ENV-") { "--env-filter" } else { "--filter" };
                    warnings.add(format!("${{{key}}} has no value from {flag}, and stays as it is"));
                    format!("${{{key}}}")
                });
                filled.extend([before, &value]);
                if filled.len() > limits::TOPOLOGY_FILE_BYTES {
                    return Err(format!(
                        "the filter expands it beyond {} MiB",
                        limits::TOPOLOGY_FILE_BYTES >> 20
                    ));
                }
                line = after;
            }
            filled += line;
        }
        Ok(filled)
    }

    fn value(&self, key: &str) -> Option<String> {
        if let Some(name) = key.strip_prefix("ENV-").filter(|_| self.reads_environment) {
            return std::env::vars_os().find(|(own, _)| own == name)?.1.into_string().ok();
        }
        let item = || {
            let (list, index) = key.strip_suffix(']')?.rsplit_once('[')?;
            let items: Vec<String> = serde_yaml::from_str(self.properties.get(list)?).ok()?;
            items.into_iter().nth(index.parse().ok()?)
        };
        self.properties.get(key).cloned().or_else(item)
    }
}

/// Java reads such a file as Latin-1, and most editors save it as UTF-8.
fn properties(path: &Path) -> Result<HashMap<String, String>, InvalidInput> {
    let refuse =
        |why: &dyn std::fmt::Display| InvalidInput::new(format!("cannot read {}: {why}", path.display()));
    let latin = |why| match std::fs::metadata(path) {
        Ok(file) if file.is_file() && file.len() <= limits::TOPOLOGY_FILE_BYTES as u64 => std::fs::read(path)
            .map(|bytes| bytes.into_iter().map(char::from).collect())
            .map_err(|why| refuse(&why)),
        _ => Err(why),
    };
    let (text, mut all) = (crate::read_text(path).or_else(latin)?, HashMap::new());
    let mut lines = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    lines.read_into(|key, value| _ = all.insert(key, value)).map_err(|why| refuse(&why))?;
    Ok(all)
}
