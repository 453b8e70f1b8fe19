//! The flags for what was written for Storm, and `pampero convert`.

use anyhow::Result;
use pampero_client::terminal::{say, warn};
use pampero_local::{NIMBUS_KEYS, parse_conf};
use pampero_multilang::python::Python;
use pampero_runtime::Secret;
use pampero_spec::storm::{self, Options, Purpose, PythonOptions};
use pampero_topology::InvalidInput;
use serde_json::Value;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "For Flux files and streamparse projects")]
pub struct StormArgs {
    /// Flux: fill ${key} from this file of Java properties
    #[arg(long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// Flux: fill ${ENV-NAME} from the environment
    #[arg(long)]
    env_filter: bool,
    /// streamparse: which of the project's topologies, if it has several
    #[arg(long, value_name = "NAME")]
    topology: Option<String>,
    /// streamparse: which environment of config.json, if it has several
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The interpreter for Python components [default: python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<String>,
    /// Build their virtualenv from this file [default: a streamparse project's own]
    #[arg(long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// Install from this package index
    #[arg(long, value_name = "URL")]
    index_url: Option<String>,
    /// Install from this folder of wheels, which is among the resources or on each host
    #[arg(long, value_name = "DIR")]
    wheelhouse: Option<PathBuf>,
    /// Run them in a virtualenv that each host has, and install nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["python", "requirements", "index_url", "wheelhouse"])]
    virtualenv: Option<PathBuf>,
    /// Give shell components a variable that is read on their host, from env:NAME or file:/PATH
    #[arg(long, value_name = "NAME=SOURCE")]
    secret: Vec<String>,
}

#[derive(clap::Args)]
pub struct ConvertArgs {
    /// A Flux file, or the folder of a streamparse project
    file: PathBuf,
    /// The folder that shell components run in [default: `resources` beside a Flux file, or a project's `src`]
    #[arg(long, value_name = "DIR")]
    resources: Option<PathBuf>,
    /// One of Storm's settings, such as topology.workers=2
    #[arg(short = 'c', long = "conf", value_name = "KEY=VALUE", value_parser = parse_conf)]
    conf: Vec<(String, Value)>,
    #[command(flatten)]
    storm: StormArgs,
}

/// Whether the path is a Flux file or a streamparse project.
fn wrote(path: &Path) -> Result<bool, InvalidInput> {
    Ok(storm::is_a_project(path) || (path.is_file() && storm::is_flux(&pampero_spec::read_text(path)?)))
}

impl StormArgs {
    pub fn refuse_for(&self, file: &Path) -> Result<(), InvalidInput> {
        let message = format!(
            "{} is neither a Flux file nor a streamparse project, so it takes none of their flags; \
             `pampero components shell` shows the settings for Python",
            file.display()
        );
        if *self == Self::default() { Ok(()) } else { Err(InvalidInput::new(message)) }
    }

    pub fn options(
        &self,
        path: &Path,
        purpose: Purpose,
        resources: Option<PathBuf>,
        conf: Vec<(String, Value)>,
    ) -> Result<Options, InvalidInput> {
        let Self {
            filter,
            env_filter,
            topology,
            env,
            python,
            requirements,
            index_url,
            wheelhouse,
            virtualenv,
            secret,
        } = self.clone();
        if path.is_dir() && (filter.is_some() || env_filter) {
            return Err(InvalidInput::new("--filter and --env-filter are for Flux files"));
        } else if !path.is_dir() && (topology.is_some() || env.is_some()) {
            return Err(InvalidInput::new("--topology and --env are for streamparse projects"));
        }
        let python = Python {
            interpreter: python,
            requirements,
            packages: Vec::new(),
            index: index_url,
            wheelhouse,
            virtualenv,
        };
        let python = PythonOptions {
            python,
            secrets: secret.iter().map(|it| parse_secret(it)).collect::<Result<_, _>>()?,
        };
        let conf = conf.into_iter().filter(|(key, _)| !NIMBUS_KEYS.contains(&key.as_str())).collect();
        Ok(Options { purpose, conf, resources, filter, env_filter, topology, env, python })
    }
}

/// Not left to clap, which would repeat a secret that was given itself.
fn parse_secret(text: &str) -> Result<(String, Secret), InvalidInput> {
    let (name, source) =
        text.split_once('=').ok_or(InvalidInput::new("--secret takes NAME=env:NAME or NAME=file:/PATH"))?;
    Ok((name.to_owned(), source.parse().map_err(|why| InvalidInput::new(format!("--secret {name}: {why}")))?))
}

pub fn convert(ConvertArgs { file, resources, conf, storm }: ConvertArgs) -> Result<()> {
    if !wrote(&file)? {
        std::fs::metadata(&file)
            .map_err(|why| InvalidInput::new(format!("cannot read {}: {why}", file.display())))?;
        let message =
            format!("{} is neither a Flux file nor a folder with streamparse's config.json", file.display());
        return Err(InvalidInput::new(message).into());
    }
    let converted = storm::convert(&file, &storm.options(&file, Purpose::Edit, resources, conf)?)?;
    converted.warnings.iter().for_each(warn);
    Ok(say(converted.text.trim_end())?)
}
