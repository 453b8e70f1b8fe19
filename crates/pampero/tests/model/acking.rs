use crate::parts::*;
use pampero::FailCause::{Rejected, TimedOut};
use pampero::testing::{BoltTest, Outcome};
use pampero::*;
use std::time::{Duration, Instant};

/// Does `trouble` to the first tuple whose `n` is `victim`, and acks the rest.
fn once(
    victim: u64,
    trouble: fn(Tuple, &mut BoltOutput),
) -> impl FnMut(Tuple, &mut BoltOutput, &Context) -> Result<()> + Clone {
    let mut done = false;
    move |input, out, _| {
        if input.get::<u64>("n")? == victim && !std::mem::replace(&mut done, true) {
            trouble(input, out);
        } else {
            out.ack(input);
        }
        Ok(())
    }
}

fn reject(input: Tuple, out: &mut BoltOutput) {
    out.fail(input);
}

#[test]
fn a_spout_hears_of_a_tree_only_when_every_leaf_is_acked() {
    let (numbers, leaves) = (Numbers::up_to(200), Notes::new());
    let mut topology = numbers.topology();
    let fan_out = step(|input, out, _| {
        (0..5).try_for_each(|_| out.emit(&input, input.values()))?;
        out.ack(input);
        Ok(())
    });
    let (spout, early) = (numbers.clone(), leaves.clone());
    let leaf = step(move |input, out, _| {
        early.add(!spout.outcomes_of(input.get("n")?).is_empty());
        out.ack(input);
        Ok(())
    });
    topology.bolt("fan", fan_out).parallelism(2).shuffle("numbers");
    topology.bolt("leaf", leaf).parallelism(3).all("fan");
    run(topology);
    assert_eq!(leaves.all(), [false; 200 * 5 * 3]);
    assert!((0..200).all(|id| numbers.outcomes_of(id) == [None]));
}

#[test]
fn a_failure_downstream_replays_only_its_own_tree() {
    let numbers = Numbers::up_to(10);
    let mut topology = numbers.topology();
    topology.bolt("pass", || components::Pass).shuffle("numbers");
    topology.bolt("sink", step(once(4, reject))).shuffle("pass");
    let figures = run(topology).figures("numbers");
    assert_eq!((numbers.outcomes_of(4), numbers.outcomes_of(5)), (vec![Some(Rejected), None], vec![None]));
    assert_eq!((figures.emitted, figures.acked, figures.failed, figures.pending), (11, 10, 1, 0));
}

#[test]
fn a_spout_can_keep_replay_to_itself() {
    let numbers = Numbers { on_fail: OnFail::Forget, ..Numbers::up_to(3) };
    let mut topology = numbers.topology();
    topology.bolt("sink", step(once(1, reject))).shuffle("numbers");
    assert_eq!(run(topology).figures("sink").executed, 3);
    assert_eq!(numbers.outcomes_of(1), [Some(Rejected)]);
}

/// Emits the sum of each two inputs, anchored to both.
#[derive(Default)]
struct Pairs(Option<(u64, Handle)>);

impl Bolt for Pairs {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        let n: u64 = input.get("n")?;
        match self.0.take() {
            None => self.0 = Some((n, out.hold(input))),
            Some((first, held)) => {
                out.emit((&held, &input), [first + n])?;
                out.ack(held);
                out.ack(input);
            }
        }
        Ok(())
    }
}

#[test]
fn a_tuple_with_two_anchors_fails_both_trees() {
    let numbers = Numbers::up_to(4);
    let mut topology = numbers.topology();
    topology.bolt("pairs", Pairs::default).shuffle("numbers");
    topology.bolt("sink", step(once(2 + 3, reject))).shuffle("pairs");
    run(topology);
    let expected = [vec![None], vec![None], vec![Some(Rejected), None], vec![Some(Rejected), None]];
    assert_eq!([0, 1, 2, 3].map(|id| numbers.outcomes_of(id)), expected);
}

#[test]
fn a_tree_that_forks_and_joins_again_still_completes() {
    let numbers = Numbers::up_to(1);
    let mut topology = numbers.topology();
    topology.bolt("left", || components::Pass).shuffle("numbers");
    topology.bolt("right", || components::Pass).shuffle("numbers");
    topology.bolt("join", Pairs::default).shuffle("left").shuffle("right");
    topology.bolt("onward", || components::Pass).shuffle("join");
    topology.bolt("sink", step(once(0, reject))).shuffle("onward");
    run(topology);
    assert_eq!(numbers.outcomes_of(0), [Some(Rejected), None]);
}

#[test]
fn the_bolt_harness_shows_anchors_and_outcomes() {
    let mut pairs = BoltTest::open(Pairs::default(), ["n"]).unwrap();
    let first = pairs.send([20]);
    assert_eq!((pairs.outcome(first), pairs.emitted()), (Outcome::Pending, vec![]));
    let second = pairs.send([22]);
    let emitted = pairs.emitted().remove(0);
    assert_eq!((emitted.values, emitted.anchors), (values![42], vec![first, second]));
    assert_eq!([first, second].map(|input| pairs.outcome(input)), [Outcome::Acked; 2]);
}

#[test]
fn an_unanchored_tuple_fails_nothing() {
    let numbers = Numbers::up_to(2);
    let mut topology = numbers.topology();
    let detach = step(|input, out, _| {
        out.emit(Unanchored, input.values())?;
        out.ack(input);
        Ok(())
    });
    topology.bolt("detach", detach).shuffle("numbers");
    topology.bolt("sink", step(once(1, reject))).shuffle("detach");
    assert_eq!(run(topology).figures("sink").failed, 1);
    assert_eq!(numbers.outcomes_of(1), [None]);
}

#[test]
fn a_forgotten_tuple_times_out_no_sooner_than_the_timeout() {
    let (numbers, timeout, began) = (Numbers::up_to(1), Duration::from_millis(300), Instant::now());
    let mut topology = numbers.topology();
    topology.timeout(timeout).bolt("sink", step(once(0, |_, _| {}))).shuffle("numbers");
    let run = run(topology);
    assert!(began.elapsed() >= timeout);
    assert_eq!(numbers.outcomes_of(0)[0], Some(TimedOut));
    assert!(run.errors()[0].message.contains("not acked, failed or held"));
}

#[test]
fn resetting_the_timeout_keeps_a_slow_tree_alive() {
    let (numbers, timeout) = (Numbers::up_to(1), Duration::from_secs(2));
    let mut topology = numbers.topology();
    let slow = step(move |input, out, _| {
        for _ in 0..60 {
            out.reset_timeout(&input);
            std::thread::sleep(timeout / 40);
        }
        out.ack(input);
        Ok(())
    });
    topology.timeout(timeout).bolt("sink", slow).shuffle("numbers");
    run(topology);
    assert_eq!(numbers.outcomes_of(0), [None]);
}

#[test]
fn at_most_once_acks_at_once_and_replays_nothing() {
    let numbers = Numbers::up_to(5);
    let mut topology = numbers.topology();
    topology.guarantee(Guarantee::AtMostOnce).bolt("sink", step(once(2, reject))).shuffle("numbers");
    assert_eq!(run(topology).figures("sink").executed, 5);
    assert!((0..5).all(|id| numbers.outcomes_of(id) == [None]));
}

#[test]
fn a_tuple_that_nobody_reads_is_acked() {
    let numbers = Numbers::up_to(3000);
    assert_eq!(run(numbers.topology()).figures("numbers").acked, 3000);
}
