use super::*;
use rustix::process::Signal;
use std::path::PathBuf;

const RUN: [&str; 3] = ["run", "wc.yaml", "--checkpoints=store"];

#[test]
fn run_resumes_after_ctrl_c_or_a_crash_at_any_parallelism() {
    let bench = Bench::new();
    let counts = word_count(&bench);
    bench.write("wc.yaml", bench.read("wc.yaml").replace("    file:", "    parallelism: 3\n    file:"));
    let stops = [
        (Signal::KILL, None),
        (Signal::INT, Some("--workers=2")),
        (Signal::KILL, Some("--workers=3")),
        (Signal::INT, None),
    ];
    for ((stop, workers), tasks) in stops.into_iter().zip([5, 1, 4, 2]) {
        let running = bench.start(&[&RUN, workers.as_slice()].concat());
        wait_for_output(&bench);
        bench.run(&RUN).refused(2, &["another run is using"]);
        assert_eq!(running.stop(stop).code, (stop == Signal::INT).then_some(0));
        let resize = |line: &str| {
            if line.contains("parallelism") {
                format!("    parallelism: {tasks}\n")
            } else {
                format!("{line}\n")
            }
        };
        bench.write("wc.yaml", String::from_iter(bench.read("wc.yaml").lines().map(resize)));
    }
    bench.run(&[&RUN[..], &["--set=rate=0"]].concat()).ok();
    assert_exact(&bench.read("out"), &counts);
    assert!(
        files_under(bench.path("store")).len() < 30
            && bench.run(&RUN).ok().err.contains("--fresh starts it anew")
    );
    assert_exact(&bench.read("out"), &counts);
    assert_exact(
        &bench.run(&[&RUN[..], &["--fresh", "--set=rate=0", "--set=output=-"]].concat()).ok().out,
        &counts,
    );
}

#[test]
fn a_damaged_checkpoint_is_an_error_and_never_empty_state() {
    let bench = Bench::new();
    word_count(&bench);
    bench.run(&[&RUN[..], &["--for=500ms"]].concat()).ok();
    let files = files_under(bench.path("store"));
    let (output, find) =
        (bench.read("out"), |end| files.iter().find(|it| it.extension().unwrap() == end).unwrap());
    for file in [find("state"), find("manifest")] {
        let whole = std::fs::read(file).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        let name = file.file_name().unwrap().to_str().unwrap();
        for content in [&flipped[..], &whole[..whole.len() - 1], &[]] {
            std::fs::write(file, content).unwrap();
            bench.run(&RUN).refused(2, &[name, "is damaged", "--from"]);
        }
        std::fs::remove_file(file).unwrap();
        bench.run(&RUN).refused(2, &[name, "is missing"]);
        std::fs::write(file, whole).unwrap();
    }
    let marker = std::fs::read(find("committed")).unwrap();
    std::fs::remove_file(find("committed")).unwrap();
    bench.run(&RUN).refused(2, &["has lost its file *.committed"]);
    std::fs::write(find("committed"), marker).unwrap();

    let copy = |file: &PathBuf| {
        std::fs::copy(file, bench.path("copy").join(file.file_name().unwrap())).map(drop).unwrap()
    };
    std::fs::create_dir(bench.path("copy")).unwrap();
    files.iter().filter(|file| *file != find("state")).for_each(copy);
    bench.run(&[&RUN[..], &["--from=copy"]].concat()).refused(2, &["is missing"]);

    let newer = std::fs::read_to_string(find("manifest")).unwrap().replacen(
        "pampero-checkpoint 1",
        "pampero-checkpoint 2",
        1,
    );
    std::fs::write(find("manifest"), newer).unwrap();
    bench.run(&RUN).refused(2, &["has format 2", "upgrade Pampero"]);
    bench.run(&[&RUN[..], &["--from=nowhere"]].concat()).refused(2, &["nowhere is no savepoint"]);
    assert!(bench.read("out") == output && files_under(bench.path("store")).len() == files.len());
}

#[test]
fn check_refuses_what_cannot_be_exact() {
    let bench = Bench::new();
    word_count(&bench);
    bench.spawn(&mut bench.command("mkfifo", &["pipe"])).wait().ok();
    bench.run(&["check", "wc.yaml", "--set=input=pipe"]).refused(2, &["`lines` cannot rewind"]);
    bench
        .run(&["check", "wc.yaml", "--set=input=pipe", "--guarantee=at-least-once", "--checkpoints=store"])
        .ok();
    for store in ["--checkpoints=ftp://host/x", "--checkpoints=true"] {
        bench.run(&["check", "wc.yaml", store]).refused(2, &["give a folder or s3://"]);
    }
    bench.write("off.yaml", bench.read("wc.yaml") + "checkpoints: off\n");
    bench.run(&["check", "off.yaml", "--guarantee=at-most-once"]).ok();
    bench
        .run(&["check", "wc.yaml", "--guarantee=at-most-once", "--checkpoints=x"])
        .refused(2, &["takes no checkpoints"]);
    bench.write(
        "two.yaml",
        bench.read("wc.yaml").replace("  out:\n", "  too: {from: words, write: {path: out}}\n  out:\n"),
    );
    bench.run(&["check", "two.yaml"]).refused(2, &["two bolts cannot both write"]);
}

const SLOW_AND_FAST: &str = r#"
name: meters
guarantee: exactly-once
checkpoint_interval: 20ms
params: {rate: 200, tasks: 1}
spouts:
  lines: {file: {path: readings.jsonl, rate: "${rate}"}}
bolts:
  readings:
    from: lines
    parse: {field: line, format: json, fields: [meter, time, watts, volts]}
    watermarks: {field: time, partition: meter}
  windows:
    parallelism: "${tasks}"
    from: {readings: {fields: [meter]}}
    window: {by: [meter], time: time, tumbling: 5 tuples, aggregates: {watts: {sum: watts}}}
  out: {from: {windows: global}, write: {path: out, format: jsonl}}
  seen: {from: readings, write: {path: seen}}
"#;

#[test]
fn waiting_tuples_and_a_slow_partition_survive_other_fields_and_another_parallelism() {
    let bench = Bench::new();
    let line = |meter, time| format!("{{\"meter\":{meter},\"time\":{time},\"watts\":2,\"volts\":230}}\n");
    let slow = |n| if n % 1000 == 0 { line(0, n / 1000) } else { String::new() };
    bench.write("readings.jsonl", String::from_iter((0..10_000).map(|n| slow(n) + &line(1, 100 + n))));
    bench.write("wc.yaml", SLOW_AND_FAST);
    let running = bench.start(&RUN);
    wait_for("some readings", || (bench.read("seen").lines().count() > 20).then_some(()));
    running.stop(Signal::INT).ok();
    bench.write(
        "wc.yaml",
        SLOW_AND_FAST.replace("[meter, time, watts, volts]", "[volts, amps, watts, time, meter]"),
    );
    let ended = bench.run(&[&RUN[..], &["--set=rate=0", "--set=tasks=3"]].concat()).ok();
    assert!(!ended.err.contains("Late tuples"), "{}", ended.err);
    assert_eq!(
        (bench.read("out").matches("\"watts\":10}").count(), bench.read("out").lines().count()),
        (2002, 2002)
    );
}
