//! Text with a tuple's values in it, such as a file's name. A value can never be more than a value there.

use crate::time::millis_of;
use jiff::fmt::strtime;
use jiff::{Timestamp, tz::TimeZone};
use pampero_topology::ValueRef;
use schemars::JsonSchema;
use serde::Deserialize;
use std::fmt::Write;

/// Text in which `{field}` stands for a field's value, and `{field:%Y-%m-%d}` for its time in UTC.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "template"))]
pub struct Template(Vec<Part>);

#[derive(Debug, Clone)]
enum Part {
    Text(String),
    Field(String),
    Time(String, String),
}

/// What the text is for, and so which bytes of a value become `%XX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escape {
    Nothing,
    FileName,
    Url,
    Topic,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut parts, mut text, mut rest) = (Vec::new(), String::new(), source.as_str());
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            text += &rest[..at];
            if after.starts_with(brace) {
                (text, rest) = (text + brace, &after[1..]);
                continue;
            }
            let inside = after.split_once('}').filter(|(name, _)| brace == "{" && !name.is_empty());
            let (name, after) = inside.ok_or_else(|| {
                format!("a `{brace}` has no field's name with it; write two for the text itself")
            })?;
            parts.push(Part::Text(std::mem::take(&mut text)));
            parts.push(match name.split_once(':') {
                Some((name, format)) => {
                    write_time(format, 0).map(|_| Part::Time(name.into(), format.into()))?
                }
                None => Part::Field(name.to_owned()),
            });
            rest = after;
        }
        parts.push(Part::Text(text + rest));
        Ok(Self(parts))
    }
}

fn write_time(format: &str, millis: i64) -> Result<String, String> {
    let time =
        Timestamp::from_millisecond(millis).map_err(|_| format!("the time {millis} is out of range"))?;
    strtime::format(format, &time.to_zoned_datetime(TimeZone::UTC))
        .map_err(|why| format!("`{format}` is no time format: {why}"))
}

impl Template {
    /// What makes a text stand for itself in a template.
    pub fn quote(text: &str) -> String {
        text.replace('{', "{{").replace('}', "}}")
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Field(name) | Part::Time(name, _) => Some(name.as_str()),
        })
    }

    /// The text before the first field.
    pub fn start(&self) -> &str {
        if let Some(Part::Text(text)) = self.0.first() { text } else { "" }
    }

    pub fn render<'a>(
        &self,
        escape: Escape,
        value_of: impl Fn(&str) -> Option<ValueRef<'a>>,
    ) -> Result<String, String> {
        let (mut out, value_of) = (String::new(), |name| value_of(name).unwrap_or(ValueRef::Null));
        for part in &self.0 {
            match part {
                Part::Text(text) => out += text,
                Part::Field(name) if value_of(name) == ValueRef::Null => {
                    return Err(format!("`{name}` is null"));
                }
                Part::Field(name) => escape
                    .write(&value_of(name).to_string(), &mut out)
                    .map_err(|why| format!("`{name}` {why}"))?,
                Part::Time(name, format) => {
                    let millis =
                        millis_of(&value_of(name)).ok_or_else(|| format!("`{name}` is not a time"))?;
                    out += &write_time(format, millis)?;
                }
            }
        }
        Ok(out)
    }
}

impl Escape {
    fn write(self, value: &str, out: &mut String) -> Result<(), String> {
        // A URL's reader takes `%2E%2E` for a step up too.
        if (self == Self::Url && [".", ".."].contains(&value)) || (self == Self::FileName && value.is_empty())
        {
            return Err(format!("is \"{value}\", which cannot be part of a path"));
        }
        for (at, letter) in value.char_indices() {
            let is_safe = match self {
                Self::Nothing => true,
                Self::FileName => {
                    letter.is_alphanumeric() || letter == '_' || (at > 0 && "-.".contains(letter))
                }
                Self::Url => letter.is_ascii_alphanumeric() || "-._~".contains(letter),
                Self::Topic => {
                    letter.is_alphanumeric()
                        || letter == ' '
                        || (letter.is_ascii_graphic() && !"/+#%$".contains(letter))
                }
            };
            match is_safe {
                true => out.push(letter),
                false => letter
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .for_each(|byte| write!(out, "%{byte:02X}").unwrap_or(())),
            }
        }
        Ok(())
    }
}
