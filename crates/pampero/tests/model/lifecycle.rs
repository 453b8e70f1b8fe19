use crate::parts::*;
use pampero::testing::TopologyTest;
use pampero::*;
use std::sync::mpsc;
use std::time::Duration;

/// Holds its inputs, and emits their sum when its input ends or on a tick.
struct Sum {
    held: Vec<Handle>,
    sum: u64,
    calls: Notes<&'static str>,
}

fn sum(calls: &Notes<&'static str>) -> impl Fn() -> Sum + use<> {
    let calls = calls.clone();
    move || Sum { held: Vec::new(), sum: 0, calls: calls.clone() }
}

impl Sum {
    fn release(&mut self, call: &'static str, out: &mut BoltOutput) -> Result<()> {
        self.calls.add(call);
        if !self.held.is_empty() {
            out.emit(&self.held, [std::mem::take(&mut self.sum)])?;
            self.held.drain(..).for_each(|input| out.ack(input));
        }
        Ok(())
    }
}

impl Bolt for Sum {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        self.calls.add("open");
        Ok(())
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        self.sum += input.get::<u64>("n")?;
        self.held.push(out.hold(input));
        Ok(())
    }

    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.release("tick", out)
    }

    fn finish(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.release("finish", out)
    }

    fn close(&mut self) -> Result<()> {
        self.calls.add("close");
        Ok(())
    }
}

#[test]
fn the_end_of_input_passes_through_each_stage_after_all_its_tuples() {
    let (calls, mut topology) = (Notes::new(), Numbers::up_to(101).topology());
    topology.bolt("partial", sum(&Notes::new())).parallelism(3).shuffle("numbers");
    topology.bolt("total", sum(&calls)).global("partial");
    let run = TopologyTest::new(topology).capture("total").run().unwrap();
    assert_eq!((run.tuples("total"), calls.all()), (&[values![5050]][..], vec!["open", "finish", "close"]));
}

#[test]
fn a_replay_after_the_end_of_input_is_finished_again() {
    let (calls, mut topology, mut first) = (Notes::new(), Numbers::up_to(1).topology(), true);
    let rejects_once = step(move |input, out, _| {
        ensure!(!std::mem::take(&mut first), "not yet");
        out.ack(input);
        Ok(())
    });
    topology.bolt("total", sum(&calls)).global("numbers");
    topology.bolt("sink", rejects_once).global("total");
    assert_eq!(run(topology).figures("numbers").acked, 1);
    assert_eq!(calls.all(), ["open", "finish", "finish", "close"]);
}

#[test]
fn ticks_release_what_a_bolt_holds() {
    let (calls, mut topology) = (Notes::new(), Numbers::up_to(10).topology());
    topology.max_pending(2).bolt("total", sum(&calls)).global("numbers").tick(Duration::from_millis(5));
    assert_eq!(run(topology).figures("numbers").acked, 10);
    assert!(calls.all().iter().filter(|call| **call == "tick").count() >= 5);
}

/// Sleeps for an hour unless its thread wakes it.
#[derive(Default)]
struct Woken(Option<mpsc::Receiver<u64>>);

impl Spout for Woken {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (waker, (send, receive)) = (context.waker(), mpsc::channel());
        self.0 = Some(receive);
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            send.send(7).unwrap();
            waker.wake();
        });
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        match self.0.as_ref().unwrap().try_recv() {
            Ok(n) => out.emit([n]).map(|()| Next::Done),
            Err(_) => Ok(Next::After(Duration::from_secs(3600))),
        }
    }
}

#[test]
fn a_waker_cuts_a_spouts_wait_short() {
    let mut topology = TopologyBuilder::new("test");
    topology.spout("spout", Woken::default);
    assert_eq!(TopologyTest::new(topology).capture("spout").run().unwrap().tuples("spout"), [values![7]]);
}

/// A sink whose first flushes fail.
struct Outage {
    failures_left: u32,
    held: Vec<Handle>,
    down: bool,
}

impl Bolt for Outage {
    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        ensure!(!self.down, "got a tuple during the outage");
        self.held.push(out.hold(input));
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.down = self.failures_left > 0;
        self.failures_left = self.failures_left.saturating_sub(1);
        ensure!(!self.down, "the database is down");
        self.held.drain(..).for_each(|input| out.ack(input));
        Ok(())
    }
}

#[test]
fn a_failing_flush_pauses_the_input_and_fails_no_tuple() {
    let mut topology = Numbers::up_to(500).topology();
    topology.bolt("sink", || Outage { failures_left: 4, held: Vec::new(), down: false }).shuffle("numbers");
    let run = run(topology);
    assert_eq!(
        (run.figures("numbers").acked, run.figures("numbers").failed, run.figures("sink").errors),
        (500, 0, 4)
    );
}

#[test]
fn a_task_that_cannot_open_is_named_and_the_others_are_closed() {
    let (calls, mut topology) = (Notes::new(), TopologyBuilder::new("test"));
    let opened = calls.clone();
    topology.spout("lines", move || {
        // Only on the task's own thread, which is named after it.
        wait_until(|| std::thread::current().name() != Some("lines") || !opened.all().is_empty());
        components::ReadFile::new("/no/such/file")
    });
    topology.bolt("total", sum(&calls)).global("lines");
    let error = TopologyTest::new(topology).run().unwrap_err().to_string();
    assert!(error.starts_with("`lines` cannot start: cannot read /no/such/file"), "{error}");
    assert_eq!(calls.all(), ["open", "close"]);
}
