//! Lists the library's source for `pampero new --rust`, so that a new project needs no checkout.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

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
    while let Some(path) = paths.pop() {
        let whole = root.join(&path);
        println!("cargo::rerun-if-changed={}", whole.display());
        if whole.is_dir() {
            for entry in whole.read_dir()? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                let is_an_editors = name.starts_with('.') || name.ends_with('~');
                paths.extend((!is_an_editors).then(|| path.join(name)));
            }
        } else {
            files.insert(format!("({path:?}, include_bytes!({whole:?})),\n"));
        }
    }
    let list = Path::new(&std::env::var("OUT_DIR")?).join("library.rs");
    Ok(fs::write(list, format!("&[{}]", String::from_iter(files)))?)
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
