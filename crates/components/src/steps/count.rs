use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Tuple};
use pampero_topology::ValueRef;
use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::SmallVec;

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
}

fn default_into() -> String {
    "count".to_owned()
}

/// The `count` bolt: for each tuple, emits its key and how often that key has come so far.
pub struct Count {
    settings: CountSettings,
    counts: KeyedState<i64>,
}

impl Count {
    pub fn by<S: Into<String>>(fields: impl IntoIterator<Item = S>) -> Self {
        CountSettings { by: fields.into_iter().map(Into::into).collect(), into: default_into() }.into()
    }

    /// Names the count's field. The default is `count`.
    pub fn named(mut self, field: impl Into<String>) -> Self {
        self.settings.into = field.into();
        self
    }
}

impl From<CountSettings> for Count {
    fn from(settings: CountSettings) -> Self {
        Self { settings, counts: KeyedState::new() }
    }
}

impl BasicBolt for Count {
    fn declare(&self, declarer: &mut Declarer) {
        let CountSettings { by, into } = &self.settings;
        declarer.reads(by).fields(by.iter().chain([into])).keeps_state_by(by).never_blocks();
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.keyed("counts", &mut self.counts);
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let mut values = SmallVec::<[ValueRef<'_>; 4]>::new();
        for field in &self.settings.by {
            values.push(input.get(field)?);
        }
        let count = self.counts.entry(values.as_slice());
        *count += 1;
        values.push(ValueRef::Int(*count));
        out.emit(values.as_slice())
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
