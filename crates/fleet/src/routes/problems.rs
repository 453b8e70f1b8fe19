//! Counts every problem, and tells of each subject's once in a while: in the topology's errors, and on the page.

use crate::streams::PROBLEMS;
use pampero::metrics::Counter;
use pampero::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple, anyhow};
use std::collections::HashMap;

/// In ticks of a second.
const QUIET_FOR: u32 = 10;
const MOST_TOLD: usize = 200;
const KINDS: [&str; 8] = [
    "bad fix",
    "bad stop",
    "bad report",
    "unreadable",
    "unknown type",
    "off the map",
    "out of order",
    "unreachable",
];

#[derive(Default)]
pub struct Problems {
    counters: HashMap<&'static str, Counter>,
    told: HashMap<(String, String), u32>,
}

impl BasicBolt for Problems {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(PROBLEMS.fields());
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        for kind in KINDS {
            self.counters.insert(kind, context.counter(&kind.replace(' ', "_"))?);
        }
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (subject, problem, detail): (&str, &str, &str) = input.unpack()?;
        self.counters.get(problem).into_iter().for_each(|counter| counter.add(1));
        let key = (subject.to_owned(), problem.to_owned());
        if self.told.contains_key(&key) || self.told.len() >= MOST_TOLD {
            return Ok(());
        }
        self.told.insert(key, QUIET_FOR);
        out.report(anyhow!("{subject}: {problem}: {detail}"));
        out.emit(input.values())
    }

    fn tick(&mut self, _: &mut BasicOutput) -> Result<()> {
        self.told.values_mut().for_each(|ticks| *ticks -= 1);
        self.told.retain(|_, ticks| *ticks > 0);
        Ok(())
    }
}
