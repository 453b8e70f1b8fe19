//! One file, whose records the tasks take in turn, or one pipe.

use super::lines::LineError;
use super::pipe::Pipe;
use super::records::{Records, fit};
use super::stripes::Stripes;
use super::{Manner, STDIO, Walk, is_stdin, unreadable};
use anyhow::anyhow;
use pampero_runtime::{Context, Next, Positions, Result, SpoutOutput};
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a pipe's first lines wait for enough others to show what they are like.
const SAMPLE_TIME: Duration = Duration::from_millis(300);

pub struct Single {
    records: Records,
    /// `None` for a pipe, which has no position.
    file: Option<File>,
    stripes: Stripes,
    /// Whether there was a saved position, in a file with other content.
    replaced: bool,
    sampling_since: Option<Instant>,
}

pub fn is_a_pipe(path: &Path) -> bool {
    path == Path::new(STDIO) || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

pub fn changed(path: &Path) -> anyhow::Error {
    anyhow!("{} has changed since it was last read, so it is read from the top", path.display())
}

impl Single {
    pub fn of_file(path: &Path, manner: &Manner, context: &Context) -> Result<Self> {
        let file = File::open(path).map_err(|why| unreadable(path, format!("{why}; check the path")))?;
        let saved = context.positions().unwrap_or_default();
        let (stripes, replaced) =
            Stripes::new(Some(&file), &saved, context.task_index(), context.task_count());
        let place = stripes.start().unwrap_or_default();
        let records = Records::of_file(path, &file, manner, fit(path, &file, manner, false)?, place)?;
        Ok(Self { records, file: Some(file), stripes, replaced, sampling_since: None })
    }

    pub fn of_pipe(path: &Path, manner: &Manner, context: &Context) -> Result<Self> {
        // A worker process has /dev/null there, which would pass for an empty input.
        if is_stdin(path)
            && Path::new("/dev/stdin").canonicalize().is_ok_and(|real| real == Path::new("/dev/null"))
        {
            return Err(unreadable(
                path,
                "there is no standard input here; it needs `run` without --workers",
            ));
        } else if context.task_count() > 1 {
            return Err(unreadable(path, "several tasks cannot share a pipe; set the parallelism to 1"));
        }
        let pipe = Pipe::open(path.to_owned(), manner.encoding, context.waker())?;
        let (records, stripes) =
            (Records::of_pipe(path, Box::new(pipe), manner), Stripes::new(None, &Default::default(), 0, 1).0);
        Ok(Self { records, file: None, stripes, replaced: false, sampling_since: None })
    }

    fn wait_for_pipe(&mut self) -> Result<Next, LineError> {
        if !self.records.is_sampling() {
            // The pipe wakes the task when more has come.
            return Ok(Next::After(Duration::MAX));
        }
        match SAMPLE_TIME.checked_sub(self.sampling_since.get_or_insert_with(Instant::now).elapsed()) {
            Some(left) => Ok(Next::After(left)),
            None => self.records.end_sample().map(|()| Next::More),
        }
    }
}

impl Walk for Single {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Result<&mut Records, Next>> {
        if std::mem::take(&mut self.replaced) {
            out.report(changed(&self.records.path));
        }
        if self.stripes.is_empty() {
            return Ok(Err(Next::Done));
        }
        let next = match self.records.advance(|line| self.stripes.owes(line)) {
            Ok(true) => return Ok(Ok(&mut self.records)),
            Ok(false) => Ok(Next::Done),
            Err(LineError::Io(why)) if why.kind() == ErrorKind::WouldBlock => self.wait_for_pipe(),
            Err(why) => Err(why),
        };
        next.map(Err).map_err(|why| unreadable(&self.records.path, why))
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| self.stripes.save(file, &self.records, positions))
    }

    fn share(&self) -> f64 {
        self.stripes.share()
    }
}
