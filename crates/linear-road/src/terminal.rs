//! Printing that survives a closed pipe, and figures for people.

use indicatif::HumanCount;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// A result, on standard output.
pub fn say(text: impl Display) {
    writeln!(std::io::stdout(), "{text}").ok();
}

/// Anything else, on standard error.
pub fn note(text: impl Display) {
    writeln!(std::io::stderr(), "{text}").ok();
}

pub fn count(number: u64) -> impl Display {
    HumanCount(number)
}

/// Prints the last line of a check, and returns its exit status.
pub fn verdict(has_passed: bool) -> ExitCode {
    say(if has_passed { "PASS" } else { "FAIL" });
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// In Markdown, and aligned, with all but the first column to the right.
pub fn table<const N: usize>(columns: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN).set_header(columns).add_rows(rows);
    table
        .column_iter_mut()
        .skip(1)
        .for_each(|column| column.set_cell_alignment(comfy_table::CellAlignment::Right));
    table.to_string()
}
