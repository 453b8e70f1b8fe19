//! Flux files, run as they are.

use super::*;
use rustix::process::Signal;

#[test]
fn the_example_counts_words_with_a_filter_and_an_include() {
    let bench = bench();
    let (file, filter) = (example("flux/word-count.yaml"), example("flux/dev.properties"));
    let run = bench.start(&["run", &file, "--filter", &filter]);
    wait_for("a count", || run.err().contains(r#"{"word":"wind","count":4}"#).then_some(()));
    assert_eq!(run.stop(Signal::INT).ok().err.matches("topology.worker.childopts means nothing").count(), 1);
}

#[test]
fn a_flux_file_is_submitted_with_its_resources_and_storms_flags() {
    let mut bench = bench();
    bench.variables.push(("CLASS", "Echo".to_owned()));
    let cluster = Cluster::with(bench);
    cluster.write(
        "flux.yaml",
        "name: test.words
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts:
  - id: echo
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[python, components.py, ${ENV-CLASS}], [name]]
  - {id: count, className: org.apache.storm.testing.TestWordCounter, parallelism: 2}
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
streams:
  - {from: words, to: echo, grouping: {type: SHUFFLE}}
  - {from: echo, to: count, grouping: {type: FIELDS, args: [name]}}
  - {from: count, to: log, grouping: {type: GLOBAL}}",
    );
    let (host, port) = cluster.bench.nimbus.split_once(':').unwrap();
    let (seeds, port) = (format!("nimbus.seeds=[\"{host}\"]"), format!("nimbus.thrift.port={port}"));
    let storms = |words: &[&str]| {
        let words = [words, &["-c", &seeds, "-c", &port]].concat();
        cluster.spawn(cluster.command(PAMPERO, &words).env_remove("PAMPERO_NIMBUS")).wait().ok()
    };
    storms(&["submit", "flux.yaml", "--env-filter", "--resources", RESOURCES, "-c", "topology.workers=2"]);
    let counted = r#"{"word":"golda","count":2}"#;
    wait_for("a count", || cluster.run(&["logs", "test-words"]).out.contains(counted).then_some(()));
    assert_eq!(pids(&cluster.json(&["describe", "test-words"])).len(), 2);
    assert_eq!(storms(&["list"]).err, "");
}

#[test]
fn flags_for_storms_files_are_refused_elsewhere() {
    let bench = bench();
    bench.run(&["check", WORD_COUNT, "--env-filter"]).refused(2, &["neither a Flux file"]);
    bench.run(&["convert", WORD_COUNT]).refused(2, &["neither a Flux file"]);
    let flux = example("flux/word-count.yaml");
    bench.run(&["check", &flux, "--env=prod"]).refused(2, &["for streamparse projects"]);
    let refused = bench.run(&["check", &flux, "--secret", "TOKEN=hunter2"]);
    refused.refused(2, &["--secret TOKEN", "env:VARIABLE"]);
    assert!(!refused.err.contains("hunter2"));
}
