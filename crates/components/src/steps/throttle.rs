use crate::keyed::key_of;
use crate::pace::Pace;
use pampero_formats::Span;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, KeyedState, Result, States, Tuple};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A long wait is taken in pieces, to show that the task is not hung.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// Limits the rate of tuples, by holding them back or by dropping some.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThrottleSettings {
    /// How many tuples pass in a period, in the long run.
    limit: u32,
    /// The period.
    #[serde(default = "Span::seconds::<1>")]
    per: Span,
    /// `wait` spaces tuples evenly, and slows what feeds it. `drop` also lets a burst of `limit` through.
    #[serde(default)]
    excess: Excess,
    /// With `drop`, fields whose every value has a limit of its own.
    #[serde(default)]
    by: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Excess {
    #[default]
    Wait,
    Drop,
}

impl ThrottleSettings {
    pub fn waits(&self) -> bool {
        self.excess == Excess::Wait
    }
}

pub struct Throttle {
    settings: ThrottleSettings,
    pace: Pace,
    /// For each key, when it last let a tuple through and how much of its limit was then in use.
    used: KeyedState<(i64, f64)>,
}

impl From<ThrottleSettings> for Throttle {
    fn from(settings: ThrottleSettings) -> Self {
        Self { used: KeyedState::expiring(settings.per.0), pace: Pace::default(), settings }
    }
}

impl BasicBolt for Throttle {
    fn declare(&self, declarer: &mut Declarer) {
        let ThrottleSettings { limit, per, excess, by } = &self.settings;
        declarer.reads(by).same_fields_as_input();
        match (excess, per.positive_millis("`per`")) {
            (_, Err(why)) => declarer.refuse(why),
            _ if *limit == 0 => declarer.refuse("the `limit` must be at least 1"),
            (Excess::Drop, _) => declarer.keeps_state_by(by).never_blocks(),
            _ if !by.is_empty() => {
                declarer.refuse("one key's wait would hold up the others; add `excess: drop`")
            }
            (Excess::Wait, _) => declarer,
        };
    }

    fn state(&mut self, states: &mut States<'_>) {
        if !self.settings.waits() {
            states.keyed("used", &mut self.used);
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        if self.settings.waits() {
            let rate = f64::from(self.settings.limit) / self.settings.per.0.as_secs_f64();
            self.pace = Pace::new(rate, 1.0 / context.task_count() as f64)?;
            context.set_pace(self.pace.rate());
        }
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        while let Err(wait) = self.pace.take() {
            out.reset_timeout();
            std::thread::sleep(wait.min(LONGEST_SLEEP));
        }
        if !self.settings.waits() {
            let (key, limit) = (key_of(input, &self.settings.by)?, f64::from(self.settings.limit));
            let (then, used) = self.used.get(key.as_slice()).copied().unwrap_or_default();
            let freed = (out.now() - then) as f64 * limit / self.settings.per.0.as_millis() as f64;
            let used = (used - freed).max(0.0) + 1.0;
            if used > limit {
                return Ok(());
            }
            self.used.insert(key.as_slice(), (out.now(), used));
        }
        out.emit(input.values())
    }
}
