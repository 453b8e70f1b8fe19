use crate::parts::*;
use pampero::FailCause::{Rejected, TimedOut};
use pampero::testing::TopologyTest;
use pampero::*;
use std::time::Duration;

fn rejecting_two(numbers: &Numbers) -> TopologyBuilder {
    let mut topology = numbers.topology();
    let picky = step(|input, out, _| {
        ensure!(input.get::<u64>("n")? != 2, "two will not do");
        out.ack(input);
        Ok(())
    });
    topology.bolt("pass", || components::Pass).shuffle("numbers");
    topology.max_tries(3).bolt("picky", picky).shuffle("pass");
    topology
}

#[test]
fn a_tuple_out_of_tries_goes_to_the_dead_letters_whole_and_with_its_error() {
    let numbers = Numbers::up_to(5);
    let mut topology = rejecting_two(&numbers);
    topology.spout("quiet", || Numbers::up_to(0));
    let run = TopologyTest::new(topology).capture(DEAD_LETTERS).run().unwrap();
    let tuple = Value::Map(vec![("n".to_owned(), 2.into())]);
    assert_eq!(
        run.tuples(DEAD_LETTERS),
        [values!["numbers", "default", tuple, "picky", "two will not do", 3]]
    );
    assert_eq!(numbers.outcomes_of(2), [Some(Rejected), Some(Rejected), Some(Rejected), None]);
    assert_eq!((run.figures("numbers").dead_lettered, run.figures("numbers").acked), (1, 5));
}

#[test]
fn a_dead_letter_is_retried_and_its_tuple_is_acked_only_once_it_is_stored() {
    let (numbers, outcomes_seen, mut refusals) = (Numbers::up_to(3), Notes::new(), 5);
    let (mut topology, spout, seen) = (rejecting_two(&numbers), numbers.clone(), outcomes_seen.clone());
    let store = step(move |input, out, _| {
        seen.add(spout.outcomes_of(2).len());
        refusals -= 1;
        ensure!(refusals < 0, "no room");
        assert_eq!(input.get::<&str>("error")?, "two will not do");
        out.ack(input);
        Ok(())
    });
    topology.bolt("store", store).shuffle(DEAD_LETTERS);
    run(topology);
    assert_eq!((outcomes_seen.all(), numbers.outcomes_of(2).pop()), (vec![3; 6], Some(None)));
}

#[test]
fn with_no_reader_of_dead_letters_a_tuple_is_retried_and_an_error_says_so() {
    let (mut topology, mut tries) = (Numbers::up_to(1).topology(), 0);
    let slow_to_accept = step(move |input, out, _| {
        tries += 1;
        if tries < 5 {
            out.fail_with(input, anyhow!("not yet"))
        } else {
            out.ack(input)
        }
        Ok(())
    });
    topology.max_tries(2).bolt("picky", slow_to_accept).shuffle("numbers");
    let run = run(topology);
    let stuck = run.errors().iter().find(|error| error.component == "numbers").unwrap();
    assert!(
        stuck.message.contains("retried for ever: `picky` rejects it (not yet)") && stuck.count == 3,
        "{stuck:?}"
    );
}

#[test]
fn a_timeout_is_no_try() {
    let (numbers, mut forgotten) = (Numbers::up_to(1), 0);
    let mut topology = numbers.topology();
    let forgetful = step(move |input, out, _| {
        forgotten += 1;
        if forgotten > 2 {
            out.ack(input);
        }
        Ok(())
    });
    topology.max_tries(1).timeout(Duration::from_millis(100)).bolt("sink", forgetful).shuffle("numbers");
    let run = TopologyTest::new(topology).capture(DEAD_LETTERS).run().unwrap();
    assert!(run.tuples(DEAD_LETTERS).is_empty() && numbers.outcomes_of(0)[..2] == [Some(TimedOut); 2]);
}
