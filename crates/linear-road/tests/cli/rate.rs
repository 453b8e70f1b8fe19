use crate::support::{Folder, children, has, row, until};
use rustix::process::{Signal, kill_process, test_kill_process};

fn leftovers(folder: &Folder) -> Vec<String> {
    folder.names().into_iter().filter(|name| !name.starts_with('.') && name != "linear-road-report").collect()
}

/// Whether the deadlines are met depends on the machine, so this takes either verdict.
#[test]
fn a_trial_is_reported_and_not_called_a_rating() {
    let folder = Folder::new();
    let outcome = folder.run("rate -L 2 --seconds 200 --window 3 --days 1");
    has(&outcome.out, "Shortened trial, not a rating");
    has(&outcome.out, "(at-least-once without checkpoints, Pampero's generator)");
    let report = folder.read("linear-road-report/report.md");
    if !report.contains("missed a deadline") {
        has(&report, "L = 2 passed");
        let records = folder.ok("generate -L 2 --seconds 200 --output -").out.lines().count();
        assert_eq!(row(&report, "2")[0].replace(',', ""), records.to_string());
    }
    has(&folder.read("linear-road-report/plot.svg"), "travel time");
    assert_eq!(leftovers(&folder), [""; 0]);
}

#[test]
fn neither_an_interrupt_nor_a_dead_topology_leaves_anything_behind() {
    for kills_workers in [false, true] {
        let folder = Folder::new();
        let rate = folder.start("rate -L 1 --seconds 600 --days 1 --full");
        let run = until("the topology starts", || children(rate.id(), "run").pop());
        let workers = || Some(children(run.as_raw_pid() as u32, "worker")).filter(|it| it.len() == 2);
        let workers = until("its workers start", workers);
        match kills_workers {
            true => kill_process(run, Signal::KILL).unwrap(),
            false => rate.signal(Signal::INT),
        }
        let said = rate.wait().ends_with(1).err;
        has(&said, if kills_workers { "the topology" } else { "interrupted at L = 1" });
        until("the workers end", || workers.iter().all(|&pid| test_kill_process(pid).is_err()).then_some(()));
        assert_eq!(leftovers(&folder), [""; 0]);
    }
}

#[test]
fn a_disk_that_cannot_hold_the_histories_is_refused_first() {
    let folder = Folder::new();
    has(&folder.refused("rate -L 16,512 --scratch /proc"), "L = 512 needs");
    has(&folder.refused("rate --guarantee exactly-once"), "expected at-least-once or at-most-once");
}
