//! Passes a process's lines on, and keeps the last for the report of its failure.

use crate::process::within;
use anyhow::{Context, Result};
use pampero_runtime::mask_secrets;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// What an error has room for in `describe`, beside its other words.
const TAIL_BYTES: usize = 1400;
const LINE_BYTES: u64 = 64 << 10;
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(500);

pub struct LastWords {
    lines: Arc<Mutex<VecDeque<String>>>,
    reader: JoinHandle<()>,
}

impl LastWords {
    pub fn follow(pipe: impl Read + Send + 'static, show: impl Fn(&str) + Send + 'static) -> Result<Self> {
        let lines = Arc::new(Mutex::new(VecDeque::<String>::new()));
        let (kept, mut pipe, mut line) = (lines.clone(), BufReader::new(pipe), Vec::new());
        let read = move || {
            while pipe.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
                let text = String::from_utf8_lossy(line.trim_ascii_end());
                if !text.is_empty() {
                    show(&text);
                    let mut kept = kept.lock();
                    kept.push_back(format!("\n  | {}", shorten(&text, TAIL_BYTES / 2)));
                    while kept.iter().map(String::len).sum::<usize>() > TAIL_BYTES {
                        kept.pop_front();
                    }
                }
                line.clear();
            }
        };
        let reader = std::thread::Builder::new().name("shell-stderr".to_owned()).spawn(read);
        Ok(Self { lines, reader: reader.context("cannot start a thread")? })
    }

    /// For a process that has ended. Each line is quoted, and has a line break before it.
    pub fn quoted(self) -> String {
        within(LAST_WORDS_PATIENCE, || self.reader.is_finished().then_some(()));
        self.lines.lock().iter().map(String::as_str).collect()
    }
}

/// Cuts out the middle, since a traceback has its cause at the end. A secret is masked before it could be cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    let text = mask_secrets(text.trim_end());
    if text.len() <= bytes {
        return text.into_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(bytes / 4), text.ceil_char_boundary(text.len() - bytes * 3 / 4));
    format!("{} … {}", &text[..head], &text[tail..])
}
