use crate::parts::*;
use pampero::testing::TopologyTest;
use pampero::*;
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(2);

#[test]
fn an_outage_longer_than_the_timeout_fails_and_repeats_nothing() {
    assert_eq!(stored_through_an_outage(|sink| sink.shuffle("pass")), Vec::from_iter(0..3000));
}

#[test]
fn nor_does_that_of_one_task_which_no_tuple_can_get_round() {
    assert_eq!(stored_through_an_outage(|sink| sink.parallelism(2).fields("pass", ["n"])).len(), 3000);
}

fn stored_through_an_outage(subscribe: fn(BoltSetup) -> BoltSetup) -> Vec<u64> {
    let (numbers, stored, mut down_since) = (Numbers::up_to(3000), Notes::new(), None);
    let (mut topology, database) = (numbers.topology(), stored.clone());
    let sink = step(move |input, out, _| {
        let n: u64 = input.get("n")?;
        ensure!(
            n != 700 || down_since.get_or_insert_with(Instant::now).elapsed() > TIMEOUT * 3 / 2,
            Unavailable::new("it is down")
        );
        database.add(n);
        out.ack(input);
        Ok(())
    });
    topology.bolt("pass", || components::Pass).shuffle("numbers");
    subscribe(topology.timeout(TIMEOUT).max_tries(1).bolt("sink", sink));
    let run = TopologyTest::new(topology).capture(DEAD_LETTERS).run().unwrap();
    assert_eq!(
        (run.figures("numbers").failed, run.figures("sink").executed, run.tuples(DEAD_LETTERS).len()),
        (0, 3000, 0)
    );
    stored.all()
}

#[test]
fn an_outage_after_an_emit_replays_the_tuple_and_is_no_try() {
    let (numbers, mut failures) = (Numbers::up_to(1), 3);
    let mut topology = numbers.topology();
    let relay = step(move |input, out, _| {
        out.emit(&input, input.values())?;
        failures -= 1;
        ensure!(failures < 0, Unavailable::new("it is down"));
        out.ack(input);
        Ok(())
    });
    topology.max_tries(1).bolt("relay", relay).shuffle("numbers");
    let run = TopologyTest::new(topology).capture("relay").capture(DEAD_LETTERS).run().unwrap();
    let unavailable = Some(FailCause::Unavailable);
    assert_eq!(
        (numbers.outcomes_of(0), run.tuples(DEAD_LETTERS).len()),
        (vec![unavailable, unavailable, unavailable, None], 0)
    );
}

#[test]
fn a_slow_bolt_causes_no_timeouts() {
    let mut topology = Numbers::up_to(1000).topology();
    let slow = step(|input, out, _| {
        std::thread::sleep(Duration::from_millis(5));
        out.ack(input);
        Ok(())
    });
    topology.bolt("pass", || components::Pass).shuffle("numbers");
    topology.timeout(TIMEOUT * 2).bolt("slow", slow).shuffle("pass");
    assert_eq!(run(topology).figures("numbers").failed, 0);
}

#[test]
fn spout_tasks_that_share_an_executor_time_out_no_sooner_than_the_timeout() {
    let (numbers, timeout, began, replayed) =
        (Numbers::up_to(1), Duration::from_millis(400), Instant::now(), Notes::new());
    let (mut topology, notes, mut seen) = (TopologyBuilder::new("test"), replayed.clone(), Vec::new());
    let forgets_first = step(move |input, out, _| {
        if seen.contains(&input.source_task()) {
            notes.add(began.elapsed());
            out.ack(input);
        } else {
            seen.push(input.source_task());
        }
        Ok(())
    });
    topology.timeout(timeout).spout("numbers", move || numbers.clone()).tasks(8);
    topology.bolt("sink", forgets_first).shuffle("numbers");
    run(topology);
    assert!(replayed.all().len() >= 8 && replayed.sorted()[0] >= timeout);
}
