//! Bytes as text.

use schemars::JsonSchema;
use serde::Deserialize;
use std::borrow::Cow;

/// The name of a character encoding.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Encoding(pub &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).map(Self);
        known.ok_or_else(|| format!("unknown encoding `{name}`; examples are `utf-16le` and `shift_jis`"))
    }
}

/// Bytes that are not UTF-8 are read as Windows-1252, and only then is the result owned.
#[inline]
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    let fallback = |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0;
    std::str::from_utf8(bytes).map_or_else(fallback, Cow::Borrowed)
}
