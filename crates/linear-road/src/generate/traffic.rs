//! The records of many expressways, second by second.

use super::expressway::{Expressway, Garage, QIDS_EACH, VIDS_EACH};
use super::{Past, Scenario};
use crate::answer::{Answer, Kind, Tally};
use crate::text::Source;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// Expressways that share their vehicles. Its records do not depend on any other's, so that a sample can be
/// generated again and validated by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Neighbourhood(pub Range<i64>);

impl Neighbourhood {
    const SIZE: i64 = 4;

    #[inline]
    pub fn of(xway: i64, expressways: i64) -> Self {
        let first = xway - xway % Self::SIZE;
        Self(first..expressways.min(first + Self::SIZE))
    }

    pub fn all(expressways: i64) -> Vec<Self> {
        (0..expressways).step_by(Self::SIZE as usize).map(|xway| Self::of(xway, expressways)).collect()
    }

    /// Whether one of its records asked for this.
    #[inline]
    pub fn owns(&self, answer: &Answer) -> bool {
        let ids_each =
            if matches!(answer.kind, Kind::Notification | Kind::Alert) { VIDS_EACH } else { QIDS_EACH };
        (self.0.start * ids_each..self.0.end * ids_each).contains(&answer.id())
    }
}

/// What has been generated.
#[derive(Default)]
pub struct Ledger {
    pub records: u64,
    /// The answers that they call for, apart from alerts.
    pub due: Tally,
}

pub struct Traffic {
    /// Each with the index of its neighbourhood's garage.
    expressways: Vec<(Expressway, usize)>,
    garages: Vec<Garage>,
    seconds: i64,
    /// Counts through the expressways, second after second.
    step: usize,
    pub ledger: Ledger,
}

impl Traffic {
    pub fn new(neighbourhoods: Vec<Neighbourhood>, scenario: Scenario) -> Self {
        let expressways = neighbourhoods.iter().enumerate().flat_map(|(garage, Neighbourhood(xways))| {
            xways
                .clone()
                .map(move |xway| (Expressway::new(xway, Past::new(xways.end, scenario), scenario), garage))
        });
        let garages = neighbourhoods.iter().map(|_| Garage::default()).collect();
        Self {
            expressways: expressways.collect(),
            garages,
            seconds: scenario.seconds,
            step: 0,
            ledger: Ledger::default(),
        }
    }

    /// Appends one expressway's lines for one second, and returns that second. `None` at the end.
    fn write_more(&mut self, lines: &mut Vec<u8>) -> Option<i64> {
        let count = self.expressways.len();
        let time = Some(self.step.checked_div(count)? as i64).filter(|&time| time < self.seconds)?;
        let (expressway, garage) = &mut self.expressways[self.step % count];
        expressway.advance(time, &mut self.garages[*garage], lines, &mut self.ledger);
        self.step += 1;
        Some(time)
    }

    /// Gives `send` all the lines, a few at a time, with their second.
    pub fn send_all<E>(&mut self, mut send: impl FnMut(i64, &[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut lines = Vec::new();
        while let Some(time) = self.write_more(&mut lines) {
            send(time, &lines)?;
            lines.clear();
        }
        Ok(())
    }

    /// Reading fails once `should_stop` is set.
    pub fn into_reader(self, should_stop: &AtomicBool) -> Source<'_> {
        Box::new(Reader { traffic: self, lines: io::Cursor::default(), should_stop })
    }
}

struct Reader<'a> {
    should_stop: &'a AtomicBool,
    traffic: Traffic,
    lines: io::Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.should_stop.load(Ordering::Relaxed) {
            return Err(io::Error::other("interrupted"));
        }
        while self.lines.position() == self.lines.get_ref().len() as u64 {
            self.lines.get_mut().clear();
            self.lines.set_position(0);
            if self.traffic.write_more(self.lines.get_mut()).is_none() {
                break;
            }
        }
        self.lines.read(into)
    }
}
