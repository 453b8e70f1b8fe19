//! What `check` says of the built-ins' settings.

use crate::mistakes::read;
use pampero_spec::reference::descriptions;
use pampero_topology::Kind;

fn with_bolt(top: &str, bolt: &str) -> String {
    let fields = "{device: n, ts: n, celsius: n, tags: n, line: n, id: n, item: n, order: n, amount: n, histogram: n, window_start: n, window_end: n, window_time: n, ovens: n, kilns: n, driver: n, van: n, lat: n, lon: n, query: n}";
    let spouts = ["in", "orders", "payments"]
        .map(|name| format!("  {name}: {{generate: {{fields: {fields}}}, watermarks: {{field: ts}}}}\n"));
    let found = bolt
        .starts_with("refine")
        .then(|| "  sensors: {discover: {query: SELECT ?source, fields: []}}\n".to_owned());
    let from = if bolt.starts_with("join") { "[orders, payments]" } else { "in" };
    format!(
        "name: t\nspouts:\n{}bolts:\n  it:\n    from: {from}\n    {}\n{top}",
        spouts.concat() + &found.unwrap_or_default(),
        bolt.replace('\n', "\n    ")
    )
}

fn with_spout(top: &str, spout: &str) -> String {
    format!(
        "name: t\nspouts:\n  in:\n    {}\nbolts: {{out: {{from: in, pass: {{}}}}}}\n{top}",
        spout.replace('\n', "\n    ")
    )
}

#[test]
fn every_example_is_valid_and_every_setting_is_explained() {
    for it in descriptions() {
        assert!(
            !it.summary.is_empty() && it.settings.iter().all(|setting| !setting.meaning.is_empty()),
            "{}",
            it.name
        );
        let Some(example) = it.example else { continue };
        let text =
            if it.kind == Some(Kind::Spout) { with_spout("", &example) } else { with_bolt("", &example) };
        read(&text, &[]).unwrap_or_else(|why| panic!("{why}"));
    }
}

#[test]
fn a_mistake_is_named_once() {
    let bolts = [
        ("filter: celsus > 1", "t.yaml:9:13: `it`"),
        ("map: {set: {a: celsius, b: \"tagz.size()\"}}", "did you mean `tags`?"),
        ("route: {hot: celsius >}", "t.yaml:9:18: in the expression"),
        ("publish: {stream: s, archive: {}}", "needs checkpoints"),
        ("publish: {stream: a/b}", "cannot name a shared stream"),
        ("publish: {stream: s, buffer: 1}", "from 1KiB to 4GiB"),
        ("refine: {spout: sensor, field: query}", "did you mean `sensors`?"),
        ("downgrade: {remove: pii}", "unchanged"),
        ("downgrade: {remove: pii, hash: id}", "`hash` and `key` go together"),
        ("downgrade: {remove: pii, coarsen: {ts: 0}}", "in the step of `ts`"),
        ("pass: {}\nlabels: [top secret]", "cannot name a label"),
        ("alert: {by: device}", "give it a condition in `when`"),
        ("histogram: {field: celsius, resolution: 1, deviation: -1, tumbling: 1s}", "the deviation is -1"),
        ("histogram: {field: celsius, resolution: 0, deviation: 1, tumbling: 1s}", "the resolution is 0"),
        ("histogram: {field: celsus, resolution: 1, deviation: 1, tumbling: 1s}", "did you mean `celsius`?"),
        ("histogram: {field: celsius, resolution: 1, deviation: 1}", "exactly one of `tumbling`"),
        ("histogram: {field: ts, resolution: 1, deviation: 1, tumbling: 1s, algorithm: x}", "`midrange`"),
        ("tasks: 2\nhistogram: {field: celsius, resolution: 1, deviation: 1, tumbling: 1s}", "two stages"),
        ("histogram-query: {queries: {hot: 100..80}}", "low end above"),
        ("histogram-query: {}", "nothing to answer"),
        ("throttle: {limit: 1, by: device}", "add `excess: drop`"),
        ("write: {path: \"a-{part}\"}", "roll: 100MiB"),
        ("write: {path: \"{devise}\"}", "did you mean `device`?"),
        ("parse: {field: line, format: csv}", "name their `columns`"),
        ("parse: {field: line, fields: {a: integer}}", "did you mean `int`?"),
        ("tcp: {connect: \"tcp://host:1\"}", "expected HOST:PORT"),
    ];
    let spouts = [
        ("tcp: {listen: \"0.0.0.0:5140\"}", "anyone who can reach 0.0.0.0:5140"),
        ("file: {path: a, parse: {pattern: \"(\"}}", "the pattern is wrong"),
        ("file: {path: a, parse: {zone: Mars}}", "unknown time zone"),
        ("drpc: {function: a/b}", "cannot name a function"),
        ("drpc: {function: f, timeout: 11m}", "10 minutes"),
        ("drpc: {function: f, queue: 0}", "from 1 to 10000"),
        ("drpc: {function: f, fields: [args]}", "takes two names"),
        ("generate: {fields: {kind: oven}}", "put quotes around text"),
    ];
    let heavy = [
        with_bolt("", "http: {url: \"http://{device}/a\"}"),
        with_bolt("", "postgres: {url: \"postgres://a:b@c/d\", table: t}"),
        with_spout("", "http: {listen: \"[::]:80\", token: \"env:T\"}"),
        with_spout("", "kafka: {brokers: b, topics: t, options: {fetch.max.byte: 1}}"),
        with_spout("", "parallelism: 2\nmqtt: {broker: \"b:1\", topics: t}"),
        with_spout("guarantee: exactly-once", "redis: {server: \"b:1\", stream: s}"),
    ];
    let of_heavy = [
        "a host",
        "password: env:",
        "TLS with a `token`",
        "No such configuration",
        "`share`",
        "cannot rewind",
    ];
    let cases = bolts.map(|(bolt, words)| (with_bolt("", bolt), words)).into_iter();
    let cases = cases.chain(spouts.map(|(spout, words)| (with_spout("", spout), words)));
    for (text, words) in cases.chain(heavy.into_iter().zip(of_heavy)) {
        let report = read(&text, &[]).err().unwrap_or_else(|| panic!("{text}"));
        assert!(report.contains(words) && report.contains("has a mistake"), "{report}");
    }
}

#[test]
fn settings_that_would_give_a_secret_away_are_refused_without_showing_it() {
    let bolts = [
        "postgres: {url: \"postgres://me:hunter2@c/d\", table: t}",
        "http: {url: \"https://h/\", headers: {Authorization: x}}",
        "kafka: {brokers: b, topic: t, tls: {}, options: {security.protocol: plaintext}}",
    ];
    bolts
        .iter()
        .for_each(|bolt| assert!(!read(&with_bolt("", bolt), &[]).err().unwrap().contains("hunter2")));
}

#[test]
fn a_topology_is_warned_of_a_component_that_gives_less_than_it_asks_for() {
    let warnings =
        |top, bolt| read(&with_bolt(top, bolt), &[]).unwrap().topology.graph().warnings().join("\n");
    let (kafka, dedupe) = ("kafka: {brokers: b, topic: t}", "dedupe: {by: id, within: 1m}");
    assert!(
        warnings("guarantee: exactly-once", kafka)
            .starts_with("the topology is exactly-once, but `it` is only at-least-once: ")
    );
    assert!(warnings("", "tcp: {connect: \"h:1\"}").contains("`it` is only at-most-once"));
    assert!(warnings("", dedupe).contains("for a duplicate; add --checkpoints"));
    let postgres = "postgres: {url: \"postgres://h/d\", table: t}";
    assert_eq!(
        [
            warnings("", kafka),
            warnings("checkpoints: c", dedupe),
            warnings("guarantee: exactly-once", postgres)
        ],
        [""; 3]
    );
}
