//! Gets a worker's files and starts its process.

use crate::host::Host;
use crate::log_writer;
use crate::process::{BRAND_VARIABLE, Process, Worker};
use crate::slot::WorkerKey;
use anyhow::{Context, Result, anyhow};
use pampero_proto::v1::LogKind;
use pampero_topology::{Definition, InvalidInput, Platform, Program, UploadId, VIRTUALENVS_VARIABLE};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

/// A file that was just written stays busy while another thread's fork holds it open.
const BUSY_RETRIES: usize = 50;
const BUSY_WAIT: Duration = Duration::from_millis(20);

/// Returns the worker, and how long its log was before it. There is no wait between starting the
/// process and returning it, so dropping this future leaves none behind.
pub async fn launch(host: &Host, port: u16, key: &WorkerKey) -> Result<(Worker, u64)> {
    let (executable, settings) = (executable(host, key).await?, &host.config.workers);
    let mut command = Command::new(&executable);
    command.arg("worker").arg("--supervisor").arg(host.folder.socket()).args(["--port", &port.to_string()]);
    command
        .stdin(Stdio::null())
        .process_group(0)
        .env(BRAND_VARIABLE, host.folder.brand(port))
        .envs(settings.variables.clone());
    settings.confinement.apply(&mut command);
    let (log_writer, log_start) =
        connect_logs(host, key, &mut command).context("cannot open the worker's log")?;
    give_folders(host, key, &mut command).context("cannot make the worker's folder")?;
    command.args(settings.attached.then_some("--attached"));
    let mut retries = 0..BUSY_RETRIES;
    let child = loop {
        match command.spawn() {
            Err(why) if why.kind() == ErrorKind::ExecutableFileBusy && retries.next().is_some() => {
                tokio::time::sleep(BUSY_WAIT).await
            }
            spawned => break spawned.map_err(|why| unrunnable(&executable, &why))?,
        }
    };
    let process = Process::child(child).context("the worker has no process id")?;
    Ok((Worker::new(process, log_writer, host.folder.brand(port)), log_start))
}

fn connect_logs(host: &Host, key: &WorkerKey, command: &mut Command) -> io::Result<(Option<Process>, u64)> {
    let (settings, file) = (&host.config.workers, |kind| host.logs.file(&key.topology_id, key.index, kind));
    settings.confinement.let_through(&host.logs.folder(&key.topology_id)?)?;
    let (log, output) = (file(LogKind::Log)?, file(LogKind::Output)?);
    let (log_file, output_file, log_start) = (log.open_to_append()?, output.open_to_append()?, log.end()?);
    let Some(limit) = settings.log_bytes else {
        command.stderr(log_file).stdout(output_file);
        return Ok((None, log_start));
    };
    let (writer, pipes) = log_writer::start(&host.own_executable, limit, [&log, &output])?;
    pipes.iter().try_for_each(|pipe| settings.confinement.give_pipe(pipe))?;
    let [log_pipe, output_pipe] = pipes;
    command.stderr(log_pipe).stdout(output_pipe);
    Ok((Process::child(writer), log_start))
}

/// The supervisor opens nothing in them, so a link that a worker leaves there leads nowhere.
fn give_folders(host: &Host, key: &WorkerKey, command: &mut Command) -> io::Result<()> {
    let settings = &host.config.workers;
    let give = |folder: PathBuf| {
        std::fs::create_dir_all(&folder).and_then(|()| settings.confinement.give(&folder)).map(|()| folder)
    };
    let own = give(host.logs.folder(&key.topology_id)?.join("work"))?;
    command.arg("--folder").arg(&own);
    // A cluster on a user's machine works where it was started, and has the user's cache.
    if !settings.attached {
        command.current_dir(&own).envs(settings.confinement.user.as_ref().map(|_| ("HOME", &own)));
        if std::env::var_os(VIRTUALENVS_VARIABLE).is_none() {
            command.env(VIRTUALENVS_VARIABLE, give(host.folder.virtualenvs())?);
        }
    }
    Ok(())
}

async fn fetch(host: &Host, id: &UploadId) -> Result<PathBuf> {
    let path = host.cache.fetch(id, host.leader_address(), &host.config.security).await?;
    host.config
        .workers
        .confinement
        .lend(&path)
        .with_context(|| format!("cannot let the worker's user read {}", path.display()))?;
    Ok(path)
}

/// Fetches the other uploads too.
async fn executable(host: &Host, key: &WorkerKey) -> Result<PathBuf> {
    let assignment = host.assignment(&key.topology_id).context("the topology is no longer assigned")?;
    let definition = fetch(host, &assignment.definition).await?;
    let Definition { program, resources, .. } = Definition::from_bytes(&tokio::fs::read(definition).await?)?;
    if let Some(archive) = &resources {
        fetch(host, archive).await?;
    }
    match program {
        Program::Binary { platform, .. } if platform != Platform::current() => {
            let here = Platform::current();
            Err(InvalidInput::new(format!(
                "the topology was built for {platform}, and this host is {here}; build it for this host"
            ))
            .into())
        }
        Program::Binary { upload, .. } => fetch(host, &upload).await,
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
