use super::reshape::Reshape;
use anyhow::anyhow;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple};
use pampero_topology::{DEFAULT_STREAM, ValueRef};
use schemars::JsonSchema;
use serde::Deserialize;

/// Emits a tuple for each item of a list, with the input's other fields. Null counts as an empty list.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlattenSettings {
    /// The field that has the list.
    field: String,
    /// The name of the item's field, if it is not the same.
    into: Option<String>,
}

pub struct Flatten {
    list: String,
    item: String,
    reshape: Reshape,
}

impl From<FlattenSettings> for Flatten {
    fn from(FlattenSettings { field, into }: FlattenSettings) -> Self {
        Self { item: into.unwrap_or_else(|| field.clone()), list: field, reshape: Reshape::default() }
    }
}

impl BasicBolt for Flatten {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads([&self.list]).stream_like_input(DEFAULT_STREAM, &[&self.list], &[&self.item]);
        declarer.sets_aside().never_blocks();
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.reshape = Reshape::new(context, [self.item.as_str()]);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        match input.get(&self.list)? {
            ValueRef::List(mut items) => items.try_for_each(|item| {
                out.emit(self.reshape.values(input.fields(), input.values(), &[item.into()]).as_slice())
            }),
            ValueRef::Null => Ok(()),
            other => {
                out.set_aside(input, anyhow!("the field `{}` is {}, not a list", self.list, other.kind()))
            }
        }
    }
}
