//! JSON objects.

use crate::decoder::is_same_name;
use crate::scan;
use pampero_topology::{Value, ValueRef};

pub type Members = Vec<(String, Value)>;

pub fn object(text: &str) -> Result<Members, String> {
    match serde_json::from_str(text) {
        Ok(Value::Map(members)) => Ok(members),
        Ok(_) => Err("it is JSON, but not an object".to_owned()),
        Err(why) => Err(format!("it is not JSON: {}", why.to_string().replace(" line 1 ", " "))),
    }
}

/// Gives `visit` the members of an object that has no escapes and nothing nested, as most records are. Its
/// quotes then show where everything is. `None` for any other text, which is left to [`object`].
#[inline(always)]
pub fn flat_object<'a>(text: &'a str, mut visit: impl FnMut(&[u8], ValueRef<'a>)) -> Option<()> {
    let bytes = text.as_bytes();
    if scan::any(bytes, |lanes| scan::equal_to(lanes, b'\\') | scan::within(lanes, 0, 0x1f)) {
        return None;
    }
    let mut quotes = scan::places_of(bytes, b'"');
    let mut open = quotes.next().filter(|&open| is_only(&bytes[..open], b'{'))?;
    loop {
        let (close, mut next) = (quotes.next()?, quotes.next());
        let (name, gap) = (&bytes[open + 1..close], &bytes[close + 1..next.unwrap_or(bytes.len())]);
        let ending = |next: Option<usize>| if next.is_some() { b',' } else { b'}' };
        if is_only(gap, b':') {
            let end = quotes.next()?;
            visit(name, ValueRef::Str(&text[next? + 1..end]));
            next = quotes.next();
            is_only(&bytes[end + 1..next.unwrap_or(bytes.len())], ending(next)).then_some(())?;
        } else {
            visit(name, bare_value(gap, ending(next))?);
        }
        let Some(next) = next else { return Some(()) };
        open = next;
    }
}

#[inline(always)]
fn is_only(gap: &[u8], mark: u8) -> bool {
    match *gap {
        [only] | [only, b' '] => only == mark,
        _ => gap.trim_ascii() == [mark],
    }
}

/// What stands between a colon and `ending`.
fn bare_value(gap: &[u8], ending: u8) -> Option<ValueRef<'static>> {
    let token = gap.trim_ascii().strip_prefix(b":")?.strip_suffix(&[ending])?;
    scalar(serde_json::from_slice(token).ok()?)
}

/// `None` for a value that owns anything.
pub fn scalar(value: Value) -> Option<ValueRef<'static>> {
    Some(match value {
        Value::Null => ValueRef::Null,
        Value::Bool(flag) => ValueRef::Bool(flag),
        Value::Int(number) => ValueRef::Int(number),
        Value::UInt(number) => ValueRef::UInt(number),
        Value::Float(number) => ValueRef::Float(number),
        Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Map(_) => return None,
    })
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
