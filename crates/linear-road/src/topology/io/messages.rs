//! Takes the spout's place when the records come from Kafka, each message a line or several.

use super::reader::{Chunk, Place};
use super::streams::{self, Emit};
use pampero::{
    BasicBolt, BasicOutput, Declarer, InvalidInput, Result, States, Tuple, ValueRef, Values, ensure,
};

#[derive(Default)]
pub struct Messages {
    place: Place,
    has_started_the_clock: bool,
}

impl Emit for BasicOutput<'_> {
    fn send(&mut self, stream: &str, values: impl Values) -> Result<()> {
        self.emit_to(stream, values)
    }
}

impl BasicBolt for Messages {
    fn declare(&self, declarer: &mut Declarer) {
        streams::declare(declarer.reads(["value", "partition"]).single_task("it reads one stream in order"));
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.per_task("place", &mut self.place, |_, _| ());
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let why = "records have to come in order, so their topic has to have one partition";
        ensure!(input.get::<i64>("partition")? == 0, InvalidInput::new(why));
        let text = match input.get("value")? {
            ValueRef::Str(text) => text.as_bytes(),
            ValueRef::Bytes(bytes) => bytes,
            _ => return Ok(()),
        };
        let chunk = Chunk::of_text(self.place, text);
        streams::emit(&chunk, &mut self.has_started_the_clock, out)?;
        out.advance_watermark(chunk.end.time);
        self.place = chunk.end;
        Ok(())
    }
}
