//! The commands that take a topology's file: `check`, `run` and `submit`.

use crate::executable::Executable;
use crate::inspect::Format;
use crate::storm::StormArgs;
use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use pampero_client::terminal::{plural, warn};
use pampero_client::{Client, Submission};
use pampero_local::{RunArgs, SubmitArgs, TopologyArgs};
use pampero_multilang::resources;
use pampero_spec::Loaded;
use pampero_spec::storm::{self, Converted, Purpose};
use pampero_topology::{Definition, InvalidInput, Program};
use serde_json::json;
use std::path::{Path, PathBuf};

/// What `check`, `run` and `submit` are given to read.
#[derive(clap::Args)]
pub struct Source {
    /// A YAML or Flux file, a project's folder, or the executable of a Rust topology
    #[arg(value_parser = topology_path())]
    file: PathBuf,
    #[command(flatten)]
    storm: StormArgs,
}

struct Read {
    loaded: Loaded,
    definition: Definition,
    warnings: Vec<String>,
}

impl Source {
    fn executable(&self) -> Result<Option<Executable>> {
        let executable = Executable::at(&self.file)?;
        executable.iter().try_for_each(|_| self.storm.refuse_for(&self.file))?;
        Ok(executable)
    }

    /// Our own YAML, and what to call it in messages. A conversion uses up the settings that `args` has for Storm.
    fn text(&self, args: &mut TopologyArgs, purpose: Purpose) -> Result<(Converted, String)> {
        let (file, origin) = (&self.file, self.file.display().to_string());
        if !storm::is_a_project(file) {
            refuse_source_code(file)?;
            let text = pampero_spec::read_text(file)?;
            // A conversion reads the file again, which a pipe does not allow.
            if !(file.is_file() && storm::is_flux(&text)) {
                self.storm.refuse_for(file)?;
                return Ok((Converted { text, warnings: Vec::new() }, origin));
            }
        }
        let options =
            self.storm.options(file, purpose, args.resources.take(), std::mem::take(&mut args.conf))?;
        Ok((storm::convert(file, &options)?, format!("{origin} (as `pampero convert` prints it)")))
    }

    /// Leaves in `args` the resources that the topology turns out to have.
    fn read(&self, args: &mut TopologyArgs, purpose: Purpose) -> Result<Read> {
        let ((Converted { text, mut warnings }, origin), params) =
            (self.text(args, purpose)?, args.params()?);
        let loaded = pampero_spec::load(&text, &origin, &params, &args.overrides(&params)?)?;
        args.resources = match &args.resources {
            Some(given) => Some(resources::find(given)?),
            None => loaded.resources(&self.file)?,
        };
        for script in loaded.missing_files(args.resources.as_deref()) {
            match &args.resources {
                Some(folder) => {
                    warnings.push(format!("{script} is not in the resources, {}", folder.display()))
                }
                None if purpose == Purpose::Run && args.workers.is_none() && Path::new(script).exists() => {}
                None => {
                    warnings.push(format!("{script} will not be found; name its folder with --resources"))
                }
            }
        }
        let definition = Definition::new(loaded.topology.graph().clone(), Program::Yaml { text }, params);
        Ok(Read { loaded, definition, warnings })
    }

    /// Also returns the warnings that it has shown.
    async fn prepare(&self, args: &mut TopologyArgs) -> Result<(Submission, Vec<String>)> {
        let (definition, binary, mut warnings) = match self.executable()? {
            Some(executable) => (executable.definition(args).await?, Some(executable.path), Vec::new()),
            None => {
                let Read { loaded, definition, mut warnings } = self.read(args, Purpose::Submit)?;
                // The workers' hosts may have files that this machine lacks, so a missing one is no error yet.
                warnings.extend(loaded.files_read.iter().filter(|files| !files.finds_input()).map(|files| {
                    format!(
                        "{} is not on this machine; it has to be on the worker's host",
                        files.path().display()
                    )
                }));
                (definition, None, warnings)
            }
        };
        warnings.splice(..0, definition.graph.warnings());
        warnings.iter().for_each(warn);
        Ok((Submission { binary, ..Submission::new(definition) }, warnings))
    }
}

/// A folder that has a `topology.yaml`, as those from `new` do, stands for that file.
pub fn topology_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| {
        let inside = path.join("topology.yaml");
        if inside.is_file() && !storm::is_a_project(&path) { inside } else { path }
    })
}

fn refuse_source_code(file: &Path) -> Result<(), InvalidInput> {
    let ending = file.extension().unwrap_or_default();
    let why = if ending == "py" {
        "is in Python; give the folder of its streamparse project, and its name with --topology"
    } else if file.is_dir() || ending == "rs" || ending == "toml" {
        "is not a topology; give a YAML file, a streamparse project, or the executable that `cargo build` makes"
    } else {
        return Ok(());
    };
    Err(InvalidInput::new(format!("{} {why}", file.display())))
}

pub async fn check(source: Source, mut args: TopologyArgs, format: Format) -> Result<()> {
    let (submission, warnings) = source.prepare(&mut args).await?;
    let graph = &submission.definition.graph;
    let counts = [
        (graph.components.len(), "component"),
        (graph.executors() as usize, "executor"),
        (graph.tasks() as usize, "task"),
        (graph.workers.min(graph.executors()) as usize, "worker"),
    ];
    let mut report = json!({"name": graph.name, "guarantee": graph.guarantee, "warnings": warnings});
    counts.iter().for_each(|(count, things)| report[format!("{things}s")] = json!(count));
    let counts = counts.map(|(count, things)| plural(count, things)).join(", ");
    format.show(&report, |_| format!("`{}` is valid: {counts}, {}", graph.name, graph.guarantee))
}

pub async fn run(source: Source, mut args: RunArgs) -> Result<()> {
    if let Some(executable) = source.executable()? {
        return Err(executable.run(&args));
    }
    let Read { loaded, definition, warnings } = source.read(&mut args.topology, Purpose::Run)?;
    warnings.iter().for_each(warn);
    pampero_local::run(loaded.topology, definition.program, definition.params, &args).await
}

pub async fn submit(client: Client, source: Source, mut args: SubmitArgs) -> Result<()> {
    let (submission, _) = source.prepare(&mut args.topology).await?;
    pampero_local::submit(client, submission, args).await
}
