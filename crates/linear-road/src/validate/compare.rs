//! Matches answers with the model's. The model runs only as far as the answers need, so memory stays small
//! when they are roughly in order.

use super::Past;
use super::input::Input;
use super::model::{Expected, Model, STALEST_BALANCE};
use crate::answer::{Answer, Kind};
use crate::terminal::{self, count};
use crate::text::{Lines, Source, cannot_read};
use foldhash::HashMap;
use pampero::{InvalidInput, Result, ensure};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

const EXAMPLES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Missing,
    Extra,
    Wrong,
    Late,
}

#[derive(Default)]
pub struct Findings {
    pub expected: [u64; 5],
    /// In seconds, from Time to Emit.
    worst: [i64; 5],
    /// How many, and the first few. A line that is no answer has no kind.
    faults: BTreeMap<(Option<Kind>, Fault), (u64, Vec<String>)>,
    skipped: u64,
}

impl Findings {
    pub fn has_passed(&self) -> bool {
        self.faults.is_empty()
    }

    fn add(&mut self, kind: Option<Kind>, fault: Fault, example: fmt::Arguments) {
        let (count, examples) = self.faults.entry((kind, fault)).or_default();
        *count += 1;
        examples.extend((examples.len() < EXAMPLES).then(|| example.to_string()));
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = Kind::ALL.map(|kind| {
            let [missing, extra, wrong, late] = [Fault::Missing, Fault::Extra, Fault::Wrong, Fault::Late]
                .map(|fault| count(self.faults.get(&(Some(kind), fault)).map_or(0, |it| it.0)).to_string());
            let (expected, worst) = (count(self.expected[kind as usize]), self.worst[kind as usize]);
            [kind.to_string(), expected.to_string(), missing, extra, wrong, late, worst.to_string()]
        });
        f.write_str(&terminal::table(
            ["Answer", "Expected", "Missing", "Extra", "Wrong", "Late", "Worst, s"],
            rows,
        ))?;
        if self.skipped > 0 {
            write!(f, "\ninput lines skipped as malformed or out of order: {}", count(self.skipped))?;
        }
        for ((kind, _), (lines, examples)) in &self.faults {
            if kind.is_none() {
                write!(f, "\nlines that are not answers: {}", count(*lines))?;
            }
            examples.iter().try_for_each(|example| write!(f, "\n{example}"))?;
        }
        Ok(())
    }
}

struct Comparison<'a> {
    input: Input<'a>,
    model: Model,
    has_input: bool,
    /// By kind, Time and VID or QID.
    unanswered: HashMap<(Kind, i64, i64), Expected>,
    findings: Findings,
}

pub fn compare(input: (Source, &Path), (output, path): (Source, &Path), past: Past) -> Result<Findings> {
    let (input, model) = (Input::new(input.0, input.1), Model::new(past));
    let mut it = Comparison {
        input,
        model,
        has_input: true,
        unanswered: HashMap::default(),
        findings: Findings::default(),
    };
    let mut answers = Lines::new(output);
    while answers.fill().map_err(|why| cannot_read(path, why))? {
        while let Some((number, line)) = answers.buffered() {
            match Answer::parse(line) {
                Some(answer) => it.check(number, answer)?,
                None => {
                    let line = String::from_utf8_lossy(line);
                    it.findings.add(
                        None,
                        Fault::Extra,
                        format_args!("line {number} is not an answer: {line:.80?}"),
                    )
                }
            }
        }
    }
    it.note_the_missing();
    while it.has_input {
        it.complete(it.model.now)?;
        it.note_the_missing();
    }
    let why = "no line of it is a record of 15 comma-separated integers";
    ensure!(it.input.used > 0, cannot_read(&it.input.path, why));
    Ok(Findings { skipped: it.input.skipped, ..it.findings })
}

impl Comparison<'_> {
    /// Runs the model until it has every answer of this second.
    fn complete(&mut self, time: i64) -> Result<()> {
        while self.has_input && self.model.now <= time {
            let outcome = match self.input.next()? {
                Some(record) => self.model.take(record),
                None => {
                    self.has_input = false;
                    self.model.end_second();
                    Ok(())
                }
            };
            let place = || format!("{}, line {}", self.input.path.display(), self.input.line_number());
            outcome.map_err(|why| why.context(place()))?;
            for expected in self.model.expected.drain(..) {
                let (kind, id) = (expected.answer.kind, expected.answer.id());
                self.findings.expected[kind as usize] += 1;
                let is_new = self.unanswered.insert((kind, expected.answer.time(), id), expected).is_none();
                ensure!(is_new, InvalidInput::new(format!("{}: QID {id} is repeated", place())));
            }
        }
        Ok(())
    }

    fn check(&mut self, line: u64, answer: Answer) -> Result<()> {
        let (kind, time) = (answer.kind, answer.time());
        self.complete(time)?;
        let mut add = |fault, example: fmt::Arguments| self.findings.add(Some(kind), fault, example);
        let Some(expected) = self.unanswered.remove(&(kind, time, answer.id())) else {
            add(Fault::Extra, format_args!("line {line} is repeated, or nothing calls for it: {answer}"));
            return Ok(());
        };
        let (right, response) =
            (as_of(&expected, &answer).emitted_at(answer.emit()), answer.emit().saturating_sub(time));
        if answer != right {
            add(Fault::Wrong, format_args!("line {line} is {answer}, and should be {right}"));
        } else if response < 0 {
            add(Fault::Wrong, format_args!("line {line} has an Emit before its Time: {answer}"));
        }
        if response > kind.deadline().as_secs() as i64 {
            add(Fault::Late, format_args!("line {line} took {response} s: {answer}"));
        }
        let worst = &mut self.findings.worst[kind as usize];
        *worst = response.max(*worst);
        Ok(())
    }

    fn note_the_missing(&mut self) {
        let mut missing = Vec::from_iter(self.unanswered.drain());
        missing.sort_unstable_by_key(|(key, _)| *key);
        for ((kind, ..), Expected { answer, .. }) in missing {
            self.findings.add(Some(kind), Fault::Missing, format_args!("missing: {answer}"));
        }
        // Draining takes as long as the table is large.
        self.unanswered.shrink_to_fit();
    }
}

/// The right answer. For a balance, that depends on the ResultTime that `given` has chosen.
fn as_of(expected: &Expected, given: &Answer) -> Answer {
    match (expected.answer.fields(), given.fields()) {
        (&[2, time, _, _, qid, balance], &[_, _, _, chosen, ..])
            if (time - STALEST_BALANCE..=time).contains(&chosen) =>
        {
            let later = expected.charges.iter().filter(|(at, _)| *at > chosen).map(|(_, amount)| amount);
            Answer::new(Kind::Balance, [time, time, chosen, qid, balance - later.sum::<i64>()])
        }
        _ => expected.answer,
    }
}
