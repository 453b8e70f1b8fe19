//! The benchmark's driver. A topology connects to it twice: for records, and to give answers.

mod clock;
mod feed;
mod link;
mod timings;

pub use clock::Clock;
pub use link::{Driver, Progress};
pub use timings::Timings;

use crate::terminal::{self, note, say};
use crate::text::{self, Sink, cannot_write};
use pampero::Result;
use std::path::PathBuf;
use std::process::ExitCode;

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
        let feed = |send: link::Send| feed::read(source, &self.input, send);
        let timings =
            driver.drive(
                &Clock::new(self.speed, 0),
                &Progress::default(),
                feed,
                |answer| match &mut output {
                    Some((path, sink)) => {
                        Ok(sink.write_row(answer.fields()).map_err(|why| cannot_write(path, why))?)
                    }
                    None => Ok(()),
                },
            );
        if let Some((path, sink)) = output {
            sink.finish().map_err(|why| cannot_write(path, why))?;
        }
        let timings = timings?;
        say(timings.table());
        let faults = timings.faults();
        faults.iter().for_each(say);
        Ok(terminal::verdict(faults.is_empty()))
    }
}
