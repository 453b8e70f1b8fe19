//! Writes each answer as a line: its type and its fields, with Emit after Time.

use crate::fields;
use pampero::{BasicBolt, BasicOutput, Declarer, Result, Tuple, ValueRef, bail};

#[derive(Default)]
pub struct Answers {
    /// When second 0 was by the wall clock.
    start_ms: Option<i64>,
    line: Vec<u8>,
}

impl Answers {
    /// The second of output. Input that comes faster than real time is answered in its own second.
    fn emit_time(&self, time: i64, now_ms: i64) -> i64 {
        self.start_ms.map_or(time, |start_ms| time.max((now_ms - start_ms) / 1000))
    }
}

impl BasicBolt for Answers {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["time"]).fields(["line"]).never_blocks();
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (kind, time_field) = match input.stream() {
            "notifications" => (b'0', 1),
            "alerts" => (b'1', 0),
            "balances" => (b'2', 0),
            "expenditures" => (b'3', 0),
            "travel-times" => (b'4', 0),
            "clock" => {
                let (time, read_ms): (i64, i64) = input.unpack()?;
                self.start_ms = Some(read_ms - time * 1000);
                return Ok(());
            }
            other => bail!("`{other}` is not a stream of answers"),
        };
        self.line.clear();
        self.line.extend([kind, b',']);
        for (field, value) in input.values().enumerate() {
            let ValueRef::Int(value) = value else { bail!("an answer holds {value}, which is no integer") };
            fields::push(&mut self.line, value);
            if field == time_field {
                let emit = self.emit_time(value, out.now());
                fields::push(&mut self.line, emit);
            }
        }
        self.line.pop();
        out.emit([str::from_utf8(&self.line)?])
    }
}
