use crate::stage::*;
use pampero_nimbus::cluster::{Command, Event, Refusal, Report};
use pampero_topology::status::{Fault, Stage, Status, WorkerState};
use pampero_topology::{Graph, Mode};

fn needing(name: &str, workers: u32, millicores: u64, memory_mib: u64) -> Graph {
    let mut graph = graph(name, workers);
    graph.components[1].resources = pampero_topology::Resources { millicores, memory_mib };
    graph
}

#[test]
fn workers_spread_over_hosts_then_supervisors() {
    let mut play = Play::new(&[("a1", 3), ("a2", 2), ("b", 1)]);
    play.submit(graph("t", 4)).unwrap();
    assert_eq!(play.homes("t"), ["a1:11", "b:1", "a2:21", "a1:12"]);
}

#[test]
fn only_a_lost_hosts_workers_move() {
    let mut play = Play::running();
    let before = play.epochs();
    play.supervisors.remove("b");
    play.observe(Event::Registered(play.supervisors.clone()));
    assert_eq!(play.settle(), NOTHING, "it is still reporting");
    play.lose("b");
    assert_eq!(play.settle().len(), 1);
    assert_eq!(
        (play.homes("t"), play.epochs()),
        (vec!["a:1".into(), "a:2".into()], vec![before[0], before[1] + 1])
    );
    play.join("b", 2);
    assert_eq!(play.converge(), NOTHING, "and nothing moves back");
}

#[test]
fn a_new_leader_moves_nothing_before_it_has_heard_from_the_supervisors() {
    let mut play = Play::running();
    play.supervisors.remove("b");
    play.change_leader();
    play.report(|_| ());
    play.now += GRACE_MS - 1;
    assert_eq!(play.settle(), NOTHING);
    play.now += 1;
    assert_eq!(play.settle().len(), 1);
}

#[test]
fn a_topology_short_of_slots_runs_on_fewer_and_spreads_out_after_a_drain() {
    let mut play = Play::new(&[("a", 1), ("b", 1), ("c", 1)]);
    play.submit(graph("t", 3)).unwrap();
    play.converge();
    let first = play.epochs()[0];
    for lost in ["b", "c"] {
        play.lose(lost);
        play.converge();
    }
    assert_eq!(play.homes("t"), ["a:1", "with 0", "with 0"]);
    let status = play.describe("t");
    assert_eq!(
        (status.status, status.wanted_workers, status.workers[0].executors.len()),
        (Status::Active, 3, 4)
    );

    play.join("d", 2);
    assert_eq!(play.settle(), NOTHING, "a supervisor has to stay for a moment");
    assert_eq!(play.converge(), ["draining, so that executors can move", "moving executors", "resuming"]);
    assert_eq!((play.homes("t").join(" "), play.epochs()[0]), ("a:1 d:1 d:2".to_owned(), first));
    assert_eq!(play.assignment("t").mode, Mode::Active);

    ["a", "d"].into_iter().for_each(|id| play.lose(id));
    play.converge();
    assert_eq!(play.status(), Status::Waiting);
    play.join("e", 1);
    play.converge();
    assert_eq!(play.homes("t"), ["e:1", "with 0", "with 0"]);
}

#[test]
fn a_supervisor_that_returns_with_other_slots_loses_the_old_ones() {
    let mut play = Play::running();
    play.supervisors.get_mut("b").unwrap().slots = vec![7];
    play.join_again("b");
    play.settle();
    assert_eq!(play.homes("t"), ["a:1", "b:7"]);
}

#[test]
fn a_worker_goes_only_where_its_cpu_and_memory_are_free() {
    let mut play = Play::new(&[("a", 9), ("b", 2)]);
    play.submit(needing("t", 1, 3000, 0)).unwrap();
    play.submit(needing("u", 1, 2000, 3000)).unwrap();
    assert_eq!([play.homes("t"), play.homes("u")], [["a:1"], ["b:1"]]);
    let refusal = play.submit(needing("v", 1, 1500, 2000)).unwrap_err().to_string();
    assert!(refusal.contains("needs 1.5 cores and 2000 MiB"), "{refusal}");
    play.lose("b");
    play.converge();
    assert_eq!((play.status(), play.describe("u").status), (Status::Active, Status::Waiting));
}

#[test]
fn a_higher_priority_takes_slots_from_a_lower_which_drains_first_and_gets_them_back() {
    let mut play = Play::new(&[("a", 1), ("b", 1)]);
    play.submit(graph("t", 2)).unwrap();
    play.converge();
    assert!(matches!(play.submit(graph("equal", 1)), Err(Refusal::TooFewSlots { .. })));
    assert!(matches!(
        play.submit(Graph { priority: 1, ..graph("large", 3) }),
        Err(Refusal::TooFewSlots { .. })
    ));

    play.submit(Graph { priority: 1, ..graph("high", 1) }).unwrap();
    assert_eq!(
        (play.settle(), play.homes("high")),
        (vec!["draining, so that executors can move"], vec!["nowhere".into()])
    );
    play.converge();
    assert_eq!(
        (play.homes("high").join(" "), play.homes("t").join(" ")),
        ("a:1".into(), "with 1 b:1".into())
    );

    play.lose("a");
    play.converge();
    assert_eq!((play.homes("high"), play.status()), (vec!["b:1".into()], Status::Waiting));

    play.join("a", 1);
    play.run(Command::Kill { name: "high".into(), wait_ms: None, force: false }).unwrap();
    play.converge();
    assert_eq!((play.status(), play.describe("t").workers.len()), (Status::Active, 2));
}

fn crashing(worker: usize) -> impl Fn(&mut Report) {
    move |it| {
        if it.index == worker {
            (it.state, it.failures, it.fault, it.progress.stage) =
                (WorkerState::Waiting, 5, Some(Fault::new("bang")), Stage::Opening);
        }
    }
}

#[test]
fn a_host_where_a_worker_keeps_crashing_is_left_and_then_avoided() {
    let mut play = Play::new(&[("a", 3), ("b", 9)]);
    play.submit(graph("t", 1)).unwrap();
    play.report(crashing(0));
    play.settle();
    assert_eq!((play.homes("t"), play.status()), (vec!["a:1".into()], Status::Failing));
    play.converge();
    assert_eq!(
        (play.status(), play.describe("t").workers[0].last_crash.clone()),
        (Status::Active, Some(Fault::new("bang")))
    );
    play.submit(graph("u", 3)).unwrap();
    assert_eq!(play.homes("u"), ["a:2", "a:3", "b:2"], "it is the last choice");
    play.now += 600_000;
    play.converge();
    assert!(!play.cluster.supervisors(play.now)[1].avoided);
}

#[test]
fn with_no_other_host_left_a_crashing_worker_tries_another_port() {
    let mut play = Play::new(&[("a", 2), ("b", 2)]);
    play.submit(graph("t", 1)).unwrap();
    let homes = (0..3).flat_map(|_| {
        play.report(crashing(0));
        play.settle();
        play.homes("t")
    });
    assert_eq!(Vec::from_iter(homes), ["b:1", "a:2", "a:2"]);
}

#[test]
fn a_topology_that_crashes_everywhere_stops_moving_and_blames_no_host() {
    let mut play = Play::new(&["a", "b", "c", "d", "e"].map(|id| (id, 1)));
    play.submit(graph("t", 1)).unwrap();
    let moves = (0..9).flat_map(|_| {
        play.report(crashing(0));
        play.settle()
    });
    assert_eq!(moves.count(), 2);
    assert!(play.cluster.supervisors(play.now).iter().all(|supervisor| !supervisor.avoided));
}

#[test]
fn a_drained_supervisor_is_emptied_unless_a_topology_would_be_stranded() {
    let mut play = Play::running();
    let drain = |id: &str, drained| Command::Drain { supervisor: id.into(), drained };
    play.run(drain("b", true)).unwrap();
    assert_eq!(play.cluster.is_emptied("b"), Ok(false));
    assert_eq!(play.converge(), ["draining, so that executors can move", "moving executors", "resuming"]);
    assert_eq!((play.homes("t").join(" "), play.cluster.is_emptied("b")), ("a:1 a:2".to_owned(), Ok(true)));
    assert!(matches!(play.submit(graph("u", 1)), Err(Refusal::TooFewSlots { free: 0, .. })));
    assert_eq!(
        play.run(drain("a", true)),
        Err(Refusal::Stranded { name: "t".into(), supervisor: "a".into() })
    );
    play.run(drain("b", false)).unwrap();
    assert_eq!(play.submit(graph("u", 1)), Ok(()));
}
