//! What `pampero components` and the reference page say, read from the settings' schemas.

use crate::builtins::{BUILTINS, Builtin};
use pampero_topology::{InvalidInput, Kind, unknown};
use serde::Serialize;
use serde_json::{Map, Value};
use std::fmt::Write;

const WIDTH: usize = 100;

/// A built-in, or a group of settings that several have.
#[derive(Serialize)]
pub struct Description {
    pub name: String,
    /// `None` for a group.
    pub kind: Option<Kind>,
    pub summary: String,
    pub settings: Vec<Setting>,
    pub example: Option<String>,
}

#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub takes: String,
    pub required: bool,
    pub default: Option<String>,
    pub meaning: String,
    /// The group that has its own settings.
    pub group: Option<String>,
}

fn prose(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn first_sentence(text: &str) -> &str {
    text.find(". ").map_or(text, |end| &text[..=end])
}

struct Schemas(Map<String, Value>);

impl Schemas {
    /// Looks through what makes a setting optional, and through a reference, whose name it also returns.
    fn resolve<'a>(&'a self, schema: &'a Value) -> (&'a Value, Option<&'a str>) {
        if let Some([inner, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
            && null["type"] == "null"
        {
            return self.resolve(inner);
        }
        let name = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        name.and_then(|name| Some((self.0.get(name)?, Some(name)))).unwrap_or((schema, None))
    }

    /// In words, and the group that it is or holds.
    fn takes(&self, schema: &Value) -> (String, Option<String>) {
        let (schema, name) = self.resolve(schema);
        let constants = schema["oneOf"].as_array().into_iter().flatten().map(|choice| &choice["const"]);
        let choices =
            schema["enum"].as_array().into_iter().flatten().chain(constants).filter_map(Value::as_str);
        let (choices, kind) =
            (Vec::from_iter(choices), schema["type"].as_str().or(schema["type"][0].as_str()));
        let word = match (kind, schema["format"].as_str()) {
            _ if !choices.is_empty() => return (pampero_topology::choices(&choices), None),
            (Some("array"), _) => return (format!("a list of {}", self.takes(&schema["items"]).0), None),
            (None, _) if schema["anyOf"].is_array() => {
                return ("a list or a map".to_owned(), Some("field".to_owned()));
            }
            (Some("object"), _) => return ("a map".to_owned(), name.map(str::to_owned)),
            (Some("boolean"), _) => "`true` or `false`",
            (Some("integer" | "number"), _) => "a number",
            (_, Some("time-span")) => "a time, such as `30s`",
            (_, Some("secret")) => "`env:NAME` or `file:/PATH`",
            (_, Some("expression" | "condition")) => "an expression",
            (_, Some("address")) => "an address",
            _ => "text",
        };
        (word.to_owned(), None)
    }

    fn describe(&self, name: &str, kind: Option<Kind>, schema: &Value) -> Description {
        let settings = schema["properties"].as_object().into_iter().flatten().map(|(name, own)| {
            let (takes, group) = self.takes(own);
            let default = match &own["default"] {
                Value::String(text) => Some(text.clone()),
                Value::Number(number) => number.as_f64().map(|number| number.to_string()),
                Value::Bool(flag) => Some(flag.to_string()),
                _ => None,
            };
            let meaning = Some(prose(own)).filter(|own| !own.is_empty());
            let meaning = meaning.unwrap_or_else(|| first_sentence(&prose(self.resolve(own).0)).to_owned());
            let required =
                schema["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
            Setting { name: name.clone(), takes, required, default, meaning, group }
        });
        Description {
            name: name.to_owned(),
            kind,
            summary: prose(schema),
            settings: settings.collect(),
            example: None,
        }
    }
}

fn example(Builtin { name, example, .. }: &Builtin) -> String {
    format!("{name}:{}{example}", if example.starts_with('\n') { "" } else { " " })
}

/// The spouts, the bolts, and then the groups.
pub fn descriptions() -> Vec<Description> {
    let mut generator = crate::schema::generator();
    let own = Vec::from_iter(BUILTINS.iter().map(|builtin| Value::from((builtin.schema)(&mut generator))));
    let schemas = Schemas(generator.take_definitions(false));
    let builtins = BUILTINS.iter().zip(&own).map(|(builtin, schema)| Description {
        example: Some(example(builtin)),
        ..schemas.describe(builtin.name, Some(builtin.kind), schema)
    });
    let groups = schemas.0.iter().filter(|(_, schema)| schema["properties"].is_object());
    builtins.chain(groups.map(|(name, schema)| schemas.describe(name, None, schema))).collect()
}

/// The built-ins with that name, or else the group.
pub fn describe(name: &str) -> Result<Vec<Description>, InvalidInput> {
    let (mut found, others): (Vec<_>, Vec<_>) = descriptions().into_iter().partition(|it| it.name == name);
    if found.iter().any(|it| it.kind.is_some()) {
        found.retain(|it| it.kind.is_some());
    }
    let known = std::collections::BTreeSet::from_iter(others.iter().map(|it| &it.name));
    if found.is_empty() { Err(InvalidInput::new(unknown("component", name, known))) } else { Ok(found) }
}

fn wrapped(text: &str, indent: usize) -> String {
    let (mut out, mut column) = (String::new(), indent);
    for word in text.split_whitespace() {
        if column > indent {
            let breaks = column + 1 + word.chars().count() > WIDTH;
            out += &if breaks { format!("\n{:indent$}", "") } else { " ".to_owned() };
            column = if breaks { indent } else { column + 1 };
        }
        (out, column) = (out + word, column + word.chars().count());
    }
    out
}

/// A line or two for each built-in.
pub fn overview(all: &[Description]) -> String {
    let mut out = String::new();
    for (heading, kind) in [("Spouts", Kind::Spout), ("\nBolts", Kind::Bolt)] {
        writeln!(out, "{heading}").ok();
        for it in all.iter().filter(|it| it.kind == Some(kind)) {
            writeln!(out, "  {:17}{}", it.name, wrapped(first_sentence(&it.summary), 19)).ok();
        }
    }
    out + "\n`pampero components NAME` shows one's settings."
}

impl Description {
    fn title(&self) -> String {
        format!("{} ({})", self.name, self.kind.map_or("settings".to_owned(), |kind| kind.to_string()))
    }

    pub fn text(&self) -> String {
        let mut out = format!("{}\n\n{}\n", self.title(), wrapped(&self.summary, 0));
        for Setting { name, takes, required, default, meaning, group } in &self.settings {
            let need = default
                .as_ref()
                .map(|value| format!("; default {value}"))
                .or(required.then(|| "; required".to_owned()));
            let more = group.as_ref().map(|group| format!(" See `pampero components {group}`."));
            let meaning = wrapped(&format!("{meaning}{}", more.unwrap_or_default()), 6);
            write!(out, "\n  {name}: {takes}{}\n      {meaning}", need.unwrap_or_default()).ok();
        }
        self.example
            .iter()
            .for_each(|it| out = format!("{}\n\nExample:\n  {}", out.trim_end(), it.replace('\n', "\n  ")));
        out
    }

    fn markdown(&self) -> String {
        let mut out = format!("\n### {}\n\n{}\n", self.title(), wrapped(&self.summary, 0));
        self.example.iter().for_each(|example| out += &format!("\n```yaml\n{example}\n```\n"));
        if !self.settings.is_empty() {
            out += "\n| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n";
        }
        for Setting { name, takes, required, default, meaning, group } in &self.settings {
            let default = default
                .as_ref()
                .map(|value| format!("`{value}`"))
                .or(required.then(|| "required".to_owned()));
            let takes = group.as_ref().map_or(takes.clone(), |group| format!("[{takes}](#{group}-settings)"));
            writeln!(out, "| `{name}` | {takes} | {} | {meaning} |", default.unwrap_or_default()).ok();
        }
        out
    }
}

/// The reference page.
pub fn markdown(all: &[Description]) -> String {
    let mut out = "# Components\n\n`pampero components --markdown` prints this page. [Connectors](connectors.md), [Files and formats](formats.md),\n\
                   [Steps and expressions](steps.md) and [Windows and joins](windows.md) say how they behave."
        .to_owned();
    for (heading, kind) in
        [("Spouts", Some(Kind::Spout)), ("Bolts", Some(Kind::Bolt)), ("Shared settings", None)]
    {
        out = format!("{}\n\n## {heading}\n", out.trim_end());
        out.extend(all.iter().filter(|it| it.kind == kind).map(Description::markdown));
    }
    out.trim_end().to_owned()
}
