use crate::stage::*;
use pampero_nimbus::cluster::{Command, Refusal, Report};
use pampero_topology::status::{Fault, Stage, Status, WorkerState};

fn kill(play: &mut Play, wait_ms: Option<u64>) {
    play.run(Command::Kill { name: "t".into(), wait_ms, force: false }).unwrap();
}

#[test]
fn a_topology_finishes_when_all_its_workers_have_and_keeps_its_figures() {
    let mut play = Play::running();
    assert_eq!(play.status(), Status::Active);
    play.report(|it| it.progress.stage = [Stage::Finished, Stage::Running][it.index]);
    assert_eq!(play.settle(), NOTHING);
    play.report(|it| it.progress.stage = Stage::Finished);
    assert_eq!(play.settle(), ["finished"]);
    assert_eq!(play.describe("t").workers[1].state, WorkerState::Stopping);

    play.report(|_| ());
    let last = play.describe("t");
    assert_eq!(
        (last.components[0].figures.acked, last.workers[1].pid, last.workers[1].state),
        (10, Some(101), WorkerState::Stopped)
    );
    assert!(play.cluster.uploads_in_use().is_empty());
    assert_eq!(play.submit(graph("t", 9)), Ok(()));
    assert_eq!(play.homes("t").len(), 4, "no worker is left without an executor");
}

#[test]
fn a_worker_has_not_finished_until_its_new_guest_has() {
    let mut play = Play::new(&[("a", 1), ("b", 1)]);
    play.submit(graph("t", 2)).unwrap();
    play.report(|it| it.progress.stage = [Stage::Finished, Stage::Running][it.index]);
    play.lose("b");
    assert!(!play.settle().contains(&"finished") && play.homes("t")[1] == "with 0");
}

#[test]
fn a_name_in_use_and_too_few_slots_are_refused_but_a_repeated_request_is_not() {
    let mut play = Play::running();
    assert_eq!(play.submit_as(graph("t", 2), 1), Ok(()));
    assert_eq!(play.submit(graph("t", 2)), Err(Refusal::AlreadyRunning("t".into())));
    assert_eq!(
        play.submit(graph("u", 3)),
        Err(Refusal::TooFewSlots { name: "u".into(), needed: 3, free: 2, supervisors: 2 })
    );
}

#[test]
fn a_topology_that_failed_to_start_is_replaced() {
    let mut play = Play::new(&[("a", 3)]);
    play.submit(graph("t", 3)).unwrap();
    assert_eq!(play.submit(graph("t", 3)), Err(Refusal::AlreadyRunning("t".into())));
    play.report(|it| (it.progress.stage, it.fault) = (Stage::Opening, Some(Fault::new("no"))));
    assert_eq!(play.status(), Status::Failing);
    assert_eq!(play.submit(graph("t", 3)), Ok(()));
    assert_eq!(play.status(), Status::Starting);
}

#[test]
fn a_kill_waits_for_the_drain_and_then_for_the_workers() {
    let mut play = Play::running();
    kill(&mut play, None);
    assert_eq!((play.settle(), play.status()), (vec![], Status::Killed));
    play.report(|_| ());
    assert_eq!(play.settle(), ["stopping its workers"]);
    play.report(|_| ());
    assert_eq!(play.settle(), ["killed"]);
}

#[test]
fn the_next_leader_ends_a_kill_after_its_wait_whatever_its_clock_says() {
    let mut play = Play::running();
    kill(&mut play, Some(60_000));
    kill(&mut play, Some(9_000));
    play.now = 5;
    play.change_leader();
    play.report(|it| it.progress.stage = Stage::Running);
    play.now += 8_999;
    assert_eq!(play.settle(), NOTHING);
    play.now += 1;
    assert_eq!(play.settle(), ["stopping its workers"]);
}

#[test]
fn positions_are_stored_once_a_second_if_they_moved_and_at_once_with_a_move() {
    let mut play = Play::running();
    let at = |n: u32| {
        move |it: &mut Report| drop(it.progress.positions.insert(format!("s/{}", it.index), n.to_string()))
    };
    play.report(at(1));
    assert_eq!(play.settle(), ["saving positions"]);
    play.report(at(2));
    play.now += 999;
    assert_eq!(play.settle(), NOTHING);
    play.now += 1;
    assert_eq!(play.settle(), ["saving positions"]);
    play.now += 5000;
    play.report(at(2));
    assert_eq!(play.settle(), NOTHING);

    play.report(at(3));
    play.lose("b");
    assert_eq!(play.settle().len(), 1);
    assert_eq!(play.store["t"].positions["s/1"], "3");
}

#[test]
fn a_worker_cannot_grow_its_topologys_positions_past_what_etcd_takes() {
    let mut play = Play::running();
    for round in 0..40 {
        play.report(|it| {
            drop(it.progress.positions.insert(format!("{round}/{}", it.index), "\u{1}".repeat(10_000)))
        });
        play.now += 1_000_000;
        play.settle();
    }
    play.lose("b");
    play.settle();
    assert_eq!(play.store["t"].positions.len(), 19);
}

#[test]
fn past_the_clusters_limit_a_topology_has_few_tasks_read_singly() {
    let mut play = Play::new(&[("a", 9)]);
    let limits = [2_000, 995, 995, 995, 900, 995, 95].into_iter().enumerate().map(|(nth, tasks)| {
        let mut graph = graph(&format!("t{nth}"), 1);
        graph.components[1].tasks = tasks;
        play.submit(graph).unwrap();
        play.store[&format!("t{nth}")].assignment.as_ref().unwrap().tasks_read_singly
    });
    assert_eq!(Vec::from_iter(limits), [None, None, None, None, None, Some(50), Some(50)]);
}
