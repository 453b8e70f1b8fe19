use crate::process::{Guardian, within};
use crate::stderr::LastWords;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// pip may compile packages.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

/// The folder and the variables that a component's programs run with.
pub struct Surroundings {
    pub folder: PathBuf,
    variables: Vec<(String, OsString)>,
    /// Keeps its virtualenv from being removed.
    pub(super) lease: Option<File>,
}

impl Surroundings {
    pub fn new(folder: PathBuf, variables: Vec<(String, String)>) -> Self {
        let mut place = Self { folder, variables: Vec::new(), lease: None };
        for (name, value) in variables {
            let value = match place.variable("PATH").filter(|_| name == "PATH") {
                // As in Storm.
                Some(usual) => OsString::from_iter([usual, ":".into(), value.into()]),
                None => value.into(),
            };
            place.variables.push((name, value));
        }
        place
    }

    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        self.variables
            .iter()
            .rfind(|(own, _)| own == name)
            .map(|(_, it)| it.clone())
            .or_else(|| std::env::var_os(name))
    }

    pub(super) fn activate(&mut self, virtualenv: &Path) -> Result<()> {
        let usual = self.variable("PATH").unwrap_or_default();
        let path =
            std::env::join_paths([virtualenv.join("bin")].into_iter().chain(std::env::split_paths(&usual)));
        let path = path.with_context(|| format!("{} cannot be on the PATH", virtualenv.display()))?;
        self.variables.extend([("PATH".to_owned(), path), ("VIRTUAL_ENV".to_owned(), virtualenv.into())]);
        Ok(())
    }

    pub fn command(&self, program: &Path) -> Command {
        let is_a_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
        let mut command =
            Command::new(if is_a_path { self.folder.join(program) } else { program.to_owned() });
        command.current_dir(&self.folder).envs(self.variables.iter().map(|(name, value)| (name, value)));
        command
    }

    /// Runs a command to its end, and logs its errors. `wait` is called meanwhile, and its error ends that.
    pub(super) fn run(mut command: Command, wait: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        // `venv` says on its output what it lacks.
        let (said, writer) = std::io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        finish(command, LastWords::follow(said, |line| tracing::debug!("{line}"))?, wait)
    }

    /// Like `run`, and returns the command's output.
    pub fn answer(mut command: Command, wait: &mut dyn FnMut() -> Result<()>) -> Result<Vec<u8>> {
        let ((said, writer), mut answer) = (std::io::pipe()?, Vec::new());
        let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
        command.stdout(file.try_clone()?).stderr(writer);
        finish(command, LastWords::follow(said, |line| tracing::debug!("{line}"))?, wait)?;
        file.rewind().and_then(|()| file.read_to_end(&mut answer))?;
        Ok(answer)
    }
}

fn finish(mut command: Command, last_words: LastWords, wait: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    command.stdin(Stdio::null());
    let mut process = Guardian::start()?.spawn(command)?;
    let began = Instant::now();
    let status = loop {
        match within(LOOK_EVERY, || process.status()) {
            Some(status) => break status,
            None if began.elapsed() > LONGEST_RUN => {
                drop(process);
                bail!("it has not ended in {} minutes{}", LONGEST_RUN.as_secs() / 60, last_words.quoted());
            }
            None => wait()?,
        }
    };
    drop(process);
    if !status.success() {
        bail!("{status}{}", last_words.quoted());
    }
    Ok(())
}
