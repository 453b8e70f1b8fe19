//! Logs and counts the lines that the spout could not use.

use pampero::{BasicBolt, BasicOutput, Declarer, Result, States, Tuple, anyhow};

#[derive(Default)]
pub struct Rejects {
    count: u64,
}

impl BasicBolt for Rejects {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["line", "reason"]);
    }

    fn state(&mut self, states: &mut States) {
        states.per_task("count", &mut self.count, |count, other| *count += other);
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let (line, reason): (u64, &str) = input.unpack()?;
        tracing::warn!("line {line} is skipped: {reason}");
        self.count += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput) -> Result<()> {
        if self.count > 0 {
            out.report(anyhow!("lines skipped as malformed or out of order: {}", self.count));
        }
        Ok(())
    }
}
