//! The paper's Condition Update: passes each sensor's latest report on, and repeats it until it expires.

use crate::input::Record;
use crate::routes::Report;
use crate::streams::REPORTS;
use pampero::{BasicBolt, BasicOutput, Declarer, Result, States, Tuple, anyhow};
use std::collections::BTreeMap;

const MOST_REPORTS: usize = 20_000;
/// An expired report is repeated for so many milliseconds more, since it may be cutting an earlier one short.
const AFTERWARDS: i64 = 10_000;

#[derive(Default)]
pub struct Updates(BTreeMap<String, Report>);

impl BasicBolt for Updates {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(REPORTS.fields()).sets_aside().state_setting("format", 1);
    }

    fn state(&mut self, states: &mut States) {
        states.per_task("reports", &mut self.0, Extend::extend);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let report = match Report::read(&Record::of(input)) {
            Ok(report) => report,
            Err(why) => return out.set_aside(input, why),
        };
        match self.0.get(&report.id) {
            Some(newer) if newer.heard > report.heard => return Ok(()),
            None if self.0.len() >= MOST_REPORTS => {
                return out.set_aside(input, anyhow!("there are {MOST_REPORTS} reports already"));
            }
            _ => self.0.insert(report.id.clone(), report),
        };
        out.emit(input.values())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        let now = out.now();
        self.0.retain(|_, report| report.expires + AFTERWARDS > now);
        self.0.values().try_for_each(|report| out.emit(report.values()))
    }
}
