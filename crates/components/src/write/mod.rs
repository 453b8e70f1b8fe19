//! The `write` bolt.

mod exact;
mod names;
mod output;

use crate::STDIO;
use anyhow::{Context as _, anyhow};
use exact::Extent;
use names::Names;
use output::{Failure, Output, drain_into};
use pampero_formats::{Encoder, Format, Template};
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Handle, Result, Staged, Transaction, Tuple};
use pampero_topology::{Guarantee, InvalidInput, Unavailable};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Of a bolt whose tuples go to many files.
const MOST_OPEN: usize = 64;
const CLOSE_AFTER_MS: i64 = 10_000;

/// Appends a line for each tuple to a file, and acks it once it is there.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteSettings {
    /// A file, or `-` for standard output. It may have `{task}`, `{part}`, `{FIELD}`, `{FIELD:%Y-%m-%d}`
    /// and `{now:%H}` in it.
    #[schemars(extend("format" = "template"))]
    path: String,
    /// `text` is the values with tabs between them. `csv` and `tsv` begin a new file with a header.
    #[serde(default)]
    format: Format,
    /// The one field to write, in place of them all.
    field: Option<String>,
    /// The size, such as `100MiB`, at which the next `{part}` begins.
    roll: Option<Size>,
    /// Whether an ack waits for the disk, and not only for the operating system.
    #[serde(default = "crate::yes")]
    sync: bool,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Size(u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0);
        size.map(|size| Self(size.0))
            .ok_or_else(|| format!("expected a size, such as `100MiB`; found `{text}`"))
    }
}

impl WriteSettings {
    /// Takes a relative path from `folder`.
    pub fn place_in(&mut self, folder: &Path) {
        if self.path != STDIO {
            self.path =
                Path::new(&Template::quote(&folder.to_string_lossy())).join(&self.path).display().to_string();
        }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    fn names(&self) -> Result<Names, String> {
        Names::new(&self.path, self.roll.map(|size| size.0))
    }
}

/// The `write` bolt: appends a line for each tuple, and acks only what has reached the file.
/// Under exactly-once a line appears when its checkpoint is committed.
pub struct WriteFile {
    settings: WriteSettings,
    encoder: Encoder,
    /// `None` if the task has one file, which is then the only output.
    names: Option<Names>,
    outputs: BTreeMap<PathBuf, Output>,
    line: Vec<u8>,
    held: Vec<Handle>,
    is_exact: bool,
    /// The checkpoint whose output to a stream is under way, and what is left of that.
    streaming: (u64, Vec<u8>),
}

impl WriteFile {
    /// In the path, `{task}` stands for the task's index, and any other name in braces for that field.
    pub fn new(path: impl Into<PathBuf>, format: Format) -> Self {
        let path = path.into().to_string_lossy().into_owned();
        WriteSettings { path, format, field: None, roll: None, sync: true }.into()
    }

    /// Whether an ack waits for the disk, as it does by default, or only for the operating system.
    pub fn sync(mut self, sync: bool) -> Self {
        self.settings.sync = sync;
        self
    }

    fn open_fixed(&mut self, path: &Path, context: &Context) -> Result<Output> {
        let mut output = Output::default();
        if path == Path::new(STDIO) {
            return Ok(output);
        }
        let file = output::open(path).map_err(|why| {
            let advice =
                if why.kind() == ErrorKind::NotFound { "create its folder" } else { "check the path" };
            InvalidInput::new(format!("cannot write to {}: {why}; {advice}", path.display()))
        })?;
        // Pipes and devices have no end to look at and no disk to wait for.
        if file.metadata()?.is_file() {
            output.extent = self.is_exact.then(|| Extent::restore(context, path)).transpose()?.flatten();
            // An open line in a file that a checkpoint covers is output that is about to be published again.
            if output.extent.is_none() {
                output::end_last_line(path, &file).with_context(|| cannot_write(path))?;
            }
        } else {
            self.settings.sync = false;
        }
        Ok(Output { file: Some(file), ..output })
    }
}

/// Only a path that tuples decide has its folders made. A fixed one's may be a disk that is not mounted.
fn make_folder(names: &Option<Names>, path: &Path) -> Result<()> {
    path.parent()
        .filter(|_| names.is_some())
        .map_or(Ok(()), std::fs::create_dir_all)
        .with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", path.display())
}

impl From<WriteSettings> for WriteFile {
    fn from(settings: WriteSettings) -> Self {
        Self {
            encoder: Encoder { format: settings.format, field: settings.field.clone() },
            settings,
            names: None,
            outputs: BTreeMap::new(),
            line: Vec::new(),
            held: Vec::new(),
            is_exact: false,
            streaming: (0, Vec::new()),
        }
    }
}

impl Bolt for WriteFile {
    fn declare(&self, declarer: &mut Declarer) {
        let names = match self.settings.names() {
            Ok(names) => names,
            Err(why) => {
                declarer.refuse(format!("in its path, {why}"));
                return;
            }
        };
        declarer.reads(names.fields()).reads(&self.settings.field);
        if self.encoder.is_a_table() {
            declarer.inputs_agree();
        }
        if names.fields().next().is_some() {
            declarer.sets_aside();
        }
        if self.settings.path == STDIO {
            declarer.guarantee(Guarantee::AtLeastOnce, "a crash may repeat lines on standard output");
        } else if !names.has_task() {
            declarer.single_writer("put {task} in its path to give each task a file");
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let mut names = self.settings.names().map_err(InvalidInput::new)?;
        (names.task, self.is_exact) = (context.task_index(), context.guarantee() == Guarantee::ExactlyOnce);
        match names.fixed() {
            Some(path) => {
                self.outputs = self.open_fixed(&path, context).map(|output| [(path, output)].into())?
            }
            None => self.names = Some(names),
        }
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        self.line.clear();
        self.encoder.encode(input.fields(), input.values(), &mut self.line)?;
        self.line.push(b'\n');
        let output = match self.names.as_mut().map(|names| names.path(&input, out.now(), self.line.len())) {
            None => self.outputs.values_mut().next().context("the file is not open")?,
            Some(Ok(path)) => self.outputs.entry(path).or_default(),
            Some(Err(why)) => {
                out.set_aside(input, anyhow!(why));
                return Ok(());
            }
        };
        output.header.get_or_insert_with(|| self.encoder.header(input.fields()));
        output.unwritten.extend_from_slice(&self.line);
        output.used_ms = out.now();
        match self.is_exact {
            true => out.ack(input),
            false => self.held.push(out.hold(input)),
        }
        Ok(())
    }

    fn unstaged_bytes(&self) -> usize {
        self.outputs.values().filter(|_| self.is_exact).map(|output| output.unwritten.len()).sum()
    }

    fn prepare(&mut self, transaction: &mut Transaction, _: &mut BoltOutput) -> Result<()> {
        let (is_published, is_fixed) = (!transaction.has_unpublished(), self.names.is_none());
        self.outputs
            .retain(|_, output| is_fixed || !self.is_exact || !is_published || !output.unwritten.is_empty());
        for (path, output) in self.outputs.iter_mut().filter(|_| self.is_exact) {
            output.check_header(path)?;
            if !is_fixed && output.extent.is_none() && path.is_file() {
                output::end_last_line(path, &output::open(path)?).with_context(|| cannot_write(path))?;
            }
        }
        for (path, output) in self.outputs.iter_mut().filter(|_| self.is_exact) {
            let (header, lines) = (output.take_header(), std::mem::take(&mut output.unwritten));
            let is_new = output.extent.is_none();
            let extent = output.extent.get_or_insert_default();
            extent.stage(path, (header, lines), is_published || is_new, transaction);
            if is_fixed {
                transaction.set_position(path.to_string_lossy(), *extent)?;
            }
        }
        Ok(())
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        let (path, (lines, offset, rewrites)) =
            (Path::new(staged.partition()), exact::unpack(staged.output())?);
        let is_stream = path == Path::new(STDIO) || path.metadata().is_ok_and(|it| !it.is_file());
        if is_stream && (self.streaming.0 != staged.checkpoint() || self.streaming.1.is_empty()) {
            self.streaming = (staged.checkpoint(), lines.to_vec());
        }
        make_folder(&self.names, path)?;
        let published = match (is_stream, self.outputs.get(path).and_then(|output| output.file.as_ref())) {
            (false, _) => exact::publish(path, lines, offset, rewrites, self.settings.sync),
            (true, Some(device)) => drain_into(device, &mut self.streaming.1),
            (true, None) if path == Path::new(STDIO) => {
                drain_into(io::stdout().lock(), &mut self.streaming.1)
            }
            (true, None) => {
                File::options().append(true).open(path).and_then(|it| drain_into(it, &mut self.streaming.1))
            }
        };
        published.with_context(|| cannot_write(path))
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let is_crowded = self.outputs.len() > MOST_OPEN;
        for (path, output) in self.outputs.iter_mut().filter(|(_, output)| !output.unwritten.is_empty()) {
            output.check_header(path)?;
            make_folder(&self.names, path)?;
            let written = output.write(path, self.settings.sync);
            output.file.take_if(|_| is_crowded);
            if let Err(Failure::Sync(why)) = &written {
                self.held.drain(..).for_each(|input| out.fail_with(input, Unavailable::new(why)));
            }
            written
                .map_err(|(Failure::Write(why) | Failure::Sync(why))| why)
                .with_context(|| cannot_write(path))?;
        }
        self.held.drain(..).for_each(|input| out.ack(input));
        if self.names.is_some() {
            self.outputs.retain(|_, output| !is_crowded && out.now() - output.used_ms < CLOSE_AFTER_MS);
        }
        Ok(())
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
