//! The histogram examples, as their comments say to run them.

use crate::rig::*;
use crate::web::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::io::Write;

fn query(bench: &Bench, params: &str) -> Ended {
    let (topology, params) =
        (example("histogram-query.yaml"), params.split(' ').flat_map(|it| ["--set", it]));
    bench.run(&Vec::from_iter(["run", &topology, "--set=input=in.csv"].into_iter().chain(params)))
}

#[test]
fn the_example_counts_valid_readings_and_names_what_is_wrong() {
    let bench = Bench::new();
    bench.write("in.csv", "at,celsius\n1,0.3\n2,?\n3,0.29\n4,NaN\n5,\n6,0.5\n7,1e300\n8,0.4\n9,0.4\n10,9\n");
    let ended = query(&bench, "column=celsius window=3 slide=2 deviation=0 low=0.3 high=0.5").ok();
    let rows = [(2, 1, 1), (4, 0, 3), (6, 2, 2)];
    assert_eq!(
        json_lines(&ended.out),
        rows.map(|it| json!({"seen": it.0, "estimate": it.1, "buckets": it.2}))
    );
    assert!(ended.err.contains("Counter `skipped` of `recent`: 3"), "{}", ended.err);

    query(&bench, "column=celsius deviation=-1").refused(2, &["deviation is -1"]);
    query(&bench, "column=celsius resolution=0").refused(2, &["resolution is 0"]);
    query(&bench, "column=celsius low=5 high=1").refused(2, &["5..1"]);
    query(&bench, "column=kelvin").refused(2, &["kelvin", "celsius"]);
}

#[test]
fn queries_are_called_added_and_removed_and_outlive_a_worker() {
    let mut bench = Bench::new();
    let port = bench.port();
    let _dev = dev(&bench, &[]);
    let flags = ["--set", &format!("port={port}"), "--checkpoints=store", "--workers=2"];
    bench.run(&[&["submit", &example("histogram-live.yaml")][..], &flags].concat()).ok();
    let call = |args| bench.run(&["call", "ovens", args]);
    let answer: Value = wait_for("a window", || serde_json::from_str(&call("oven-2 100..400").out).ok());
    assert!(
        answer["estimate"] == answer["readings"] && answer["readings"] != 0 && answer["bound"] == 0,
        "{answer}"
    );
    call("oven-9 180").refused(1, &["there is no histogram for", "oven-9"]);
    call("oven-1 warm").refused(1, &["`warm` is not a query"]);

    let change = |change: Value| {
        let mut socket = wait_for("the port", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        writeln!(socket, "{change}").unwrap();
    };
    // Of the windows that end from now on, until each oven has three.
    let wait_for_queries = |wanted: &[&str]| {
        wait_for("the standing queries", || {
            let logs = bench.run(&["logs", "histogram-live", "--lines=60"]).out;
            let answers = logs.lines().filter_map(|line| {
                serde_json::from_str::<Value>(&line[line.find("{\"oven")?..=line.rfind('}')?]).ok()
            });
            let answers = Vec::from_iter(answers);
            let latest = answers.iter().filter_map(|it| it["window_end"].as_i64()).max()?;
            let before = answers.iter().filter(|it| it["window_end"] == latest - 1000);
            let mut names = Vec::from_iter(before.filter_map(|it| it["query"].as_str()));
            names.sort_unstable();
            (names == Vec::from_iter(wanted.iter().flat_map(|&name| [name; 3]))).then_some(latest)
        })
    };
    change(json!({"name": "cool", "query": "..170"}));
    wait_for_queries(&["cool", "hot"]);
    change(json!({"name": "hot", "query": null}));
    wait_for_queries(&["cool"]);

    let checkpoint = |it: &Value| it["checkpoints"]["number"].as_u64().unwrap_or(0);
    let changed = checkpoint(&bench.json(&["describe", "histogram-live"]));
    let before = bench.until("histogram-live", |it| checkpoint(it) > changed + 1);
    pids(&before).into_iter().for_each(|pid| signal(pid, Signal::KILL));
    let killed = wait_for_queries(&["cool"]);
    bench.until("histogram-live", |it| it["status"] == "active" && pids(it) != pids(&before));
    wait_for("later windows", || (wait_for_queries(&["cool"]) > killed + 2000).then_some(()));
}
