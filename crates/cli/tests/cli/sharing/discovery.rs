use super::*;
use crate::web::*;
use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

/// Waits until some new tuples in `out` are from just these sources.
#[track_caller]
fn wait_for_sources(bench: &Bench, wanted: &[&str]) {
    wait_for("other sources", || {
        let before = json_lines(&bench.read("out")).len();
        let tuples = bench.wait_for_lines("out", before + 6 * wanted.len());
        let sources =
            tuples[before..].iter().map(|it| it["source"].as_str().unwrap().rsplit(':').next().unwrap());
        (BTreeSet::from_iter(sources) == wanted.iter().copied().collect()).then_some(())
    });
}

fn load(bench: &Bench, sources: &[(&str, &str, String)]) {
    let statement = |(name, more, settings): &(_, _, String)| {
        let (connector, settings) = settings.split_once(' ').unwrap();
        format!(
            "<urn:city:{name}> a <urn:city:Loop> ; {more} <urn:pampero:connector> '{connector}' ; <urn:pampero:settings> '{settings}' .\n"
        )
    };
    bench.write("more.ttl", String::from_iter(sources.iter().map(statement)));
    bench.run(&["sources", "load", "more.ttl"]).ok();
}

fn reader(settings: &str) -> String {
    format!(
        "spouts:\n  found: {settings}\nbolts: {{out: {{from: found, write: {{path: out, format: jsonl}}}}}}\n"
    )
}

#[test]
fn the_running_sources_follow_the_query_and_the_catalogue_through_kills() {
    let mut cluster = Cluster::start();
    let port = cluster.bench.port();
    cluster.run(&["sources", "load", &example("sources/city.ttl")]).ok();
    let flags = ["--set=output=out", "--workers=2", "--checkpoints=store", "--set", &format!("port={port}")];
    cluster.run(&[&["submit", &example("sources/discover.yaml")][..], &flags].concat()).ok();
    wait_for_sources(&cluster, &["loop-1", "radar-1"]);
    let first =
        json_lines(&cluster.read("out")).into_iter().find(|it| it["source"] == "urn:city:loop-1").unwrap();
    assert!(first["lat"] == 43.735 && first["speed"].is_u64(), "{first}");

    let ask = |district: &str| {
        writeln!(wait_for("the port", || TcpStream::connect(("127.0.0.1", port)).ok()), "{district}").unwrap()
    };
    ask("hill");
    wait_for_sources(&cluster, &["loop-2"]);
    ask("-");
    cluster.until("discover", |it| it["errors"].to_string().contains("keeps its last query"));
    let place = "<urn:city:in> <urn:city:hill> ; <http://www.w3.org/2003/01/geo/wgs84_pos#lat> 1 ;";
    load(&cluster, &[("loop-3", place, "generate {rate: 3, fields: {speed: 1}}".into())]);
    wait_for_sources(&cluster, &["loop-2", "loop-3"]);
    let measured =
        |it: &Value| it[2]["rate"].as_f64() > Some(1.0) && it[2]["readers"] == 1 && it[0]["readers"] == 0;
    let listed = wait_for("the measures", || Some(cluster.json(&["sources", "list"])).filter(measured));
    assert_eq!([&listed[2]["availability"], &listed[2]["loss"]], [1.0, 0.0]);

    cluster.nimbus.take().unwrap().stop(Signal::KILL);
    wait_for_sources(&cluster, &["loop-2", "loop-3"]);
    cluster.nimbus = Some(cluster.nimbus());
    cluster.run(&["sources", "remove", "loop-2"]).ok();
    wait_for_sources(&cluster, &["loop-3"]);
    kill_workers(&cluster, "discover");
    wait_for_sources(&cluster, &["loop-3"]);
}

#[test]
fn a_failed_source_gives_way_to_the_next_best_and_one_that_is_not_wanted_is_let_go() {
    let mut bench = Bench::new();
    let (dead, _dev) = (bench.port(), dev(&bench, &[]));
    let [best, spare] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let tcp = |port| format!("tcp {{connect: \"127.0.0.1:{port}\"}}");
    let [best_port, spare_port] = [&best, &spare].map(|it| it.local_addr().unwrap().port());
    load(
        &bench,
        &[("a-dead", "", tcp(dead)), ("b-best", "", tcp(best_port)), ("c-spare", "", tcp(spare_port))],
    );
    let settings = "{discover: {query: \"SELECT ?source { ?source a <urn:city:Loop> }\", fields: [value], limit: 1, silent: 2s}}";
    submit(&bench, "watch", &reader(settings), &[]).ok();
    let accept = |listener: &TcpListener, line: &str| {
        listener.set_nonblocking(true).unwrap();
        let mut socket = wait_for("a connection", || listener.accept().ok()).0;
        writeln!(socket, "{line}").and(socket.set_nonblocking(true)).unwrap();
        socket
    };
    let wait_for_the_end = |mut socket: TcpStream| wait_for("it to be let go", || socket.read(&mut [0]).ok());
    wait_for_the_end(accept(&best, "and then silence"));
    let socket = accept(&spare, "instead");
    let tuples = json!([{"source": "urn:city:b-best", "value": "and then silence"}, {"source": "urn:city:c-spare", "value": "instead"}]);
    assert_eq!(json!(bench.wait_for_lines("out", 2)), tuples);
    bench.until("watch", |it| {
        it["errors"].to_string().contains("<urn:city:b-best> has failed: it has given nothing")
    });
    wait_for("the ranking", || {
        (bench.json(&["sources", "list"])[0]["availability"].as_f64()? < 0.5).then_some(())
    });
    bench.run(&["kill", "watch"]).ok();
    wait_for_the_end(socket);
}

#[test]
fn streams_are_sources_too_labels_hold_and_a_file_goes_on_where_it_was() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    let file = format!(
        "file {{path: {}, rate: 50, parse: {{format: json, fields: [n]}}}}",
        bench.path("in").display()
    );
    bench.write("in", String::from_iter((0..100_000).map(|n| format!("{{\"n\": {n}}}\n"))));
    load(&bench, &[("camera", "<urn:pampero:label> 'pii' ;", file)]);
    submit(&bench, "source", &publisher(50, "stream: s"), &[]).ok();
    let all = reader("{discover: {query: \"SELECT ?source { ?source a pampero:Source }\", fields: [n]}}");
    submit(&bench, "watch", &all, &[]).ok();
    wait_for_sources(&bench, &["s"]);
    bench.until("watch", |it| it["errors"].to_string().contains("sources with the label `pii` are left out"));

    let labelled = all.replace("{discover", "{labels: pii, discover");
    submit(&bench, "watch", &labelled, &["--replace"])
        .refused(1, &["anonymous is not cleared for the label `pii`"]);
    bench.run(&["labels", "grant", "anonymous", "pii"]).ok();
    submit(&bench, "watch", &labelled, &["--replace"]).ok();
    wait_for_sources(&bench, &["camera", "s"]);
    bench.run(&["kill", "source"]).ok();
    (0..4).for_each(|_| wait_for_more(&bench, "out"));
    kill_workers(&bench, "watch");
    (0..2).for_each(|_| wait_for_more(&bench, "out"));
    let read = Vec::from_iter(
        json_lines(&bench.read("out"))
            .iter()
            .filter(|it| it["source"] == "urn:city:camera")
            .map(|it| it["n"].as_u64().unwrap()),
    );
    assert_eq!(BTreeSet::from_iter(read.clone()), (0..=*read.iter().max().unwrap()).collect());
    assert_eq!(read.iter().filter(|&&n| n == 0).count(), 1);
    bench.run(&["labels", "revoke", "anonymous", "pii"]).ok();
    wait_for_fault(&bench, "watch", "is not cleared for the label `pii`");

    submit(&bench, "wrong", &all.replace("a pampero", "a nope"), &["--wait"])
        .refused(2, &["not a SPARQL query"]);
}
