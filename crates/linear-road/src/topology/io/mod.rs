//! How records come in and lines go out. None of the benchmark's definitions is here.

mod messages;
mod reader;
mod record;
mod rejects;
mod socket;
mod spout;
mod streams;

pub use messages::Messages;
pub use reader::can_rewind;
pub use rejects::Rejects;
pub use socket::WriteSocket;
pub use spout::Records;
