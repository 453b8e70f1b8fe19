//! Keeps each vehicle's balance, whichever expressways it has used, and answers requests for it.

use pampero::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Time, Timer, Tuple};

#[derive(Default)]
pub struct Accounts {
    /// Only vehicles that have paid have one.
    balances: KeyedState<i64>,
}

impl BasicBolt for Accounts {
    fn declare(&self, declarer: &mut Declarer) {
        // Charges come from many tasks. In time order, a balance holds none from after its request.
        declarer.event_time("time").in_time_order().keeps_state_by(["vid"]).never_blocks();
        declarer.stream("balances", ["time", "result_time", "qid", "balance"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("balances", &mut self.balances);
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.stream() == "charges" {
            let (_, vid, toll): (i64, u32, i64) = input.unpack()?;
            let balance = self.balances.entry([vid]);
            *balance = balance.saturating_add(toll);
        } else {
            // The answer includes the charges of the request's own second, so it is given when that ends.
            let (time, vid, qid): (i64, u32, i64) = input.unpack()?;
            out.set_timer(Time::Event, (vid, qid), time + 1);
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        let (vid, qid): (u32, i64) = timer.unpack()?;
        let time = timer.at - 1;
        out.emit_to("balances", (time, time, qid, self.balances.get([vid]).unwrap_or(&0)))
    }
}
