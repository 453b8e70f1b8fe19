//! Whether the tuples that came are those that were expected.

use super::file::Tuples;
use pampero_formats::millis_of;
use pampero_topology::{Value, ValueRef};

pub type Fields = Vec<(String, Value)>;

const MOST_SHOWN: usize = 10;
const TOLERANCE: f64 = 1e-9;

/// Of a map, only the members that are written count.
pub fn matches(wanted: &Value, found: &Value) -> bool {
    let is_near = |wanted: f64, found: f64| {
        wanted == found || (wanted - found).abs() <= TOLERANCE * wanted.abs().max(found.abs()).min(f64::MAX)
    };
    match (wanted, found) {
        (&Value::Float(wanted), &Value::Float(found)) => {
            is_near(wanted, found) || (wanted.is_nan() && found.is_nan())
        }
        (&Value::Int(whole), &Value::Float(other)) | (&Value::Float(other), &Value::Int(whole)) => {
            is_near(whole as f64, other) && (whole as f64 - other).abs() < 0.5
        }
        (Value::Str(time), &Value::Int(millis)) => millis_of(&ValueRef::Str(time)) == Some(millis),
        (Value::List(wanted), Value::List(found)) => {
            wanted.len() == found.len()
                && wanted.iter().zip(found).all(|(wanted, found)| matches(wanted, found))
        }
        (Value::Map(wanted), Value::Map(found)) => has_all(wanted, found),
        _ => wanted == found,
    }
}

fn has_all(wanted: &[(String, Value)], found: &[(String, Value)]) -> bool {
    wanted.iter().all(|(name, wanted)| found.iter().any(|(own, found)| own == name && matches(wanted, found)))
}

fn shown(fields: &[(String, Value)]) -> String {
    serde_json::to_string(&Value::Map(fields.to_vec())).unwrap_or_default()
}

/// Order does not count. Each expected tuple needs one of its own.
pub fn difference(Tuples { name, tuples: wanted, .. }: &Tuples, found: &[Fields]) -> Option<String> {
    let fits = Vec::from_iter(
        wanted
            .iter()
            .map(|it| Vec::from_iter((0..found.len()).filter(|&at| has_all(it.fields(), &found[at])))),
    );
    let mut taken_by = vec![None; found.len()];
    let missing = Vec::from_iter(
        (0..wanted.len()).filter(|&it| !claim(it, &fits, &mut taken_by, &mut vec![false; found.len()])),
    );
    let missing =
        missing.iter().take(MOST_SHOWN).map(|&at| format!("\n  missing:    {}", shown(wanted[at].fields())));
    let extra = found.iter().zip(&taken_by).filter(|(_, taker)| taker.is_none()).take(MOST_SHOWN);
    let lines =
        String::from_iter(missing.chain(extra.map(|(tuple, _)| format!("\n  unexpected: {}", shown(tuple)))));
    (!lines.is_empty())
        .then(|| format!("`{name}`: {} came, against {} expected{lines}", found.len(), wanted.len()))
}

/// A loose expectation gives way to a strict one, if it has another tuple to go to.
fn claim(wanted: usize, fits: &[Vec<usize>], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    let free = fits[wanted].iter().copied().find(|&at| taken_by[at].is_none());
    let can_have = |&at: &usize| {
        !std::mem::replace(&mut tried[at], true)
            && taken_by[at].is_some_and(|other| claim(other, fits, taken_by, tried))
    };
    let claimed = free.or_else(|| fits[wanted].iter().copied().find(can_have));
    claimed.map(|at| taken_by[at] = Some(wanted)).is_some()
}
