//! A tuple as people are shown it.

use crate::flow::router::within_limits;
use crate::mask_secrets;
use crate::state::key::Key;
use pampero_topology::{Row, Value, ValueRef};

/// About how long a preview is at most, and one text in it.
const MOST_BYTES: usize = 2048;
const TEXT_BYTES: usize = 256;
const BYTES_SHOWN: usize = 32;
const MORE: &str = "\"…\"";

/// A JSON object, with `…` for what is left out and no secrets.
pub fn preview(fields: &[String], values: Row<'_>) -> String {
    let mut json = String::new();
    write_map(&mut json, fields.iter().map(String::as_str).zip(values));
    json
}

/// The same for a record that is one value.
pub fn preview_of(record: &Value) -> String {
    let mut json = String::new();
    if within_limits(&[record]) {
        Key::of_row(&[record]).row().for_each(|value| write_value(&mut json, value));
    }
    json
}

fn write_text(json: &mut String, text: &str) {
    // Cutting first could leave half a secret.
    let text = mask_secrets(text);
    let shown = &text[..text.floor_char_boundary(TEXT_BYTES)];
    let more = if shown.len() < text.len() { "…" } else { "" };
    *json += &serde_json::json!(format!("{shown}{more}")).to_string();
}

fn write_items<T>(
    json: &mut String,
    items: impl Iterator<Item = T>,
    more: &str,
    write: impl Fn(&mut String, T),
) {
    for (at, item) in items.enumerate() {
        json.extend((at > 0).then_some(','));
        if json.len() >= MOST_BYTES {
            return json.push_str(more);
        }
        write(json, item);
    }
}

fn write_map<'a>(json: &mut String, entries: impl Iterator<Item = (&'a str, ValueRef<'a>)>) {
    json.push('{');
    write_items(json, entries, &format!("{MORE}:{MORE}"), |json, (key, value)| {
        write_text(json, key);
        json.push(':');
        write_value(json, value);
    });
    json.push('}');
}

fn write_value(json: &mut String, value: ValueRef<'_>) {
    match value {
        ValueRef::Str(text) => write_text(json, text),
        ValueRef::Bytes(bytes) => {
            let text = String::from_utf8_lossy(bytes);
            let masked = mask_secrets(&text);
            let source = if masked == text { bytes } else { masked.as_bytes() };
            let shown = source[..source.len().min(BYTES_SHOWN)].escape_ascii();
            let more = if source.len() > BYTES_SHOWN { "…" } else { "" };
            write_text(json, &format!("{} bytes: {shown}{more}", bytes.len()));
        }
        ValueRef::List(items) => {
            json.push('[');
            write_items(json, items, MORE, write_value);
            json.push(']');
        }
        ValueRef::Map(entries) => write_map(json, entries),
        ValueRef::Float(number) if !number.is_finite() => write_text(json, &number.to_string()),
        scalar => *json += &scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_topology::{Bytes, Values};

    fn shown(values: impl Values) -> String {
        preview(&["a".to_owned(), "b".to_owned()], Key::of_row(&values).row())
    }

    #[test]
    fn a_preview_is_short_json_whatever_the_tuple() {
        assert_eq!(shown((u64::MAX, "<\"é>")), r#"{"a":18446744073709551615,"b":"<\"é>"}"#);
        assert_eq!(shown((f64::NAN, Bytes(b"a\0"))), r#"{"a":"NaN","b":"2 bytes: a\\x00"}"#);
        let huge = shown((Value::List(vec![Value::from("é".repeat(9999)); 999]), 1));
        assert!(huge.len() < 2 * MOST_BYTES && huge.ends_with(r#"é…","…"],"…":"…"}"#), "{huge}");
        serde_json::from_str::<serde_json::Value>(&huge).unwrap();
    }

    #[test]
    fn a_secret_is_masked_even_where_the_text_is_cut() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "preview-password").unwrap();
        let secret: crate::Secret = format!("file:{}", file.path().display()).parse().unwrap();
        let text = "x".repeat(TEXT_BYTES - 10) + &secret.reveal().unwrap();
        let masked = shown((text.as_str(), Bytes(b"\xffpreview-password")));
        assert!(masked.matches("[secret]").count() == 2 && !masked.contains("preview"), "{masked}");
    }
}
