use crate::parts::*;
use pampero::*;
use std::collections::{BTreeMap, BTreeSet};

/// Sends `key(n)` for `count` numbers to four tasks, and returns each value with its task.
fn deal(
    count: u64,
    key: fn(u64) -> u64,
    subscribe: impl FnOnce(BoltSetup) -> BoltSetup,
) -> Vec<(u64, usize)> {
    let (seen, mut topology) = (Notes::new(), Numbers::up_to(count).topology());
    // One tree at a time, so that no task is ever behind.
    topology.max_pending(1);
    let rekey = step(move |input, out, context| {
        let n = key(input.get("n")?);
        out.emit(&input, [n])?;
        out.emit_to(("chosen", context.tasks_of("sink").unwrap().nth(n as usize % 4).unwrap()), &input, [n])?;
        out.ack(input);
        Ok(())
    });
    topology.bolt("keys", rekey).shuffle("numbers");
    subscribe(topology.bolt("sink", recorder(&seen)).parallelism(2).tasks(4));
    assert_eq!(run(topology).errors(), []);
    seen.sorted()
}

fn load(seen: &[(u64, usize)]) -> [usize; 4] {
    [0, 1, 2, 3].map(|task| seen.iter().filter(|(_, by)| *by == task).count())
}

fn tasks_by_key(seen: &[(u64, usize)]) -> Vec<usize> {
    let mut tasks = BTreeMap::<u64, BTreeSet<usize>>::new();
    for (key, task) in seen {
        tasks.entry(*key).or_default().insert(*task);
    }
    tasks.values().map(BTreeSet::len).collect()
}

#[test]
fn shuffle_none_and_local_or_shuffle_share_the_tuples_out() {
    let groupings: [fn(BoltSetup) -> BoltSetup; 3] =
        [|it| it.shuffle("keys"), |it| it.none("keys"), |it| it.local_or_shuffle("keys")];
    for grouping in groupings {
        let seen = deal(400, |n| n, grouping);
        assert_eq!(seen.iter().map(|(n, _)| *n).collect::<Vec<_>>(), Vec::from_iter(0..400));
        assert!(load(&seen).iter().all(|tuples| (80..=120).contains(tuples)), "{:?}", load(&seen));
    }
}

#[test]
fn fields_keeps_each_key_on_one_task() {
    let seen = deal(400, |n| n % 50, |it| it.fields("keys", ["n"]));
    assert_eq!((seen.len(), tasks_by_key(&seen)), (400, vec![1; 50]));
    assert!(!load(&seen).contains(&0));
}

#[test]
fn partial_key_splits_a_hot_key_over_two_tasks() {
    let mut shares = load(&deal(400, |_| 7, |it| it.partial_key("keys", ["n"])));
    shares.sort_unstable();
    assert_eq!(shares, [0, 0, 200, 200]);
}

#[test]
fn all_copies_and_global_gathers() {
    assert_eq!(tasks_by_key(&deal(20, |n| n, |it| it.all("keys"))), [4; 20]);
    assert_eq!(load(&deal(20, |n| n, |it| it.global("keys"))), [20, 0, 0, 0]);
}

#[test]
fn direct_goes_to_the_named_task() {
    let seen = deal(20, |n| n, |it| it.direct(("keys", "chosen")));
    assert_eq!(seen, Vec::from_iter((0..20).map(|n| (n, n as usize % 4))));
}

#[test]
fn custom_may_choose_none_or_several() {
    let first_n = |values: Row, tasks: &[TaskId], chosen: &mut Vec<TaskId>| {
        chosen.extend(&tasks[..values.get(0).and_then(usize::from_value).unwrap()]);
    };
    assert_eq!(deal(3, |n| n, |it| it.custom("keys", first_n)), [(1, 0), (2, 0), (2, 1)]);
}

#[test]
fn shuffle_steers_round_a_task_that_is_stuck() {
    const COUNT: usize = 5000;
    let (others, mut topology) = (Notes::new(), Numbers::up_to(COUNT as u64).topology());
    let served = others.clone();
    let one_stalls = step(move |input, out, context| {
        match context.task_index() {
            0 => wait_until(|| served.all().len() > COUNT - 50),
            _ => served.add(()),
        }
        out.ack(input);
        Ok(())
    });
    topology.bolt("sink", one_stalls).parallelism(3).shuffle("numbers");
    let run = run(topology);
    assert_eq!((run.figures("numbers").acked, run.figures("numbers").failed), (COUNT as u64, 0));
    assert!(others.all().len() > COUNT - 50);
}

#[test]
fn streams_between_two_tasks_keep_their_order() {
    let (seen, mut topology) = (Notes::new(), Numbers::up_to(3000).topology());
    let alternate = step(|input, out, _| {
        let n: u64 = input.get("n")?;
        out.emit_to(if n.is_multiple_of(3) { "side" } else { DEFAULT_STREAM }, &input, [n])?;
        out.ack(input);
        Ok(())
    });
    topology.bolt("fork", alternate).shuffle("numbers");
    topology.bolt("sink", recorder(&seen)).shuffle("fork").shuffle(("fork", "side"));
    run(topology);
    assert_eq!(seen.all(), Vec::from_iter((0..3000).map(|n| (n, 0))));
}
