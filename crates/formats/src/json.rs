//! JSON objects.

use crate::decoder::is_same_name;
use pampero_topology::Value;

pub type Members = Vec<(String, Value)>;

pub fn object(text: &str) -> Result<Members, String> {
    match serde_json::from_str(text) {
        Ok(Value::Map(members)) => Ok(members),
        Ok(_) => Err("it is JSON, but not an object".to_owned()),
        Err(why) => Err(format!("it is not JSON: {}", why.to_string().replace(" line 1 ", " "))),
    }
}

/// The member with that name; failing that, `a.b` is a member of `a`; failing that, letter case and
/// punctuation do not count.
pub fn member<'a>(members: &'a Members, name: &str) -> Option<&'a Value> {
    let find = |matches: &dyn Fn(&str) -> bool| {
        members.iter().rfind(|(own, _)| matches(own)).map(|(_, value)| value)
    };
    let nested = || {
        let (outer, inner) = name.split_once('.')?;
        if let Value::Map(members) = member(members, outer)? { member(members, inner) } else { None }
    };
    find(&|own| own == name).or_else(nested).or_else(|| find(&|own| is_same_name(own, name)))
}
