use crate::rig::*;
use crate::text::*;
use rustix::process::Signal;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

#[test]
fn run_counts_words_in_one_process_or_several() {
    let (bench, (text, counts)) = (Bench::new(), book(2000));
    bench.write("README.md", text);
    for (flags, workers) in
        [(&[][..], 0), (&["--workers=1"], 1), (&["--workers=3"], 3), (&["--workers=50"], 6)]
    {
        let ended = bench.run(&[&["run", WORD_COUNT], flags].concat()).ok();
        assert_eq!(
            (totals(&ended.out), ended.err.matches("worker started").count()),
            (counts.clone(), workers)
        );
    }
    assert_eq!(bench.json(&["check", WORD_COUNT])["executors"], 6);
}

#[test]
fn several_tasks_share_a_file_at_a_limited_rate_and_log_it() {
    let bench = Bench::new();
    bench.write("in.txt", (0..30).map(|n| format!("{n}\n")).collect::<String>());
    bench.write("t.yaml", "{name: t, spouts: {lines: {parallelism: 3, file: {path: in.txt, rate: 60}}}, bolts: {shown: {from: lines, log: {}}}}");
    let began = Instant::now();
    let log = bench.run(&["run", "t.yaml"]).ok().err;
    assert!(began.elapsed() >= Duration::from_millis(450));
    assert!(
        (0..30).all(|n| log.matches(&format!(r#"{{"line":"{n}"}} component="shown""#)).count() == 1),
        "{log}"
    );
}

#[test]
fn run_drains_and_closes_when_its_time_is_up_or_on_ctrl_c() {
    for flags in [&["--for=1s"][..], &["--for=2s", "--workers=2"], &[], &["--workers=2"]] {
        let bench = Bench::new();
        let running = bench.start(&[&["run", &built("examples/fixture")], flags].concat());
        if !flags.iter().any(|flag| flag.starts_with("--for")) {
            wait_for("tuples to flow", || (!bench.read("numbers").is_empty()).then_some(()));
            signal(running.pid(), Signal::INT);
        }
        let ended = running.wait().ok();
        let (hooks, written) = (bench.read("hooks"), bench.read("numbers").lines().count());
        assert!(
            hooks.contains(&format!("spout close after {written}\n")) && hooks.contains("bolt close"),
            "{flags:?}: {hooks}"
        );
        assert!(
            ended.err.contains("`fixture` stopped after") && !hooks.contains("finish"),
            "{flags:?}: {}",
            ended.err
        );
    }
}

#[test]
fn run_ends_quietly_when_its_reader_leaves() {
    let bench = Bench::new();
    bench.write("README.md", book(20_000).0);
    for flags in [&[][..], &["--workers=2"]] {
        let mut command = bench.command(PAMPERO, &[&["run", RELAY], flags].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        assert_eq!(wait_for("run to end", || child.try_wait().unwrap()).code(), Some(0));
        child.wait().unwrap();
    }
}

#[test]
fn dev_is_a_cluster_whose_workers_end_with_it() {
    for (etcd, stop) in [(false, Signal::INT), (true, Signal::KILL)] {
        let mut bench = Bench::new();
        let etcd = etcd.then(|| bench.etcd());
        let flags = etcd.iter().flat_map(|(_, url)| ["--etcd", url, "--etcd-wait=90s"]);
        let dev = bench.start(
            &["dev", "--supervisors=3", "--listen=127.0.0.1:0"].into_iter().chain(flags).collect::<Vec<_>>(),
        );
        bench.nimbus = wait_for("dev's address", || {
            Some(dev.out().strip_prefix("PAMPERO_NIMBUS=")?.strip_suffix('\n')?.to_owned())
        });
        assert_eq!(bench.json(&["cluster"])["supervisors"].as_array().unwrap().len(), 3);
        bench.run(&["submit", &built("examples/fixture")]).ok();
        let workers = pids(&bench.until("fixture", |topology| topology["status"] == "active"));
        dev.stop(stop);
        wait_for("the workers to end", || (!workers.iter().copied().any(is_alive)).then_some(()));
        assert!(workers.len() == 2 && bench.read("hooks").contains("bolt close"));
    }
}

#[test]
fn a_quiet_pipe_is_read_acked_and_stopped() {
    let bench = Bench::new();
    bench.spawn(&mut bench.command("mkfifo", &["pipe"])).wait().ok();
    bench.run(&["run", RELAY, "--set=input=pipe", "--for=100ms"]).ok();

    let running = bench.start(&["run", RELAY, "--set=input=pipe"]);
    let mut pipe = std::fs::File::options().write(true).open(bench.path("pipe")).unwrap();
    pipe.write_all(b"one\ntw").unwrap();
    wait_for("the first line", || (running.out() == "one\n").then_some(()));
    pipe.write_all(b"o\n").unwrap();
    wait_for("the second line", || (running.out() == "one\ntwo\n").then_some(()));
    assert!(running.stop(Signal::INT).ok().err.contains("`relay` stopped after"));
}

#[test]
#[cfg(target_os = "linux")]
fn stopping_a_run_whose_sink_is_failing_is_a_failure() {
    let bench = Bench::new();
    bench.write("README.md", "text\n");
    for (flags, warning) in [(&[][..], "trying again"), (&["--workers=2"], ": worker ")] {
        let running = bench.start(&[&["run", RELAY, "--set=output=/dev/full"], flags].concat());
        wait_for("the fault", || running.err().contains(warning).then_some(()));
        // A worker's fault that comes before the topology counts as started ends the run by itself.
        if !running.err().contains("error: ") {
            signal(running.pid(), Signal::INT);
        }
        running.wait().refused(1, &["error: ", "No space left"]);
    }
}
