//! One value, read as its field's type.

use crate::number::{self, Ambiguous};
use crate::parsing::{DateOrder, Decimal, Field, Parsing, Type};
use crate::time::{self, Unreadable};
use jiff::tz::TimeZone;
use pampero_topology::{Value, ValueRef};

#[derive(Debug, Clone)]
pub struct Cell {
    kind: Type,
    format: Option<String>,
    decimal: Option<Decimal>,
    /// Whether `1.234` may well have a point for thousands.
    pub doubts_points: bool,
    dates: Option<DateOrder>,
    zone: TimeZone,
    missing: Vec<String>,
}

pub struct Misread {
    /// It follows the value in a message.
    pub why: String,
    /// Whether a setting is wanted, and not a better value.
    pub is_ambiguous: bool,
}

fn not(what: &str) -> Misread {
    Misread { why: format!("is not {what}"), is_ambiguous: false }
}

impl From<Ambiguous> for Misread {
    fn from(_: Ambiguous) -> Self {
        let why = "may have a decimal mark or one for thousands; set `decimal: comma` or `decimal: point`";
        Self { why: why.to_owned(), is_ambiguous: true }
    }
}

impl From<Unreadable> for Misread {
    fn from(why: Unreadable) -> Self {
        let why = match why {
            Unreadable::NotATime => {
                return not("a time; if it is in an unusual spelling, give the field a `format`");
            }
            Unreadable::Order => {
                "may have the day or the month first; set `dates: day-first` or `dates: month-first`"
            }
            Unreadable::Unit => {
                "is a number of unknown unit; give the field a `format`, such as `seconds` or `excel`"
            }
        };
        Self { why: why.to_owned(), is_ambiguous: true }
    }
}

fn boolean(text: &str) -> Option<bool> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|at| at == 1)
}

/// What all the evidence agrees on, or failing that most of it.
pub fn verdict<T: Copy + PartialEq>(evidence: impl Iterator<Item = T>) -> Option<T> {
    let evidence = Vec::from_iter(evidence);
    let (same, others): (Vec<T>, Vec<T>) = evidence.iter().partition(|it| Some(*it) == evidence.first());
    if others.len() > same.len() { others.first().copied() } else { same.first().copied() }
}

impl Cell {
    pub fn new(field: &Field, parsing: &Parsing) -> Self {
        Self {
            kind: field.kind,
            format: field.format.clone(),
            decimal: parsing.decimal,
            doubts_points: field.kind == Type::Int,
            dates: parsing.dates,
            zone: parsing.zone.as_ref().map_or(TimeZone::UTC, |zone| zone.0.clone()),
            missing: parsing.missing.clone(),
        }
    }

    pub fn is_text(&self) -> bool {
        self.kind == Type::String
    }

    fn is_marker(&self, text: &str) -> bool {
        self.missing.iter().any(|marker| marker.eq_ignore_ascii_case(text))
    }

    /// Takes from a column's first values what the user has left open.
    pub fn learn(&mut self, sample: &[String], decimal_of_file: Option<Decimal>) {
        let sample = Vec::from_iter(
            sample.iter().map(|it| it.trim()).filter(|it| !it.is_empty() && !self.is_marker(it)),
        );
        let own_decimal = || verdict(sample.iter().filter_map(|text| number::evidence(text)));
        self.decimal = self.decimal.or_else(own_decimal).or(decimal_of_file);
        if self.kind == Type::Time {
            self.dates =
                self.dates.or_else(|| verdict(sample.iter().filter_map(|text| time::evidence(text))));
        } else if self.kind == Type::Auto {
            let is_number = |text: &str| !matches!(number::read(text, self.decimal), Ok(None));
            let has_codes =
                sample.iter().any(|text| is_number(text) && number::is_a_code(text, self.decimal));
            let typed = sample.iter().filter(|text| is_number(text) || boolean(text).is_some()).count();
            if has_codes || 2 * typed < sample.len() {
                self.kind = Type::String;
            }
        }
    }

    pub fn read(&self, whole: &str) -> Result<Value, Misread> {
        let text = whole.trim();
        if text.is_empty() || self.is_marker(text) {
            return Ok(Value::Null);
        }
        match self.kind {
            Type::String => Ok(whole.into()),
            Type::Auto if number::is_a_code(text, self.decimal) => Ok(whole.into()),
            Type::Auto | Type::Int | Type::Float
                if self.doubts_points && self.decimal.is_none() && number::has_doubtful_point(text) =>
            {
                Err(Ambiguous.into())
            }
            Type::Auto => {
                let number = number::read(text, self.decimal)?;
                Ok(number.or_else(|| boolean(text).map(Value::Bool)).unwrap_or_else(|| whole.into()))
            }
            Type::Int | Type::Float => {
                self.convert(number::read(text, self.decimal)?.ok_or_else(|| not("a number"))?)
            }
            Type::Bool => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true.into()),
                "false" | "f" | "no" | "n" | "off" | "0" => Ok(false.into()),
                _ => Err(not("true or false")),
            },
            Type::Time => Ok(time::read(text, self.format.as_deref(), self.dates, &self.zone)?.into()),
        }
    }

    /// Like [`convert`](Self::convert), with no copy. `None` leaves it to that.
    #[inline(always)]
    pub fn convert_borrowed<'a>(&self, value: ValueRef<'a>) -> Option<ValueRef<'a>> {
        if let ValueRef::Str(text) = value
            && (self.missing.is_empty() || !self.is_marker(text.trim()))
        {
            if matches!(self.kind, Type::Auto | Type::String) {
                return Some(value);
            } else if self.kind == Type::Int
                && let Ok(number) = text.parse()
            {
                return Some(ValueRef::Int(number));
            }
        }
        crate::json::scalar(self.convert(value.into()).ok()?)
    }

    /// For a value that has a kind of its own, as in JSON.
    pub fn convert(&self, value: Value) -> Result<Value, Misread> {
        let count = |whole, number| match time::count(whole, number, self.format.as_deref(), &self.zone) {
            Err(Unreadable::Unit) if whole.is_some() => Ok(whole.into()),
            counted => Ok(Value::Int(counted?)),
        };
        let is_patterned = self.format.as_deref().is_some_and(|format| !time::is_a_unit(format));
        let is_compact = |number: i64| {
            self.format.is_none() && matches!(number / 1_000_000_000, 190..210 | 19_000..21_000)
        };
        match (self.kind, value) {
            (_, Value::Str(text)) if self.is_marker(text.trim()) => Ok(Value::Null),
            (Type::Auto, value)
            | (_, value @ Value::Null)
            | (Type::String, value @ Value::Str(_))
            | (Type::Int, value @ (Value::Int(_) | Value::UInt(_)))
            | (Type::Float, value @ Value::Float(_))
            | (Type::Bool, value @ Value::Bool(_)) => Ok(value),
            (_, Value::Str(text)) => self.read(&text),
            (Type::String, value) => Ok(serde_json::to_string(&value).unwrap_or_default().into()),
            (Type::Int, Value::Float(number)) if number as i64 as f64 == number && number.abs() < 9e15 => {
                Ok(Value::Int(number as i64))
            }
            (Type::Int, _) => Err(not("a whole number that fits 64 bits")),
            (Type::Float, Value::Int(number)) => Ok(Value::Float(number as f64)),
            (Type::Float, Value::UInt(number)) => Ok(Value::Float(number as f64)),
            (Type::Float, _) => Err(not("a number")),
            (Type::Bool, Value::Int(number @ (0 | 1))) => Ok(Value::Bool(number == 1)),
            (Type::Bool, _) => Err(not("true or false")),
            (Type::Time, Value::Int(number)) if is_patterned || is_compact(number) => {
                self.read(&number.to_string())
            }
            (Type::Time, Value::Int(number)) => count(Some(number), number as f64),
            (Type::Time, Value::Float(number)) => count(None, number),
            (Type::Time, _) => Err(not("a time")),
        }
    }
}
