//! Runs a benchmark's topology as a child, which is this executable again.

use crate::{keys, latency, word_count};
use pampero::{InvalidInput, Params, Result, TopologyBuilder, ensure};
use std::process::{Command, Stdio};

pub fn topology(params: &Params) -> Result<TopologyBuilder> {
    match params.require::<String>("topology")?.as_str() {
        "word-count" => word_count::topology(params),
        "keys" => keys::topology(params),
        "latency" => latency::topology(params),
        other => Err(InvalidInput::new(format!("there is no topology `{other}`")).into()),
    }
}

/// `verb` is `run` or `submit`.
pub fn command(verb: &str, topology: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([verb, &format!("--set=topology={topology}")]).stdin(Stdio::null());
    Ok(command)
}

pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    ensure!(output.status.success(), "the topology failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
