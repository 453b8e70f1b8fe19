//! What every connector has to come through: its peer is down at the start, restarts midway, is slow, and
//! has one bad record. Nothing is lost, and nothing hangs.

use super::*;
use std::collections::BTreeSet;

pub trait Peer {
    /// The connector's YAML. Its records have `n`, `kind` and `pad`.
    fn connector(&self) -> String;
    fn start(&mut self, bench: &Bench);
    fn stop(&mut self);
    /// Has it answer nothing for a while, from now.
    fn slow_down(&mut self, bench: &Bench);

    fn is_a_source(&self) -> bool {
        false
    }

    /// Whether the connector can tell that it is down.
    fn is_missed(&self) -> bool {
        true
    }

    /// For a source.
    fn send(&mut self, bench: &Bench, lines: &str) {
        bench.append("in", lines);
    }

    /// For a sink: the lines that it has, each a JSON object with `n`.
    fn received(&mut self, bench: &Bench) -> String {
        bench.read("out")
    }
}

const PARSE: &str = "parse: {format: json, fields: {n: int, kind: string, pad: string}}";

fn records(numbers: std::ops::Range<i64>) -> String {
    lines(numbers.map(|n| json!({"n": n, "kind": "good", "pad": ""})))
}

pub fn conforms(bench: &Bench, mut peer: impl Peer) {
    let (connector, is_a_source) = (peer.connector().replace("PARSE", PARSE), peer.is_a_source());
    let (spout, bolt) = match is_a_source {
        true => (connector, "pass: {}".to_owned()),
        false => (format!("file: {{path: in, follow: true, {PARSE}}}"), connector),
    };
    let emits = ["pass", "lookup"].iter().any(|kind| bolt.starts_with(kind));
    let out = if emits { "  out: {from: it, write: {path: out, format: jsonl}}" } else { "" };
    let dead = "  dead: {from: $dead-letters, write: {path: dead, format: jsonl}}";
    bench.write(
        "t.yaml",
        format!("name: t\nspouts:\n  in: {{{spout}}}\nbolts:\n  it: {{from: in, {bolt}}}\n{dead}\n{out}"),
    );
    let wait_for_all = |peer: &mut dyn Peer, count: i64| {
        wait_for("every record", || {
            let seen = BTreeSet::from_iter(
                json_lines(&peer.received(bench)).iter().map(|it| it["n"].as_i64().unwrap()),
            );
            assert!(seen.iter().all(|n| (0..count).contains(n)));
            (seen.len() as i64 == count).then_some(())
        })
    };

    let run = bench.start(&["run", "t.yaml"]);
    if !is_a_source {
        peer.send(bench, &records(0..100));
    }
    wait_for("the outage to be reported", || {
        (!peer.is_missed() || run.err().contains("; trying again")).then_some(())
    });
    peer.start(bench);
    if is_a_source {
        peer.send(bench, &records(0..100));
    }
    wait_for_all(&mut peer, 100);

    peer.send(bench, &records(100..2000));
    peer.stop();
    if !is_a_source {
        peer.send(bench, &records(2000..2100));
    }
    // Long enough for a connector to find it gone.
    std::thread::sleep(Duration::from_millis(300));
    peer.start(bench);
    peer.send(bench, &records(if is_a_source { 2000 } else { 2100 }..2200));
    wait_for_all(&mut peer, 2200);

    peer.slow_down(bench);
    peer.send(bench, &records(2200..2300));
    let bad = json!({"n": -1, "kind": "bad", "pad": format!("\n{}", "x".repeat(1_100_000))});
    peer.send(bench, &(lines([if is_a_source { json!({"n": "bad"}) } else { bad }]) + &records(2300..2400)));
    wait_for_all(&mut peer, 2400);

    let letters =
        wait_for("a dead letter", || Some(json_lines(&bench.read("dead"))).filter(|it| !it.is_empty()));
    let summary = run.stop(Signal::INT).ok().err;
    let name = if is_a_source { "in" } else { "it" };
    assert!(letters[0]["tuple"].to_string().contains("bad") && letters[0]["rejected_by"] == name);
    assert!(
        summary.contains("stopped after") && summary.contains(&format!("Records set aside by `{name}`: 1")),
        "{summary:.3000}"
    );
}
