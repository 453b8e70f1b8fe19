//! Which file a tuple goes to.

use pampero_formats::{Escape, Template};
use pampero_runtime::Tuple;
use pampero_topology::ValueRef;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const PART: &str = "{part}";
const LONGEST_NAME: usize = 255;
/// Beyond this, parts are found again by listing their folders.
const MOST_SERIES: usize = 10_000;

#[derive(Debug, Clone)]
pub struct Names {
    /// The path, or what comes before `{part}`.
    start: Template,
    /// What comes after `{part}`, and the size at which the next begins.
    roll: Option<(Template, u64)>,
    pub task: usize,
    /// For each start and end, the current part and its size.
    series: HashMap<(String, String), (u64, u64)>,
}

impl Names {
    pub fn new(path: &str, roll: Option<u64>) -> Result<Self, String> {
        let (start, roll) = match (path.split_once(PART), roll) {
            (None, None) => (path, None),
            (Some((_, end)), _) if end.contains('/') => {
                return Err(format!("{PART} has to be in the file's name"));
            }
            (Some((start, end)), Some(size)) => (start, Some((end.to_owned().try_into()?, size))),
            (None, Some(_)) => return Err(format!("to `roll`, put {PART} in the path")),
            (Some(_), None) => return Err(format!("say how large a {PART} may get, as in `roll: 100MiB`")),
        };
        Ok(Self { start: start.to_owned().try_into()?, roll, task: 0, series: HashMap::new() })
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.start.fields().chain(self.roll.iter().flat_map(|(end, _)| end.fields()))
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.placeholders().filter(|name| !["task", "now"].contains(name))
    }

    pub fn has_task(&self) -> bool {
        self.placeholders().any(|name| name == "task")
    }

    /// The task's only file, if it has no others.
    pub fn fixed(&self) -> Option<PathBuf> {
        let is_fixed = self.roll.is_none() && self.placeholders().all(|name| name == "task");
        let path = self.start.render(Escape::FileName, |_| Some(ValueRef::Int(self.task as i64)));
        path.ok().filter(|_| is_fixed).map(PathBuf::from)
    }

    /// Where the tuple's line of that many bytes goes.
    pub fn path(&mut self, input: &Tuple<'_>, now: i64, bytes: usize) -> Result<PathBuf, String> {
        let value_of = |name: &str| match name {
            "task" => Some(ValueRef::Int(self.task as i64)),
            "now" => Some(ValueRef::Int(now)),
            field => input.get(field).ok(),
        };
        let mut path = self.start.render(Escape::FileName, value_of)?;
        if let Some((end, most_bytes)) = &self.roll {
            let (end, bytes) = (end.render(Escape::FileName, value_of)?, bytes as u64);
            if self.series.len() >= MOST_SERIES {
                self.series.clear();
            }
            let series = self.series.entry((path.clone(), end.clone()));
            let (part, size) =
                series.or_insert_with_key(|(start, end)| last_part(start, end).unwrap_or_default());
            (*part, *size) = match *size + bytes {
                grown if grown > *most_bytes && *size > 0 => (part.saturating_add(1), bytes),
                grown => (*part, grown),
            };
            path = format!("{path}{part:05}{end}");
        }
        match path.split('/').any(|name| name.len() > LONGEST_NAME) {
            true => Err(format!("its file's name would be longer than the limit of {LONGEST_NAME} bytes")),
            false => Ok(path.into()),
        }
    }
}

/// The highest part on the disk, and its size.
fn last_part(start: &str, end: &str) -> Option<(u64, u64)> {
    let (folder, stem) = start.split_at(start.rfind('/').map_or(0, |at| at + 1));
    let parts = std::fs::read_dir(Path::new(".").join(folder)).ok()?.flatten().filter_map(|entry| {
        let part = entry.file_name().to_str()?.strip_prefix(stem)?.strip_suffix(end)?.parse().ok()?;
        Some((part, entry.metadata().ok()?.len()))
    });
    parts.max()
}
