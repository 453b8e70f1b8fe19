use super::buffer::Reach;
use super::side::JoinSide;
use crate::times::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Emits each pair of a left and a right tuple that have the same key and are near in time. It needs
/// `tumbling` or `interval`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct JoinSettings {
    pub(super) kind: Kind,
    pub(super) left: JoinSide,
    pub(super) right: JoinSide,
    pub(super) reach: Reach,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Inner,
    Left,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Written {
    /// One input.
    left: JoinSide,
    /// The other.
    right: JoinSide,
    /// `left` also emits the left tuples that have no match.
    #[serde(default)]
    kind: Kind,
    /// Tuples match within windows of this size.
    tumbling: Option<Span>,
    /// How much earlier and later a right tuple may be: `{before: 5s, after: 10m}`, each 0 by default.
    interval: Option<Interval>,
}

/// How much earlier and later than a left tuple a right one may be.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Interval {
    #[serde(default)]
    before: Span,
    #[serde(default)]
    after: Span,
}

impl TryFrom<Written> for JoinSettings {
    type Error = String;

    fn try_from(Written { left, right, kind, tumbling, interval }: Written) -> Result<Self, String> {
        let reach = match (tumbling, interval) {
            (Some(size), None) => self::tumbling(size)?,
            (None, Some(Interval { before, after })) => self::interval(before, after)?,
            _ => return Err("a join needs exactly one of `tumbling` and `interval`".to_owned()),
        };
        check_sides(&left, &right)?;
        Ok(Self { kind, left, right, reach })
    }
}

pub fn tumbling(size: Span) -> Result<Reach, String> {
    Ok(Reach::Tumbling { size: size.positive_millis("a window's size")? })
}

pub fn interval(before: Span, after: Span) -> Result<Reach, String> {
    Ok(Reach::Interval { before: before.millis("`before`")?, after: after.millis("`after`")? })
}

pub fn check_sides(left: &JoinSide, right: &JoinSide) -> Result<(), String> {
    let mut names = left.fields.iter().map(|selected| &selected.name);
    let shared = names.find(|&name| right.fields.iter().any(|selected| selected.name == *name));
    Err(if left.from == right.from {
        "both sides of the join are one stream; put a `pass` before one of them".to_owned()
    } else if left.by.len() != right.by.len() {
        let (left, right) = (left.by.join(", "), right.by.join(", "));
        format!("the join's keys [{left}] and [{right}] must have the same number of fields")
    } else if left.time.is_some() != right.time.is_some() {
        "only one side of the join has a `time`; give it to both, or to neither for processing time"
            .to_owned()
    } else if left.fields.is_empty() && right.fields.is_empty() {
        "the join would emit nothing of its tuples; list the `fields` of a side".to_owned()
    } else if let Some(name) = shared {
        format!("both sides of the join emit `{name}`; rename one, as in `{name} as other_{name}`")
    } else {
        return Ok(());
    })
}
