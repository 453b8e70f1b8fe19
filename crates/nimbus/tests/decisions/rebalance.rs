use crate::stage::*;
use pampero_nimbus::cluster::Command;
use pampero_topology::Mode;
use pampero_topology::status::{Stage, Status};

#[test]
fn the_next_leader_finishes_a_rebalance_once_and_keeps_the_topology_inactive() {
    let mut play = Play::running();
    let (before, command) = (play.epochs(), play.rebalance(Some(3), &[("b", 4), ("s", 5)]));
    play.run(command.clone()).unwrap();
    play.run(Command::SetActive { name: "t".into(), active: false }).unwrap();
    play.change_leader();
    play.report(|it| it.progress.stage = [Stage::Drained, Stage::Running][it.index]);
    assert_eq!(
        (play.settle(), play.status(), play.assignment("t").mode),
        (vec![], Status::Rebalancing, Mode::Draining)
    );

    assert_eq!(play.converge(), ["moving executors", "resuming"]);
    assert_eq!((play.homes("t").join(" "), play.status()), ("a:1 b:1 a:2".to_owned(), Status::Inactive));
    assert!(play.epochs().iter().all(|epoch| Some(epoch) > before.iter().max()));
    let sizes = Vec::from_iter(play.describe("t").components.iter().map(|it| (it.executors, it.tasks)));
    assert_eq!(sizes, [(5, 5), (4, 4)]);
    play.run(command).unwrap();
    assert_eq!(play.converge(), NOTHING);
}

#[test]
fn with_no_new_sizes_only_what_spreads_the_topology_moves() {
    let mut play = Play::new(&[("a", 2)]);
    play.submit(graph("t", 2)).unwrap();
    play.converge();
    let (before, command) = (play.epochs(), play.rebalance(None, &[]));
    play.run(command).unwrap();
    assert_eq!((play.settle(), play.epochs()), (vec!["resuming"], before.clone()));

    play.join("b", 2);
    let command = play.rebalance(None, &[]);
    play.run(command).unwrap();
    play.converge();
    assert_eq!((play.homes("t").join(" "), play.epochs()[0]), ("a:1 b:1".to_owned(), before[0]));
}

#[test]
fn a_rebalance_that_cannot_be_done_changes_nothing() {
    let mut play = Play::running();
    let before = play.store.clone();
    for (workers, executors, message) in [
        (None, ("bb", 2), "did you mean `b`?"),
        (None, ("s", 6), "its tasks, which are 5"),
        (None, ("b", 0), "at least 1"),
        (None, ("b", u32::MAX), "the limit is 100000"),
        (Some(5), ("b", 2), "needs 5 and 4 are free"),
    ] {
        let command = play.rebalance(workers, &[executors]);
        let refusal = play.run(command).unwrap_err().to_string();
        assert!(refusal.contains(message) && play.store == before, "{refusal}");
    }
}
