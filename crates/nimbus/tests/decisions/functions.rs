use crate::stage::*;
use pampero_nimbus::cluster::{Command, Replace};
use pampero_topology::status::Fault;
use pampero_topology::{Function, Graph};

fn serving(name: &str, function: &str) -> Graph {
    let mut graph = graph(name, 1);
    graph.components[0].function =
        Some(Function { name: function.into(), timeout: None, queue: 1, private: false });
    graph
}

/// `t` has served `old`, and a version that serves `new` is on trial.
fn on_trial() -> Play {
    let mut play = Play::running_as(serving("t", "old"));
    let replace = Replace {
        request_id: 99,
        running: ([0; 32].into(), serving("t", "old")),
        graph: serving("t", "new"),
        definition: [1; 32].into(),
        attachments: Vec::new(),
        discard: Vec::new(),
        savepoint_label: "before".into(),
        force: false,
    };
    play.run(Command::Replace(Box::new(replace))).unwrap();
    assert_eq!(held(&play), ["old", "new"]);
    play.report(|_| ());
    assert_eq!(play.settle(), ["moving executors"]);
    assert_eq!(held(&play), ["old", "new"]);
    play
}

/// The functions that another topology is refused.
fn held(play: &Play) -> Vec<&'static str> {
    let is_held = |function: &&str| {
        let refusal =
            play.cluster.decide(play.now, &submission(serving("u", function), None, Default::default()));
        refusal.is_err_and(|why| why.to_string().contains("`t` already serves"))
    };
    ["old", "new"].into_iter().filter(is_held).collect()
}

#[test]
fn a_replacement_holds_both_versions_functions_until_one_has_won() {
    let mut kept = on_trial();
    kept.converge();
    assert_eq!(held(&kept), ["new"]);

    let mut undone = on_trial();
    undone.report(|report| report.fault = Some(Fault::new("broken")));
    undone.settle();
    undone.converge();
    assert_eq!(held(&undone), ["old"]);
}
