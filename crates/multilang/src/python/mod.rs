//! The interpreter and the packages that a Python component runs with.

mod cache;
mod surroundings;

use anyhow::{Context, Result};
use pampero_topology::{InvalidInput, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
pub use surroundings::Surroundings;
use walkdir::WalkDir;

/// How deep one file of requirements is followed into others.
pub const MOST_NESTING: usize = 8;

/// Says how a shell component in Python is run. Paths are on the worker's host, or in the topology's resources.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "python")]
pub struct Python {
    /// What `python` and `python3` in the command stand for, and a virtualenv is built with. The default is `python3`.
    pub interpreter: Option<String>,
    /// A file of requirements, for a virtualenv that is built once on each host.
    pub requirements: Option<PathBuf>,
    /// The same, as the lines of such a file.
    #[serde(default)]
    pub packages: Vec<String>,
    /// The URL of the package index. One with a password goes in `secrets`, as `PIP_INDEX_URL`.
    pub index: Option<String>,
    /// A folder of wheels to install from, instead of an index.
    pub wheelhouse: Option<PathBuf>,
    /// A virtualenv that is there already, instead of all the above.
    pub virtualenv: Option<PathBuf>,
}

impl Python {
    pub fn builds(&self) -> bool {
        self.requirements.is_some() || !self.packages.is_empty()
    }

    pub fn mistake(&self) -> Option<String> {
        let has_source = self.index.is_some() || self.wheelhouse.is_some();
        let login = self
            .index
            .as_deref()
            .and_then(|url| Some(url.split_once("://")?.1.split('/').next()?.rsplit_once('@')?.0));
        let mistake =
            if self.virtualenv.is_some() && (self.builds() || has_source || self.interpreter.is_some()) {
                "nothing is installed in an existing virtualenv, so it goes with no other Python setting"
            } else if has_source && !self.builds() {
                "an index or a wheelhouse needs requirements to install"
            } else if login.is_some() {
                "the index's URL has a login in it; give it as the secret PIP_INDEX_URL instead"
            } else {
                return None;
            };
        Some(mistake.to_owned())
    }

    /// Returns the interpreter, and puts any virtualenv on the path. `wait` is called while one is being built.
    pub fn set_up(&self, place: &mut Surroundings, wait: &mut dyn FnMut() -> Result<()>) -> Result<PathBuf> {
        let interpreter = Path::new(self.interpreter.as_deref().unwrap_or("python3"));
        let virtualenv = match &self.virtualenv {
            Some(existing) => place.folder.join(existing),
            None if self.builds() => {
                let key = self.key(interpreter, place, wait)?;
                let (folder, lease) =
                    cache::get(&key, wait, |folder, wait| self.build(interpreter, folder, place, wait))?;
                place.lease = Some(lease);
                folder
            }
            None => return Ok(interpreter.to_owned()),
        };
        let python = virtualenv.join("bin/python");
        if !python.exists() {
            let message =
                format!("{} is not a virtualenv on this host: it has no bin/python", virtualenv.display());
            return Err(InvalidInput::new(message).into());
        }
        place.activate(&virtualenv).map(|()| python)
    }

    /// Changes with anything that the virtualenv is made from, but for what an index has.
    fn key(
        &self,
        interpreter: &Path,
        place: &Surroundings,
        wait: &mut dyn FnMut() -> Result<()>,
    ) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        let mut identify = place.command(interpreter);
        identify.args(["-c", "import sys; print(sys.base_prefix, sys.version)"]);
        hasher.update(&Surroundings::answer(identify, wait)?);
        let (index, wheelhouse) = (
            ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"].map(|it| place.variable(it)),
            self.wheelhouse.as_ref().map(|it| place.folder.join(it)),
        );
        let mut wheels = Vec::new();
        if let Some(folder) = &wheelhouse {
            let unreadable =
                |why| InvalidInput::new(format!("cannot read the wheelhouse {}: {why}", folder.display()));
            let entries = fs::read_dir(folder).map_err(unreadable)?.flatten();
            wheels
                .extend(entries.map(|entry| (entry.file_name(), entry.metadata().map_or(0, |it| it.len()))));
            wheels.sort();
        }
        hasher.update(format!("{:?}", (&self.index, index, wheels)).as_bytes());
        hash_requirements(&self.packages.join("\n"), &place.folder, &place.folder, 0, &mut hasher);
        if let Some(file) = self.requirements.as_ref().map(|it| place.folder.join(it)) {
            let text = fs::read(&file)
                .map_err(|why| InvalidInput::new(format!("cannot read {}: {why}", file.display())))?;
            hash_requirements(
                &String::from_utf8_lossy(&text),
                file.parent().unwrap_or(&file),
                &place.folder,
                0,
                &mut hasher,
            );
        }
        Ok(hasher.finalize().to_hex()[..24].to_owned())
    }

    fn build(
        &self,
        interpreter: &Path,
        folder: &Path,
        place: &Surroundings,
        wait: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        tracing::info!("building a virtualenv in {}", folder.display());
        let mut make = place.command(interpreter);
        make.args(["-m", "venv"]).arg(folder);
        Surroundings::run(make, wait).context("cannot make a virtualenv")?;
        let listed = folder.join("packages.txt");
        // In a file, pip would look for other lists beside that file.
        let (lists, lines): (Vec<_>, Vec<_>) =
            self.packages.iter().map(String::as_str).partition(|line| other_list(line).is_some());
        fs::write(&listed, lines.join("\n")).with_context(|| format!("cannot write {}", listed.display()))?;
        let mut pip = place.command(&folder.join("bin/python"));
        pip.args(["-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--progress-bar=off"]);
        for file in self.requirements.iter().chain([&listed]) {
            pip.arg("--requirement").arg(file);
        }
        pip.args(lists.into_iter().filter_map(other_list).flat_map(|(flag, file)| [flag, file]));
        pip.args(self.index.iter().map(|url| format!("--index-url={url}")));
        if let Some(wheelhouse) = &self.wheelhouse {
            pip.args(self.index.is_none().then_some("--no-index")).arg("--find-links").arg(wheelhouse);
        }
        Surroundings::run(pip, wait).context("pip cannot install the requirements")
    }
}

/// Whether a command seems to run Python.
pub fn runs(command: &[String]) -> bool {
    let program = command.first().and_then(|it| Path::new(it).file_name()?.to_str()).unwrap_or_default();
    program.starts_with("python") || program.ends_with(".py") || program == "streamparse_run"
}

/// The flag and the file, if a line of requirements names another list.
pub fn other_list(line: &str) -> Option<(&'static str, &str)> {
    ["--requirement", "--constraint", "-r", "-c"].into_iter().find_map(|flag| {
        Some((flag, line.trim().strip_prefix(flag)?.trim_start_matches('=').split_whitespace().next()?))
    })
}

/// With what they name: other lists, which are beside them, and packages, which are in `root`.
fn hash_requirements(text: &str, beside: &Path, root: &Path, depth: usize, hasher: &mut blake3::Hasher) {
    hasher.update(text.as_bytes()).update(&[0]);
    for line in text.lines().map(str::trim).filter(|_| depth < MOST_NESTING) {
        if let Some(file) = other_list(line).map(|(_, file)| beside.join(file)) {
            let text = fs::read(&file).unwrap_or_default();
            hash_requirements(
                &String::from_utf8_lossy(&text),
                file.parent().unwrap_or(beside),
                root,
                depth + 1,
                hasher,
            );
        }
        for path in
            line.split_whitespace().filter(|word| word.contains(['.', '/'])).map(|word| root.join(word))
        {
            match fs::File::open(&path) {
                Ok(_) if path.is_dir() => hash_folder(&path, hasher),
                Ok(file) if path.is_file() => _ = hasher.update_reader(file),
                _ => {}
            }
        }
    }
}

/// An upload's folder is named after its hash, and a user's own has the times of its edits.
fn hash_folder(folder: &Path, hasher: &mut blake3::Hasher) {
    let is_made_by_pip = |name: &str| ["build", "__pycache__"].contains(&name) || name.ends_with(".egg-info");
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|it| {
        it.file_name().to_str().is_none_or(|it| !is_made_by_pip(it) && !it.starts_with('.'))
    });
    for file in walk.flatten().take(limits::RESOURCE_FILES).filter(|it| it.file_type().is_file()) {
        let facts = file.metadata().ok().map(|it| (it.len(), it.modified().ok()));
        hasher.update(format!("{:?}", (file.path(), facts)).as_bytes());
    }
}
