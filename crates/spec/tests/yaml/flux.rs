//! What a Flux file is converted to, and what its author is told.

use pampero_spec::storm::{self, Options, Purpose};
use pampero_topology::{Overrides, Params};
use serde_json::{Value, json};

const WORDS: &str = "spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]\n";
const SHELL: &str = "className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt";
const LOG: &str = "className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt";

/// The first file is the topology. What is to be run is loaded too.
fn convert_for(purpose: Purpose, files: &[(&str, &str)]) -> Result<(Value, Vec<String>), String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    assert!(storm::is_flux(files[0].1));
    let options = Options {
        purpose,
        conf: Default::default(),
        resources: None,
        filter: Some(folder.path().join("properties")).filter(|path| path.exists()),
        env_filter: false,
        topology: None,
        env: None,
        python: Default::default(),
    };
    let converted =
        storm::convert(&folder.path().join(files[0].0), &options).map_err(|why| why.to_string())?;
    if !converted.text.contains("replace-this") {
        let loaded =
            pampero_spec::load(&converted.text, "converted", &Params::default(), &Overrides::default());
        loaded.map_err(|why| why.to_string())?;
    }
    Ok((serde_yaml::from_str(&converted.text).unwrap(), converted.warnings))
}

fn convert(text: &str) -> (Value, Vec<String>) {
    convert_for(Purpose::Run, &[("t.yaml", text)]).unwrap_or_else(|why| panic!("{why}"))
}

#[test]
fn config_methods_and_sizes_are_carried_over() {
    let (yaml, warnings) = convert(&format!(
        "config:
  topology.workers: '3'
  topology.acker.executors: 0
  topology.message.timeout.secs: 90
  topology.max.task.parallelism: 6
  topology.worker.childopts: -Xmx1g
  topology.debug: no
  own: ${{kept}}
{WORDS}bolts:
  - id: step
    {SHELL}
    constructorArgs: [[ruby, step.rb, 5]]
    parallelism: 2
    numTasks: 8
    cpuLoad: 50
    onHeapMemoryLoad: 100
    offHeapMemoryLoad: 28
    config: {{topology.worker.childopts: again}}
    configMethods:
      - {{name: setDefaultStream, args: [[a, b]]}}
      - {{name: setNamedStream, args: [odd, [c]]}}
      - {{name: addComponentConfig, args: [limits, [1, two]]}}
      - {{name: setEnv, args: [{{LEVEL: 3}}]}}
      - {{name: changeChildCWD, args: [No]}}
streams: [{{from: words, to: step, grouping: {{type: SHUFFLE}}}}]"
    ));
    let top = ["name", "workers", "guarantee", "timeout"].map(|key| &yaml[key]);
    assert_eq!(json!(top), json!(["t", 3, "at-most-once", "1m 30s"]));
    assert_eq!((&yaml["conf"]["own"], &yaml["conf"]["topology.debug"]), (&json!("$${kept}"), &json!(false)));
    let shell = json!({
        "command": ["ruby", "step.rb", "5"], "fields": ["a", "b"], "streams": {"odd": ["c"]}, "env": {"LEVEL": "3"},
        "conf": {"limits": [1, "two"], "topology.worker.childopts": "again"}, "in_resources": false,
    });
    let step = json!({"from": "words", "shell": shell, "parallelism": 2, "tasks": 6, "cpu": 0.5, "memory": "128MiB"});
    assert_eq!(yaml["bolts"]["step"], step);
    assert!(
        matches!(&warnings[..], [one, two] if one.contains("${kept}") && two.contains("childopts")),
        "{warnings:?}"
    );
}

#[test]
fn settings_have_the_kinds_that_snakeyaml_gives_them() {
    let (yaml, _) = convert(&format!(
        "{WORDS}config: {{all: [no, 'no', {{a: On}}, 010, \"010\", 09, 1_000, 1.2.3, 0.5]}}"
    ));
    assert_eq!(yaml["conf"]["all"], json!([false, "no", {"a": true}, 8, "010", "09", 1000, "1.2.3", 0.5]));
}

#[test]
fn every_grouping_has_its_equivalent() {
    let partial = "CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping";
    for (flux, ours) in [
        ("ALL", json!("all")),
        ("GLOBAL", json!("global")),
        ("NONE", json!("none")),
        ("DIRECT", json!("direct")),
        ("LOCAL_OR_SHUFFLE", json!("local-or-shuffle")),
        ("FIELDS, args: [b, a]", json!({"fields": ["b", "a"]})),
        (&format!("{partial}}}"), json!({"partial-key": ["a"]})),
        (&format!("{partial}, constructorArgs: [{{ref: key}}]}}"), json!({"partial-key": ["b"]})),
    ] {
        let (yaml, _) = convert(&format!(
            "components: [{{id: key, className: org.apache.storm.tuple.Fields, constructorArgs: [[b]]}}]
{WORDS}bolts:
  - {{id: step, {SHELL}, constructorArgs: [[x]], configMethods: [{{name: setNamedStream, args: [s.1, [a, b]]}}]}}
  - {{id: log, {LOG}}}
streams:
  - {{from: words, to: step, grouping: {{type: SHUFFLE}}}}
  - {{from: step, to: log, grouping: {{streamId: s.1, type: {flux}}}}}"
        ));
        assert_eq!(yaml["bolts"]["log"]["from"], json!({"step.s.1": ours}));
    }
}

#[test]
fn an_include_gives_way_unless_it_overrides_and_is_filtered_too() {
    let included = format!(
        "name: inner\nconfig: {{a: inner, b: ${{hosts[1]}}, c: ${{long.key}}}}
bolts: [{{id: log, {LOG}, parallelism: 4}}, {{id: unfed, {LOG}}}]
streams: [{{from: words, to: log, grouping: {{type: ALL}}}}]"
    );
    for (overrides, name, parallelism) in [(false, "outer", 2), (true, "inner", 4)] {
        let main = format!(
            "name: outer\nconfig: {{a: outer}}\nincludes: [{{file: /more.yaml, resource: true, override: {overrides}}}]
{WORDS}bolts: [{{id: log, {LOG}, parallelism: 2}}]"
        );
        let properties = "# comment\nhosts = [one, two]\nlong.key: caf\\u00e9 \\\n  olé\n";
        let files = [("t.yaml", main.as_str()), ("more.yaml", &included), ("properties", properties)];
        let (yaml, warnings) = convert_for(Purpose::Run, &files).unwrap();
        assert_eq!(
            (&yaml["name"], &yaml["conf"]),
            (&json!(name), &json!({"a": name, "b": "two", "c": "café olé"}))
        );
        assert_eq!(
            yaml["bolts"],
            json!({"log": {"from": {"words": "all"}, "log": {}, "parallelism": parallelism}})
        );
        assert_eq!(warnings, ["no stream leads to the bolt `unfed`, so it is left out"]);
    }
}

const KAFKA: &str = "components:
  - id: builder
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ['a:9092,b:9092', [clicks]]
    configMethods: [{name: setProp, args: [group.id, old]}, {name: setProp, args: [{max.poll.records: 9}]}]
  - {id: config, className: org.apache.storm.kafka.spout.KafkaSpoutConfig, constructorArgs: [{ref: builder}]}
  - {id: ring, className: x.Ring, constructorArgs: [{ref: ring}, {ref: ring}]}
spouts:
  - {id: in, className: org.apache.storm.kafka.spout.KafkaSpout, constructorArgs: [{ref: config}]}
";

#[test]
fn javas_kafka_spout_is_refused_and_converts_to_ours_with_its_fields_in_order() {
    let why = convert_for(Purpose::Run, &[("t.yaml", KAFKA)]).unwrap_err();
    for words in
        ["t.yaml:9:25", "`org.apache.storm.kafka.spout.KafkaSpout`", "nearest built-in spout is `kafka`"]
    {
        assert!(why.contains(words), "{why}");
    }
    let (yaml, warnings) = convert_for(Purpose::Edit, &[("t.yaml", KAFKA)]).unwrap();
    let kafka = &yaml["spouts"]["in-source"]["kafka"];
    assert_eq!(
        json!([kafka["brokers"], kafka["topics"], kafka["group"]]),
        json!([["a:9092", "b:9092"], ["clicks"], "old"])
    );
    assert_eq!(yaml["bolts"]["in"]["map"], json!({"keep": ["topic", "partition", "offset", "key", "value"]}));
    assert!(warnings[0].contains("not converted: max.poll.records"));

    let other =
        format!("{KAFKA}  - {{id: own, className: com.example.Feed, constructorArgs: [{{ref: ring}}]}}");
    let (yaml, warnings) = convert_for(Purpose::Edit, &[("t.yaml", &other)]).unwrap();
    assert_eq!(yaml["spouts"]["own"], json!({"replace-this": "com.example.Feed"}));
    assert!(warnings[1].contains("nearest built-in spout is `shell`"));
}

#[test]
fn mistakes_are_placed_in_the_flux_file() {
    let to_log = |grouping: &str| {
        format!("bolts: [{{id: log, {LOG}}}]\nstreams:\n- {{from: words, to: log, grouping: {grouping}}}")
    };
    for (text, words) in [
        (to_log("{type: SHUFLE}"), "4:43: unknown grouping `SHUFLE`"),
        (to_log("{type: FIELDS}"), "4:36: the key `args` is missing"),
        (to_log("{type: CUSTOM, customClass: {className: my.Own}}"), "`my.Own` is a Java class"),
        (to_log("{type: ALL}").replace("from: words", "from: wrods"), "4:10: unknown component `wrods`"),
        (to_log("{type: ALL}").replace("to: log", "to: words"), "`words` is a spout"),
        ("config: {topology.workers: many}".to_owned(), "2:28: topology.workers has to be a whole number"),
        ("includes: [{file: gone.yaml}]".to_owned(), "2:12: cannot find `gone.yaml`"),
        ("topologySource: {className: my.Topology}".to_owned(), "`my.Topology` builds the topology in Java"),
        ("bolts: [{id: b, className: x.JdbcInsertBolt}]".to_owned(), "nearest built-in bolt is `postgres`"),
        (format!("bolts: [{{id: b, {SHELL}}}]"), "`constructorArgs` has to be a command"),
        (
            format!("bolts: [{{id: b, {SHELL}, constructorArgs: [[x]], configMethods: [{{name: setEnv}}]}}]"),
            "`setEnv` takes",
        ),
        (format!("bolts: [{{id: b, {LOG}}}, {{id: b, {LOG}}}]"), "duplicate id `b`"),
        (format!("bolts:\n- id: b\n  {LOG}\n  parallelism: ${{n}}"), "${n} has no value from --filter"),
        ("bolts: {a: b}".to_owned(), "2:8: expected a list of bolts"),
    ] {
        let why = convert_for(Purpose::Run, &[("t.yaml", &format!("{WORDS}{text}"))]).unwrap_err();
        assert!(why.contains(words) && why.contains("has a mistake"), "{words}: {why}");
    }
}
