//! How a request's results become one answer.

use anyhow::bail;
use pampero_runtime::Result;
use pampero_topology::{Reply, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Gather {
    #[default]
    First,
    List,
    Sum,
}

pub type Combine = Box<dyn FnMut(Vec<Value>) -> Result<Value>>;

impl Gather {
    /// `None` if the first result is the answer.
    pub fn combine(self) -> Option<Combine> {
        match self {
            Self::First => None,
            Self::List => Some(Box::new(|results| Ok(Value::List(results)))),
            Self::Sum => Some(Box::new(sum)),
        }
    }
}

/// Exact while they are all integers. Nulls are skipped.
fn sum(results: Vec<Value>) -> Result<Value> {
    let (mut whole, mut fractional) = (0_i128, None);
    for result in results {
        match result {
            Value::Null => {}
            Value::Int(number) => whole += i128::from(number),
            Value::UInt(number) => whole += i128::from(number),
            Value::Float(number) => *fractional.get_or_insert(0.0) += number,
            other => bail!("`sum` takes numbers, and a result is {:.40}", serde_json::to_string(&other)?),
        }
    }
    let exact = i64::try_from(whole).map(Value::Int).or(u64::try_from(whole).map(Value::UInt)).ok();
    Ok(exact
        .filter(|_| fractional.is_none())
        .unwrap_or(Value::Float(whole as f64 + fractional.unwrap_or(0.0))))
}

pub fn reply(answer: Value) -> Result<Reply> {
    Ok(match answer {
        Value::Str(text) => Reply::Text(text),
        Value::Bytes(bytes) => Reply::Bytes(bytes),
        other => Reply::Json(serde_json::to_string(&other)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_topology::values;

    #[test]
    fn a_sum_is_exact_for_as_long_as_it_can_be() {
        assert_eq!(sum(values![]).unwrap(), Value::Int(0));
        assert_eq!(sum(values![i64::MAX, 2, Value::Null]).unwrap(), Value::UInt((1 << 63) + 1));
        assert_eq!(sum(values![u64::MAX, 1]).unwrap(), Value::Float(2_f64.powi(64)));
        assert_eq!(sum(values![1, 0.5]).unwrap(), Value::Float(1.5));
        assert_eq!(sum(values!["1"]).unwrap_err().to_string(), "`sum` takes numbers, and a result is \"1\"");
    }
}
