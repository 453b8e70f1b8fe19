use crate::STDIO;
use crate::exact_file::{self, Extent};
use anyhow::Context as _;
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Handle, Result, Staged, Transaction, Tuple};
use pampero_topology::{Guarantee, InvalidInput, Unavailable};
use serde::{Deserialize, Serialize};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// In a path, this stands for the task's index.
const TASK: &str = "{task}";

/// The settings of `write`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteSettings {
    /// The file to append to, on the worker's host, or `-` for standard output. `{task}` in it
    /// gives each task a file of its own.
    pub path: PathBuf,
    #[serde(default)]
    format: Format,
    /// Whether an ack waits for the disk, and not only for the operating system.
    #[serde(default = "default_sync")]
    sync: bool,
}

fn default_sync() -> bool {
    true
}

/// How [`WriteFile`] turns a tuple into a line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// The values with tabs between them: strings as they are, others as JSON.
    #[default]
    Text,
    /// A JSON object of the fields.
    Jsonl,
}

/// The `write` bolt: appends a line for each tuple, and acks only what has reached the file.
/// Under exactly-once a line appears when its checkpoint is committed.
pub struct WriteFile {
    settings: WriteSettings,
    /// `None` for standard output.
    file: Option<File>,
    unwritten: Vec<u8>,
    held: Vec<Handle>,
    /// Set under exactly-once.
    extent: Option<Extent>,
    /// The checkpoint whose output to a stream is under way, and what is left of that.
    streaming: (u64, Vec<u8>),
}

impl WriteFile {
    pub fn new(path: impl Into<PathBuf>, format: Format) -> Self {
        WriteSettings { path: path.into(), format, sync: default_sync() }.into()
    }

    /// Whether an ack waits for the disk, as it does by default, or only for the operating system.
    pub fn sync(mut self, sync: bool) -> Self {
        self.settings.sync = sync;
        self
    }
}

impl From<WriteSettings> for WriteFile {
    fn from(settings: WriteSettings) -> Self {
        Self {
            settings,
            file: None,
            unwritten: Vec::new(),
            held: Vec::new(),
            extent: None,
            streaming: (0, Vec::new()),
        }
    }
}

/// Ends a last line that a crash, or the file's author, left open.
fn end_last_line(path: &Path, mut appending: &File) -> io::Result<()> {
    locked(appending, || {
        let mut byte = [b'\n'];
        if let (Some(last), Ok(reading)) = (appending.metadata()?.len().checked_sub(1), File::open(path)) {
            reading.read_at(&mut byte, last)?;
        }
        if byte == [b'\n'] { Ok(()) } else { appending.write_all(b"\n") }
    })
}

/// Keeps tasks that share a file from seeing each other's half-done writes. Where the file
/// system has no locks, appending is all the protection there is.
pub(crate) fn locked(file: &File, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let held = file.lock().is_ok();
    let result = write();
    if held { result.and(file.unlock()) } else { result }
}

/// Keeps what is left after an error, so that a retry neither repeats nor tears a line.
fn drain_into(mut sink: impl Write, unwritten: &mut Vec<u8>) -> io::Result<()> {
    while !unwritten.is_empty() {
        match sink.write(unwritten) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => drop(unwritten.drain(..written)),
            Err(why) if why.kind() == ErrorKind::Interrupted => {}
            Err(why) => return Err(why),
        }
    }
    sink.flush()
}

impl Bolt for WriteFile {
    fn declare(&self, declarer: &mut Declarer) {
        let path = self.settings.path.to_string_lossy();
        if path != STDIO && !path.contains(TASK) {
            declarer.single_writer(format!("put {TASK} in its path to give each task a file"));
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        if let Some(pattern) = self.settings.path.to_str() {
            self.settings.path = pattern.replace(TASK, &context.task_index().to_string()).into();
        }
        let path = &self.settings.path;
        let is_exact = context.guarantee() == Guarantee::ExactlyOnce;
        self.extent = is_exact.then(Extent::default);
        if path == Path::new(STDIO) {
            return Ok(());
        }
        let file = OpenOptions::new().append(true).create(true).open(path).map_err(|why| {
            let advice =
                if why.kind() == ErrorKind::NotFound { "create its folder" } else { "check the path" };
            InvalidInput::new(format!("cannot write to {}: {why}; {advice}", path.display()))
        })?;
        // Pipes and devices have no end to look at and no disk to wait for.
        if file.metadata()?.is_file() {
            // An open line in a file that a checkpoint covers is output that is about to be published again.
            match is_exact.then(|| Extent::restore(context, path)).transpose()?.flatten() {
                Some(restored) => self.extent = Some(restored),
                None => end_last_line(path, &file)
                    .with_context(|| format!("cannot write to {}", path.display()))?,
            }
        } else {
            self.settings.sync = false;
        }
        self.file = Some(file);
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        match self.settings.format {
            Format::Jsonl => serde_json::to_writer(&mut self.unwritten, &AsJson(&input))?,
            Format::Text => {
                for (position, value) in input.values().enumerate() {
                    write!(self.unwritten, "{}{value}", if position == 0 { "" } else { "\t" })?;
                }
            }
        }
        self.unwritten.push(b'\n');
        match self.extent {
            Some(_) => out.ack(input),
            None => self.held.push(out.hold(input)),
        }
        Ok(())
    }

    fn unstaged_bytes(&self) -> usize {
        self.extent.map_or(0, |_| self.unwritten.len())
    }

    fn prepare(&mut self, transaction: &mut Transaction, _: &mut BoltOutput) -> Result<()> {
        let Some(extent) = &mut self.extent else { return Ok(()) };
        extent.stage(&self.settings.path, std::mem::take(&mut self.unwritten), transaction)
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        let (own, (lines, offset, rewrites)) = (&self.settings.path, exact_file::unpack(staged.output())?);
        let path =
            if own.to_string_lossy() == staged.partition() { own } else { Path::new(staged.partition()) };
        let is_stream = path == Path::new(STDIO) || path.metadata().is_ok_and(|it| !it.is_file());
        if is_stream && (self.streaming.0 != staged.checkpoint() || self.streaming.1.is_empty()) {
            self.streaming = (staged.checkpoint(), lines.to_vec());
        }
        let published = match (is_stream, self.file.as_ref().filter(|_| path == own)) {
            (false, _) => exact_file::publish(path, lines, offset, rewrites, self.settings.sync),
            (true, Some(device)) => drain_into(device, &mut self.streaming.1),
            (true, None) if path == Path::new(STDIO) => {
                drain_into(io::stdout().lock(), &mut self.streaming.1)
            }
            (true, None) => {
                File::options().append(true).open(path).and_then(|it| drain_into(it, &mut self.streaming.1))
            }
        };
        published.with_context(|| format!("cannot write to {}", path.display()))
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let mut result = match &self.file {
            Some(file) => locked(file, || drain_into(file, &mut self.unwritten)),
            None => drain_into(io::stdout().lock(), &mut self.unwritten),
        };
        if result.is_ok()
            && let Some(file) = self.file.as_ref().filter(|_| self.settings.sync)
        {
            // A failed sync may have dropped the data, and a second one would not say so.
            let fail_all = |why: &io::Error| {
                self.held.drain(..).for_each(|input| out.fail_with(input, Unavailable::new(why)))
            };
            result = file.sync_data().inspect_err(fail_all);
        }
        result.with_context(|| format!("cannot write to {}", self.settings.path.display()))?;
        self.held.drain(..).for_each(|input| out.ack(input));
        Ok(())
    }
}

/// A tuple as a JSON object.
pub(crate) struct AsJson<'a>(pub &'a Tuple<'a>);

impl Serialize for AsJson<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.fields().iter().zip(self.0.values()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_runtime::testing::{BoltTest, Outcome};
    use std::fs;

    #[test]
    fn lines_are_appended_after_what_the_file_held() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "torn").unwrap();
        for format in [Format::Text, Format::Jsonl] {
            let mut write = BoltTest::open(WriteFile::new(&path, format), ["word", "n", "tags"]).unwrap();
            let input = write.send(("é\"", u64::MAX, vec![Some(1.5), None]));
            assert_eq!(write.outcome(input), Outcome::Acked);
        }
        let expected = "torn\né\"\t18446744073709551615\t[1.5,null]\n\
                        {\"word\":\"é\\\"\",\"n\":18446744073709551615,\"tags\":[1.5,null]}\n";
        assert_eq!(fs::read_to_string(path).unwrap(), expected);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_acked_while_the_disk_is_full() {
        let mut write = BoltTest::open(WriteFile::new("/dev/full", Format::Text), ["line"]).unwrap();
        let input = write.send(["lost?"]);
        assert_eq!(write.outcome(input), Outcome::Pending);
        assert!(
            write.errors()[0].starts_with("cannot write to /dev/full: No space left"),
            "{:?}",
            write.errors()
        );
    }
}
