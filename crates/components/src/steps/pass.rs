use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Emits each tuple unchanged, to merge streams or to regroup one.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PassSettings {}

/// The `pass` bolt: emits each tuple unchanged, to merge streams or to regroup one.
pub struct Pass;

impl From<PassSettings> for Pass {
    fn from(_: PassSettings) -> Self {
        Self
    }
}

impl BasicBolt for Pass {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.same_fields_as_input().never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        out.emit(input.values())
    }
}
