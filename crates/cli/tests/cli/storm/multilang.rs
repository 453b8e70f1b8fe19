//! The protocol, and what becomes of a child that fails.

use super::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
fn a_spout_hears_of_its_mode_and_of_each_tuple_once() {
    for lockstep in [true, false] {
        let bench = bench();
        let spout = python("Numbers", &format!("conf: {{numbers: 300}}, lockstep: {lockstep}"));
        chain(&bench, "", &spout, &python("Echo", ""));
        let run = bench.start(&["run", "t.yaml"]);
        bench.wait_for_lines("outcomes", 300);
        run.stop(Signal::INT).ok();
        let mut acked = column(&bench, "outcomes", "acked");
        acked.sort_by_key(|id| id.as_str().unwrap()[3..].parse::<u32>().unwrap());
        assert_eq!(acked, Vec::from_iter((0..300).map(|n| json!(format!("id-{n}")))));
        assert_eq!(column(&bench, "out", "n"), Vec::from_iter((0..300).map(|n| json!(n))));
        assert_eq!(column(&bench, "modes", "mode"), ["active", "inactive"]);
        assert!(!children(&bench).into_iter().any(is_alive));
    }
}

#[test]
fn a_node_bolt_gets_its_context_and_the_tasks_of_its_emits_and_can_emit_directly() {
    let bench = bench();
    let yaml = format!(
        "name: cards\nresources: {RESOURCES}\ntimeout: 45s\nconf: {{size: 3, label: '7', both: top}}
spouts:\n  deck: {{{}}}
bolts:
  dealer:
    from: {{deck: {{fields: [n]}}}}
    shell:
      command: [node, dealer.js]
      fields: [n]
      streams: {{dealt: [task], told: [told]}}
      direct: [dealt]
      conf: {{both: [1.5, true]}}
  hands: {{from: {{dealer.dealt: direct}}, parallelism: 2, {}}}
  all: {{from: {{dealer: all}}, parallelism: 2, pass: {{}}}}
  out: {{from: hands, write: {{path: out, format: jsonl}}}}
  told: {{from: dealer.told, write: {{path: told, format: jsonl}}}}",
        numbers(50),
        python("OwnTask", "")
    );
    bench.write("t.yaml", yaml);
    bench.run(&["run", "t.yaml", "-c", "extra={\"a\":1}"]).ok();
    assert_eq!(column(&bench, "out", "n"), vec![json!(true); 50]);

    let Value::Object(handshake) = serde_json::from_str(&bench.read("handshake")).unwrap() else { panic!() };
    let (conf, context) = (&handshake["conf"], &handshake["context"]);
    let given = ["topology.name", "topology.message.timeout.secs", "size", "label", "both", "extra"]
        .map(|key| &conf[key]);
    assert_eq!(json!(given), json!(["cards", 45, 3, "7", [1.5, true], {"a": 1}]));
    let tasks_of = |name: &str| {
        let all = context["task->component"].as_object().unwrap().iter();
        Vec::from_iter(all.filter(|(_, it)| *it == name).map(|(task, _)| task.parse::<u32>().unwrap()))
    };
    assert_eq!(
        (&context["componentid"], &context["taskid"]),
        (&json!("dealer"), &json!(tasks_of("dealer")[0]))
    );
    assert_eq!(
        context["stream->outputfields"],
        json!({"default": ["n"], "dealt": ["task"], "told": ["told"]})
    );
    assert_eq!(context["stream->target->grouping"]["dealt"], json!({"hands": {"type": "DIRECT"}}));
    assert_eq!(context["source->stream->fields"], json!({"deck": {"default": ["n"]}}));
    assert_eq!(
        context["source->stream->grouping"],
        json!({"deck": {"default": {"type": "FIELDS", "fields": ["n"]}}})
    );
    let told =
        json!({"tasks": tasks_of("all"), "comp": "deck", "stream": "default", "task": tasks_of("deck")[0]});
    assert_eq!(column(&bench, "told", "told"), vec![told; 50]);
}

#[test]
fn batching_bolts_settle_every_tuple_before_the_input_ends() {
    for (class, more) in [
        ("Batches", "tick: 100ms"),
        ("Batches", "conf: {topology.tick.tuple.freq.secs: 1}"),
        ("TicklessBatches", ""),
    ] {
        let bench = bench();
        chain(&bench, "", &numbers(1000), &python(class, more));
        bench.run(&["run", "t.yaml"]).ok();
        let sums = column(&bench, "out", "n");
        assert_eq!(sums.iter().map(|sum| sum.as_u64().unwrap()).sum::<u64>(), 499_500, "{class}");
        assert!(sums.len() < 1000, "{class}");
    }
}

#[test]
fn a_traceback_a_metric_and_a_log_line_reach_the_operator_and_nothing_is_lost() {
    let cluster = Cluster::with(bench());
    chain(&cluster, "", &numbers(20), &python("Raises", ""));
    cluster.append("t.yaml", &format!("  reporter: {{from: source, {}}}\n", python("Reports", "")));
    cluster.run(&["submit", "t.yaml", "--workers=2", "--wait"]).ok();
    assert_eq!(arrived(&cluster), (0..20).collect());
    let described = cluster.run(&["describe", "t"]).ok().out;
    assert_says(
        &described,
        &["ValueError: five is too many", "in misbehave", "Metric `seen` of `reporter`: last 2"],
    );
    let log = cluster.run(&["logs", "t", "--lines=1000"]).ok().out;
    assert!(
        log.lines().any(|line| ["WARN", "has seen 19", "reporter"].iter().all(|it| line.contains(it))),
        "{log}"
    );
    assert!(
        cluster.json(&["describe", "t"])["workers"].as_array().unwrap().iter().all(|it| it["restarts"] == 0)
    );
}

#[test]
fn killed_children_come_back_and_their_tuples_are_replayed() {
    let bench = bench();
    chain(&bench, "", &python("Reliable", "conf: {numbers: 150}"), &python("Slow", ""));
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 10);
    let is_the_bolt =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains("Slow");
    signal(children(&bench).into_iter().find(is_the_bolt).unwrap(), Signal::KILL);
    wait_for("every number", || (arrived(&bench) == (0..150).collect()).then_some(()));
    assert_says(&run.stop(Signal::INT).ok().err, &["`python components.py Slow` died of signal: 9"]);
    assert_eq!(children(&bench).len(), 3);
}

#[test]
fn a_program_that_cannot_start_is_named_with_what_it_said() {
    let bench = bench();
    for (command, words) in [
        ("[python, components.py, Missing]", &["exited with status 1", "KeyError: 'Missing'"][..]),
        ("[no-such-program]", &["no-such-program"]),
        ("[sh, -c, 'echo hello; sleep 1000'], start_timeout: 300ms", &["has not started in 300ms", "hello"]),
    ] {
        chain(&bench, "", &numbers(1), &format!("shell: {{command: {command}, fields: [n]}}"));
        let ended = bench.run(&["run", "t.yaml"]);
        assert_ne!(ended.code, Some(0));
        assert_says(&ended.err, words);
    }
}

#[test]
fn a_tuple_that_kills_every_child_becomes_a_dead_letter_and_the_rest_arrive() {
    for class in ["DiesOfFive", "KilledByFive"] {
        let bench = bench();
        chain(&bench, "max_tries: 2", &numbers(10), &python(class, ""));
        bench.append("t.yaml", "  dead: {from: $dead-letters, write: {path: dead, format: jsonl}}\n");
        bench.run(&["run", "t.yaml"]).ok();
        assert_eq!(arrived(&bench), (0..10).filter(|n| *n != 5).collect());
        assert_eq!(bench.read("dead").lines().count(), 1);
    }
}

#[test]
fn a_failed_tuple_is_replayed_when_its_spout_dies_before_it_has_dealt_with_that() {
    let bench = bench();
    chain(&bench, "", &python("DiesOfAFail", ""), &python("FailsOnce", ""));
    let run = bench.start(&["run", "t.yaml"]);
    assert_eq!(bench.wait_for_lines("out", 1), [json!({"n": 1})]);
    run.stop(Signal::INT).ok();
}

#[test]
fn a_child_that_emits_faster_than_the_next_bolt_takes_is_held_back_and_not_taken_for_hung() {
    let bench = bench();
    chain(&bench, "timeout: off", &numbers(1), &python("Floods", "timeout: 2s"));
    let slow = "  slow: {from: step, throttle: {limit: 10, per: 1s}}\n  out: {from: slow,";
    bench.write("t.yaml", bench.read("t.yaml").replace("  out: {from: step,", slow));
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 50);
    let (emitted, taken) = (bench.read("flood").lines().count(), bench.read("out").lines().count());
    assert!(emitted - taken < 2000 && !run.err().contains("has not answered"), "{emitted}: {}", run.err());
    run.stop(Signal::KILL);
}

#[test]
fn check_warns_of_a_missing_script_and_of_a_guarantee_that_a_child_cannot_keep() {
    let bench = bench();
    chain(
        &bench,
        "guarantee: exactly-once\ncheckpoints: saved",
        &numbers(1),
        "shell: {command: [node, gone.js], fields: [n]}",
    );
    assert_says(
        &bench.run(&["check", "t.yaml"]).ok().err,
        &["gone.js is not in the resources", "keeps in memory"],
    );
    bench
        .run(&["check", "t.yaml", "--resources=nowhere"])
        .refused(2, &["cannot use nowhere as the resources"]);
}

#[test]
fn a_rollback_replays_through_a_shell_bolt() {
    let bench = bench();
    chain(&bench, "checkpoints: saved\ncheckpoint_interval: 100ms", &numbers(200), &python("Raises", ""));
    bench.run(&["run", "t.yaml"]).ok();
    assert_eq!(arrived(&bench), (0..200).collect());
}

#[test]
fn the_python_example_passes_its_cases() {
    let mut bench = bench();
    bench.variables.push(("PIP_FIND_LINKS", format!("{}/wheels", clients())));
    assert_says(
        &bench.run(&["test", &example("python/word-count.yaml")]).ok().out,
        &["ok      case does not matter"],
    );
}
