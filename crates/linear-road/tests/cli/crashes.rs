//! Under exactly-once, a crash changes no answer.

use crate::streams::{self, FILES};
use crate::support::{Folder, children, has, until};
use rustix::process::{Signal, kill_process};
use std::path::Path;
use std::process::Command;

/// Returns the answers of a run without faults, and their size.
fn undisturbed(folder: &Folder) -> (Vec<String>, u64) {
    streams::unruly(folder, 5, 5000);
    folder.ok(&format!("run {FILES} --output whole"));
    (folder.answers("whole"), size(folder, "whole"))
}

fn size(folder: &Folder, name: &str) -> u64 {
    folder.path(name).metadata().map_or(0, |it| it.len())
}

#[test]
fn killed_workers_change_no_answer() {
    let folder = Folder::new();
    let (expected, whole) = undisturbed(&folder);
    let run = folder.start(&format!("run {FILES} --output out --workers 3 --checkpoint-interval 50ms"));
    for victim in 0..3 {
        let before = size(&folder, "out");
        until("more is published", || (size(&folder, "out") > before + whole / 20).then_some(()));
        let workers =
            until("three workers run", || Some(children(run.id(), "worker")).filter(|it| it.len() == 3));
        kill_process(workers[victim], Signal::KILL).unwrap();
        assert!(size(&folder, "out") < whole, "the run ended before the fault");
    }
    run.wait().ends_with(0);
    assert!(folder.answers("out") == expected);
}

#[test]
fn a_killed_run_goes_on_at_another_parallelism_but_not_with_another_input() {
    let folder = Folder::new();
    let (expected, whole) = undisturbed(&folder);
    let command = format!("run {FILES} --output out --checkpoints store --checkpoint-interval 50ms");
    let run = folder.start(&command);
    until("some is published", || (size(&folder, "out") > whole / 5).then_some(()));
    run.signal(Signal::KILL);
    run.wait();
    assert!(size(&folder, "out") < whole, "the run ended before the fault");

    let input = folder.read("in");
    folder.write("in", input.split_once('\n').unwrap().1);
    has(&folder.refused(&command), "is not as it was at the checkpoint; add --fresh");
    folder.write("in", input);
    folder.ok(&format!("{command} --parallelism 3"));
    assert!(folder.answers("out") == expected);
}

#[test]
fn only_a_resumed_run_keeps_its_output_and_an_input_that_has_ended_cannot_grow() {
    let folder = Folder::new();
    folder.write("in", streams::one_toll());
    folder.write("out", "stale\n");
    let command = "run --input in --output out --checkpoints store --workers 2";
    for _ in 0..2 {
        let said = folder.ok(command).err;
        assert!(!said.contains("WARN"), "{said}");
        folder.ok("validate --input in --output out");
    }
    folder.write("in", streams::one_toll() + &streams::balance(141, 7, 4));
    has(&folder.refused(command), "has grown since it was read to its end; add --fresh");
    folder.ok(&format!("{command} --fresh"));
    assert_eq!(folder.answers("out").len(), 6);
}

/// `scripts/record-formats` made the fixtures.
#[test]
fn a_run_that_an_earlier_release_stopped_goes_on() {
    let recording =
        |number| format!("{}/../cli/tests/stored/{number}/linear-road/.", env!("CARGO_MANIFEST_DIR"));
    let recordings = Vec::from_iter((1..).map(recording).take_while(|it| Path::new(it).exists()));
    assert!(!recordings.is_empty());
    for recording in recordings {
        let folder = Folder::new();
        assert!(Command::new("cp").args(["-r", &recording]).arg(folder.path("")).status().unwrap().success());
        let before = folder.read("out");
        let resumed =
            folder.ok("run --input /proc/self/cwd/in --output /proc/self/cwd/out --checkpoints store");
        has(&resumed.err, "starting from");
        folder.ok("run --input in --output whole");
        assert!(folder.read("out").strip_prefix(&before).is_some_and(|more| !more.is_empty()));
        assert!(folder.answers("out") == folder.answers("whole"));
    }
}
