//! Values as the text that PostgreSQL reads them from.

use pampero_topology::ValueRef;

/// Where JSON has no form for a value, or one that a column would not take.
pub fn special(value: &ValueRef<'_>) -> Option<String> {
    match *value {
        ValueRef::Float(number) if !number.is_finite() => Some(number.to_string()),
        // An integer column refuses `5.0`.
        ValueRef::Float(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
            Some((number as i64).to_string())
        }
        ValueRef::Bytes(bytes) => Some(format!("\\x{}", hex::encode(bytes))),
        _ => None,
    }
}

/// A JSON object whose members are named by their positions.
pub fn object<'a>(values: impl Iterator<Item = ValueRef<'a>>) -> Result<String, String> {
    let members = values.enumerate().map(|(at, value)| {
        let json = match special(&value) {
            Some(whole) if whole.parse::<i64>().is_ok() => Ok(whole),
            Some(text) => serde_json::to_string(&text),
            None => serde_json::to_string(&value),
        };
        json.map(|json| format!("\"{at}\":{json}")).map_err(|why| why.to_string())
    });
    Ok(format!("{{{}}}", members.collect::<Result<Vec<_>, _>>()?.join(",")))
}
