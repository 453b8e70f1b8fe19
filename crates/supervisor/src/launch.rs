//! Gets a worker's files and starts its process.

use crate::host::Host;
use crate::process::{BRAND_VARIABLE, Process};
use crate::slot::WorkerKey;
use anyhow::{Context, Result, anyhow};
use pampero_proto::v1::LogKind;
use pampero_topology::{Definition, InvalidInput, Platform, Program};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

/// A file that was just written stays busy while another thread's fork holds it open.
const BUSY_RETRIES: usize = 50;
const BUSY_WAIT: Duration = Duration::from_millis(20);

/// Returns the process, and how long its log was before it. There is no wait between starting the
/// process and returning it, so dropping this future leaves none behind.
pub async fn launch(host: &Host, port: u16, key: &WorkerKey) -> Result<(Process, u64)> {
    let executable = executable(host, key).await?;
    let open =
        |kind| host.logs.append_to(&key.topology_id, key.index, kind).context("cannot open the worker's log");
    let (log, output) = (open(LogKind::Log)?, open(LogKind::Output)?);
    let log_start = log.metadata()?.len();

    let mut command = Command::new(&executable);
    command.arg("worker").arg("--supervisor").arg(host.folder.socket()).args(["--port", &port.to_string()]);
    command.stdin(Stdio::null()).stdout(output).stderr(log).process_group(0);
    command.env(BRAND_VARIABLE, host.brand(port));
    if host.config.attached {
        command.arg("--attached");
    } else {
        command.current_dir(host.logs.folder(&key.topology_id)?);
    }
    let mut retries = 0..BUSY_RETRIES;
    let child = loop {
        match command.spawn() {
            Err(why) if why.kind() == ErrorKind::ExecutableFileBusy && retries.next().is_some() => {
                tokio::time::sleep(BUSY_WAIT).await
            }
            spawned => break spawned.map_err(|why| unrunnable(&executable, &why))?,
        }
    };
    Ok((Process::child(child).context("the worker has no process id")?, log_start))
}

async fn executable(host: &Host, key: &WorkerKey) -> Result<PathBuf> {
    let assignment = host.assignment(&key.topology_id).context("the topology is no longer assigned")?;
    let definition = host.cache.fetch(&assignment.definition, host.leader_address()).await?;
    match Definition::from_bytes(&tokio::fs::read(definition).await?)?.program {
        Program::Binary { platform, .. } if platform != Platform::current() => {
            let here = Platform::current();
            Err(InvalidInput::new(format!(
                "the topology was built for {platform}, and this host is {here}; build it for this host"
            ))
            .into())
        }
        Program::Binary { upload, .. } => host.cache.fetch(&upload, host.leader_address()).await,
        Program::Yaml { .. } | Program::Embedded => Ok(host.own_executable.clone()),
    }
}

fn unrunnable(executable: &Path, why: &io::Error) -> anyhow::Error {
    match why.kind() {
        ErrorKind::NotFound if executable.exists() => {
            InvalidInput::new("the topology needs a C library loader that this host lacks; build it against this host's libc, or statically for musl").into()
        }
        ErrorKind::PermissionDenied => anyhow!("cannot run {}: {why}; --dir must not be on a noexec mount", executable.display()),
        _ => anyhow!("cannot run {}: {why}", executable.display()),
    }
}
