//! The commands that take a topology's file: `check`, `run` and `submit`.

use crate::executable::Executable;
use crate::inspect::Format;
use anyhow::{Result, bail};
use pampero_client::terminal::{note, plural};
use pampero_client::{Client, Submission};
use pampero_local::{RunArgs, SubmitArgs, TopologyArgs};
use pampero_runtime::Topology;
use pampero_spec::Loaded;
use pampero_topology::{Definition, InvalidInput, Overrides, Program};
use serde_json::json;
use std::path::{Path, PathBuf};

fn load_yaml(file: &Path, args: &TopologyArgs) -> Result<(Loaded, Definition)> {
    if file.is_dir() || file.extension().is_some_and(|ending| ending == "rs" || ending == "toml") {
        let advice = "give a YAML file, or the executable that `cargo build` makes";
        return Err(InvalidInput::new(format!("{} is not a topology; {advice}", file.display())).into());
    }
    let (text, params) = (pampero_spec::read_text(file)?, args.params()?);
    let loaded = pampero_spec::load(&text, &file.display().to_string(), &params, &args.overrides(&params))?;
    let definition =
        Definition { graph: loaded.topology.graph().clone(), program: Program::Yaml { text }, params };
    Ok((loaded, definition))
}

/// In a worker: the topology that was submitted.
pub fn rebuild(definition: &Definition) -> Result<Topology> {
    let Program::Yaml { text } = &definition.program else {
        bail!("the topology is in Rust, and its executable was not uploaded")
    };
    Ok(pampero_spec::load(
        text,
        &definition.graph.name,
        &definition.params,
        &Overrides::of(&definition.graph),
    )?
    .topology)
}

/// Also returns the paths that the topology is known to read, and that have nothing on this machine.
async fn prepare(file: &Path, args: &TopologyArgs) -> Result<(Submission, Vec<PathBuf>)> {
    let (definition, binary, missing) = match Executable::at(file)? {
        Some(executable) => (executable.definition(args).await?, Some(executable.path), Vec::new()),
        None => {
            let (loaded, definition) = load_yaml(file, args)?;
            let missing = loaded.files_read.iter().filter(|files| !files.finds_input());
            (definition, None, missing.map(|files| files.path().to_owned()).collect())
        }
    };
    Ok((Submission { binary, ..Submission::new(definition) }, missing))
}

/// The workers' hosts may have files that this machine lacks, so a missing one is no error yet.
fn warn(submission: &Submission, missing: &[PathBuf]) -> Vec<String> {
    let mut warnings = submission.definition.graph.warnings();
    warnings.extend(
        missing.iter().map(|path| {
            format!("{} is not on this machine; it has to be on the worker's host", path.display())
        }),
    );
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    warnings
}

pub async fn check(file: &Path, args: &TopologyArgs, format: Format) -> Result<()> {
    let (submission, missing) = prepare(file, args).await?;
    let (warnings, graph) = (warn(&submission, &missing), &submission.definition.graph);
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

pub async fn run(file: &Path, args: &RunArgs) -> Result<()> {
    if let Some(executable) = Executable::at(file)? {
        return Err(executable.run(args));
    }
    let (loaded, definition) = load_yaml(file, &args.topology)?;
    pampero_local::run(loaded.topology, definition.program, definition.params, args).await
}

pub async fn submit(client: Client, file: &Path, args: SubmitArgs) -> Result<()> {
    let (submission, missing) = prepare(file, &args.topology).await?;
    warn(&submission, &missing);
    pampero_local::submit(client, submission, args).await
}
