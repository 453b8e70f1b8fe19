use crate::stage::*;
use pampero_nimbus::cluster::{Command, Event, Replace, Report};
use pampero_store::Replacing;
use pampero_topology::status::{Fault, Stage, Status};
use pampero_topology::{Graph, Mode, UploadId, Wishes};
use std::collections::HashSet;

const REQUEST: u64 = 99;
const SAVEPOINT: &str = "/store/t/savepoint-before";
const OLD: u8 = 0;
const NEW: u8 = 1;
const NEW_BINARY: u8 = 2;
const GIVES_WAY: &str = "the new version does not start, so the old one comes back";

fn upload(byte: u8) -> UploadId {
    [byte; 32].into()
}

fn request(old: Graph, new: Graph) -> Replace {
    Replace {
        request_id: REQUEST,
        running: (upload(OLD), old),
        graph: new,
        definition: upload(NEW),
        attachments: vec![upload(NEW_BINARY)],
        discard: Vec::new(),
        savepoint_label: "before".into(),
        force: false,
    }
}

fn command(request: Replace) -> Command {
    Command::Replace(Box::new(request))
}

/// From two workers to three, with a lower priority.
fn upgrade() -> Replace {
    request(checkpointed("t", 2), Graph { priority: -1, ..checkpointed("t", 3) })
}

fn without_the_bolt(mut graph: Graph) -> Graph {
    graph.components[1].name = "other".into();
    graph
}

fn draining() -> Play {
    let mut play = Play::running_as(checkpointed("t", 2));
    play.run(command(upgrade())).unwrap();
    play
}

fn begin_trial(mut play: Play) -> Play {
    play.report(|_| ());
    assert_eq!(play.settle(), ["moving executors"]);
    play
}

fn step(play: &Play) -> &Replacing {
    &play.cluster.replacement("t", REQUEST).unwrap().step
}

fn new_version_fails(play: &Play) -> impl Fn(&mut Report) + use<> {
    let is_new = play.assignment("t").definition == upload(NEW);
    move |report| {
        if is_new && report.index == 1 {
            (report.progress.stage, report.progress.fault) =
                (Stage::Opening, Some(Fault::new("no such table")));
        }
    }
}

fn first_version() -> u64 {
    draining().orders().plan.version
}

#[track_caller]
fn assert_runs(play: &Play, version: u8) {
    let (assignment, record, is_new) = (play.assignment("t"), &play.store["t"].record, version == NEW);
    let (workers, priority, plan_version) = if is_new { (3, -1, REQUEST) } else { (2, 0, first_version()) };
    assert_eq!((play.status(), assignment.mode), (Status::Active, Mode::Active));
    assert_eq!((&assignment.definition, assignment.shares.len()), (&upload(version), workers));
    assert_eq!((record.workers as usize, record.priority), (workers, priority));
    assert_eq!((play.orders().plan.version, &play.orders().wishes), (plan_version, &Wishes::default()));
    let uploads = [upload(version)].into_iter().chain(is_new.then(|| upload(NEW_BINARY)));
    assert_eq!(play.cluster.uploads_in_use(), HashSet::from_iter(uploads));
}

#[test]
fn the_new_version_runs_after_a_drain_a_trial_and_a_savepoint() {
    let mut play = draining();
    let (epochs, folder) = (play.epochs(), play.orders().plan.folder.clone());
    let both_versions = HashSet::from([OLD, NEW, NEW_BINARY].map(upload));
    play.report(|it| it.progress.stage = [Stage::Drained, Stage::Running][it.index]);
    assert_eq!((play.settle(), &play.assignment("t").definition), (vec![], &upload(OLD)));
    assert_eq!(play.cluster.uploads_in_use(), both_versions);

    let mut play = begin_trial(play);
    assert_eq!(play.orders().wishes, Wishes { savepoint: Some(SAVEPOINT.into()), on_trial: true });
    assert_eq!((play.assignment("t").mode, play.cluster.uploads_in_use()), (Mode::Draining, both_versions));
    assert!(play.epochs().iter().all(|epoch| Some(epoch) > epochs.iter().max()));
    play.now += 50_000;
    play.report(coordinator_says(|it| it.savepoint.clear()));
    assert_eq!(play.settle(), NOTHING);
    play.report(|it| it.progress.stage = [Stage::Running, Stage::Running, Stage::Opening][it.index]);
    assert_eq!(play.settle(), NOTHING);

    assert_eq!(play.converge(), ["replaced"]);
    assert_runs(&play, NEW);
    let savepoint = play.cluster.replacement("t", REQUEST).unwrap().savepoint.as_deref();
    assert_eq!((savepoint, &play.orders().plan.folder), (Some(SAVEPOINT), &folder));
}

#[test]
fn a_version_that_does_not_start_gives_way_to_the_old_one() {
    let mut play = Play::running_as(checkpointed("t", 2));
    let plan = play.orders().plan.clone();
    let graph = Graph { checkpoints: Some("/moved".into()), ..upgrade().graph };
    play.run(command(Replace { graph, ..upgrade() })).unwrap();
    let mut play = begin_trial(play);
    assert!(play.orders().plan.folder.starts_with("/moved/t/"));

    play.report(new_version_fails(&play));
    assert_eq!(play.settle(), [GIVES_WAY, "moving executors", "resuming"]);
    play.converge();
    assert_runs(&play, OLD);
    assert_eq!((step(&play), &play.orders().plan), (&Replacing::Undone(Fault::new("no such table")), &plan));
}

#[test]
fn a_savepoint_that_fails_undoes_it_unless_there_was_nothing_to_save() {
    for (number, version) in [(7, OLD), (0, NEW)] {
        let mut play = begin_trial(draining());
        play.report(coordinator_says(|it| (it.number, it.savepoint_error) = (number, "it failed".into())));
        play.settle();
        play.converge();
        assert_runs(&play, version);
        let savepoint = &play.cluster.replacement("t", REQUEST).unwrap().savepoint;
        assert!(version == OLD || savepoint.is_none());
    }
}

#[test]
fn a_new_leader_and_a_repeated_request_at_each_step_change_nothing() {
    let success = vec!["moving executors", "replaced"];
    let failure = vec!["moving executors", GIVES_WAY, "moving executors", "resuming"];
    for (version, expected) in [(NEW, success), (OLD, failure)] {
        let (mut play, mut steps) = (draining(), Vec::new());
        while steps.len() <= expected.len() {
            play.change_leader();
            assert_eq!(play.cluster.decide(play.now, &command(upgrade())), Ok(None));
            assert!(play.cluster.uploads_in_use().contains(&upload(version)));
            if version == OLD {
                play.report(new_version_fails(&play))
            } else {
                play.report(|_| ())
            }
            let Some((change, why)) = play.cluster.reconcile(play.now) else { break };
            play.observe(Event::Stored(change));
            steps.push(why);
        }
        assert_eq!(steps, expected);
        assert_runs(&play, version);
    }
}

#[test]
fn a_replacement_that_cannot_work_is_refused() {
    let (play, old) = (Play::running_as(checkpointed("t", 2)), checkpointed("t", 2));
    let mut wide = checkpointed("t", 5);
    wide.resize(&[3, 2]);
    for (request, message) in [
        (request(old.clone(), without_the_bolt(old.clone())), "--discard-state b"),
        (request(old.clone(), graph("t", 2)), "takes checkpoints and the new version does not"),
        (request(old.clone(), wide), "needs 5 and 4 are free"),
        (Replace { discard: vec!["bb".into()], ..upgrade() }, "did you mean `b`?"),
        (Replace { running: (upload(NEW), old), ..upgrade() }, "replaced meanwhile"),
        (Replace { savepoint_label: "../x".into(), ..upgrade() }, "../x"),
    ] {
        let refusal = play.refusal(&command(request));
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn state_that_does_not_fit_may_be_discarded() {
    let mut play = Play::running_as(checkpointed("t", 2));
    let request =
        Replace { graph: without_the_bolt(upgrade().graph), discard: vec!["b".into()], ..upgrade() };
    let notes = ["`s` keeps its positions", "`b` discards its state", "`other` starts from nothing"];
    assert_eq!(request.notes().unwrap(), notes);
    play.run(command(request)).unwrap();
    play.converge();
    assert_runs(&play, NEW);
    assert_eq!(play.orders().plan.discard, ["b"]);
}

#[test]
fn without_checkpoints_a_spout_keeps_its_tasks_and_no_savepoint_is_awaited() {
    let (mut play, mut fewer_tasks) = (Play::running(), graph("t", 2));
    fewer_tasks.components[0].tasks = 3;
    assert!(play.refusal(&command(request(graph("t", 2), fewer_tasks))).contains("its 5 tasks"));
    play.run(command(request(graph("t", 2), graph("t", 3)))).unwrap();
    assert_eq!((play.converge(), play.status()), (vec!["moving executors", "replaced"], Status::Active));
}

#[test]
fn a_lost_host_does_not_end_a_replacement() {
    for mut play in [draining(), begin_trial(draining())] {
        play.join("c", 2);
        play.lose("a");
        assert_eq!(play.settle(), ["moving executors"]);
        assert!(matches!(step(&play), Replacing::Trial(_)) && play.orders().wishes.on_trial);
        play.converge();
        assert_runs(&play, NEW);
    }
}

#[test]
fn a_version_with_nowhere_to_run_gives_way() {
    let mut play = begin_trial(draining());
    ["a", "b"].into_iter().for_each(|host| play.lose(host));
    assert_eq!(play.converge(), ["moving executors", GIVES_WAY, "moving executors", "resuming"]);
    assert!(format!("{:?}", step(&play)).contains("nowhere to run"));
    play.join("c", 4);
    play.converge();
    assert_runs(&play, OLD);
}

#[test]
fn a_version_that_never_opens_gives_way_after_a_minute() {
    let mut play = begin_trial(draining());
    play.report(|it| it.progress.stage = Stage::Opening);
    play.now += 59_000;
    assert_eq!(play.settle(), NOTHING);
    play.now += 1_000;
    assert_eq!(play.settle(), [GIVES_WAY, "moving executors", "resuming"]);
    play.converge();
    assert_runs(&play, OLD);
}

#[test]
fn a_kill_does_not_wait_for_a_version_on_trial() {
    let mut play = begin_trial(draining());
    play.report(|it| it.progress.stage = Stage::Opening);
    play.run(Command::Kill { name: "t".into(), wait_ms: None, force: false }).unwrap();
    assert_eq!(play.settle(), ["stopping its workers"]);
    assert_eq!((play.converge(), play.cluster.uploads_in_use()), (vec!["killed"], HashSet::new()));
}

#[test]
fn other_changes_are_refused_until_it_has_ended() {
    for mut play in [draining(), begin_trial(draining())] {
        let savepoint = Command::Savepoint { name: "t".into(), location: SAVEPOINT.into() };
        for other in
            [play.rebalance(Some(1), &[]), savepoint, command(Replace { request_id: 1, ..upgrade() })]
        {
            assert!(play.refusal(&other).contains("is being replaced"), "{other:?}");
        }
    }
}

#[test]
fn a_replacement_does_not_swallow_a_rebalance_that_is_under_way() {
    let mut play = Play::running_as(checkpointed("t", 2));
    let rebalance = play.rebalance(Some(1), &[]);
    play.run(rebalance).unwrap();
    assert!(play.refusal(&command(upgrade())).contains("is being rebalanced"));
    play.converge();
    play.run(command(upgrade())).unwrap();
    play.converge();
    assert_runs(&play, NEW);
}
