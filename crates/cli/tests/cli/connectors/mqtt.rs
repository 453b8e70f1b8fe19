use super::*;
use std::collections::BTreeMap;

struct Mosquitto {
    port: u16,
    server: Option<Process>,
    is_a_source: bool,
    received: String,
}

impl Mosquitto {
    /// It is stopped, and has a session that keeps what is published outside `sensors/`.
    fn new(bench: &mut Bench, is_a_source: bool) -> Self {
        let (port, folder) = (bench.port(), bench.path("").display().to_string());
        let user = if rustix::process::geteuid().is_root() { "user root" } else { "" };
        let settings = format!(
            "listener {port} 127.0.0.1\nallow_anonymous true\npersistence true\npersistence_location {folder}\n{user}\n\
             max_queued_messages 100000\nmax_packet_size 1000000\nlog_type subscribe\nlog_type error\n"
        );
        bench.write("mosquitto.conf", settings);
        let mut broker = Self { port, server: None, is_a_source, received: String::new() };
        broker.launch(bench);
        client(broker.subscriber().arg("-E"), "");
        broker.stop();
        broker
    }

    fn launch(&mut self, bench: &Bench) {
        self.server = Some(bench.spawn(&mut bench.command("mosquitto", &["-c", "mosquitto.conf"])));
        wait_for_port(self.port);
    }

    fn subscriber(&self) -> Command {
        // Its own time limit is a signal, whose handler can deadlock.
        let mut command = Command::new("timeout");
        command.args(["-s", "KILL", "10", "mosquitto_sub"]);
        command.args([
            "-p",
            &self.port.to_string(),
            "-c",
            "-i",
            "test",
            "-q",
            "1",
            "-t",
            "averages/#",
            "-t",
            "alerts/#",
        ]);
        command
    }

    fn publisher(&self) -> Command {
        let mut command = Command::new("mosquitto_pub");
        command.args(["-p", &self.port.to_string(), "-q", "1", "-t", "sensors/all", "-l"]);
        command
    }

    fn wait_for_subscribers(&self, count: usize) {
        wait_for("a subscription", || {
            (self.server.as_ref()?.err().matches(" pampero-").count() >= count).then_some(())
        });
    }

    fn address(&self) -> String {
        format!("broker: \"127.0.0.1:{}\"", self.port)
    }

    fn collect(&mut self) -> String {
        // It exits with an error when its time is up.
        self.received +=
            std::str::from_utf8(&self.subscriber().args(["-W", "1"]).output().unwrap().stdout).unwrap();
        self.received.clone()
    }
}

impl Peer for Mosquitto {
    fn connector(&self) -> String {
        match self.is_a_source {
            true => format!("mqtt: {{{}, topics: sensors/+, PARSE}}", self.address()),
            false => format!("mqtt: {{{}, topic: \"averages/{{kind}}\"}}", self.address()),
        }
    }

    fn is_a_source(&self) -> bool {
        self.is_a_source
    }

    fn start(&mut self, bench: &Bench) {
        self.launch(bench);
        self.wait_for_subscribers(self.is_a_source.into());
    }

    fn stop(&mut self) {
        self.server = None;
    }

    fn slow_down(&mut self, _: &Bench) {
        freeze(&self.server);
    }

    fn send(&mut self, bench: &Bench, lines: &str) {
        if self.is_a_source { drop(client(&mut self.publisher(), lines)) } else { bench.append("in", lines) }
    }

    fn received(&mut self, bench: &Bench) -> String {
        if self.is_a_source { bench.read("out") } else { self.collect() }
    }
}

#[test]
fn the_spout_conforms() {
    let mut bench = Bench::new();
    let broker = Mosquitto::new(&mut bench, true);
    conforms(&bench, broker);
}

#[test]
fn the_sink_conforms() {
    let mut bench = Bench::new();
    let broker = Mosquitto::new(&mut bench, false);
    conforms(&bench, broker);
}

#[test]
fn a_message_over_mosquittos_own_limit_is_set_aside() {
    let mut bench = Bench::new();
    let mut broker = Mosquitto::new(&mut bench, false);
    bench.append("mosquitto.conf", "message_size_limit 100\n");
    broker.launch(&bench);
    let records = lines(["a", &"x".repeat(300), "b"].map(|v| json!({"v": v})));
    let sink = format!("mqtt: {{{}, topic: averages/all, format: text}}", broker.address());
    feed(&bench, "[v]", &records, &sink, &[])
        .wait()
        .refused(0, &["it is too large", "set aside by `out`: 1"]);
    let received = wait_for("the last message", || Some(broker.collect()).filter(|all| all.contains('b')));
    assert!(received.starts_with("a\nb\n"), "{received}");
}

fn numbers(range: std::ops::Range<i64>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

fn sorted_numbers(lines: Vec<Value>) -> Vec<i64> {
    let mut numbers =
        Vec::from_iter(lines.iter().map(|it| it["value"].as_str().unwrap().parse::<i64>().unwrap()));
    numbers.sort();
    numbers
}

/// The checkpoint interval is an hour.
#[test]
fn a_full_window_brings_a_checkpoint_and_tasks_share_a_subscription() {
    let mut bench = Bench::new();
    let mut broker = Mosquitto::new(&mut bench, true);
    broker.launch(&bench);
    let spout = format!(
        "parallelism: 2, mqtt: {{{}, topics: sensors/+, share: both, in_flight: 10}}",
        broker.address()
    );
    let _run = drain(&bench, &spout, &["--checkpoints=store"]);
    broker.wait_for_subscribers(2);
    broker.send(&bench, &numbers(0..300));
    assert_eq!(sorted_numbers(bench.wait_for_lines("out", 300)), Vec::from_iter(0..300));
}

#[test]
fn what_a_killed_run_had_not_processed_comes_again_with_what_was_sent_meanwhile() {
    let mut bench = Bench::new();
    let (mut broker, nobody) = (Mosquitto::new(&mut bench, true), bench.port());
    broker.launch(&bench);
    let spout = format!("mqtt: {{{}, topics: sensors/+}}", broker.address());
    bench.write("stuck.yaml", format!("name: drain\nspouts: {{in: {{{spout}}}}}\nbolts: {{out: {{from: in, tcp: {{connect: \"127.0.0.1:{nobody}\"}}}}}}"));
    let stuck = bench.start(&["run", "stuck.yaml"]);
    broker.wait_for_subscribers(1);
    broker.send(&bench, &numbers(0..50));
    wait_for("the sink's outage", || stuck.err().contains("`out` cannot go on").then_some(()));
    stuck.stop(Signal::KILL);
    broker.send(&bench, &numbers(50..100));
    let _run = drain(&bench, &spout, &[]);
    assert_eq!(sorted_numbers(bench.wait_for_lines("out", 100)), Vec::from_iter(0..100));
}

#[test]
fn the_example_counts_a_thousand_messages_a_second_exactly_through_a_replace() {
    const SECONDS: u64 = 10;
    let mut cluster = Cluster::start();
    let mut broker = Mosquitto::new(&mut cluster.bench, true);
    broker.launch(&cluster);
    let (example, address) = (example("mqtt-alerts.yaml"), format!("--set=broker=127.0.0.1:{}", broker.port));
    let submit = |flags: &[&str]| {
        cluster.run(&[&["submit", &example, &address, "--set=window=1s", "--workers=2"], flags].concat()).ok()
    };
    submit(&[]);
    broker.wait_for_subscribers(1);

    // Ten devices take turns. The first is at 40 degrees in seconds 1 to 7, and the second at 35 throughout.
    let mut publisher = broker.publisher().stdin(Stdio::piped()).spawn().unwrap();
    let (mut pipe, began, start) =
        (publisher.stdin.take().unwrap(), std::time::Instant::now(), 1_700_000_000_000u64);
    let sending = std::thread::spawn(move || {
        for n in (0..SECONDS * 1000).chain([SECONDS * 1000 + 5009]) {
            std::thread::sleep(Duration::from_millis(n.min(SECONDS * 1000)).saturating_sub(began.elapsed()));
            let celsius = [if (1000..8000).contains(&n) { 40 } else { 20 }, 35, 20][(n % 10).min(2) as usize];
            pipe.write_all(
                lines([json!({"device": format!("d{}", n % 10), "ts": start + n, "celsius": celsius})])
                    .as_bytes(),
            )
            .unwrap();
        }
        drop(pipe);
        assert!(publisher.wait().unwrap().success());
    });
    wait_for("the first alerts", || (broker.collect().matches("firing").count() == 2).then_some(()));
    submit(&["--replace", "--set=limit=38"]);
    sending.join().unwrap();

    let (averages, alerts) = wait_for("every window", || {
        let (alerts, all): (Vec<_>, Vec<_>) =
            json_lines(&broker.collect()).into_iter().partition(|it| it["status"].is_string());
        let all = all.into_iter().filter(|it| it["window_start"].as_u64().unwrap() < start + SECONDS * 1000);
        let averages =
            BTreeMap::from_iter(all.map(|it| (format!("{}{}", it["device"], it["window_start"]), it)));
        (averages.len() as u64 == SECONDS * 10 && alerts.len() >= 4).then_some((averages, alerts))
    });
    assert!(averages.values().all(|it| it["readings"] == 100), "{averages:#?}");
    let of = |device: &str| {
        Vec::from_iter(
            alerts.iter().filter(|it| it["device"] == device).map(|it| it["status"].as_str().unwrap()),
        )
    };
    // The new limit resolves the second device's alert, which the new version has to have known of.
    assert_eq!([of("d0"), of("d1")], [["firing", "resolved"]; 2]);
}

#[test]
fn tls_verifies_the_broker_and_carries_messages_both_ways() {
    let mut bench = Bench::new();
    let mut broker = Mosquitto::new(&mut bench, true);
    let (port, own, other) = (bench.port(), certificates(&bench, "own"), certificates(&bench, "other"));
    bench
        .append("mosquitto.conf", &format!("listener {port} 127.0.0.1\ncertfile own.pem\nkeyfile own.key\n"));
    broker.launch(&bench);
    wait_for_port(port);
    let mqtt = |ca: &str, more: &str| {
        format!("mqtt: {{broker: \"localhost:{port}\", tls: {{ca: {ca}-ca.pem}}, {more}}}")
    };
    let wary = drain(&bench, &mqtt(&other, "topics: t"), &[]);
    wait_for("a refusal", || wary.err().contains("UnknownIssuer").then_some(()));
    drop(wary);
    let _run = drain(&bench, &mqtt(&own, "topics: t"), &[]);
    broker.wait_for_subscribers(1);
    feed(&bench, "[n]", &lines([json!({"n": 7})]), &mqtt(&own, "topic: t, field: n"), &[]).wait().ok();
    assert_eq!(bench.wait_for_lines("out", 1), [json!({"value": "7"})]);
}
