//! Topologies that were written for Storm. A Flux file (`flux`) or a streamparse project (`streamparse`) is read
//! into a `draft`, which is printed as our own YAML (`native`). That text is what is checked and run.

mod draft;
mod flux;
mod java;
mod native;
mod python;
mod streamparse;

pub use flux::is_flux;
pub use python::PythonOptions;
pub use streamparse::is_a_project;

use pampero_topology::InvalidInput;
use pampero_topology::conf::Conf;
use std::path::{Path, PathBuf};

/// What the converted text is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    Submit,
    /// A component with no equivalent is left for the user to replace.
    Edit,
}

pub struct Options {
    pub purpose: Purpose,
    /// It beats the topology's own.
    pub conf: Conf,
    pub resources: Option<PathBuf>,
    /// A file of Java properties, for Flux's `${key}`.
    pub filter: Option<PathBuf>,
    pub env_filter: bool,
    /// Which of a streamparse project's topologies, and of its environments.
    pub topology: Option<String>,
    pub env: Option<String>,
    pub python: PythonOptions,
}

pub struct Converted {
    pub text: String,
    pub warnings: Vec<String>,
}

/// `path` is a Flux file, or the folder of a streamparse project.
pub fn convert(path: &Path, options: &Options) -> Result<Converted, InvalidInput> {
    let mut draft =
        if path.is_dir() { streamparse::read(path, options)? } else { flux::read(path, options)? };
    draft.conf.extend(options.conf.clone());
    native::print(draft, options.purpose)
        .map_err(|why| InvalidInput::new(format!("{}: {why}", path.display())))
}
