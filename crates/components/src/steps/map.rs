use super::reshape::Reshape;
use anyhow::anyhow;
use pampero_expr::Expression;
use pampero_formats::Named;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple};
use pampero_topology::{DEFAULT_STREAM, Value};
use schemars::JsonSchema;
use serde::Deserialize;

/// Adds, replaces and drops fields.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MapSettings {
    /// Fields and their new values. Each expression sees the input, and not the others' results.
    #[serde(default)]
    set: Named<Expression>,
    /// Fields of the input to leave out.
    #[serde(default)]
    drop: Vec<String>,
    /// The only fields of the input to pass on, in this order.
    keep: Option<Vec<String>>,
}

pub struct Map {
    settings: MapSettings,
    reshape: Reshape,
    results: Vec<Value>,
}

impl From<MapSettings> for Map {
    fn from(settings: MapSettings) -> Self {
        Self { results: vec![Value::Null; settings.set.0.len()], settings, reshape: Reshape::default() }
    }
}

impl BasicBolt for Map {
    fn declare(&self, declarer: &mut Declarer) {
        let MapSettings { set, drop, keep } = &self.settings;
        declarer.reads(set.0.iter().flat_map(|(_, it)| it.fields())).reads(drop).sets_aside().never_blocks();
        let (new, drop) = (Vec::from_iter(set.names()), Vec::from_iter(drop.iter().map(String::as_str)));
        let Some(keep) = keep else {
            declarer.stream_like_input(DEFAULT_STREAM, &drop, &new);
            return;
        };
        let keep = Vec::from_iter(keep.iter().map(String::as_str));
        declarer.reads(keep.iter().copied().filter(|field| !new.contains(field)));
        declarer.fields(keep.iter().chain(new.iter().filter(|field| !keep.contains(field))).copied());
        if !drop.is_empty() {
            declarer.refuse("give `keep` or `drop`, and not both");
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.reshape = Reshape::new(context, self.settings.set.names());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        for ((_, expression), result) in self.settings.set.0.iter_mut().zip(&mut self.results) {
            match expression.evaluate(input.fields(), input.values()) {
                Ok(value) => *result = value,
                Err(why) => return out.set_aside(input, anyhow!(why)),
            }
        }
        let values = self.reshape.values(input.fields(), input.values(), &self.results);
        out.emit(values.as_slice()).or_else(|why| out.set_aside(input, why))
    }
}
