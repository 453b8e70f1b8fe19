//! `new`: a project from one of the folders in `templates`.

use anyhow::{Context, Result, bail};
use pampero_client::terminal::note;
use pampero_topology::{InvalidInput, check_name};
use std::fs;
use std::path::{Path, PathBuf};

/// What the templates call the project.
const PLACEHOLDER: &str = "new-project";
const LIBRARY_FOLDER: &str = "vendor/pampero";
const LIBRARY: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/library.rs"));
/// Cargo refuses an executable of these names.
const TAKEN_IN_RUST: [&str; 5] = ["build", "deps", "examples", "incremental", "test"];

macro_rules! template {
    ($folder:literal: $($file:literal),+) => {
        &[$(($file, include_str!(concat!("../templates/", $folder, "/", $file)))),+]
    };
}

type Template = &'static [(&'static str, &'static str)];

const YAML: Template = template!("yaml": "README.md", "topology.yaml", "topology.test.yaml");
const PYTHON: Template = template!(
    "python": "README.md", "topology.yaml", "topology.test.yaml", "resources/split.py", "resources/requirements.txt"
);
const RUST: Template = template!("rust": "README.md", "Cargo.toml.in", ".gitignore", "src/main.rs");

#[derive(clap::Args)]
pub struct NewArgs {
    /// A new or empty folder
    folder: PathBuf,
    /// The topology's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Write it in Rust
    #[arg(long, conflicts_with = "python")]
    rust: bool,
    /// Give it a bolt in Python
    #[arg(long)]
    python: bool,
}

impl NewArgs {
    fn name(&self) -> Result<String, InvalidInput> {
        let of_folder = || {
            let folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
            folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        let name = self.name.clone().unwrap_or_else(of_folder);
        let refusal = |why: String| InvalidInput::new(format!("{why}; choose another with --name"));
        check_name("topology", &name).map_err(refusal)?;
        let folder = format!("crates/{}/", name.trim_start_matches("pampero-"));
        let is_the_library =
            name.starts_with("pampero") && LIBRARY.iter().any(|(path, _)| path.starts_with(&folder));
        let is_taken = is_the_library || TAKEN_IN_RUST.contains(&&*name);
        if self.rust && (is_taken || name.starts_with(|it: char| it.is_ascii_digit())) {
            return Err(refusal(format!("Cargo does not take `{name}` as this package's name")));
        }
        Ok(name)
    }

    fn files(&self, name: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let template = match self {
            Self { rust: true, .. } => RUST,
            Self { python: true, .. } => PYTHON,
            _ => YAML,
        };
        let fill = |(path, text): &(&str, &str)| {
            (path.trim_end_matches(".in").into(), text.replace(PLACEHOLDER, name).into_bytes())
        };
        // The lock file is the project's, so that it begins with the versions that the library was tested with.
        let place = |(path, content): &(&str, &[u8])| match *path {
            "Cargo.lock" => (path.into(), content.to_vec()),
            _ => (Path::new(LIBRARY_FOLDER).join(path), content.to_vec()),
        };
        template.iter().map(fill).chain(LIBRARY.iter().filter(|_| self.rust).map(place)).collect()
    }
}

pub fn run(args: NewArgs) -> Result<()> {
    let (name, folder) = (args.name()?, args.folder.display());
    let unusable = |why| InvalidInput::new(format!("cannot make a project in {folder}: {why}"));
    fs::create_dir_all(&args.folder).map_err(unusable)?;
    // A new repository counts as empty.
    if args.folder.read_dir().map_err(unusable)?.flatten().any(|entry| entry.file_name() != ".git") {
        bail!(InvalidInput::new(format!("{folder} is not empty; name a new folder")));
    }
    for (path, content) in args.files(&name) {
        let path = args.folder.join(path);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        made.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let next = match args.rust {
        true => format!("`cargo run` in {folder}"),
        false => format!("`pampero run {}`", args.folder.join("topology.yaml").display()),
    };
    note(format_args!("made `{name}`; try {next}, and see its README.md"));
    Ok(())
}
