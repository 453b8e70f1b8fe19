//! Turns a record's text into the values of its fields.

use crate::cell::{Cell, Misread};
use crate::parsing::{Field, Fields, Parsing, Syntax, Type};
use crate::{csv, json, time};
use pampero_topology::{Value, ValueRef, same_bytes, unknown};
use regex::Regex;
use smallvec::SmallVec;
use std::borrow::Cow;

/// A record's values, with their text still in the record.
pub type Borrowed<'a> = SmallVec<[ValueRef<'a>; 12]>;

/// The field that holds a whole record.
const RECORD: &str = "record";
const CLF: &str = r#"(?x) ^(?<host>\S+)\ (?<ident>\S+)\ (?<user>\S+)\ \[(?<time>[^\]]+)\]
    \ "(?<request>(?<method>[A-Z]+)\ +(?<path>.*?)(?:\ +(?<protocol>HTTP/\S+))?\ *|.*?)"
    \ (?<status>\d{3}|-)\ (?<size>\d+|-) (?:\ "(?<referer>.*?)"\ "(?<agent>.*?)")? (?:\s.*)?$"#;
const CLF_FIELDS: [&str; 8] = ["host", "user", "time", "method", "path", "protocol", "status", "size"];

#[derive(Debug, Clone)]
pub(crate) enum Shape {
    Json,
    Text,
    Table { delimiter: u8, header: Vec<String> },
    Pattern(Regex),
}

#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub name: String,
    from: Vec<String>,
    /// The positions of `from` among a row's cells.
    pub positions: Vec<usize>,
    pub cell: Cell,
}

#[derive(Debug, Clone)]
pub struct Decoder {
    pub(crate) parsing: Parsing,
    pub(crate) shape: Shape,
    pub(crate) columns: Vec<Column>,
    /// Whether the values go into one map.
    is_whole: bool,
    /// For each column, the member of a JSON object that it is, unless some column is made of several.
    members: Vec<Box<[u8]>>,
}

/// Letter case, spaces and punctuation do not count.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(one).next().is_some() && letters(one).eq(letters(other))
}

impl Parsing {
    /// For messages, each of which is a record with no header before it.
    pub fn for_messages(&self) -> Result<Decoder, String> {
        let mut decoder = self.for_files()?;
        if self.header.is_some() {
            return Err("only a file has a `header`; name the `columns`".to_owned());
        } else if let Shape::Table { delimiter, .. } = decoder.shape {
            let in_order = || Some(decoder.columns.iter().flat_map(|it| it.from.clone()).collect());
            let header = self.columns.clone().or_else(in_order).filter(|names| !names.is_empty());
            decoder
                .set_table(delimiter, header.ok_or("these records have no header; name their `columns`")?)?;
        }
        Ok(decoder)
    }

    /// It has to be [fitted](Decoder::fit) to each file.
    pub fn for_files(&self) -> Result<Decoder, String> {
        let format = self.syntax()?;
        let table =
            |usual| Shape::Table { delimiter: self.delimiter.map_or(usual, |it| it.0), header: Vec::new() };
        let shape = match format {
            Syntax::Auto | Syntax::Json => Shape::Json,
            Syntax::Text => Shape::Text,
            Syntax::Csv => table(b','),
            Syntax::Tsv => table(b'\t'),
            Syntax::Clf => Shape::Pattern(compile(CLF)?),
            Syntax::Regex => {
                Shape::Pattern(compile(self.pattern.as_ref().ok_or("`regex` needs a `pattern`")?)?)
            }
        };
        let groups = match &shape {
            Shape::Pattern(pattern) => {
                pattern.capture_names().map(|it| it.unwrap_or_default().to_owned()).collect()
            }
            _ => Vec::new(),
        };
        let own_names = match format {
            Syntax::Clf => Some(CLF_FIELDS.map(String::from).into()),
            Syntax::Regex => Some(groups.iter().filter(|name| !name.is_empty()).cloned().collect()),
            Syntax::Text => Some(vec!["value".to_owned()]),
            _ => self.columns.clone(),
        };
        let fields = self.fields.clone().or(own_names.map(Fields::named));
        let mut decoder = Decoder {
            parsing: self.clone(),
            shape,
            columns: Vec::new(),
            is_whole: fields.is_none(),
            members: Vec::new(),
        };
        if format == Syntax::Clf {
            decoder.parsing.missing.push("-".to_owned());
        }
        for (name, field) in fields.map_or(Vec::new(), |fields| fields.0) {
            decoder.add_column(name, field)?;
        }
        let member =
            |column: &Column| <&[String; 1]>::try_from(&*column.from).ok().map(|[it]| it.as_bytes().into());
        decoder.members = decoder.columns.iter().map(member).collect::<Option<_>>().unwrap_or_default();
        match decoder.shape {
            Shape::Pattern(_) if decoder.columns.is_empty() => {
                return Err("the pattern has no named group, such as (?<id>\\d+)".to_owned());
            }
            Shape::Pattern(_) => decoder.find_columns("group", &groups)?,
            Shape::Text if decoder.columns.len() > 1 => return Err("`text` gives one field".to_owned()),
            Shape::Text => decoder.columns.iter_mut().for_each(|column| column.positions = vec![0]),
            Shape::Json | Shape::Table { .. } => {}
        }
        Ok(decoder)
    }

    /// What the other settings make of `auto`.
    pub(crate) fn syntax(&self) -> Result<Syntax, String> {
        let of_tables = self.columns.is_some() || self.delimiter.is_some() || self.header.is_some();
        let syntax = match self.format {
            Syntax::Auto if self.pattern.is_some() => Syntax::Regex,
            Syntax::Auto if of_tables => Syntax::Csv,
            given => given,
        };
        Err(if self.pattern.is_some() && syntax != Syntax::Regex {
            "`pattern` is for the format `regex`"
        } else if of_tables && !matches!(syntax, Syntax::Csv | Syntax::Tsv) {
            "`columns`, `header` and `delimiter` are for the formats `csv` and `tsv`"
        } else if self.header == Some(0) {
            "`header` is a line's number, from 1; if there is no header, name the `columns` instead"
        } else if self.columns.as_ref().is_some_and(Vec::is_empty) {
            "`columns` names none"
        } else {
            return Ok(syntax);
        }
        .to_owned())
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let last_line =
        |why: regex::Error| why.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    Regex::new(pattern).map_err(|why| format!("the pattern is wrong: {}", last_line(why)))
}

impl Decoder {
    pub fn fields(&self) -> Vec<&str> {
        if self.is_whole { vec![RECORD] } else { self.columns.iter().map(|it| it.name.as_str()).collect() }
    }

    fn add_column(&mut self, name: String, mut field: Field) -> Result<(), String> {
        if let Some(format) = &field.format {
            time::check_format(format).map_err(|why| format!("the format of `{name}`: {why}"))?;
            if !matches!(std::mem::replace(&mut field.kind, Type::Time), Type::Auto | Type::Time) {
                return Err(format!("`{name}` has a `format`, which only a time can have"));
            }
        }
        let from = if field.from.is_empty() { vec![name.clone()] } else { field.from.clone() };
        if self.parsing.format == Syntax::Clf && field.kind == Type::Auto {
            field.kind = match from[0].as_str() {
                "time" => Type::Time,
                "status" | "size" => Type::Int,
                _ => Type::String,
            };
        }
        self.columns.push(Column {
            name,
            from,
            positions: Vec::new(),
            cell: Cell::new(&field, &self.parsing),
        });
        Ok(())
    }

    fn find_columns(&mut self, what: &str, names: &[String]) -> Result<(), String> {
        for column in &mut self.columns {
            let position = |wanted: &String| {
                let found = names.iter().position(|name| name == wanted);
                let found = found.or_else(|| names.iter().position(|name| is_same_name(name, wanted)));
                found.ok_or_else(|| unknown(what, wanted, names.iter().filter(|name| !name.is_empty())))
            };
            column.positions = column.from.iter().map(position).collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    pub(crate) fn set_table(&mut self, delimiter: u8, header: Vec<String>) -> Result<(), String> {
        if self.is_whole {
            for (at, written) in header.iter().enumerate() {
                let stem = if written.is_empty() { format!("column_{}", at + 1) } else { written.clone() };
                let mut names =
                    (1..).map(|nth| if nth == 1 { stem.clone() } else { format!("{stem}_{nth}") });
                let name =
                    names.find(|name| self.columns.iter().all(|it| it.name != *name)).unwrap_or_default();
                let cell = Cell::new(&Field::default(), &self.parsing);
                self.columns.push(Column { name, from: Vec::new(), positions: vec![at], cell });
            }
        } else {
            self.find_columns("column", &header)?;
        }
        self.shape = Shape::Table { delimiter, header };
        Ok(())
    }

    /// Whether a record can have several lines.
    #[inline]
    pub fn spans_lines(&self) -> bool {
        matches!(self.shape, Shape::Table { .. })
    }

    /// Whether the text ends inside quotes, so that its record goes on in the next line.
    #[inline]
    pub fn continues(&self, text: &str) -> bool {
        matches!(self.shape, Shape::Table { delimiter, .. } if text.contains('"') && csv::split(text, delimiter).is_none())
    }

    /// A value as the type of the field with that name, if there is one.
    pub fn typed(&self, field: &str, value: Value) -> Result<Value, String> {
        let Some(column) = self.columns.iter().find(|column| column.name == field) else { return Ok(value) };
        let text = serde_json::to_string(&value).unwrap_or_default();
        column.cell.convert(value).map_err(|misread| column.complain(&text, &misread))
    }

    pub fn has_every_column(&self, text: &str) -> bool {
        self.cells(text).is_ok()
    }

    /// Any text would pass for a row of one column, so none does.
    pub fn looks_like_a_row(&self, text: &str) -> bool {
        matches!(self.cells(text), Ok(Some(cells)) if cells.len() > 1)
    }

    /// Fills the empty `values` if the record is a flat JSON object that has every field under its exact
    /// name. False leaves it to [`decode`](Self::decode), which gives the same for such records.
    pub fn decode_borrowed<'a>(&self, text: &'a str, values: &mut Borrowed<'a>) -> bool {
        if !matches!(self.shape, Shape::Json) || self.members.is_empty() {
            return false;
        }
        // JSON has no bytes.
        const ABSENT: ValueRef<'_> = ValueRef::Bytes(&[]);
        self.columns.iter().for_each(|_| values.push(ABSENT));
        let values = values.as_mut_slice();
        let is_flat = json::flat_object(
            text,
            #[inline(always)]
            |name, value| {
                for (member, own) in self.members.iter().zip(&mut *values) {
                    if same_bytes(member, name) {
                        *own = value.clone();
                    }
                }
            },
        );
        is_flat.is_some()
            && self.columns.iter().zip(values).all(|(column, value)| {
                !matches!(value, ValueRef::Bytes(_))
                    && column.cell.convert_borrowed(value.clone()).map(|typed| *value = typed).is_some()
            })
    }

    /// `None` for what is no record, such as a blank line.
    pub fn decode(&self, text: &str) -> Result<Option<Vec<Value>>, String> {
        let mut values = Borrowed::new();
        match self.decode_borrowed(text, &mut values) {
            true => Ok(Some(values.into_iter().map(Value::from).collect())),
            false => self.decode_any(text),
        }
    }

    fn decode_any(&self, text: &str) -> Result<Option<Vec<Value>>, String> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(None);
        }
        let values = match self.shape {
            Shape::Json if self.is_whole => return Ok(Some(vec![Value::Map(json::object(text)?)])),
            Shape::Json => {
                let members = json::object(text)?;
                self.columns.iter().map(|column| column.of_json(&members)).collect::<Result<_, _>>()?
            }
            _ => {
                let Some(cells) = self.cells(text)? else { return Ok(None) };
                let read = |column: &Column| {
                    let text = column.text(&cells);
                    column.cell.read(&text).map_err(|misread| column.complain(&text, &misread))
                };
                self.columns.iter().map(read).collect::<Result<Vec<_>, _>>()?
            }
        };
        let names = self.columns.iter().map(|column| column.name.clone());
        Ok(Some(if self.is_whole { vec![Value::Map(names.zip(values).collect())] } else { values }))
    }

    pub(crate) fn cells<'a>(&self, text: &'a str) -> Result<Option<Vec<Cow<'a, str>>>, String> {
        match &self.shape {
            Shape::Json | Shape::Text => Ok(Some(vec![text.trim().into()])),
            Shape::Pattern(pattern) => {
                let mismatch = match self.parsing.format {
                    Syntax::Clf => "it is not in the Common Log Format",
                    _ => "it does not match the pattern",
                };
                let groups = pattern.captures(text).ok_or(mismatch)?;
                Ok(Some(groups.iter().map(|group| group.map_or("", |it| it.as_str()).into()).collect()))
            }
            Shape::Table { delimiter, header } => {
                let cells = csv::split(text, *delimiter).ok_or("it has a quote that is not closed")?;
                let used = cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
                // Files that have been joined repeat their header. With one column that could be a value.
                let is_header = header.len() > 1 && header.iter().eq(&cells[..used]);
                if used == 0 || is_header {
                    Ok(None)
                } else if cells.len() < header.len() || used > header.len() {
                    let values = if used > header.len() { used } else { cells.len() };
                    Err(format!("it has {values} values, and there are {} columns", header.len()))
                } else {
                    Ok(Some(cells))
                }
            }
        }
    }
}

impl Column {
    pub fn text<'a>(&self, cells: &'a [Cow<'_, str>]) -> Cow<'a, str> {
        match *self.positions {
            [only] => Cow::Borrowed(&cells[only]),
            _ => Vec::from_iter(self.positions.iter().map(|&at| &*cells[at])).join(" ").into(),
        }
    }

    fn of_json(&self, members: &json::Members) -> Result<Value, String> {
        let written = |value: Option<&Value>| match value {
            Some(Value::Str(text)) => text.clone(),
            None | Some(Value::Null) => String::new(),
            Some(other) => serde_json::to_string(other).unwrap_or_default(),
        };
        let text =
            || Vec::from_iter(self.from.iter().map(|name| written(json::member(members, name)))).join(" ");
        let value = match self.from.as_slice() {
            [only] => json::member(members, only).cloned().unwrap_or_default(),
            _ => text().into(),
        };
        self.cell.convert(value).map_err(|misread| self.complain(&text(), &misread))
    }

    pub fn complain(&self, text: &str, misread: &Misread) -> String {
        format!("`{text:.60}` in `{}` {}", self.name, misread.why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: &str = r#""x"|"é, {y}: "|""|" 7"|"-007"|"+5"|"1.234"|"n/a"|"yes"|"2024-01-02T03:04:05Z"|0|-0|1|17|01|2.5|1e999|
        18446744073709551615|true|null|nul|[1]|{"a":1}|"a\"b"|"\u0041""#;

    fn record(rng: &mut fastrand::Rng) -> String {
        let mut pick = |all: &str| rng.choice(Vec::from_iter(all.split('|'))).unwrap().to_owned();
        let members = ["a", "long_name", &pick("a|A|other|")].map(|name| {
            format!("{}\"{name}\"{}:{}{}", pick("| "), pick("|| "), pick("| |  "), pick(VALUES).trim_start())
        });
        let mut record = format!("{{{}{}}}", members.join(","), pick("|| "));
        let at = record.floor_char_boundary(rng.usize(..record.len()));
        match rng.u8(..6) {
            0 => drop(record.remove(at)),
            1 => record.insert(at, rng.choice("\",:{} \t1".chars().collect::<Vec<_>>()).unwrap()),
            _ => {}
        }
        record
    }

    #[test]
    fn a_record_that_is_borrowed_has_the_values_that_the_full_parser_gives() {
        let (rng, mut borrowed) = (&mut fastrand::Rng::with_seed(1), 0);
        for kind in ["auto", "string", "int", "float", "bool", "time"] {
            for more in ["", r#", "missing": ["n/a", "+5"]"#, r#", "decimal": "comma""#] {
                let parsing = format!(r#"{{"fields": {{"a": "{kind}", "long_name": "auto"}}{more}}}"#);
                let decoder = serde_json::from_str::<Parsing>(&parsing).unwrap().for_messages().unwrap();
                for _ in 0..1000 {
                    let record = record(rng);
                    borrowed += usize::from(decoder.decode_borrowed(&record, &mut Borrowed::new()));
                    assert_eq!(
                        decoder.decode(&record),
                        decoder.decode_any(&record),
                        "{kind}{more}: {record}"
                    );
                }
            }
        }
        assert!(borrowed > 1500, "{borrowed}");
    }
}
