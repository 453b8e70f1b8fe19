use anyhow::anyhow;
use pampero_expr::Condition;
use pampero_formats::Named;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use pampero_topology::DEFAULT_STREAM;
use schemars::JsonSchema;
use serde::Deserialize;

/// Names streams, each with a condition. A tuple goes to the first whose condition is true, and otherwise
/// to the default stream.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Route(Named<Condition>);

impl BasicBolt for Route {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.same_fields_as_input().sets_aside().never_blocks();
        for (stream, Condition(condition)) in &self.0.0 {
            match stream.as_str() {
                DEFAULT_STREAM => {
                    declarer.refuse("`default` takes what no condition does; name this stream otherwise")
                }
                _ => declarer.stream_like_input(stream, &[], &[]).reads(condition.fields()),
            };
        }
        if self.0.0.is_empty() {
            declarer.refuse("name a stream and its condition, as in {hot: celsius > 30}");
        }
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        for (stream, Condition(condition)) in &mut self.0.0 {
            match condition.holds(input.fields(), input.values()) {
                Ok(true) => return out.emit_to(stream.as_str(), input.values()),
                Ok(false) => {}
                Err(why) => return out.set_aside(input, anyhow!(why)),
            }
        }
        out.emit(input.values())
    }
}
