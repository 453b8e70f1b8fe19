//! Timestamps and durations. Where CEL wants a timestamp, a tuple's time will do: milliseconds since 1970,
//! or RFC 3339.

use crate::Result;
use crate::value::Val;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

pub fn instant(value: &Val<'_>) -> Result<Timestamp> {
    let time = match value {
        Val::Time(time) => Some(*time),
        Val::Int(millis) => Timestamp::from_millisecond(*millis).ok(),
        Val::Str(text) => text.parse().ok(),
        _ => None,
    };
    time.ok_or_else(|| value.is_not("a time"))
}

/// As in CEL, a number here is seconds.
pub fn timestamp(it: &[Val<'_>]) -> Result<Val<'static>> {
    match it[0] {
        Val::Int(seconds) => Timestamp::from_second(seconds)
            .map_err(|_| it[0].is_not("seconds since 1970; for milliseconds use `fromMillis`")),
        _ => instant(&it[0]),
    }
    .map(Val::Time)
}

pub fn duration(it: &[Val<'_>]) -> Result<Val<'static>> {
    match &it[0] {
        Val::Duration(duration) => Ok(*duration),
        other => other.as_str()?.parse().map_err(|_| other.is_not("a duration, such as `1h30m`")),
    }
    .map(Val::Duration)
}

pub fn to_millis(it: &[Val<'_>]) -> Result<Val<'static>> {
    match &it[0] {
        Val::Duration(duration) => duration.as_millis().try_into().map_err(|_| "an integer overflows".into()),
        other => Ok(instant(other)?.as_nanosecond().div_euclid(1_000_000) as i64),
    }
    .map(Val::Int)
}

fn local(time: &Val<'_>, zone: Option<&Val<'_>>) -> Result<ZonedDateTime> {
    let named = |name: &Val<'_>| {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name.as_str()?);
        zone.map_err(|_| name.is_not("a time zone, such as `Europe/Paris` or `+01:00`"))
    };
    Ok(instant(time)?.to_zoned_datetime(zone.map_or(Ok(TimeZone::UTC), named)?))
}

pub fn format(it: &[Val<'_>]) -> Result<Val<'static>> {
    let text = jiff::fmt::strtime::format(it[1].as_str()?, &local(&it[0], it.get(2))?);
    text.map(Val::from).map_err(|why| format!("the time format is wrong: {why}").into())
}

pub fn part(it: &[Val<'_>], part: fn(&ZonedDateTime) -> i64) -> Result<Val<'static>> {
    Ok(Val::Int(part(&local(&it[0], it.get(1))?)))
}

/// A part of a time, or how many whole units of that many milliseconds a duration has.
pub fn units(it: &[Val<'_>], millis: i128, of_time: fn(&ZonedDateTime) -> i64) -> Result<Val<'static>> {
    match it {
        [Val::Duration(duration)] => (duration.as_millis() / millis)
            .try_into()
            .map(Val::Int)
            .map_err(|_| "an integer overflows".into()),
        _ => part(it, of_time),
    }
}
