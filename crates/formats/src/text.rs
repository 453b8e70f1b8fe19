//! Bytes as text.

use crate::scan;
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
#[allow(unsafe_code)]
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    if !scan::any(bytes, |lanes| scan::within(lanes, 0x80, 0xff)) {
        // SAFETY: ASCII is UTF-8.
        return Cow::Borrowed(unsafe { std::str::from_utf8_unchecked(bytes) });
    }
    let fallback = |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0;
    std::str::from_utf8(bytes).map_or_else(fallback, Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_byte_is_found_at_any_place_and_length() {
        for (len, at) in (1..100).flat_map(|len| (0..len).map(move |at| (len, at))) {
            let mut bytes = vec![0x7f; len];
            assert!(matches!(to_text(&bytes), Cow::Borrowed(_)));
            bytes[at] = 0x80;
            assert_eq!(to_text(&bytes).find('€'), Some(at));
        }
    }
}
