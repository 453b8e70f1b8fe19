//! The process that copies a worker's standard error and output into rotating files.
//!
//! It is a process of its own so that it outlives the supervisor, as the worker does, and so that
//! the worker's user needs no way to the files.

use crate::log_file::LogFile;
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::process::{Child, Command};

/// Followed by the limit in bytes, the log's path and the output's.
pub const LOG_WRITER_COMMAND: &str = "write-logs";

const RETRY_WAIT: Duration = Duration::from_millis(200);
/// Output is a topology's result, so a full disk holds the worker up instead of losing it. After
/// this the writer ends, and the worker with it.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(60);

/// Returns the writer, and the pipes for the worker's log and output. It ends when both are closed.
pub fn start(
    own_executable: &Path,
    limit: u64,
    [log, output]: [&LogFile; 2],
) -> io::Result<(Child, [PipeWriter; 2])> {
    let ((log_reader, log_pipe), (output_reader, output_pipe)) = (io::pipe()?, io::pipe()?);
    let mut command = Command::new(own_executable);
    command.args([LOG_WRITER_COMMAND, &limit.to_string()]).arg(&log.0).arg(&output.0);
    // It reads from descriptor 1 too, since only the first three are passed on.
    command.stdin(log_reader).stdout(output_reader).stderr(Stdio::null()).process_group(0);
    Ok((command.spawn()?, [log_pipe, output_pipe]))
}

/// The writer's `main`.
pub fn write_logs(limit: u64, log: PathBuf, output: PathBuf) -> io::Result<()> {
    let log_pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output_pipe = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let log = LogFile(log);
    let copy_log = move || {
        // Lines that cannot be written are dropped, so that a full disk stops no topology.
        copy(log_pipe, |bytes| Ok(log.append(bytes, limit).unwrap_or(bytes.len())))
    };
    let (logging, output) = (std::thread::Builder::new().spawn(copy_log)?, LogFile(output));
    copy(output_pipe, |bytes| {
        let began = Instant::now();
        loop {
            match output.append(bytes, limit) {
                Err(_) if began.elapsed() < OUTPUT_PATIENCE => std::thread::sleep(RETRY_WAIT),
                outcome => return outcome,
            }
        }
    })?;
    logging.join().unwrap_or(Ok(()))
}

fn copy(mut pipe: File, write_some: impl Fn(&[u8]) -> io::Result<usize>) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let mut unwritten = match pipe.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Err(why) if why.kind() == ErrorKind::Interrupted => continue,
            read => &buffer[..read?],
        };
        while !unwritten.is_empty() {
            unwritten = &unwritten[write_some(unwritten)?..];
        }
    }
}
