//! CEL's standard functions, and the most used of its string and math extensions.

use crate::value::Val;
use crate::{Result, operators, times};
use regex::Regex;
use std::cmp::Ordering;
use std::ops::RangeInclusive;

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    /// The `a` of `a.f(b)` counts as the first.
    arguments: RangeInclusive<usize>,
    pub call: Call,
}

type Call = fn(&[Val<'_>]) -> Result<Val<'static>>;

const fn function(name: &'static str, arguments: RangeInclusive<usize>, call: Call) -> Function {
    Function { name, arguments, call }
}

static FUNCTIONS: &[Function] = &[
    function("size", 1..=1, size),
    function("int", 1..=1, int),
    function("uint", 1..=1, uint),
    function("double", 1..=1, double),
    function("bool", 1..=1, boolean),
    function("string", 1..=1, |it| it[0].text().map(Val::from)),
    function("bytes", 1..=1, bytes),
    function("dyn", 1..=1, |it| Ok(it[0].clone().into_owned())),
    function("typeName", 1..=1, |it| Ok(Val::Str(it[0].type_name().into()))),
    function("contains", 2..=2, |it| Ok(Val::Bool(it[0].as_str()?.contains(it[1].as_str()?)))),
    function("startsWith", 2..=2, |it| Ok(Val::Bool(it[0].as_str()?.starts_with(it[1].as_str()?)))),
    function("endsWith", 2..=2, |it| Ok(Val::Bool(it[0].as_str()?.ends_with(it[1].as_str()?)))),
    function("matches", 2..=2, |it| Ok(Val::Bool(pattern(&it[1])?.is_match(it[0].as_str()?)))),
    function("lowerAscii", 1..=1, |it| Ok(it[0].as_str()?.to_ascii_lowercase().into())),
    function("upperAscii", 1..=1, |it| Ok(it[0].as_str()?.to_ascii_uppercase().into())),
    function("trim", 1..=1, |it| Ok(it[0].as_str()?.trim().to_owned().into())),
    function("replace", 3..=3, |it| Ok(it[0].as_str()?.replace(it[1].as_str()?, it[2].as_str()?).into())),
    function("split", 2..=2, split),
    function("join", 1..=2, join),
    function("indexOf", 2..=2, index_of),
    function("substring", 2..=3, substring),
    function("math.abs", 1..=1, abs),
    function("math.ceil", 1..=1, |it| Ok(Val::Float(number(&it[0])?.ceil()))),
    function("math.floor", 1..=1, |it| Ok(Val::Float(number(&it[0])?.floor()))),
    function("math.round", 1..=2, round),
    function("math.sqrt", 1..=1, |it| Ok(Val::Float(number(&it[0])?.sqrt()))),
    function("math.least", 1..=usize::MAX, |it| extreme(it, Ordering::Less)),
    function("math.greatest", 1..=usize::MAX, |it| extreme(it, Ordering::Greater)),
    function("timestamp", 1..=1, times::timestamp),
    function("duration", 1..=1, times::duration),
    function("fromMillis", 1..=1, |it| times::instant(&it[0]).map(Val::Time)),
    function("toMillis", 1..=1, times::to_millis),
    function("formatTime", 2..=3, times::format),
    function("getFullYear", 1..=2, |it| times::part(it, |time| time.year().into())),
    function("getMonth", 1..=2, |it| times::part(it, |time| i64::from(time.month()) - 1)),
    function("getDate", 1..=2, |it| times::part(it, |time| time.day().into())),
    function("getDayOfMonth", 1..=2, |it| times::part(it, |time| i64::from(time.day()) - 1)),
    function("getDayOfYear", 1..=2, |it| times::part(it, |time| i64::from(time.day_of_year()) - 1)),
    function("getDayOfWeek", 1..=2, |it| {
        times::part(it, |time| time.weekday().to_sunday_zero_offset().into())
    }),
    function("getHours", 1..=2, |it| times::units(it, 3_600_000, |time| time.hour().into())),
    function("getMinutes", 1..=2, |it| times::units(it, 60_000, |time| time.minute().into())),
    function("getSeconds", 1..=2, |it| times::units(it, 1000, |time| time.second().into())),
    function("getMilliseconds", 1..=2, |it| times::units(it, 1, |time| time.millisecond().into())),
];

impl Function {
    pub fn may_be_boolean(&self) -> bool {
        ["bool", "dyn", "contains", "startsWith", "endsWith", "matches"].contains(&self.name)
    }
}

pub fn find(name: &str, arguments: usize) -> Result<&'static Function> {
    let names = || FUNCTIONS.iter().map(|function| function.name);
    let Some(function) = FUNCTIONS.iter().find(|function| function.name == name) else {
        return Err(match names().find(|known| known.strip_prefix("math.") == Some(name)) {
            Some(meant) => format!("unknown function `{name}`; did you mean `{meant}`?").into(),
            None => pampero_topology::unknown("function", name, names()).into(),
        });
    };
    let wanted = match (*function.arguments.start(), *function.arguments.end()) {
        _ if function.arguments.contains(&arguments) => return Ok(function),
        (least, most) if least == most => least.to_string(),
        (least, usize::MAX) => format!("at least {least}"),
        (least, most) => format!("{least} or {most}"),
    };
    Err(format!("`{name}` is given {arguments} values and takes {wanted}, counting one before a dot").into())
}

pub fn pattern(text: &Val<'_>) -> Result<Regex> {
    let why =
        |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    Regex::new(text.as_str()?).map_err(|error| format!("the pattern is wrong: {}", why(error)).into())
}

fn number(value: &Val<'_>) -> Result<f64> {
    value.number().ok_or_else(|| value.is_not("a number"))
}

fn size(it: &[Val<'_>]) -> Result<Val<'static>> {
    let size = match &it[0] {
        Val::Str(text) => text.chars().count(),
        Val::Bytes(bytes) => bytes.len(),
        Val::List(items) => items.len(),
        Val::Map(entries) => entries.len(),
        other => return Err(other.is_not("a string, a list or a map")),
    };
    Ok(Val::Int(size as i64))
}

fn whole<T: TryFrom<i128>>(value: &Val<'_>, name: &str) -> Result<T> {
    let exact = match value {
        Val::Float(number) => number.is_finite().then_some(*number as i128),
        Val::Str(text) => text.parse().ok(),
        Val::Time(time) => Some(time.as_second().into()),
        other => other.integer(),
    };
    exact.and_then(|exact| exact.try_into().ok()).ok_or_else(|| value.is_not(name))
}

fn int(it: &[Val<'_>]) -> Result<Val<'static>> {
    whole(&it[0], "an int").map(Val::Int)
}

fn uint(it: &[Val<'_>]) -> Result<Val<'static>> {
    whole(&it[0], "a uint").map(Val::UInt)
}

fn double(it: &[Val<'_>]) -> Result<Val<'static>> {
    match &it[0] {
        Val::Str(text) => text.parse().map_err(|_| it[0].is_not("a number")),
        other => number(other),
    }
    .map(Val::Float)
}

fn boolean(it: &[Val<'_>]) -> Result<Val<'static>> {
    match it[0].text().as_deref() {
        Ok("true" | "True" | "TRUE" | "t" | "1") => Ok(Val::Bool(true)),
        Ok("false" | "False" | "FALSE" | "f" | "0") => Ok(Val::Bool(false)),
        _ => Err(it[0].is_not("true or false")),
    }
}

fn bytes(it: &[Val<'_>]) -> Result<Val<'static>> {
    match &it[0] {
        Val::Bytes(bytes) => Ok(Val::Bytes(bytes.to_vec().into())),
        other => Ok(Val::Bytes(other.as_str()?.as_bytes().to_vec().into())),
    }
}

fn split(it: &[Val<'_>]) -> Result<Val<'static>> {
    Ok(Val::List(match (it[0].as_str()?, it[1].as_str()?) {
        (text, "") => text.chars().map(|letter| letter.to_string().into()).collect(),
        (text, separator) => text.split(separator).map(|piece| piece.to_owned().into()).collect(),
    }))
}

fn join(it: &[Val<'_>]) -> Result<Val<'static>> {
    let Val::List(items) = &it[0] else { return Err(it[0].is_not("a list")) };
    let pieces = items.iter().map(Val::as_str).collect::<Result<Vec<_>>>()?;
    Ok(pieces.join(it.get(1).map_or(Ok(""), Val::as_str)?).into())
}

fn index_of(it: &[Val<'_>]) -> Result<Val<'static>> {
    let text = it[0].as_str()?;
    Ok(Val::Int(text.find(it[1].as_str()?).map_or(-1, |at| text[..at].chars().count() as i64)))
}

fn substring(it: &[Val<'_>]) -> Result<Val<'static>> {
    let text = it[0].as_str()?;
    let length = text.chars().count() as i64;
    let (start, end) = (it[1].as_int()?, it.get(2).map_or(Ok(length), Val::as_int)?);
    if start < 0 || start > end || end > length {
        return Err(format!("{} has no part from {start} to {end}", it[0].describe()).into());
    }
    Ok(String::from_iter(text.chars().take(end as usize).skip(start as usize)).into())
}

fn abs(it: &[Val<'_>]) -> Result<Val<'static>> {
    let value = it[0].clone().into_owned();
    if number(&value)?.is_sign_negative() { operators::negate(value) } else { Ok(value) }
}

fn round(it: &[Val<'_>]) -> Result<Val<'static>> {
    let (value, digits) = (number(&it[0])?, it.get(1).map_or(Ok(0), Val::as_int)?);
    let scale = 10f64.powi(digits.clamp(-22, 22) as i32);
    Ok(Val::Float(Some((value * scale).round() / scale).filter(|it| it.is_finite()).unwrap_or(value)))
}

fn extreme(arguments: &[Val<'_>], wanted: Ordering) -> Result<Val<'static>> {
    let values = if let [Val::List(items)] = arguments { items } else { arguments };
    let mut best = values.first().ok_or("the list is empty")?;
    for value in values {
        if value.compare(best).ok_or_else(|| operators::unordered(value, best))? == Some(wanted) {
            best = value;
        }
    }
    Ok(best.clone().into_owned())
}
