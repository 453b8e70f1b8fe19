use super::*;
use rustix::process::Signal;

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
    bench.run(&["check", "wc.yaml", "--checkpoints=ftp://host/x"]).refused(2, &["give a folder or s3://"]);
    bench
        .run(&["check", "wc.yaml", "--guarantee=at-most-once", "--checkpoints=x"])
        .refused(2, &["takes no checkpoints"]);
    bench.write(
        "two.yaml",
        bench.read("wc.yaml").replace("  out:\n", "  too: {from: words, write: {path: out}}\n  out:\n"),
    );
    bench.run(&["check", "two.yaml"]).refused(2, &["two bolts cannot both write"]);
}
