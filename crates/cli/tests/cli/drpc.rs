//! Functions, called with curl and with `pampero call`.

use crate::rig::*;
use crate::security::{issue, secured};
use crate::web::*;
use rustix::process::Signal;
use serde_json::{Value, json};

/// The functions of one nimbus.
struct Web<'a> {
    bench: &'a Bench,
    url: String,
}

impl<'a> Web<'a> {
    fn of(daemon: &Process, bench: &'a Bench) -> Self {
        Self { bench, url: url_of(daemon) }
    }

    fn begin(&self, path: &str, flags: &[&str]) -> Process {
        curl(self.bench, &format!("{}/drpc/{path}", self.url), flags)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.ask(path, &[])
    }

    fn ask(&self, path: &str, flags: &[&str]) -> (u16, String) {
        answer(self.begin(path, flags))
    }

    /// A call that a bolt has taken, and will never answer.
    fn hang(&self) -> Process {
        let args = format!("swallow-{}", fastrand::u64(..));
        let call = self.begin(&format!("shout/{args}"), &[]);
        wait_for("the call to arrive", || self.bench.path(&args).exists().then_some(()));
        call
    }
}

fn ok(body: &str) -> (u16, String) {
    (200, body.to_owned())
}

fn submit(bench: &Bench, flags: &[&str]) {
    bench.run(&[&["submit", &built("examples/functions")], flags].concat()).ok();
    bench.until("functions", |it| it["status"] == "active");
}

/// Each word's count.
fn counts(answer: &str) -> Value {
    let results: Vec<Value> = serde_json::from_str(answer).unwrap();
    results.iter().map(|it| (it["word"].as_str().unwrap(), it["count"].clone())).collect()
}

#[test]
fn the_example_answers_queries_of_a_running_count_and_keeps_it_through_a_crash() {
    let cluster = Cluster::start();
    let web = Web::of(cluster.nimbus.as_ref().unwrap(), &cluster);
    cluster.write("README.md", "The wind, the ñandú\n");
    cluster.run(&["submit", &example("word-query.yaml"), "--checkpoints=store"]).ok();
    let until = |wanted: Value| {
        wait_for("the counts", || {
            let (status, body) = web.get("words/the%20%C3%91and%C3%BA/rain");
            (status == 200 && counts(&body) == wanted).then_some(())
        })
    };
    until(json!({"the": 2, "ñandú": 1, "rain": 0}));
    cluster.append("README.md", "the rain\n");
    until(json!({"the": 3, "ñandú": 1, "rain": 1}));
    assert_eq!(counts(&web.ask("words", &["--data", "wind, rain"]).1), json!({"wind": 1, "rain": 1}));
    assert_eq!(cluster.run(&["call", "words", "the"]).ok().out, "[{\"word\":\"the\",\"count\":3}]\n");
    assert_eq!([web.get("words"), web.get("words/"), web.get("words/42")], [ok("[]"), ok("[]"), ok("[]")]);
    assert!(web.ask("words", &["--include"]).1.contains("content-type: application/json"));

    let before = cluster.until("word-query", |it| it["checkpoints"]["number"].as_u64() > Some(0));
    signal(pids(&before)[1], Signal::KILL);
    cluster.until("word-query", |it| it["status"] == "active" && pids(it) != pids(&before));
    until(json!({"the": 3, "ñandú": 1, "rain": 1}));
}

#[test]
fn under_every_guarantee_each_call_gets_its_own_whole_answer_or_its_failure() {
    let bench = Bench::new();
    let dev = dev(&bench, &[]);
    let web = Web::of(&dev, &bench);
    for guarantee in ["at-most-once", "at-least-once", "exactly-once"] {
        submit(&bench, &["--guarantee", guarantee]);
        assert_refused(web.get("shout/error"), 400, "`shout` failed the request: no such word");
        assert_refused(web.get("shout/later"), 400, "on reflection");
        assert_refused(web.get("shout/swapped"), 400, "`swapped` is not a request's return-info");
        assert_refused(web.get("shout/down"), 503, "is down");
        assert_refused(web.get("mean/x"), 400, "`range` failed the request: invalid digit");
        assert_eq!(web.get("shout/hello"), ok("HELLO"));
        let calls = [0, 1, 2, 3, 100, 5000, 20_000].map(|n: u64| (n, web.begin(&format!("mean/{n}"), &[])));
        for (n, call) in calls {
            assert_eq!(answer(call), ok(&format!("{}/{n}", n * (n + 1) / 2)), "{guarantee}");
        }
        // No request is left to be replayed, so it drains.
        assert!(!bench.run(&["kill", "functions"]).ok().err.contains("not acked"));
    }
}

#[test]
fn a_call_that_cannot_be_answered_is_told_why() {
    let bench = Bench::new();
    let dev = dev(&bench, &[]);
    let web = Web::of(&dev, &bench);
    submit(&bench, &["--set=timeout=2"]);
    assert_refused(web.get("shout/swallow"), 504, "`shout` timed out after 2s");
    assert_refused(web.get("shuot/a"), 404, "did you mean `shout`?");
    assert_refused(web.get("shout/%ff"), 400, "UTF-8");
    assert_eq!(web.ask("shout", &["--request", "PUT"]).0, 405);
    assert_refused(web.get("mean/600000"), 400, "larger than the limit of 16 MiB");
    bench.write("binary", [0xff]);
    assert_refused(web.ask("shout", &["--data-binary", "@binary"]), 400, "not UTF-8");
    bench.write("large", "a".repeat(1 << 20));
    assert_eq!(web.ask("whisper", &["--data-binary", "@large"]), ok(&"A".repeat(1 << 20)));
    bench.append("large", "a");
    assert_refused(web.ask("shout", &["--data-binary", "@large"]), 413, "1 MiB");

    bench.run(&["call", "shuot"]).refused(2, &["did you mean `shout`?"]);
    bench.run(&["call", "shout", "error"]).refused(1, &["no such word"]);
    let piped = format!("echo piped | {PAMPERO} call whisper -");
    assert_eq!(bench.spawn(&mut bench.command("sh", &["-c", &piped])).wait().ok().out, "PIPED\n");
    let second = ["submit", &built("examples/functions"), "--name=second"];
    bench.run(&second).refused(2, &["`functions` already serves the function `shout`"]);

    bench.run(&["deactivate", "functions"]).ok();
    assert_refused(web.get("whisper/a"), 503, "`functions` is inactive");
    bench.run(&["activate", "functions"]).ok();
    assert_eq!(web.get("whisper/a"), ok("A"));
}

#[test]
fn a_full_queue_a_lost_worker_a_kill_and_a_shutdown_are_503() {
    let bench = Bench::new();
    let dev = dev(&bench, &[]);
    let web = Web::of(&dev, &bench);
    submit(&bench, &["--set=queue=2"]);
    let waiting = [web.hang(), web.hang()];
    assert_refused(web.get("shout/a"), 503, "the queue of `shout` is full");
    assert_eq!(web.get("whisper/a"), ok("A"));

    let before = pids(&bench.json(&["describe", "functions"]));
    before.iter().for_each(|&pid| signal(pid, Signal::KILL));
    waiting.into_iter().for_each(|call| assert_refused(answer(call), 503, "worker was lost"));
    bench.until("functions", |it| {
        it["status"] == "active" && pids(it).iter().all(|pid| !before.contains(pid))
    });
    assert_eq!(web.get("shout/a"), ok("A"));

    let waiting = web.hang();
    bench.run(&["kill", "functions"]).ok();
    assert_eq!(answer(waiting).0, 503);
    assert_refused(web.get("shout/a"), 404, "unknown function");

    submit(&bench, &[]);
    let waiting = web.hang();
    dev.stop(Signal::TERM).ok();
    assert_refused(answer(waiting), 503, "stop");
}

#[test]
fn calls_go_on_through_a_rebalance_a_standby_a_failover_and_an_outage_of_etcd() {
    let mut cluster = Cluster::start();
    let second = format!("127.0.0.1:{}", cluster.bench.port());
    let leader = cluster.nimbus.take().unwrap();
    submit(&cluster, &[]);
    let standby =
        cluster.start(&["nimbus", "--etcd", &cluster.etcd_url, "--listen", &second, "--dir=standby"]);
    let (first, other) = (Web::of(&leader, &cluster), Web::of(&standby, &cluster));
    wait_for("the standby", || standby.err().contains("leads").then_some(()));
    assert_eq!(other.get("mean/3"), ok("6/3"));

    let rebalance = cluster.start(&["rebalance", "functions", "-n3", "-e", "shout=3"]);
    wait_for("the rebalance", || {
        assert_eq!([first.get("mean/4"), other.get("shout/a")], [ok("10/4"), ok("A")]);
        (!is_alive(rebalance.pid())).then_some(())
    });
    rebalance.wait().ok();

    let waiting = first.hang();
    leader.stop(Signal::TERM).ok();
    assert_refused(answer(waiting), 503, "this nimbus is stopping");
    assert_eq!(other.get("shout/b"), ok("B"));

    signal(cluster.etcd.pid(), Signal::STOP);
    wait_for("the lead to be lost", || standby.err().contains("not leading: cannot use etcd").then_some(()));
    let without_etcd = (other.get("shout/c"), cluster.run(&["call", "shout", "d", "--nimbus", &second]));
    signal(cluster.etcd.pid(), Signal::CONT);
    assert_eq!((without_etcd.0, without_etcd.1.ok().out.as_str()), (ok("C"), "D\n"));
}

#[test]
fn run_serves_functions_too_and_a_record_that_is_set_aside_fails_its_call() {
    let bench = Bench::new();
    bench.write(
        "t.yaml",
        "name: t
spouts: {calls: {drpc: {function: add, gather: sum, fields: [text, info]}}}
bolts:
  terms: {from: calls, split: {field: text, into: term, separator: +, keep: info}}
  numbers: {from: terms, map: {set: {n: int(term)}}}
  reply: {from: numbers, return: {result: n, info: info}}",
    );
    let running = bench.start(&["run", "t.yaml"]);
    let between = |start, end| Some(running.err().split_once(start)?.1.split_once(end)?.0.to_owned());
    let web = Web { bench: &bench, url: wait_for("the address", || between("or at ", "/drpc/add")) };
    wait_for("the worker", || running.err().contains("worker started").then_some(()));
    assert_eq!(web.get("add/1+2+39"), ok("42"));
    assert_refused(web.get("add/1+two"), 400, "`numbers` failed the request");
    let nimbus = between("--nimbus ", " ").unwrap();
    assert_eq!(bench.run(&["call", "--nimbus", &nimbus, "add", "-1"]).ok().out, "-1\n");
    running.stop(Signal::INT).ok();
}

#[test]
fn http_refuses_foreign_hosts_and_sites_and_needs_tls_beyond_loopback() {
    let bench = Bench::new();
    let dev = dev(&bench, &["--http-hosts=storm.example"]);
    let web = Web::of(&dev, &bench);
    let with = |header: &str| web.ask("f", &["--header", header]);
    assert_refused(with("Host: evil.example:8080"), 403, "`evil.example` is not a name of this server");
    for foreign in
        ["Origin: https://evil.example", "Referer: http://evil.example/", "Sec-Fetch-Site: cross-site"]
    {
        assert_refused(with(foreign), 403, "another site");
    }
    for own in ["Host: storm.example", "Host: localhost:1", &format!("Origin: {}", web.url)] {
        assert_refused(with(own), 404, "unknown function");
    }

    let nimbus = ["nimbus", "--etcd=http://127.0.0.1:1", "--etcd-wait=0", "--dir=n"];
    for daemon in [&nimbus[..], &["dev"]] {
        let start = |http: &str| bench.run(&[daemon, &["--listen=127.0.0.1:0", "--http", http]].concat());
        start("0.0.0.0:0").refused(2, &["refusing to listen on 0.0.0.0 without TLS"]);
        start(&web.url["http://".len()..]).refused(2, &["cannot listen on", "--http"]);
    }
    let quiet = Bench::new();
    let log = crate::web::dev(&quiet, &["--http=off"]).stop(Signal::TERM).ok().err;
    assert!(log.contains("the cluster is ready") && !log.contains("http="), "{log}");
}

#[test]
fn with_tls_a_caller_needs_a_persons_certificate_and_a_private_function_its_owners() {
    let cluster = secured(&[]);
    let nimbus = cluster.nimbus.as_ref().unwrap();
    issue(&cluster, "nimbus", "nimbus", &["--host=127.0.0.1,storm.example"]);
    for (name, role) in [("vic", "viewer"), ("uma", "user"), ("ulf", "user")] {
        issue(&cluster, name, role, &[]);
    }
    submit(&cluster, &["--tls=tls/uma"]);
    let plain = Web::of(nimbus, &cluster);
    let web = Web { bench: &cluster, url: plain.url.replace("http:", "https:") };
    let by = |name: &str, path: &str, host: &str| {
        let [certificate, key] = ["crt", "key"].map(|ending| format!("tls/{name}/tls.{ending}"));
        let host = format!("Host: {host}");
        web.ask(path, &["--cacert", "ca/ca.crt", "--cert", &certificate, "--key", &key, "--header", &host])
    };
    wait_for("the new certificate", || (by("vic", "shout/a", "storm.example") == ok("A")).then_some(()));
    assert_refused(by("vic", "shout/a", "evil.example"), 403, "not a name of this server");
    assert_eq!([plain.get("shout/a").0, web.ask("shout/a", &["--cacert", "ca/ca.crt"]).0], [0, 401]);
    assert_refused(by("supervisor", "shout/a", "localhost"), 403, "has the wrong role");
    for name in ["uma", "ada"] {
        assert_eq!(by(name, "whisper/a", "localhost"), ok("A"));
    }
    for name in ["vic", "ulf"] {
        assert_refused(by(name, "whisper/a", "localhost"), 403, "private");
    }
    assert!(
        nimbus.err().lines().any(|line| line.contains("denied user=\"ulf\"") && line.contains("\"call\""))
    );

    assert_eq!(cluster.run(&["call", "shout", "a", "--tls=tls/vic"]).ok().out, "A\n");
    cluster.run(&["call", "whisper", "a", "--tls=tls/vic"]).refused(1, &["private"]);
    cluster.run(&["call", "shout", "a", "--tls=tls/supervisor"]).refused(1, &["wrong role"]);
}
