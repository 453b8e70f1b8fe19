use crate::stage::*;
use pampero_nimbus::cluster::Command;

const LOCATION: &str = "/store/t/savepoint-x";

fn savepoint(location: &str) -> Command {
    Command::Savepoint { name: "t".into(), location: location.into() }
}

fn asked() -> Play {
    let mut play = Play::running_as(checkpointed("t", 2));
    assert_eq!(play.cluster.savepoint_location("t", "x").unwrap(), LOCATION);
    play.run(savepoint(LOCATION)).unwrap();
    play
}

fn outcome(play: &Play) -> Option<Result<(), String>> {
    play.cluster.savepoint_outcome("t", LOCATION).unwrap()
}

#[test]
fn a_savepoint_outlasts_its_leader_moves_nothing_and_is_written_once() {
    let mut play = asked();
    let epochs = play.epochs();
    play.change_leader();
    play.report(coordinator_says(|it| it.savepoint = "/store/t/savepoint-earlier".into()));
    assert_eq!((play.settle(), outcome(&play)), (vec![], None));

    assert_eq!(play.converge(), ["a savepoint has been dealt with"]);
    play.change_leader();
    play.run(savepoint(LOCATION)).unwrap();
    assert_eq!(
        (outcome(&play), &play.orders().wishes.savepoint, play.epochs()),
        (Some(Ok(())), &None, epochs)
    );
}

#[test]
fn a_savepoint_is_still_wanted_after_its_coordinator_is_lost() {
    let mut play = asked();
    play.lose("a");
    assert_eq!(
        (play.settle(), outcome(&play)),
        (vec!["moving executors that cannot run where they are"], None)
    );
    play.converge();
    assert_eq!(outcome(&play), Some(Ok(())));
}

#[test]
fn a_savepoint_that_cannot_come_says_why() {
    let mut play = asked();
    play.report(coordinator_says(|it| it.savepoint_error = "the disk is full".into()));
    play.settle();
    assert_eq!(outcome(&play), Some(Err("the disk is full".into())));

    let mut play = asked();
    play.run(savepoint("/store/t/savepoint-y")).unwrap();
    assert!(outcome(&play).unwrap().unwrap_err().contains("another savepoint"));

    let mut play = asked();
    play.run(Command::Kill { name: "t".into(), wait_ms: None, force: false }).unwrap();
    assert!(play.cluster.savepoint_outcome("t", LOCATION).unwrap_err().to_string().contains("being killed"));
}

#[test]
fn a_savepoint_needs_checkpoints_and_a_plain_label() {
    let refusal = |play: Play, label| play.cluster.savepoint_location("t", label).unwrap_err().to_string();
    assert!(refusal(Play::running(), "x").contains("takes no checkpoints"));
    assert!(refusal(asked(), "../x").contains("../x"));
}
