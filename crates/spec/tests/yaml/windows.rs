//! `window`, `join` and `parse`.

use crate::mistakes::{mistakes, read};
use pampero_runtime::{Engine, Placement};
use pampero_spec::load;
use pampero_topology::status::Stage;
use pampero_topology::{Mode, Overrides, Params};
use std::time::Duration;

const WINDOWS: &str = include_str!("../../../../examples/windows.yaml");
const JOIN: &str = include_str!("../../../../examples/join.yaml");

/// The lines that a topology writes, sorted.
fn output_of(text: &str) -> Vec<String> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let repository = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let params = Params::new([("output", output.path().to_str().unwrap())], repository);
    let topology = load(text, "t.yaml", &params, &Overrides::default()).unwrap().topology;
    let (placement, (news, changes)) = (Placement::alone(&topology), std::sync::mpsc::sync_channel(1));
    let engine = Engine::start(topology, &placement, move || news.try_send(()).unwrap_or_default()).unwrap();
    engine.set_mode(Mode::Active);
    while engine.progress().stage != Stage::Finished {
        changes.recv_timeout(Duration::from_secs(60)).unwrap();
    }
    engine.stop().unwrap();
    let mut lines: Vec<_> = std::fs::read_to_string(output).unwrap().lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn the_window_example_sums_up_each_minute() {
    let line = |sensor, minute: i64, results| {
        let (start, end) = (1_709_283_600_000 + minute * 60_000, 1_709_283_660_000 + minute * 60_000);
        let bounds = format!(r#""window_start":{start},"window_end":{end},"window_time":{}"#, end - 1);
        format!(r#"{{"sensor":"{sensor}",{bounds},{results}}}"#)
    };
    let lines = output_of(WINDOWS);
    assert_eq!(lines.len(), 6);
    assert_eq!(lines[1], line("attic", 1, r#""readings":2,"mean":25.25,"highest":26.5,"median":24.0"#));
    assert_eq!(lines[5], line("cellar", 2, r#""readings":1,"mean":12.0,"highest":12,"median":12.0"#));
}

#[test]
fn the_join_example_finds_the_unpaid_order() {
    let expected = [
        r#"{"id":1,"item":"kettle","amount":30,"paid_at":"2024-03-01T09:00:45Z"}"#,
        r#"{"id":2,"item":"lamp","amount":null,"paid_at":null}"#,
        r#"{"id":3,"item":"chair","amount":85,"paid_at":"2024-03-01T09:04:20Z"}"#,
        r#"{"id":4,"item":"rug","amount":120,"paid_at":"2024-03-01T09:15:30Z"}"#,
    ];
    assert_eq!(output_of(JOIN), expected);
}

#[test]
fn every_kind_of_window_can_be_written() {
    let cases = [
        ("sliding: {size: 90s, slide: 1m}", 8),
        ("tumbling: 4 tuples", 4),
        ("sliding: {size: 3 tuples, slide: 1 tuple}", 12),
        ("session: {gap: 35s}", 5),
        ("landmark: {from: 2024-03-01T10:01:00+01:00, every: 1m}", 4),
        ("snapshot: {from: 0, until: 2024-03-01T09:00:05Z}", 1),
    ];
    for (kind, results) in cases {
        assert_eq!(output_of(&WINDOWS.replace("tumbling: 1m", kind)).len(), results, "{kind}");
    }
}

#[track_caller]
fn check(text: &str, cases: &[(&str, &str, &str)]) {
    for (right, wrong, expected) in cases {
        assert!(text.contains(right), "{right}");
        let found = mistakes(&text.replacen(right, wrong, 1), &[]);
        assert!(found.len() == 1 && found[0].contains(expected), "{wrong}: {found:?}");
    }
}

#[test]
fn a_mistake_in_a_window_gives_one_message() {
    let kind = "tumbling: 1m";
    check(
        WINDOWS,
        &[
            (kind, "tumbling: 100", "22:17: expected a length with its unit, such as `30s` or `100 tuples`"),
            (kind, "tumbling: 0s", "a window's size must be at least 1 ms"),
            (kind, "tumbling: 2y", "a window's size must be at most a year"),
            (kind, "", "needs exactly one of `tumbling`, `sliding`"),
            (kind, "tumbling: 1m\n      session: {gap: 1s}", "needs exactly one of"),
            (kind, "sliding: 1m", "22:16: expected settings, as in {size: …}"),
            (kind, "sliding: {size: 1m, slide: 2m}", "slide is longer than its size"),
            (kind, "sliding: {size: 1m, slide: 2 tuples}", "must both be times, or both be tuples"),
            (kind, "session: {gap: 5}", "22:22: expected a time with its unit"),
            (kind, "landmark: {from: monday, every: 1s}", "22:24: expected a time such as `2026-01-31T"),
            (kind, "snapshot: {from: 5, until: 5}", "`until` must be after its `from`"),
            ("time: ts", "tiem: ts", "21:7: unknown key `tiem`; did you mean `time`?"),
            ("time: ts", "time: tz", "unknown field `tz`"),
            ("readings: count", "readings: cuont", "24:19: unknown value `cuont`; did you mean `count`?"),
            ("readings: count", "readings: {count: ts}", "`count` has no settings; write `count` alone"),
            ("readings: count", "readings: sum", "24:19: `sum` needs more, as in {sum: …}"),
            ("readings: count", "readings: {min: ts, max: ts}", "24:19: expected `count`, `sum`"),
            ("readings: count", "sensor: count", "would emit two fields named `sensor`"),
            (
                "readings: count",
                "readings: {top: {field: ts, n: 0}}",
                "24:19: the `n` of `top` must be at least 1",
            ),
            ("max: celsius", "max: celcius", "26:24: `minutes` reads `readings`: unknown field `celcius`"),
            ("at: 50", "at: 101", "27:17: a percentile is from 0 to 100, not 101"),
            (", at: 50", "", "27:30: the key `at` is missing"),
            (
                "format: json,",
                "format: xml,",
                "14:34: unknown value `xml`; expected `auto`, `json`, `csv`, `tsv`, `regex`, `clf` or `text`",
            ),
            ("[ts, sensor, celsius]", "[]", "name at least one field to emit"),
        ],
    );
}

#[test]
fn a_mistake_in_a_join_gives_one_message() {
    check(
        JOIN,
        &[
            ("kind: left", "kind: outer", "27:13: unknown value `outer`; expected `inner` or `left`"),
            ("interval: {after: 10m}", "", "a join needs exactly one of `tumbling` and `interval`"),
            ("by: [order]", "by: [order, ts]", "must have the same number of fields"),
            ("by: [order], time: ts", "by: [order]", "only one side of the join has a `time`"),
            ("ts as paid_at", "ts as item", "both sides of the join emit `item`; rename one"),
            ("ts as paid_at", "tz as paid_at", "unknown field `tz`"),
            ("{from: payments, by", "{from: orders, by", "both sides of the join are one stream"),
            ("{from: payments, by", "{from: paymnets, by", "paymnets"),
        ],
    );
}

#[test]
fn saved_state_is_refused_when_it_would_mean_something_else() {
    let take_over = |text: &str, old: &str, new: &str| {
        assert!(text.contains(old), "{old}");
        let [old, new] = [text, &text.replace(old, new)].map(|text| read(text, &[]).unwrap().topology);
        let saved: Vec<_> = old.graph().outlines();
        new.graph().take_over(&saved, &[]).map_err(|error| error.to_string())
    };
    let accepted = [
        (WINDOWS, "readings: count", "total: {sum: celsius}\n        readings: count"),
        (WINDOWS, "readings: count", ""),
        (WINDOWS, "tumbling: 1m", "tumbling: 60s"),
        (JOIN, "as paid_at", "as settled"),
    ];
    for (text, old, new) in accepted {
        assert_eq!(take_over(text, old, new).err(), None, "{new}");
    }
    let refused = [
        (WINDOWS, "tumbling: 1m", "tumbling: 2m", "its window was"),
        (WINDOWS, "tumbling: 1m", "tumbling: 60000 tuples", "its window was"),
        (WINDOWS, "tumbling: 1m", "sliding: {size: 1m, slide: 1s}", "its window was"),
        (WINDOWS, "time: ts", "", "its time was the event time in ts, and is processing time"),
        (
            WINDOWS,
            "{max: celsius}",
            "{min: celsius}",
            "its aggregate `highest` was max of celsius, and is min",
        ),
        (WINDOWS, "at: 50", "at: 90", "its aggregate `median` was"),
        (JOIN, "kind: left", "kind: inner", "its kind was left, and is inner"),
        (JOIN, "after: 10m", "after: 5m", "its reach was"),
        (JOIN, "[id, item]", "[item, id]", "its left side was"),
        (JOIN, "by: [order]", "by: [amount]", "its right side was"),
    ];
    for (text, old, new, expected) in refused {
        let refusal = take_over(text, old, new).unwrap_err();
        assert!(refusal.contains(expected), "{new}: {refusal}");
    }
}
