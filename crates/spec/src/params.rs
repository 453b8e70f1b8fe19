//! Fills `${name}` in values. It works on the parsed tree, so a parameter's text can never change
//! the document's structure.

use crate::report::Mistakes;
use crate::tree::{Content, Node};
use pampero_topology::{Params, limits, unknown};
use std::collections::BTreeMap;

pub fn fill(root: &mut Node, params: &Params, mistakes: &Mistakes) {
    let mut filler = Filler { values: BTreeMap::new(), filled_bytes: 0, mistakes };
    match root.get("params") {
        Some(Node { id, content: Content::Scalar(_) | Content::List(_), .. }) => {
            mistakes.at(*id, "`params` is a map of names to defaults, such as {input: book.txt}");
        }
        declared => {
            for entry in declared.map_or(&[][..], Node::entries) {
                let value = match (params.require::<String>(&entry.key), &entry.value.content) {
                    (Ok(given), _) => Ok(given),
                    (_, Content::Scalar(default)) => Ok(default.clone()),
                    (Err(missing), Content::Null) => Err(missing.to_string()),
                    _ => Err(format!(
                        "the default of `{}` has to be one value, not {}",
                        entry.key,
                        entry.value.describe()
                    )),
                };
                filler
                    .values
                    .insert(entry.key.clone(), value.map_err(|why| mistakes.at(entry.key_id, why)).ok());
            }
        }
    }
    params.unused().into_iter().for_each(|message| mistakes.anywhere(message));
    if let Content::Map(entries) = &mut root.content {
        entries
            .iter_mut()
            .filter(|entry| entry.key != "params")
            .for_each(|entry| filler.fill(&mut entry.value));
    }
}

struct Filler<'a> {
    /// `None` for a parameter whose mistake has been reported.
    values: BTreeMap<String, Option<String>>,
    filled_bytes: usize,
    mistakes: &'a Mistakes,
}

impl Filler<'_> {
    fn fill(&mut self, node: &mut Node) {
        match &mut node.content {
            Content::Scalar(text) if text.contains("${") => {
                node.is_text = false;
                node.content = self.substitute(text).map(Content::Scalar).unwrap_or_else(|message| {
                    message.into_iter().for_each(|message| self.mistakes.at(node.id, message));
                    Content::Broken
                });
            }
            Content::List(items) => items.iter_mut().for_each(|item| self.fill(item)),
            Content::Map(entries) => entries.iter_mut().for_each(|entry| self.fill(&mut entry.value)),
            _ => {}
        }
    }

    /// The error is a new mistake, if there is one to report.
    fn substitute(&mut self, mut text: &str) -> Result<String, Option<String>> {
        let mut filled = String::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, "${"]);
                text = after;
                continue;
            }
            let (name, after) =
                after.split_once('}').ok_or("`${` has no `}`; write `$${` for the text itself".to_owned())?;
            let value = match self.values.get(name) {
                Some(value) => value.as_deref().ok_or(None)?,
                None if self.mistakes.overflow() => return Err(None),
                None => {
                    return Err(Some(format!(
                        "{} (parameters are declared under `params`)",
                        unknown("parameter", name, self.values.keys())
                    )));
                }
            };
            self.filled_bytes += value.len();
            if self.filled_bytes > limits::TOPOLOGY_FILE_BYTES {
                return Err(Some(format!(
                    "parameters expand the file beyond the limit of {} MiB",
                    limits::TOPOLOGY_FILE_BYTES >> 20
                )));
            }
            filled.extend([before, value]);
            text = after;
        }
        Ok(filled + text)
    }
}
