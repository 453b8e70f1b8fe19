//! What a submission starts from, and where it keeps its checkpoints.

use crate::stage::*;
use pampero_nimbus::cluster::{DefaultStore, Starting};
use pampero_topology::{Committed, Graph, Guarantee, Start};

const KEPT: &str = "/store/t/old/a1-n7.manifest";

/// With a last checkpoint of alice's under the name.
fn starting(start: Option<Start>, finished: bool) -> Starting {
    let (topology_id, owner) = ("t-old".into(), Some("alice".into()));
    let kept = Committed { topology_id, owner, number: 7, location: KEPT.into(), finished };
    Starting { request_id: 0xab, start, kept: Some(kept), ..Starting::default() }
}

#[test]
fn a_submission_starts_as_asked_in_a_folder_of_its_own() {
    let from = Start::From("s3://bucket/t/savepoint-x".into());
    for (asked, finished, start) in [
        (Some(Start::Resume), false, Start::Resume),
        (Some(Start::Resume), true, Start::Resume),
        (Some(Start::Fresh), false, Start::Fresh),
        (Some(from.clone()), false, from),
        (None, true, Start::Fresh),
    ] {
        let mut play = Play::new(&[("a", 2)]);
        play.run(submission(checkpointed("t", 1), None, starting(asked, finished))).unwrap();
        assert_eq!(
            (&play.orders().start, &*play.orders().plan.folder),
            (&start, "/store/t/00000000000000ab")
        );
    }
}

#[test]
fn a_start_that_is_unsaid_or_impossible_is_refused() {
    let play = Play::new(&[("a", 2)]);
    let (with, without, resume) = (checkpointed("t", 1), graph("t", 1), starting(Some(Start::Resume), false));
    let discarding = Starting { discard: vec!["b".into()], ..starting(Some(Start::Fresh), false) };
    for (graph, starting, message) in [
        (&with, starting(None, false), KEPT),
        (&without, starting(None, false), "or --fresh to discard it"),
        (&with, Starting { kept: None, ..resume.clone() }, "no checkpoint to resume from"),
        (&without, resume, "takes no checkpoints, so it cannot start from one"),
        (&with, starting(Some(Start::From("here".into())), false), "an absolute path"),
        (&with, discarding, "--discard-state goes with"),
    ] {
        let refusal = play.refusal(&submission(graph.clone(), None, starting));
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn only_its_owner_resumes_a_kept_checkpoint_or_discards_an_unfinished_one() {
    let play = Play::new(&[("a", 2)]);
    for (start, finished, is_open_to_all) in [
        (Start::Resume, false, false),
        (Start::Resume, true, false),
        (Start::Fresh, false, false),
        (Start::From("/other".into()), false, false),
        (Start::Fresh, true, true),
    ] {
        let may = |user| {
            let command =
                submission(checkpointed("t", 1), Some(user), starting(Some(start.clone()), finished));
            play.cluster.authorize(user, &command).is_ok()
        };
        assert_eq!((may("alice"), may("bob")), (true, is_open_to_all), "{start:?}, {finished}");
    }
}

#[test]
fn owning_the_name_does_not_give_another_owners_checkpoint() {
    let mut play = Play::new(&[("a", 2)]);
    let by_bob = |start| submission(checkpointed("t", 1), Some("bob"), starting(Some(start), true));
    play.run(by_bob(Start::Fresh)).unwrap();
    let refusal = play.cluster.authorize("bob", &by_bob(Start::Resume)).unwrap_err();
    assert!(refusal.to_string().contains("belongs to alice"));
}

#[test]
fn a_folder_of_nimbus_serves_only_its_own_host() {
    let submit = |store: Option<&str>, only_on: Option<&str>| {
        let default_store = DefaultStore { location: "/default".into(), only_on: only_on.map(Into::into) };
        let graph =
            Graph { guarantee: Guarantee::ExactlyOnce, checkpoints: store.map(Into::into), ..graph("t", 1) };
        submission(graph, None, Starting { default_store, ..Starting::default() })
    };
    let folder_on = |supervisors: &[(&str, u16)], command| {
        let mut play = Play::new(supervisors);
        play.run(command).map(|()| play.orders().plan.savepoint("x")).map_err(|why| why.to_string())
    };
    let (one_host, two_hosts) = ([("a1", 1), ("a2", 1)], [("a", 1), ("b", 1)]);
    assert_eq!(folder_on(&one_host, submit(None, Some("a"))).unwrap(), "/default/t/savepoint-x");
    assert!(folder_on(&two_hosts, submit(None, Some("a"))).unwrap_err().contains("other hosts, such as b"));
    assert_eq!(folder_on(&two_hosts, submit(None, None)).unwrap(), "/default/t/savepoint-x");
    assert_eq!(folder_on(&two_hosts, submit(Some("/nfs"), Some("a"))).unwrap(), "/nfs/t/savepoint-x");
}
