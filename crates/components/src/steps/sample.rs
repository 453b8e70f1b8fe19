use crate::keyed::key_of;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Passes on a part of the tuples: evenly spaced ones, or all those of some keys.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SampleSettings {
    /// The part to keep, from 0 to 1.
    fraction: f64,
    /// Fields whose hash decides, so that a key is always kept or never.
    #[serde(default)]
    by: Vec<String>,
}

pub struct Sample {
    settings: SampleSettings,
    seen: u64,
}

impl From<SampleSettings> for Sample {
    fn from(settings: SampleSettings) -> Self {
        Self { settings, seen: 0 }
    }
}

impl BasicBolt for Sample {
    fn declare(&self, declarer: &mut Declarer) {
        let SampleSettings { fraction, by } = &self.settings;
        declarer.reads(by).same_fields_as_input().never_blocks();
        if !(0.0..=1.0).contains(fraction) {
            declarer.refuse(format!("the `fraction` is {fraction}; give one from 0 to 1"));
        }
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let SampleSettings { fraction, by } = &self.settings;
        let is_kept = if by.is_empty() {
            let kept_of = |tuples: u64| (tuples as f64 * fraction).ceil();
            self.seen += 1;
            kept_of(self.seen) > kept_of(self.seen - 1)
        } else {
            let key = serde_json::to_vec(key_of(input, by)?.as_slice())?;
            crate::generate::unit_interval(xxhash_rust::xxh3::xxh3_64(&key)) < *fraction
        };
        if is_kept { out.emit(input.values()) } else { Ok(()) }
    }
}
