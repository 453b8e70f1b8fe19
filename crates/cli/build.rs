//! Lists the library's source for `pampero new --rust`, so that a new project needs no checkout.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const CRATES_FOR_USERS: [&str; 2] = ["pampero", "embedded"];

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new("../..").canonicalize()?;
    let mut paths = Vec::from(["Cargo.toml", "Cargo.lock", "LICENSE", "proto"].map(PathBuf::from));
    for name in with_their_dependencies(&root)? {
        let parts = ["Cargo.toml", "build.rs", "src", "assets"];
        let parts = parts.map(|part| Path::new("crates").join(&name).join(part));
        paths.extend(parts.into_iter().filter(|path| root.join(path).exists()));
    }
    let mut files = BTreeSet::new();
    for whole in paths.iter().map(|path| root.join(path)) {
        println!("cargo::rerun-if-changed={}", whole.display());
        for entry in WalkDir::new(whole).into_iter().filter_entry(|entry| !is_an_editors(entry)) {
            let file = entry?.into_path();
            if file.is_file() {
                files.insert(format!("({:?}, include_bytes!({file:?})),\n", file.strip_prefix(&root)?));
            }
        }
    }
    let list = Path::new(&std::env::var("OUT_DIR")?).join("library.rs");
    Ok(fs::write(list, format!("&[{}]", String::from_iter(files)))?)
}

fn is_an_editors(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.') || name.ends_with('~')
}

/// The names of their folders.
fn with_their_dependencies(root: &Path) -> std::io::Result<BTreeSet<String>> {
    let (mut found, mut unread) = (BTreeSet::new(), Vec::from(CRATES_FOR_USERS.map(String::from)));
    while let Some(name) = unread.pop() {
        let manifest = fs::read_to_string(root.join("crates").join(&name).join("Cargo.toml"))?;
        if found.insert(name) {
            let named =
                manifest.lines().filter_map(|line| line.strip_prefix("pampero-")?.split(['.', ' ']).next());
            unread.extend(named.map(String::from));
        }
    }
    Ok(found)
}
