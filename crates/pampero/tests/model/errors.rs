use crate::parts::*;
use pampero::testing::{BoltTest, Outcome, TopologyTest};
use pampero::*;
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// Panics on 1 and errs on 2, the first time only. It shares its thread with other tasks.
#[derive(Default)]
struct Flaky(HashSet<u64>);

impl BasicBolt for Flaky {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let n = input.get("n")?;
        match (n, self.0.insert(n)) {
            (1, true) => panic!("one is too many"),
            (2, true) => bail!("two will not do"),
            _ => out.emit([n]),
        }
    }
}

#[test]
fn an_error_or_panic_fails_its_tuple_and_the_tasks_carry_on() {
    let mut topology = Numbers::up_to(4).topology();
    topology.bolt("flaky", Flaky::default).shuffle("numbers");
    topology.bolt("pass", || components::Pass).shuffle("flaky");
    let run = TopologyTest::new(topology).capture("pass").run().unwrap();
    assert_eq!(run.tuples("pass").len(), 4);
    assert_eq!((run.figures("flaky").failed, run.figures("flaky").errors), (2, 2));
    let messages: Vec<&str> = run.errors().iter().map(|error| error.message.as_str()).collect();
    assert!(
        messages[0].starts_with("panicked at ")
            && messages[0].contains("errors.rs:")
            && messages[0].ends_with("one is too many")
    );
    assert_eq!(messages[1], "two will not do");
}

struct Stumbles(u32);

impl Spout for Stumbles {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.0 += 1;
        match self.0 {
            1 => panic!("stumbled"),
            2 => bail!("slipped"),
            _ => out.emit_with_id(1, [self.0]).map(|()| Next::Done),
        }
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        panic!("in ack")
    }

    fn close(&mut self) -> Result<()> {
        panic!("in close")
    }
}

#[test]
fn a_spout_is_called_again_after_an_error_or_panic() {
    let mut topology = TopologyBuilder::new("test");
    topology.spout("spout", || Stumbles(0));
    let run = TopologyTest::new(topology).capture("spout").run().unwrap();
    assert_eq!((run.tuples("spout"), run.figures("spout").errors), (&[values![3]][..], 4));
}

/// Waits and fails by turns, as one does that connects in the background.
struct Reconnects(u32);

impl Spout for Reconnects {
    fn declare(&self, _: &mut Declarer) {}

    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        self.0 += 1;
        match self.0 {
            11.. => Ok(Next::Done),
            call if call % 2 == 0 => bail!("refused"),
            _ => Ok(Next::After(Duration::ZERO)),
        }
    }
}

#[test]
fn a_spouts_back_off_grows_until_it_emits() {
    let (mut topology, began) = (TopologyBuilder::new("test"), Instant::now());
    topology.spout("spout", || Reconnects(0));
    assert_eq!(run(topology).figures("spout").errors, 5);
    assert!(began.elapsed() >= Duration::from_millis(10 + 20 + 40 + 80 + 160));
}

#[test]
fn a_wrong_emit_or_read_says_what_is_wrong() {
    fn too_deep() -> Value {
        (0..65).fold(Value::Null, |inner, _| Value::List(vec![inner]))
    }
    type Mistake = fn(&Tuple, &mut BoltOutput) -> Result<()>;
    let cases: [(Mistake, &str); 9] = [
        (
            |input, out| out.emit(input, (1, 2)),
            "emitted 2 values on the stream `default`, whose fields are [n]",
        ),
        (
            |input, out| out.emit_to("sdie", input, [1]),
            "emitted on an unknown stream `sdie`; did you mean `side`?",
        ),
        (
            |input, out| out.emit_to("chosen", input, [1]),
            "the stream `chosen` is direct, so an emit has to name a task",
        ),
        (
            |input, out| out.emit_to(("side", 3), input, [1]),
            "an emit named a task, but the stream `side` is not direct",
        ),
        (
            |input, out| out.emit_to(("chosen", 9), input, [1]),
            "emitted to task 9, which does not read that stream",
        ),
        (|input, out| out.emit(input, [too_deep()]), "emitted values nested deeper than the limit of 64"),
        (
            |input, out| out.emit(input, [Bytes(&vec![0; 17 << 20])]),
            "emitted a tuple larger than the limit of 16 MiB",
        ),
        (
            |input, _| input.get::<u8>("number").map(drop),
            "the field `number` is -1, not an integer that fits u8",
        ),
        (|input, _| input.get::<i64>("numbr").map(drop), "unknown field `numbr`; did you mean `number`?"),
    ];
    for (mistake, message) in cases {
        let mut bolt = BoltTest::open(step(move |input, out, _| mistake(&input, out))(), ["number"]).unwrap();
        let input = bolt.send([-1]);
        assert_eq!(
            (bolt.errors(), bolt.outcome(input), bolt.emitted()),
            (vec![message.to_owned()], Outcome::Failed, vec![])
        );
    }
}

#[test]
fn unpack_reads_the_first_fields_and_names_one_that_does_not_fit() {
    let reorder = step(|input, out, _| {
        let (small, word, large, missing): (u8, &str, u64, Option<i64>) = input.unpack()?;
        out.ack(input);
        ensure!((small, word, large, missing) == (7, "wind", u64::MAX, None), "other values");
        Ok(())
    });
    let mut bolt = BoltTest::open(reorder(), ["small", "word", "large", "missing", "spare"]).unwrap();
    let right = bolt.send((7, "wind", u64::MAX, None::<i64>, 0.5));
    bolt.send((256, "wind", 0, 0, 0));
    bolt.send((7, "wind", -1, 0, 0));
    assert_eq!(bolt.outcome(right), Outcome::Acked);
    let errors = bolt.errors();
    assert_eq!(errors.len(), 2, "{errors:?}");
    assert!(errors[0].starts_with("the field `small` is 256, not"), "{errors:?}");
    assert!(errors[1].starts_with("the field `large` is -1, not"), "{errors:?}");

    let mut short = BoltTest::open(reorder(), ["small"]).unwrap();
    let input = short.send([7]);
    assert_eq!(short.outcome(input), Outcome::Failed);
}

#[test]
fn an_error_after_the_ack_leaves_the_tuple_acked() {
    let late = step(|input, out, _| {
        out.ack(input);
        bail!("too late")
    });
    let mut bolt = BoltTest::open(late(), ["n"]).unwrap();
    let input = bolt.send([1]);
    assert_eq!((bolt.outcome(input), bolt.errors()), (Outcome::Acked, vec!["too late".to_owned()]));
}

#[test]
fn a_panic_in_a_custom_grouping_fails_the_tuple_being_routed() {
    let (seen, mut topology, mut first) = (Notes::new(), Numbers::up_to(1).topology(), true);
    topology.bolt("pass", || components::Pass).shuffle("numbers");
    topology.bolt("sink", recorder(&seen)).custom("pass", move |_, tasks, chosen| {
        assert!(!std::mem::take(&mut first), "no task");
        chosen.push(tasks[0]);
    });
    assert!(run(topology).errors()[0].message.starts_with("in a custom grouping: panicked"));
    assert_eq!(seen.all(), [(0, 0)]);
}
