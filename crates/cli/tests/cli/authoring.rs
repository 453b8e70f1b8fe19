//! `components` and `test`, and the examples' own cases.

use crate::rig::*;

#[test]
fn the_reference_and_the_schema_in_the_docs_are_those_that_the_command_prints() {
    for (flag, file) in [("--markdown", "components.md"), ("--schema", "topology.schema.json")] {
        let kept = std::fs::read_to_string(example(&format!("../docs/{file}"))).unwrap();
        assert!(
            Bench::new().run(&["components", flag]).ok().out == kept,
            "run `pampero components {flag} > docs/{file}`"
        );
    }
}

#[test]
fn components_shows_settings_and_an_example() {
    let bench = Bench::new();
    let all = bench.run(&["components"]).ok().out;
    assert!(all.lines().any(|it| it.starts_with("  dedupe  ") && it.contains("  Passes on the first tuple")));
    let kafka = bench.run(&["components", "kafka"]).ok().out;
    let words = [
        "kafka (spout)",
        "kafka (bolt)",
        "lost_offsets: `fail` or `skip`; default fail",
        "Example:\n  kafka:",
    ];
    assert!(words.iter().all(|it| kafka.contains(it)), "{kafka}");
    bench.run(&["components", "kafak"]).refused(2, &["did you mean `kafka`?"]);
}

#[test]
fn the_examples_pass_their_cases() {
    for name in ["access-log.yaml", "kafka-to-postgres.yaml", "mqtt-alerts.test.yaml"] {
        let ended = Bench::new().run(&["test", &example(name)]);
        assert!(ended.code == Some(0) && ended.out.starts_with("ok ") && ended.err.is_empty(), "{ended:#?}");
    }
}

#[test]
fn the_access_log_example_reports_each_day() {
    let (bench, input) = (Bench::new(), format!("--set=input={}", example("data/access.log")));
    let days = json_lines(&bench.run(&["run", &example("access-log.yaml"), &input]).ok().out);
    let figures = Vec::from_iter(
        days.iter().map(|it| format!("{} {} {} {}", it["day"], it["requests"], it["errors"], it["bytes"])),
    );
    assert_eq!(figures, ["\"2026-01-30\" 3 1 1020", "\"2026-01-31\" 1 1 150"]);
}

#[test]
fn a_failed_case_shows_the_difference_and_a_mistaken_one_its_place() {
    let bench = Bench::new();
    bench.write(
        "t.yaml",
        "name: t\nspouts: {in: {file: {path: nowhere}}}\nbolts: {out: {from: in, write: {path: out}}}",
    );
    bench.run(&["test", "t.yaml"]).refused(2, &["write its cases in t.test.yaml"]);
    let cases = "topology: t.yaml\ncases:\n  right: {given: {in: a}, expect: {out: {line: a}}}\n  wrong: {given: {in: a}, expect: {out: {line: b}}}";
    bench.write("t.test.yaml", cases);
    let failed = bench.run(&["test", "t.yaml"]);
    failed.refused(1, &["1 of 2 cases failed"]);
    let words =
        ["ok      right\nFAILED  wrong\n", "missing:    {\"line\":\"b\"}", "unexpected: {\"line\":\"a\"}"];
    assert!(words.iter().all(|it| failed.out.contains(it)) && !bench.path("out").exists(), "{}", failed.out);
    bench.run(&["test", "t.yaml", "--only=right"]).ok();
    bench.write("t.test.yaml", cases.replace("line: b", "lien: b"));
    bench
        .run(&["test", "t.yaml"])
        .refused(2, &["t.test.yaml:4:42: unknown field `lien`; did you mean `line`?"]);
}
