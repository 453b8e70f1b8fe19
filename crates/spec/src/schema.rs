//! A JSON Schema of topology files, for editors.

use crate::builtins::BUILTINS;
use crate::keys::{OF_EVERY_COMPONENT, TOP_LEVEL};
use crate::times::WatermarkSettings;
use pampero_topology::Kind;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

pub fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().into_generator()
}

fn properties(keys: &[(&str, &str, &str)]) -> Value {
    let property = |&(name, kind, meaning): &(&str, &str, &str)| match kind.contains(' ') {
        true => (name.to_owned(), json!({"enum": Vec::from_iter(kind.split(' ')), "description": meaning})),
        false => (name.to_owned(), json!({"type": kind, "description": meaning})),
    };
    keys.iter().map(property).collect()
}

pub fn json_schema() -> Value {
    let (mut generator, mut top) = (generator(), properties(&TOP_LEVEL));
    for (section, kind) in [("spouts", Kind::Spout), ("bolts", Kind::Bolt)] {
        let (mut keys, mut one_builtin) = (properties(&OF_EVERY_COMPONENT), Vec::new());
        keys["watermarks"] = WatermarkSettings::json_schema(&mut generator).into();
        for builtin in BUILTINS.iter().filter(|builtin| builtin.kind == kind) {
            keys[builtin.name] = (builtin.schema)(&mut generator).into();
            one_builtin.push(json!({"required": [builtin.name]}));
        }
        let mut component = json!({"type": "object", "properties": keys, "additionalProperties": false, "oneOf": one_builtin});
        if kind == Kind::Bolt {
            let meaning = "A component, a map of components to groupings, or a list of either.";
            (component["properties"]["from"], component["required"]) =
                (json!({"description": meaning}), json!(["from"]));
        }
        top[section]["additionalProperties"] = component;
    }
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Pampero topology",
        "type": "object",
        "properties": top,
        "additionalProperties": false,
        "definitions": generator.take_definitions(false),
    });
    loosen(&mut schema);
    schema
}

/// Allows what the YAML reader does: a parameter for any one value, a number for text, and one value for a list.
fn loosen(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    for (key, inner) in keys.iter_mut() {
        match (key.as_str(), inner) {
            ("properties" | "definitions", Value::Object(schemas)) => schemas.values_mut().for_each(loosen),
            ("anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter_mut().for_each(loosen),
            ("items" | "additionalProperties", inner) => loosen(inner),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            _ => {}
        }
    }
    keys.shift_remove("format");
    // A parameter would pass for each of an enum's values.
    if let Some(choices) =
        keys.get("oneOf").filter(|it| it[0].get("type").is_some() || it[0].get("anyOf").is_some()).cloned()
    {
        keys.shift_remove("oneOf");
        keys.insert("anyOf".to_owned(), choices);
    }
    let is = |kind: &str| {
        keys.get("type")
            .is_some_and(|own| own == kind || own.as_array().is_some_and(|all| all.contains(&kind.into())))
    };
    let has_choices = keys.contains_key("enum") || keys.contains_key("const");
    let other = match () {
        _ if has_choices || is("integer") || is("number") || is("boolean") => {
            json!({"type": "string", "pattern": "\\$\\{"})
        }
        _ if is("array") => keys.get("items").cloned().unwrap_or_default(),
        _ if is("string") => return schema["type"] = json!(["string", "number", "boolean", "null"]),
        _ if is("object") && !keys.contains_key("required") => {
            return schema["type"] = json!(["object", "null"]);
        }
        _ => return,
    };
    let notes =
        Vec::from_iter(["description", "default"].into_iter().filter_map(|key| keys.shift_remove_entry(key)));
    *schema =
        Value::from_iter(notes.into_iter().chain([("anyOf".to_owned(), json!([schema.take(), other]))]));
}
