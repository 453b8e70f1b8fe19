//! Which files a path stands for: itself, those in it, or those that match it.

use super::{STDIO, unreadable};
use glob::{MatchOptions, Pattern};
use pampero_runtime::Result;
use std::path::{Path, PathBuf};

/// As in a shell, a wildcard passes over hidden files.
const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

fn has_wildcards(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains(['*', '?', '[']))
}

pub fn absolute(path: &Path, folder: &Path) -> PathBuf {
    if path == Path::new(STDIO) { path.to_owned() } else { folder.join(path) }
}

pub fn is_many(path: &Path) -> bool {
    path.is_dir() || (has_wildcards(path) && !path.exists())
}

/// As much of the path as exists stands for itself, whatever characters it has.
fn pattern(path: &Path) -> String {
    let existing = path.ancestors().find(|it| it.exists()).unwrap_or(Path::new(""));
    let rest =
        path.strip_prefix(existing).ok().filter(|rest| *rest != Path::new("")).unwrap_or(Path::new("*"));
    let plain = PathBuf::from_iter(existing.components());
    Path::new(&Pattern::escape(&plain.to_string_lossy())).join(rest).to_string_lossy().into_owned()
}

/// In the order of their names.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if !is_many(path) {
        return Ok(Vec::from_iter(path.is_file().then(|| path.to_owned())));
    }
    let found = glob::glob_with(&pattern(path), OPTIONS).map_err(|why| unreadable(path, why.msg))?;
    let mut files =
        found.collect::<Result<Vec<_>, _>>().map_err(|why| unreadable(why.path(), why.error()))?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

pub fn takes_in(path: &Path, file: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let resolved = |path: &Path| {
        let existing = path.ancestors().find(|it| it.exists()).unwrap_or(Path::new(""));
        real(existing).join(path.strip_prefix(existing).unwrap_or(path)).components().collect::<PathBuf>()
    };
    match is_many(path) {
        true => Pattern::new(&pattern(&resolved(path)))
            .is_ok_and(|it| it.matches_path_with(&resolved(file), OPTIONS)),
        false => path.is_file() && real(path) == real(file),
    }
}
