use crate::keyed::key_of;
use pampero_formats::Span;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Passes on the first tuple with each key, and drops the others.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DedupeSettings {
    /// The key's fields. With several tasks, group the input by them.
    by: Vec<String>,
    /// How long a key is remembered after its first tuple, by the wall clock.
    within: Span,
}

pub struct Dedupe {
    settings: DedupeSettings,
    /// When each key first came.
    seen: KeyedState<i64>,
}

impl From<DedupeSettings> for Dedupe {
    fn from(settings: DedupeSettings) -> Self {
        Self { seen: KeyedState::expiring(settings.within.0), settings }
    }
}

impl BasicBolt for Dedupe {
    fn declare(&self, declarer: &mut Declarer) {
        let DedupeSettings { by, within } = &self.settings;
        declarer.reads(by).keeps_state_by(by).same_fields_as_input().never_blocks();
        declarer.needs_checkpoints("it takes the replay of a failed tuple for a duplicate");
        within.positive_millis("`within`").err().into_iter().for_each(|why| _ = declarer.refuse(why));
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.keyed("seen", &mut self.seen);
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (key, within) = (key_of(input, &self.settings.by)?, self.settings.within.0.as_millis() as i64);
        if self.seen.get(key.as_slice()).is_none_or(|first| out.now() - first >= within) {
            out.emit(input.values())?;
            self.seen.insert(key.as_slice(), out.now());
        }
        Ok(())
    }
}
