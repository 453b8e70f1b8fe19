use super::value;
use crate::steps::reshape::Reshape;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple};
use pampero_topology::{DEFAULT_STREAM, Value};
use schemars::JsonSchema;
use serde::Deserialize;

const RESULT: [&str; 2] = ["estimate", "bound"];

/// Replaces two histograms in a tuple with the `estimate` of how many pairs of their readings are equal, and
/// its `bound`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistogramJoin {
    /// The field with one histogram.
    left: String,
    /// The field with the other.
    right: String,
    #[serde(skip)]
    reshape: Reshape,
}

impl Clone for HistogramJoin {
    fn clone(&self) -> Self {
        Self::new(&self.left, &self.right)
    }
}

impl HistogramJoin {
    /// Takes the names of the two fields.
    pub fn new(left: impl Into<String>, right: impl Into<String>) -> Self {
        Self { left: left.into(), right: right.into(), reshape: Reshape::default() }
    }

    fn size(&self, input: &Tuple<'_>) -> Result<[Value; 2]> {
        let size = value::in_field(input, &self.left)?.join_size(&value::in_field(input, &self.right)?)?;
        let whole =
            |number: f64| if number < u64::MAX as f64 { (number as u64).into() } else { number.into() };
        Ok([size.estimate, size.bound].map(whole))
    }
}

impl BasicBolt for HistogramJoin {
    fn declare(&self, declarer: &mut Declarer) {
        let both = [self.left.as_str(), self.right.as_str()];
        declarer.reads(both).stream_like_input(DEFAULT_STREAM, &both, &RESULT).sets_aside().never_blocks();
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.reshape = Reshape::new(context, RESULT);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        match self.size(input) {
            Ok(size) => out.emit(self.reshape.values(input.fields(), input.values(), &size).as_slice()),
            Err(why) => out.set_aside(input, why),
        }
    }
}
