//! The driver, with the topology and with stand-ins for it.

use crate::streams::{self, balance, report};
use crate::support::{Folder, Running, has, row, until};
use rustix::process::Signal;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

/// With the topology's two flags.
fn drive<'a>(folder: &'a Folder, flags: &str) -> (Running<'a>, String) {
    let driver = folder
        .start(&format!("drive --input in --output out --records 127.0.0.1:0 --answers 127.0.0.1:0 {flags}"));
    let flags =
        until("it listens", || Some(driver.err().split_once("with ")?.1.split_once('\n')?.0.to_owned()));
    (driver, flags)
}

fn accept(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let stream = until("the topology connects", || listener.accept().ok()).0;
    stream.set_nonblocking(false).unwrap();
    stream
}

fn connect(flags: &str) -> [TcpStream; 2] {
    [0, 1]
        .map(|at| TcpStream::connect(flags.split(' ').nth(at).unwrap().split_once("//").unwrap().1).unwrap())
}

#[test]
fn the_topology_answers_over_sockets() {
    let folder = Folder::new();
    streams::unruly(&folder, 0, 240);
    folder.write("in", folder.read("in").replacen('\n', "\n\nnonsense\n", 1));
    let (driver, flags) = drive(&folder, "--speed 100");
    let said = folder.ok(&format!("run {flags} --history tolls --segments segments --workers 2")).err;
    has(&said, "line 3 is skipped");
    let timings = driver.wait().out;
    folder.ok(&format!("run {} --output from-file", streams::FILES));
    assert!(folder.answers("out") == folder.answers("from-file"));
    let balances = folder.answers("out").iter().filter(|it| it.starts_with('2')).count();
    assert_eq!(row(&timings, "balance")[1].replace(',', ""), balances.to_string());
}

#[test]
fn answers_leave_as_soon_as_they_are_known() {
    let folder = Folder::new();
    let [records, answers] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [input, output] = [&records, &answers].map(|it| it.local_addr().unwrap());
    let run = folder.start(&format!("run --input tcp://{input} --output tcp://{output} --workers 2"));
    let mut records = accept(&records);
    records.write_all((report(60, 1, 50, 0, 0, 0, 100) + &balance(60, 1, 9)).as_bytes()).unwrap();
    let answers = accept(&answers);
    answers.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut answers = BufReader::new(answers).lines().map(Result::unwrap);
    assert!(answers.next().unwrap().starts_with("0,1,60,"));
    records.write_all(report(61, 2, 50, 0, 4, 0, 100).as_bytes()).unwrap();
    assert!(answers.next().unwrap().ends_with(",60,9,0"));
    drop(records);
    run.wait().ends_with(0);
}

#[test]
fn records_wait_for_their_second_and_answers_are_timed_from_it() {
    let folder = Folder::new();
    folder.write("in", report(100, 1, 50, 0, 0, 0, 100) + &report(124, 2, 50, 1, 0, 0, 100));
    let (driver, flags) = drive(&folder, "--speed 4");
    let began = Instant::now();
    let [records, mut answers] = connect(&flags);
    assert_eq!(BufReader::new(records).lines().count(), 2);
    assert!(began.elapsed() >= Duration::from_secs(6));
    // The first claims to be on time.
    answers.write_all(b"0,1,100,100,-1,0\n0,2,124,124,-1,0\n0,3,500,500,-1,0\n").unwrap();
    drop(answers);
    let said = driver.wait().ends_with(1).out;
    has(&said, "toll notification: 1 late");
    has(&said, "lines that answer no record: 1");
    has(&folder.run("validate --input in --output out").ends_with(1).out, "line 1 took");
}

#[test]
fn a_topology_that_hangs_up_early_is_an_error() {
    let folder = Folder::new();
    folder.write("in", String::from_iter((0..5000).map(|time| report(time, time, 50, 0, 0, 0, 100))));
    let (driver, flags) = drive(&folder, "--speed 20");
    drop(connect(&flags));
    has(&driver.wait().ends_with(1).err, "the topology stopped reading in second");
}

#[test]
fn only_records_move_the_clock_and_a_request_has_to_be_answered() {
    let folder = Folder::new();
    folder.write("in", [balance(5000, 1, 1), "0,9000,garbage\n".to_owned(), balance(5000, 1, 2)].concat());
    let (driver, flags) = drive(&folder, "");
    let [records, mut answers] = connect(&flags);
    assert_eq!(BufReader::new(records).lines().map(Result::unwrap).count(), 3);
    answers.write_all(b"2,5000,5000,5000,1,0\n").unwrap();
    drop(answers);
    has(&driver.wait().ends_with(1).out, "balance: the 1 that came are not the 2 that were due");
}

#[test]
fn an_interrupt_reports_what_has_been_measured() {
    let folder = Folder::new();
    folder.write("in", balance(0, 1, 1) + &balance(9000, 1, 2));
    let (driver, flags) = drive(&folder, "");
    let [records, _answers] = connect(&flags);
    BufReader::new(&records).lines().next().unwrap().unwrap();
    driver.signal(Signal::INT);
    let said = driver.wait().ends_with(1).out;
    has(&said, "interrupted in second 0");
    assert_eq!(row(&said, "balance")[0], "0");
}
