//! Counts every problem, and tells of each subject's once in a while: in the topology's errors, and on the page.

use crate::input::Record;
use crate::streams::PROBLEMS;
use anyhow::{anyhow, bail};
use pampero::metrics::Counter;
use pampero::{
    BasicBolt, BasicOutput, Context, DEAD_LETTERS, Declarer, Result, TopologyBuilder, Tuple, Value,
};
use std::collections::HashMap;
use std::time::Duration;

/// Those of a component's stream `problems`.
pub const FIELDS: [&str; 3] = ["subject", "problem", "detail"];
/// In ticks of a second.
const QUIET_FOR: u32 = 10;
const MOST_TOLD: usize = 200;
const KINDS: [&str; 11] = [
    "bad fix",
    "bad stop",
    "bad report",
    "unreadable",
    "unknown type",
    "off the map",
    "out of order",
    "unreachable",
    "old fix",
    "stop not seen",
    "two types",
];

/// Adds the bolt, which hears the dead letters and the stream `problems` of each of some components, and publishes them.
pub fn add<'a>(
    topology: &mut TopologyBuilder,
    member: &str,
    from: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let bolt = topology.bolt("problems", Problems::default).tick(Duration::from_secs(1)).global(DEAD_LETTERS);
    from.fold(bolt, |bolt, from| bolt.global((from, "problems")));
    PROBLEMS.publish(topology, member)?.global("problems");
    Ok(())
}

/// Its subject, kind and detail.
fn of_dead_letter(input: &Tuple) -> Result<(String, String, String)> {
    let Value::Map(entries) = input.get("tuple")? else { bail!("a dead letter has no tuple") };
    let tuple = Record(entries).unwrapped();
    let line = tuple.text("line").map(|line| format!("line {line}: ")).unwrap_or_default();
    let subject = tuple.text("source").or(tuple.text("file")).map_or_else(|| input.get("source"), Ok)?;
    Ok((subject, "unreadable".to_owned(), line + input.get("error")?))
}

#[derive(Default)]
struct Problems {
    counters: HashMap<&'static str, Counter>,
    /// By subject and kind.
    told: HashMap<(String, String), Told>,
}

struct Told {
    time: i64,
    detail: String,
    ticks_left: u32,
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
        let (subject, problem, detail) =
            if input.fields().len() == FIELDS.len() { input.unpack()? } else { of_dead_letter(input)? };
        self.counters.get(problem.as_str()).into_iter().for_each(|counter| counter.add(1));
        let key = (subject.clone(), problem.clone());
        if self.told.contains_key(&key) || self.told.len() >= MOST_TOLD {
            return Ok(());
        }
        let time = out.now();
        self.told.insert(key, Told { time, detail: detail.clone(), ticks_left: QUIET_FOR });
        out.report(anyhow!("{subject}: {problem}: {detail}"));
        out.emit((time, subject, problem, detail))
    }

    /// Says each again, for a console that had not found the stream yet.
    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.told.values_mut().for_each(|told| told.ticks_left -= 1);
        self.told.retain(|_, told| told.ticks_left > 0);
        self.told.iter().try_for_each(|((subject, problem), told)| {
            out.emit((told.time, subject.as_str(), problem.as_str(), told.detail.as_str()))
        })
    }
}
