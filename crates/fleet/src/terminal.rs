//! Printing that survives a closed pipe.

use std::fmt::Display;
use std::io::Write;

/// A result, on standard output.
pub fn say(text: impl Display) {
    writeln!(std::io::stdout(), "{text}").ok();
}

/// Anything else, on standard error.
pub fn note(text: impl Display) {
    writeln!(std::io::stderr(), "{text}").ok();
}
