//! Nimbus's HTTP address, as curl sees it.

use crate::rig::*;

pub fn dev(bench: &Bench, flags: &[&str]) -> Process {
    let dev = bench.start(&[&["dev", "--listen", &bench.nimbus], flags].concat());
    wait_for("dev", || dev.out().contains("PAMPERO_NIMBUS").then_some(()));
    dev
}

/// From what it logs as it starts.
pub fn url_of(daemon: &Process) -> String {
    wait_for("the HTTP address", || {
        Some(format!("http://{}", daemon.err().split_once(" http=")?.1.split_once('\n')?.0))
    })
}

pub fn curl(bench: &Bench, url: &str, flags: &[&str]) -> Process {
    let args = ["--disable", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", url];
    bench.spawn(&mut bench.command("curl", &[&args, flags].concat()))
}

/// The status is 0 if there was no response.
pub fn answer(curl: Process) -> (u16, String) {
    let mut body = curl.wait().out;
    (body.split_off(body.len() - 3).parse().unwrap(), body)
}

#[track_caller]
pub fn assert_refused(answer: (u16, String), status: u16, words: &str) {
    assert!(answer.0 == status && answer.1.contains(words), "{answer:?}");
}
