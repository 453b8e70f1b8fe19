use anyhow::anyhow;
use pampero_expr::Condition;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Passes on the tuples for which a condition is true.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Filter(Condition);

impl BasicBolt for Filter {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(self.0.0.fields()).same_fields_as_input().sets_aside().never_blocks();
    }

    #[inline(always)]
    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        match self.0.0.holds(input.fields(), input.values()) {
            Ok(true) => out.emit(input.values()),
            Ok(false) => Ok(()),
            Err(why) => out.set_aside(input, anyhow!(why)),
        }
    }
}
