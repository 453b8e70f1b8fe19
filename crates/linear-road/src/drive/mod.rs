//! The benchmark's driver. A topology connects to it twice: for records, and to give answers.

mod clock;
mod feed;
mod link;
mod timings;

pub use clock::Clock;
pub use link::{Driver, Progress};
pub use timings::Timings;

use crate::answer::{Answer, Kind, Tally};
use crate::terminal::{self, note, say};
use crate::text::{self, Sink, cannot_write};
use indicatif::ProgressBar;
use pampero::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering::SeqCst;

#[derive(clap::Args)]
pub struct Args {
    /// The records: a file, plain or gzipped, or `-`
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Keep the answers in this file, each with the Emit at which it arrived
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A multiple of real time. Deadlines stay in real seconds
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = parse_speed)]
    speed: f64,
    /// Where to listen for the topology's --input; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7701")]
    records: String,
    /// Where to listen for the topology's --output
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7702")]
    answers: String,
}

fn parse_speed(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|speed| (0.01..=1e6).contains(speed))
        .ok_or("expected a number from 0.01 to 1000000")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let source = text::open(&self.input)?;
        let driver = Driver::listen(&self.records, &self.answers)?;
        let mut output = match &self.output {
            Some(path) => {
                Some((path, text::keep_apart(path, [&*self.input]).and_then(|()| Sink::create(path))?))
            }
            None => None,
        };
        note(format_args!("waiting for a topology with {}", driver.flags()?.join(" ")));
        let (progress, bar) = (Progress::default(), ProgressBar::new_spinner());
        for signal in [SIGINT, SIGTERM] {
            // A second one ends it even while it waits for standard input.
            flag::register_conditional_default(signal, progress.should_stop.clone())?;
            flag::register(signal, progress.should_stop.clone())?;
        }
        let (mut due, mut given) = (Tally::default(), Tally::default());
        let feed = |send: link::Send| {
            let send: link::Send = &mut |time, lines| {
                bar.set_message(format!("second {time}"));
                send(time, lines)
            };
            feed::read(source, &self.input, send, &mut due)
        };
        let keep = |answer: Answer| {
            given.add(answer.kind, answer.time(), answer.id());
            let Some((path, sink)) = &mut output else { return Ok(()) };
            Ok(sink.write_row(answer.fields()).map_err(|why| cannot_write(path, why))?)
        };
        let (timings, outcome) = driver.drive(&Clock::new(self.speed, 0), &progress, feed, keep);
        bar.finish_and_clear();
        if let Some((path, sink)) = output {
            sink.finish().map_err(|why| cannot_write(path, why))?;
        }
        say(timings.table());
        outcome?;
        let mut faults = timings.faults();
        match progress.should_stop.load(SeqCst) {
            true => faults.push(format!("interrupted in second {}", progress.second.load(SeqCst))),
            false => {
                faults.extend(given.differences(&due, &[Kind::Balance, Kind::Expenditure, Kind::Travel]))
            }
        }
        faults.iter().for_each(say);
        if faults.is_empty() {
            say(
                "Each request had one answer, and none was late. Only `validate` finds wrong values, and missing notifications or alerts.",
            );
        }
        Ok(terminal::verdict(faults.is_empty()))
    }
}
