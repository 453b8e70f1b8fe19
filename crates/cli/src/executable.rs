//! A Rust topology's executable: telling one from a YAML file, and asking it for its graph.

use anyhow::{Context, Error, Result, anyhow};
use pampero_local::{DEFINITION_COMMAND, RunArgs, TopologyArgs};
use pampero_topology::{Definition, InvalidInput, Platform, limits};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

const GRAPH_PATIENCE: Duration = Duration::from_secs(60);

pub struct Executable {
    pub path: PathBuf,
}

/// What an executable is for, from its first bytes. `None` if it is not one.
fn platform(start: &[u8]) -> Option<Platform> {
    let number = |at: usize| start.get(at..at + 2).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]));
    let (os, arch) = match start {
        [0x7f, b'E', b'L', b'F', ..] => (
            "linux",
            match number(18)? {
                3 => "x86",
                40 => "arm",
                62 => "x86_64",
                183 => "aarch64",
                243 => "riscv64",
                _ => {
                    return Some(Platform {
                        os: "linux".to_owned(),
                        arch: "another architecture".to_owned(),
                    });
                }
            },
        ),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => ("macos", if number(4)? == 12 { "aarch64" } else { "x86_64" }),
        [b'M', b'Z', ..] if start.contains(&0) => ("windows", "any architecture"),
        _ => return None,
    };
    Some(Platform { os: os.to_owned(), arch: arch.to_owned() })
}

fn contains(mut file: File, text: &str) -> io::Result<bool> {
    let mut window = Vec::new();
    while (&mut file).take(1 << 20).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, text.as_bytes()).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}

impl Executable {
    /// `None` if the file is not an executable, and an error if it is one that cannot serve.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let refuse = |why: String| Err(InvalidInput::new(format!("{} {why}", path.display())).into());
        let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else { return Ok(None) };
        let mut start = Vec::new();
        (&file).take(64).read_to_end(&mut start)?;
        let (Some(built_for), here) = (platform(&start), Platform::current()) else { return Ok(None) };
        if built_for != here {
            refuse(format!(
                "was built for {built_for}, and has to run on this machine, which is {here}, to tell its graph"
            ))
        } else if file.metadata()?.len() > limits::UPLOAD_BYTES {
            refuse(format!(
                "is larger than the limit of {} GiB; build it with --release",
                limits::UPLOAD_BYTES >> 30
            ))
        } else if !contains(file, DEFINITION_COMMAND)? {
            refuse("is not a Pampero topology; its `main` has to call `pampero::main`".to_owned())
        } else {
            Ok(Some(Self { path: std::path::absolute(path)? }))
        }
    }

    fn unrunnable(&self, why: &io::Error) -> Error {
        let advice = match why.kind() {
            io::ErrorKind::NotFound => "; it needs a C library loader that this machine lacks",
            io::ErrorKind::PermissionDenied => "; make it executable with `chmod +x`",
            _ => "",
        };
        InvalidInput::new(format!("cannot run {}: {why}{advice}", self.path.display())).into()
    }

    pub async fn definition(&self, args: &TopologyArgs) -> Result<Definition> {
        let file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        let mut command = tokio::process::Command::new(&self.path);
        command
            .arg(DEFINITION_COMMAND)
            .arg(file.path())
            .args(args.to_flags())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let path = self.path.display();
        let output = tokio::time::timeout(GRAPH_PATIENCE, command.output()).await;
        let output =
            output.map_err(|_| anyhow!("{path} did not build its topology within {GRAPH_PATIENCE:?}"))?;
        let output = output.map_err(|why| self.unrunnable(&why))?;
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(Definition::from_bytes(&std::fs::read(file.path())?)?),
            Some(2) => Err(InvalidInput::new(said.trim().trim_start_matches("error: ")).into()),
            _ => Err(anyhow!("{path} could not build its topology ({}):\n{}", output.status, said.trim())),
        }
    }

    /// Becomes the executable. Returns only if it cannot.
    pub fn run(&self, args: &RunArgs) -> Error {
        self.unrunnable(&std::process::Command::new(&self.path).args(args.to_flags()).exec())
    }
}
