use crate::parts::*;
use pampero::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

#[test]
fn no_more_trees_are_pending_than_the_limit() {
    let (numbers, pending) = (Numbers::up_to(2000), Notes::new());
    let mut topology = numbers.topology();
    let (spout, notes) = (numbers.clone(), pending.clone());
    let sink = step(move |input, out, _| {
        notes.add(input.get::<usize>("n")? + 1 - spout.outcomes.all().len());
        out.ack(input);
        Ok(())
    });
    topology.max_pending(7).bolt("sink", sink).shuffle("numbers");
    run(topology);
    assert!(pending.all().into_iter().max().unwrap() <= 7);
}

/// The most kilobyte tuples that were ever between a bolt that emits `per_input` of them for each
/// of `inputs`, and a sink that takes its time. Nothing is tracked, so only credit holds them back.
fn most_queued(inputs: u64, per_input: u64) -> u64 {
    let (emitted, most) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let mut topology = Numbers::up_to(inputs).topology();
    let counter = emitted.clone();
    let flood = step(move |input, out, _| {
        for _ in 0..per_input {
            out.emit(&input, [Bytes(&[0; 1000])])?;
            counter.fetch_add(1, SeqCst);
        }
        Ok(())
    });
    let (peak, mut taken) = (most.clone(), 0);
    let slow = step(move |_, _, _| {
        taken += 1;
        peak.fetch_max(emitted.load(SeqCst).saturating_sub(taken), SeqCst);
        if taken % 100 == 0 {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    });
    topology.guarantee(Guarantee::AtMostOnce).bolt("flood", flood).shuffle("numbers");
    topology.bolt("slow", slow).shuffle("flood");
    assert_eq!(run(topology).figures("slow").executed, inputs * per_input);
    most.load(SeqCst)
}

#[test]
fn a_slow_bolt_holds_its_sender_back() {
    assert!(most_queued(20_000, 1) < 700);
}

#[test]
fn one_call_that_emits_a_great_deal_waits_for_credit() {
    assert!(most_queued(1, 20_000) < 1200);
}

#[test]
fn a_stuck_bolt_slows_only_what_feeds_it() {
    let (seen, mut topology) = (Notes::new(), Numbers::up_to(5000).topology());
    topology.spout("other", || Numbers::up_to(5000));
    let free = seen.clone();
    let stuck = step(move |input, out, _| {
        if input.get::<u64>("n")? == 0 {
            wait_until(|| free.all().len() == 5000);
        }
        out.ack(input);
        Ok(())
    });
    // The two `Pass` tasks share a thread.
    topology.bolt("to-stuck", || components::Pass).shuffle("numbers");
    topology.bolt("to-free", || components::Pass).shuffle("other");
    topology.bolt("stuck", stuck).shuffle("to-stuck");
    topology.bolt("free", recorder(&seen)).shuffle("to-free");
    let run = run(topology);
    assert_eq!((run.errors(), run.figures("stuck").acked), (&[][..], 5000));
}

#[test]
fn a_thousand_tasks_fit_in_one_worker() {
    let (seen, mut topology) = (Notes::new(), Numbers::up_to(3000).topology());
    topology.bolt("spread", || components::Pass).parallelism(2).tasks(900).shuffle("numbers");
    topology.bolt("sink", recorder(&seen)).parallelism(4).tasks(100).fields("spread", ["n"]);
    run(topology);
    assert_eq!(seen.sorted().into_iter().map(|(n, _)| n).collect::<Vec<_>>(), Vec::from_iter(0..3000));
}
