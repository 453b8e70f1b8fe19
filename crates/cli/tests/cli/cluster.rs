use crate::rig::*;
use crate::text::*;

#[test]
fn word_count_runs_through_two_workers_on_two_supervisors() {
    let (cluster, (text, counts)) = (Cluster::start(), book(3000));
    cluster.write("book.txt", text);
    for (guarantee, output) in [("at-least-once", "first.jsonl"), ("at-most-once", "second.jsonl")] {
        let set = format!("--set=output={output}");
        let ended = cluster
            .run(&[
                "submit",
                WORD_COUNT,
                "--workers=2",
                "--wait",
                "--set=input=book.txt",
                &set,
                "--guarantee",
                guarantee,
            ])
            .ok();
        assert_eq!(totals(&cluster.read(output)), counts);
        assert_eq!(ended.err.contains("keeps its state in memory"), guarantee == "at-least-once");
    }

    let topology = cluster.json(&["describe", "word-count"]);
    let (workers, pids) = (&topology["workers"], pids(&topology));
    assert_eq!(
        (&topology["status"], &topology["components"][3]["acked"]),
        (&"finished".into(), &counts.values().sum::<u64>().into())
    );
    assert!(workers[0]["supervisor"] != workers[1]["supervisor"] && workers[0]["host"] == "127.0.0.1");
    assert!(cluster.slots.as_flattened().iter().any(|port| workers[0]["port"] == *port));
    assert!(pids.len() == 2 && !pids.into_iter().any(is_alive));
    assert!(cluster.run(&["cluster"]).ok().out.contains("4 free slots"));
    assert!(cluster.run(&["list"]).ok().out.contains("word-count  -      finished"));
}

#[test]
fn output_to_a_dash_reaches_the_terminal_and_the_log() {
    let (cluster, (mut text, _)) = (Cluster::start(), book(2000));
    text += &format!("{}\n", "é".repeat(8 << 20));
    cluster.write("book.txt", &text);
    let ended = cluster.run(&["submit", RELAY, "--wait", "--workers=3", "--set=input=book.txt"]).ok();
    assert!(sorted_lines(&ended.out) == sorted_lines(&text));

    cluster.write("line.txt", "just this\n");
    assert_eq!(
        cluster.run(&["submit", RELAY, "--name=again", "--set=input=line.txt"]).ok().out,
        "submitted `again` to 2 workers\n"
    );
    cluster.until("again", |topology| topology["status"] == "finished");
    let logs = cluster.run(&["logs", "again"]).ok().out;
    assert!(
        logs.contains("output <==\njust this\n") && logs.matches("worker started").count() == 2,
        "{logs}"
    );
    assert!(
        cluster
            .run(&["logs", "again", "--json", "-n1"])
            .ok()
            .out
            .contains(r#"{"worker":1,"stream":"output","line":"just this"}"#)
    );
}

#[test]
fn a_rust_topology_is_uploaded_run_and_cleared_away() {
    let cluster = Cluster::start();
    cluster.write("in.txt", "Winds of the south\nsouth winds, SOUTH\n");
    let ended =
        cluster.run(&["submit", &built("trending"), "--workers=2", "--wait", "--set=input=in.txt"]).ok();
    assert!(ended.out.ends_with("1\tsouth\t3\n2\twinds\t2\n"), "{}", ended.out);
    let is_empty = |folder| std::fs::read_dir(cluster.path(folder)).unwrap().next().is_none();
    wait_for("uploads to be removed", || {
        (is_empty("nimbus/uploads") && is_empty("supervisor-0/cache")).then_some(())
    });
}

#[test]
fn a_topology_is_activated_deactivated_and_killed_with_its_hooks() {
    let cluster = Cluster::start();
    cluster.run(&["submit", &built("examples/fixture"), "--inactive", "--set=trouble=child"]).ok();
    let workers = pids(&cluster.until("fixture", |topology| topology["status"] == "inactive"));
    assert!(cluster.read("hooks").contains("spout open") && !cluster.read("hooks").contains("activate"));

    cluster.run(&["activate", "fixture"]).ok();
    cluster.wait_for_flow();
    cluster.run(&["deactivate", "fixture"]).ok();
    cluster.until("fixture", |topology| {
        let spout = &topology["components"][0];
        topology["status"] == "inactive"
            && spout["pending"] == 0
            && spout["acked"] == cluster.read("numbers").lines().count()
    });
    cluster.run(&["activate", "fixture"]).ok();
    cluster.assert_fixture_lost_nothing();

    let hooks = cluster.read("hooks");
    let of = |component| {
        hooks.lines().filter_map(|line| line.strip_prefix(component)?.split(' ').next()).collect::<Vec<_>>()
    };
    assert_eq!(of("spout "), ["open", "activate", "deactivate", "activate", "deactivate", "close"]);
    assert_eq!(of("bolt "), ["open", "close"], "a kill is not the end of input");
    assert!(!workers.into_iter().any(is_alive));
    wait_for("the worker's child to end", || (!is_alive(of("child ")[0].parse().unwrap())).then_some(()));
    assert_eq!(cluster.json(&["list"]), serde_json::json!([]));
}
