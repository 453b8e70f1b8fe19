//! Times as people write them.

use crate::parsing::DateOrder;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};
use pampero_topology::ValueRef;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::LazyLock;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const UNITS: [(&str, f64); 5] =
    [("seconds", 1e3), ("millis", 1.0), ("micros", 1e-3), ("nanos", 1e-6), ("excel", 86_400_000.0)];
const EXCEL_DAYS_BEFORE_1970: f64 = 25_569.0;

static USUAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ +)?
        (?<a>\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<separator>[-/.\ ])\ *
        (?<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\ ]\ * (?<c>\d{1,4})
        (?: (?:[T:_]|,?\ +) (?<hour>\d{1,2}):(?<minute>\d\d) (?::(?<second>\d\d) (?:[.,](?<fraction>\d+))?)?
            \ *(?<half>[ap]m)? \ *(?<utc>z|utc|gmt)? (?:(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)? )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let mistake = |_| format!("unknown time zone `{name}`; examples are `Europe/Paris` and \"+01:00\"");
        DateTimeParser::new().parse_time_zone(&name).map(Self).map_err(mistake)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotATime,
    /// The day or the month could be first.
    Order,
    /// A number too small to tell its unit by.
    Unit,
}

/// A time as tuples carry it: milliseconds since 1970, or RFC 3339.
pub fn millis_of(value: &ValueRef<'_>) -> Option<i64> {
    match value {
        ValueRef::Int(millis) => Some(*millis),
        ValueRef::Str(text) => text.parse().ok().map(millis),
        _ => None,
    }
}

fn millis(time: Timestamp) -> i64 {
    time.as_nanosecond().div_euclid(1_000_000) as i64
}

pub fn is_a_unit(format: &str) -> bool {
    UNITS.iter().any(|(name, _)| *name == format)
}

pub fn check_format(format: &str) -> Result<(), String> {
    let written = jiff::fmt::strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC));
    match written {
        _ if is_a_unit(format) => Ok(()),
        Ok(_) if format.contains('%') => Ok(()),
        _ => Err(format!(
            "`{format}` is neither a unit, such as `seconds`, nor a pattern, such as \"%Y-%m-%d\""
        )),
    }
}

pub fn read(
    text: &str,
    format: Option<&str>,
    order: Option<DateOrder>,
    zone: &TimeZone,
) -> Result<i64, Unreadable> {
    if let Some(pattern) = format.filter(|format| !is_a_unit(format)) {
        return patterned(text, pattern, zone).map(millis).map_err(|_| Unreadable::NotATime);
    }
    if let Some(time) = compact(text, zone).filter(|_| format.is_none()) {
        return Ok(time);
    }
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-')
        && let Ok(number) = text.parse()
    {
        return count(text.parse().ok(), number, format, zone);
    }
    if let Ok(time) = text.parse() {
        return Ok(millis(time));
    }
    let Some(parts) = USUAL.captures(text) else {
        return patterned(text, "%a %b %e %H:%M:%S %Y", zone).map(millis).map_err(|_| Unreadable::NotATime);
    };
    let date = match (date(&parts, DateOrder::DayFirst), date(&parts, DateOrder::MonthFirst), order) {
        (day_first, _, Some(DateOrder::DayFirst)) => day_first,
        (_, month_first, Some(DateOrder::MonthFirst)) => month_first,
        (Some(one), Some(other), None) if one != other && &parts["separator"] != "." => {
            return Err(Unreadable::Order);
        }
        (day_first, month_first, None) => day_first.or(month_first),
    };
    date.and_then(|date| on_day(date, &parts, zone)).map(millis).ok_or(Unreadable::NotATime)
}

/// `20260131`, `202601311305` or `20260131130500`. As a count since 1970 none is in a likely year.
fn compact(text: &str, zone: &TimeZone) -> Option<i64> {
    let fits = [8, 12, 14].contains(&text.len()) && (text.starts_with("19") || text.starts_with("20"));
    fits.then(|| patterned(&format!("{text:0<14}"), "%Y%m%d%H%M%S", zone).ok().map(millis))?
}

/// The order of day and month that a text gives away, if any.
pub fn evidence(text: &str) -> Option<DateOrder> {
    let parts = USUAL.captures(text)?;
    match (date(&parts, DateOrder::DayFirst), date(&parts, DateOrder::MonthFirst)) {
        (Some(_), None) => Some(DateOrder::DayFirst),
        (None, Some(_)) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

/// Without a unit, the size tells it for any time after March 1973.
pub fn count(
    whole: Option<i64>,
    number: f64,
    unit: Option<&str>,
    zone: &TimeZone,
) -> Result<i64, Unreadable> {
    let unit = match (unit, number.abs()) {
        (Some(unit), _) => unit,
        (None, ..1e8) => return Err(Unreadable::Unit),
        (None, ..1e11) => "seconds",
        (None, ..1e14) => "millis",
        (None, ..1e17) => "micros",
        (None, _) => "nanos",
    };
    let scale = UNITS.iter().find(|(name, _)| *name == unit).ok_or(Unreadable::NotATime)?.1;
    let since_1970 = match (unit, whole) {
        ("micros", Some(whole)) => whole.div_euclid(1000),
        ("nanos", Some(whole)) => whole.div_euclid(1_000_000),
        ("excel", _) => ((number - EXCEL_DAYS_BEFORE_1970) * scale).round() as i64,
        _ => (number * scale).round() as i64,
    };
    let time = Timestamp::from_millisecond(since_1970);
    let time = time
        .and_then(|it| if unit == "excel" { zone.to_timestamp(Offset::UTC.to_datetime(it)) } else { Ok(it) });
    time.map(millis).map_err(|_| Unreadable::NotATime)
}

fn patterned(text: &str, pattern: &str, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    let parts = BrokenDownTime::parse(pattern, text)?;
    parts.to_timestamp().or_else(|_| zone.to_timestamp(parts.to_datetime()?))
}

fn date(parts: &Captures<'_>, order: DateOrder) -> Option<civil::Date> {
    let (a, b, c) = (&parts["a"], &parts["b"], &parts["c"]);
    let is_name = |part: &str| part.starts_with(|letter: char| letter.is_ascii_alphabetic());
    let (year, month, day) = match order {
        _ if is_name(a) => (c, a, b),
        _ if a.len() == 4 => (a, b, c),
        _ if is_name(b) => (c, b, a),
        // `26-01-31` may as well have the year first.
        _ if c.len() == 2 && &parts["separator"] == "-" => return None,
        DateOrder::DayFirst => (c, b, a),
        DateOrder::MonthFirst => (c, a, b),
    };
    let named =
        || MONTHS.iter().position(|name| name.starts_with(&month.to_lowercase())).map(|at| at as i8 + 1);
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year) => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    civil::Date::new(year, month.parse().ok().or_else(named)?, day.parse().ok()?).ok()
}

fn on_day(date: civil::Date, parts: &Captures<'_>, zone: &TimeZone) -> Option<Timestamp> {
    let text = |name| parts.name(name).map(|part| part.as_str());
    let number = |name| text(name).map_or(Some(0), |digits| digits.parse::<i8>().ok());
    let hour = match (number("hour")?, text("half")) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => hour % 12 + if half.starts_with(['p', 'P']) { 12 } else { 0 },
        _ => return None,
    };
    let nanos = text("fraction").map_or(Some(0), |digits| format!("{digits:0<9.9}").parse().ok())?;
    let second = number("second").map(|second| if second == 60 { 59 } else { second })?;
    let local = date.to_datetime(civil::Time::new(hour, number("minute")?, second, nanos).ok()?);
    if text("utc").or(text("sign")).is_none() {
        return zone.to_timestamp(local).ok();
    }
    let seconds = i32::from(number("hours")?) * 3600 + i32::from(number("minutes")?) * 60;
    Offset::from_seconds(if text("sign") == Some("-") { -seconds } else { seconds })
        .ok()?
        .to_timestamp(local)
        .ok()
}
