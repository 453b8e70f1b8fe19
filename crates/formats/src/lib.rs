//! Records as text, with no I/O.
//!
//! [`Parsing`] is what a user says of a source, and makes a [`Decoder`]. A file's first lines settle what
//! that leaves open (`sniff`). [`Encoder`] and [`Template`] go the other way.

mod cell;
mod csv;
mod decoder;
mod encoder;
mod json;
mod named;
mod number;
mod parsing;
mod scan;
mod sniff;
mod span;
mod template;
mod text;
mod time;

pub use decoder::{Borrowed, Decoder};
pub use encoder::{Encoder, Format};
pub use named::Named;
pub use parsing::{ParseSettings, Parsing};
pub use scan::{ascii_words, is_lower_case_ascii};
pub use span::Span;
pub use template::{Escape, Template};
pub use text::{Encoding, to_text};
pub use time::millis_of;
