use crate::drpc::RETURN_INFO;
use crate::keyed::key_of;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Tuple};
use pampero_topology::ValueRef;
use schemars::JsonSchema;
use serde::Deserialize;

/// For each tuple, emits its key and how often that key has come so far.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CountSettings {
    /// The fields to count by; with none, all tuples are counted together.
    #[serde(default)]
    by: Vec<String>,
    /// The name of the count's field.
    #[serde(default = "default_into")]
    into: String,
    /// An input whose tuples are looked up and not counted. Each goes out on the stream `answers`, as its key, the
    /// count and its `return-info`.
    calls: Option<String>,
}

const ANSWERS: &str = "answers";

fn default_into() -> String {
    "count".to_owned()
}

/// The `count` bolt: for each tuple, emits its key and how often that key has come so far.
pub struct Count {
    settings: CountSettings,
    counts: KeyedState<i64>,
}

impl Count {
    /// Counts the tuples that have the same values in these fields.
    pub fn by<S: Into<String>>(fields: impl IntoIterator<Item = S>) -> Self {
        CountSettings { by: fields.into_iter().map(Into::into).collect(), into: default_into(), calls: None }
            .into()
    }

    /// Names the count's field. The default is `count`.
    pub fn named(mut self, field: impl Into<String>) -> Self {
        self.settings.into = field.into();
        self
    }

    /// The tuples of this component are looked up and not counted. Each goes out on the stream `answers`, as
    /// its key, the count and its `return-info`.
    pub fn calls(mut self, component: impl Into<String>) -> Self {
        self.settings.calls = Some(component.into());
        self
    }

    #[inline(never)]
    fn count(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let mut values = key_of(input, &self.settings.by)?;
        let count = self.counts.entry(values.as_slice());
        *count += 1;
        values.push(ValueRef::Int(*count));
        out.emit(values.as_slice())
    }

    #[inline(never)]
    fn answer(&self, call: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let mut values = key_of(call, &self.settings.by)?;
        let count = self.counts.get(values.as_slice()).copied().unwrap_or(0);
        values.extend([ValueRef::Int(count), call.get(RETURN_INFO)?]);
        out.emit_to(ANSWERS, values.as_slice())
    }
}

impl From<CountSettings> for Count {
    fn from(settings: CountSettings) -> Self {
        Self { settings, counts: KeyedState::new() }
    }
}

impl BasicBolt for Count {
    fn declare(&self, declarer: &mut Declarer) {
        let CountSettings { by, into, calls } = &self.settings;
        declarer.reads(by).fields(by.iter().chain([into])).keeps_state_by(by).never_blocks();
        if let Some(calls) = calls {
            declarer.input(calls.as_str()).reads([RETURN_INFO]);
            declarer.stream(ANSWERS, by.iter().chain([into]).map(String::as_str).chain([RETURN_INFO]));
        }
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.keyed("counts", &mut self.counts);
    }

    #[inline(always)]
    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        if self.settings.calls.as_deref().is_some_and(|calls| calls == input.source()) {
            return self.answer(input, out);
        }
        // For the commonest key, the compiler knows the kinds of the values.
        let [only] = self.settings.by.as_slice() else { return self.count(input, out) };
        let ValueRef::Str(key) = input.get(only)? else { return self.count(input, out) };
        let count = self.counts.entry([key]);
        *count += 1;
        out.emit((key, *count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_runtime::testing::BoltTest;
    use pampero_topology::values;

    #[test]
    fn each_key_has_a_running_count() {
        let mut count = BoltTest::open(Count::by(["b", "a"]), ["a", "b", "other"]).unwrap();
        for row in [("x", "yz", 1), ("xy", "z", 2), ("x", "yz", 3)] {
            count.send(row);
        }
        assert_eq!(count.values(), [values!["yz", "x", 1], values!["z", "xy", 1], values!["yz", "x", 2]]);
    }
}
