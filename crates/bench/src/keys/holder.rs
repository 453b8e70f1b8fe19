//! The bolt, which holds the state and times the gaps between its tuples.

use super::{News, Report, STRETCH, Step};
use pampero::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Tuple};
use std::time::Instant;

pub struct Holder {
    steps: Vec<Step>,
    sums: KeyedState<u64>,
    at: Option<u64>,
    report: Report,
    last_tuple: Instant,
    stretch_began: Instant,
    flowed: u64,
}

impl Holder {
    pub fn new(steps: Vec<Step>) -> Self {
        let (sums, report, now) = (KeyedState::new(), Report::default(), Instant::now());
        Self { steps, sums, at: None, report, last_tuple: now, stretch_began: now, flowed: 0 }
    }

    fn begin(&mut self, step: Step) -> Result<()> {
        match step {
            Step::MarkAll => self.sums.retain(|_, _| true),
            Step::Flow => (self.last_tuple, self.stretch_began) = (Instant::now(), Instant::now()),
            Step::Report => {
                News::Report(Report { keys: self.sums.len() as u64, ..std::mem::take(&mut self.report) })
                    .tell()?
            }
            Step::Load | Step::ChangeFew | Step::Check => {}
        }
        Ok(())
    }

    /// Copying on write is spread over many tuples, so no single gap shows all of it, but a stretch does.
    fn time_tuple(&mut self) {
        let (now, report) = (Instant::now(), &mut self.report);
        report.longest_gap = report.longest_gap.max(now - self.last_tuple);
        report.slowest_stretch = report.slowest_stretch.max(now - self.stretch_began);
        (self.last_tuple, self.flowed) = (now, self.flowed + 1);
        if self.flowed.is_multiple_of(STRETCH) {
            self.stretch_began = now;
        }
    }
}

impl BasicBolt for Holder {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.keeps_state_by(["key"]).never_blocks();
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.keyed("sums", &mut self.sums);
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let (key, at, amount): (u64, u64, u64) = (input.get(0)?, input.get(1)?, input.get(2)?);
        let step = self.steps[at as usize];
        if self.at.replace(at) != Some(at) {
            self.begin(step)?;
        }
        match step {
            Step::Load | Step::ChangeFew => *self.sums.entry([key]) += amount,
            Step::Flow => {
                *self.sums.entry([key]) += amount;
                self.time_tuple();
            }
            Step::Check => self.report.matched += u64::from(self.sums.get([key]) == Some(&amount)),
            Step::MarkAll | Step::Report => {}
        }
        Ok(())
    }
}
