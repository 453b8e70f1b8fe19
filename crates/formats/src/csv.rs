//! One row of a table.
//!
//! The `csv` crate does not take a quote after a space, as in `a, "b, c"`, and cannot say that a row is
//! still open, which is how a stray quote is kept from swallowing the rest of a file.

use std::borrow::Cow;

/// `None` if the text ends inside quotes.
pub fn split(mut text: &str, delimiter: u8) -> Option<Vec<Cow<'_, str>>> {
    let (delimiter, mut cells) = (char::from(delimiter), Vec::new());
    let is_padding = |letter: char| letter != delimiter && letter.is_whitespace();
    loop {
        text = text.trim_start_matches(is_padding);
        let closing = match text.strip_prefix('"') {
            Some(inside) => Some(closing_quote(inside)? + 1),
            None => None,
        };
        let after = closing.unwrap_or(0);
        let end = text[after..].find(delimiter).map_or(text.len(), |at| after + at);
        let cell = text[..end].trim_end_matches(is_padding);
        cells.push(
            match closing.filter(|closing| closing + 1 == cell.len()).map(|closing| &cell[1..closing]) {
                Some(quoted) if quoted.contains('"') => quoted.replace("\"\"", "\"").into(),
                quoted => quoted.unwrap_or(cell).into(),
            },
        );
        match text.get(end + 1..) {
            Some(rest) => text = rest,
            None => return Some(cells),
        }
    }
}

fn closing_quote(inside: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + inside[from..].find('"')?;
        if !inside[at + 1..].starts_with('"') {
            return Some(at);
        }
        from = at + 2;
    }
}

/// Text that a spreadsheet would run gets an apostrophe before it, which makes it text there.
pub fn write_text(text: &str, delimiter: u8, out: &mut Vec<u8>) {
    let is_formula =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    // A spreadsheet may split at a semicolon or a tab, whatever the delimiter.
    let is_special = |byte: u8| byte == delimiter || b"\"\r\n\t,;".contains(&byte);
    if !is_formula && !text.is_empty() && text.trim() == text && !text.bytes().any(is_special) {
        return out.extend(text.as_bytes());
    }
    out.extend(if is_formula { &b"\"'"[..] } else { b"\"" });
    out.extend(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}
