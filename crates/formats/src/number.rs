//! Numbers as people write them.

use crate::parsing::Decimal;
use pampero_topology::Value;

/// A text such as `1,234`, with nothing to say what its comma is.
pub struct Ambiguous;

/// `decimal` decides only where the text could be read both ways.
#[inline]
pub fn read(text: &str, decimal: Option<Decimal>) -> Result<Option<Value>, Ambiguous> {
    let is_plain = |byte: u8| byte.is_ascii_digit() || byte == b'-' || byte == b'.';
    if decimal != Some(Decimal::Comma)
        && text.bytes().all(is_plain)
        && let Some(number) = plain(text)
    {
        return Ok(Some(number));
    }
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(point), Some(comma)) if point != comma => match decimal {
            Some(Decimal::Comma) => Ok(Some(comma)),
            None if text.contains(',') => Err(Ambiguous),
            _ => Ok(Some(point)),
        },
        (point, comma) => Ok(point.or(comma)),
    }
}

/// Whether a text such as `1.234` is another number if its point is for thousands.
pub fn has_doubtful_point(text: &str) -> bool {
    text.contains('.')
        && with_mark(text, '.').zip(with_mark(text, ',')).is_some_and(|(one, other)| one != other)
}

/// The decimal mark that a text gives away, if any.
pub fn evidence(text: &str) -> Option<Decimal> {
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) if text.contains(',') => Some(Decimal::Comma),
        _ => None,
    }
}

/// Whether a text that reads as a number is more likely an id, a phone number or an address.
pub fn is_a_code(text: &str, decimal: Option<Decimal>) -> bool {
    let has_points = || {
        !text.contains(',') && text.matches('.').count() > if decimal == Some(Decimal::Comma) { 2 } else { 1 }
    };
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] => true,
        [b'+', rest @ ..] => rest.len() > 6 && rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b' '),
        digits if digits.iter().all(u8::is_ascii_digit) => digits.len() > 19 && text.parse::<u64>().is_err(),
        [b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_alphanumeric) => true,
        _ => text.contains(' ') && !text.contains([',', '.']) || has_points(),
    }
}

fn plain(text: &str) -> Option<Value> {
    let float = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float);
    text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)).ok().or_else(float)
}

fn with_mark(text: &str, mark: char) -> Option<Value> {
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) =
        mantissa.split_once(mark).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next().filter(|first| are_digits(first))?;
    let may_group = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let mut digits = format!("{}{first}", if text.starts_with(['-', '\u{2212}']) { "-" } else { "" });
    for group in groups {
        digits += Some(group).filter(|group| may_group && group.len() == 3 && are_digits(group))?;
    }
    if let Some(fraction) = fraction {
        digits.extend([".", Some(fraction).filter(|it| are_digits(it))?]);
    }
    plain(&(digits + exponent))
}
