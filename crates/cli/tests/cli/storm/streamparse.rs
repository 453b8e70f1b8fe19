//! Projects that `sparse quickstart` has made.

use super::*;
use rustix::process::Signal;
use serde_json::json;

fn quickstart(bench: &Bench) {
    bench
        .spawn(&mut bench.command(&format!("{}/bin/sparse", clients()), &["quickstart", "words"]))
        .wait()
        .ok();
}

/// The components' processes, among the children of workers.
fn running(topology: &Value) -> Vec<u32> {
    let workers = Vec::from_iter(pids(topology).iter().map(u32::to_string)).join(",");
    let listed = std::process::Command::new("ps")
        .args(["-ww", "-o", "pid=,args=", "--ppid", &workers])
        .output()
        .unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    listed
        .lines()
        .filter(|it| it.contains("streamparse_run"))
        .map(|it| it.split_whitespace().next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn the_template_runs_unmodified_on_two_workers_and_survives_the_death_of_its_children() {
    let mut bench = bench();
    bench.variables.retain(|(name, _)| *name != "PATH");
    bench.variables.push(("PIP_FIND_LINKS", format!("{}/wheels", clients())));
    let cluster = Cluster::with(bench);
    quickstart(&cluster);
    cluster.run(&["submit", "words", "-c", "topology.workers=2"]).ok();
    let counted = |it: &Value| it["components"][1]["executed"].as_u64().unwrap();
    let first = cluster.until("wordcount", |it| counted(it) > 2000);
    let killed = running(&first);
    assert_eq!((pids(&first).len(), killed.len()), (2, 3));
    killed.iter().for_each(|pid| signal(*pid, Signal::KILL));
    let errors = |it: &Value| it["errors"].to_string().matches("died of signal: 9").count();
    let restarted = cluster.until("wordcount", |it| errors(it) == 3 && running(it).len() == 3);
    let later = cluster.until("wordcount", |it| counted(it) > counted(&restarted) + 20_000);
    assert_eq!(pids(&later), pids(&first));
    assert_says(&cluster.run(&["logs", "wordcount"]).ok().out, &["counted ["]);
    let last = running(&later);
    cluster.run(&["kill", "wordcount"]).ok();
    wait_for("the children to end", || (!last.iter().any(|pid| is_alive(*pid))).then_some(()));
}

const SECOND: &str = r#"
from streamparse import Grouping, ShellBolt, Stream, Topology
from bolts.wordcount import WordCountBolt
from spouts.words import WordSpout
print("noise")

class Second(Topology):
    config = {"from": "class", "topology.max.spout.pending": 50}
    words = WordSpout.spec(name="the words", par={"dev": 1, "prod": 3})
    counts = WordCountBolt.spec(inputs={words: Grouping.GLOBAL}, config={"own": 1})
    other = ShellBolt.spec(command="node", script="other.js", inputs={counts: Grouping.LOCAL_OR_SHUFFLE},
                           outputs=[Stream(fields=["a"], name="picked", direct=True)])
"#;

#[test]
fn a_topology_and_an_environment_are_chosen_and_their_settings_are_layered() {
    let bench = bench();
    quickstart(&bench);
    bench.write("words/topologies/second.py", SECOND);
    let prod = json!({"workers": ["a", "b"], "log": {"level": "WARN"}, "options": {"from": "env", "kept": 1, "typed": 0}});
    bench.write("words/config.json", json!({"envs": {"dev": {}, "prod": prod}}).to_string());
    let convert =
        |flags: &[&str]| bench.run(&[&["convert", "words", "--virtualenv", &clients()], flags].concat());
    convert(&[]).refused(2, &["choose the environment with --env: `dev` or `prod`"]);
    convert(&["--env=dev"]).refused(2, &["--topology: `second` or `wordcount`"]);
    convert(&["--env=dev", "--topology=secnod"]).refused(2, &["`second`"]);

    let converted = convert(&["--env=prod", "--topology=second", "-c", "typed=2"]).ok();
    assert_says(&converted.err, &["`the words` is called `the-words`"]);
    let yaml: Value = serde_yaml::from_str(&converted.out).unwrap();
    assert_eq!(json!([yaml["name"], yaml["workers"], yaml["max_pending"]]), json!(["second", 2, 50]));
    assert_eq!(yaml["conf"], json!({"from": "class", "kept": 1, "typed": 2, "pystorm.log.level": "warn"}));
    assert_eq!(yaml["spouts"]["the-words"]["parallelism"], 3);
    let (counts, other) = (&yaml["bolts"]["counts"], &yaml["bolts"]["other"]);
    assert_eq!(
        (&counts["from"], &counts["shell"]["conf"]),
        (&json!({"the-words": "global"}), &json!({"own": 1}))
    );
    assert_eq!(
        other["shell"],
        json!({"command": ["node", "other.js"], "streams": {"picked": ["a"]}, "direct": ["picked"]})
    );
    bench.write("second.yaml", converted.out);
    assert_says(&bench.run(&["check", "second.yaml"]).ok().err, &["other.js is not in the resources"]);
}

#[test]
fn the_template_runs_in_one_process_and_a_broken_project_shows_its_traceback() {
    let bench = bench();
    quickstart(&bench);
    let python = format!("--python={}/bin/python", clients());
    bench.write(
        "words/config.json",
        r#"{"envs": {"prod": {"use_virtualenv": false, "log": {"path": "/nowhere"}}}}"#,
    );
    let run = bench.start(&["run", "words", &python]);
    wait_for("a count", || run.err().contains("counted [").then_some(()));
    run.stop(Signal::INT).ok();

    bench.append("words/src/bolts/wordcount.py", "import missing_module\n");
    bench.run(&["check", "words", &python]).refused(2, &["wordcount.py", "No module named 'missing_module'"]);
    bench.write("words/config.json", "{\"envs\": {,}}");
    bench.run(&["check", "words"]).refused(2, &["config.json", "line 1 column 11"]);
}

#[test]
fn a_virtualenv_that_only_the_workers_have_is_not_needed_here() {
    let mut bench = bench();
    bench.variables.retain(|(name, _)| *name != "PATH");
    bench.variables.push(("PIP_FIND_LINKS", format!("{}/wheels", clients())));
    quickstart(&bench);
    let flags = ["convert", "words", "-c", "install_virtualenv=false", "-c", "virtualenv_root=/nowhere"];
    assert_says(&bench.run(&flags).ok().out, &["virtualenv: /nowhere/wordcount"]);
}
