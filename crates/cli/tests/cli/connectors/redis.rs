use super::*;

struct Redis {
    port: u16,
    server: Option<Process>,
    is_a_source: bool,
}

impl Redis {
    fn new(bench: &mut Bench, is_a_source: bool) -> Self {
        Self { port: bench.port(), server: None, is_a_source }
    }

    fn ask(&self, commands: &str) -> String {
        client(Command::new("redis-cli").args(["-p", &self.port.to_string(), "--raw"]), commands)
    }

    fn address(&self) -> String {
        format!("server: \"127.0.0.1:{}\"", self.port)
    }
}

impl Peer for Redis {
    fn connector(&self) -> String {
        match self.is_a_source {
            true => format!("redis: {{{}, stream: in, field: json, PARSE}}", self.address()),
            false => format!("redis: {{{}, stream: \"out-{{kind}}\", field: n}}", self.address()),
        }
    }

    fn is_a_source(&self) -> bool {
        self.is_a_source
    }

    fn start(&mut self, bench: &Bench) {
        let args = ["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--appendonly", "yes"];
        self.server = Some(bench.spawn(&mut bench.command("redis-server", &args)));
        wait_for_port(self.port);
        wait_for("Redis to load", || self.ask("SET out-bad text").contains("OK").then_some(()));
    }

    fn stop(&mut self) {
        self.server = None;
    }

    fn slow_down(&mut self, _: &Bench) {
        freeze(&self.server);
    }

    fn send(&mut self, bench: &Bench, lines: &str) {
        match self.is_a_source {
            true => drop(
                self.ask(&String::from_iter(lines.lines().map(|line| format!("XADD in * json '{line}'\n")))),
            ),
            false => bench.append("in", lines),
        }
    }

    fn received(&mut self, bench: &Bench) -> String {
        let numbers = || {
            Vec::from_iter(
                self.ask("XRANGE out-good - +").lines().filter_map(|line| line.parse::<i64>().ok()),
            )
        };
        if self.is_a_source {
            bench.read("out")
        } else {
            lines(numbers().into_iter().map(|n| json!({"n": n})))
        }
    }
}

#[test]
fn the_spout_conforms() {
    let mut bench = Bench::new();
    let redis = Redis::new(&mut bench, true);
    conforms(&bench, redis);
}

#[test]
fn the_sink_conforms() {
    let mut bench = Bench::new();
    let redis = Redis::new(&mut bench, false);
    conforms(&bench, redis);
}

#[test]
fn entries_that_another_consumer_has_left_are_taken_over_and_acknowledged() {
    let mut bench = Bench::new();
    let mut redis = Redis::new(&mut bench, true);
    redis.start(&bench);
    redis.ask("XADD in 1-1 n 1\nXADD in 2-1 n 2\nXGROUP CREATE in g 0\nXREADGROUP GROUP g gone COUNT 1 STREAMS in >\n");
    let settings =
        "stream: in, group: g, claim_after: 100ms, parse: {fields: {n: int}}, metadata: [entry_id]";
    let run = drain(&bench, &format!("redis: {{{}, {settings}}}", redis.address()), &[]);
    assert_eq!(
        bench.wait_for_lines("out", 2),
        [json!({"n": 2, "entry_id": "2-1"}), json!({"n": 1, "entry_id": "1-1"})]
    );
    run.stop(Signal::INT).ok();
    assert!(redis.ask("XPENDING in g").starts_with("0\n"));
}

#[test]
fn a_key_is_set_with_its_expiry_and_a_wrong_password_is_the_users_mistake() {
    let mut bench = Bench::new();
    let mut redis = Redis::new(&mut bench, false);
    redis.start(&bench);
    redis.ask("ACL SETUSER ana on >right ~* +@all");
    bench.variables.extend([("RIGHT", "right".to_owned()), ("WRONG", "wrong!".to_owned())]);
    let run = |password| {
        let sink = format!(
            "redis: {{{}, key: \"last:{{id}}\", expire: 1h, username: ana, password: \"env:{password}\"}}",
            redis.address()
        );
        feed(
            &bench,
            "[id, v]",
            &lines([json!({"id": "a b", "v": 1}), json!({"id": "a b", "v": 2})]),
            &sink,
            &[],
        )
        .wait()
    };
    run("WRONG").refused(2, &["Redis at 127.0.0.1", "WRONGPASS"]);
    run("RIGHT").ok();
    assert_eq!(redis.ask("GET 'last:a b'"), "{\"id\":\"a b\",\"v\":2}\n");
    assert!((1..=3600).contains(&redis.ask("TTL 'last:a b'").trim().parse::<i64>().unwrap()));
}

#[test]
fn tls_verifies_the_server_and_carries_entries_both_ways() {
    let mut bench = Bench::new();
    let (port, own, other) = (bench.port(), certificates(&bench, "own"), certificates(&bench, "other"));
    let settings = "bind 127.0.0.1\nport 0\ntls-cert-file own.pem\ntls-key-file own.key\ntls-auth-clients no";
    bench.write("redis.conf", format!("{settings}\ntls-port {port}\n"));
    let _server = bench.spawn(&mut bench.command("redis-server", &["redis.conf"]));
    wait_for_port(port);
    let redis = |ca: &str| {
        format!("redis: {{server: \"localhost:{port}\", tls: {{ca: {ca}-ca.pem}}, stream: s, field: n}}")
    };
    let wary = drain(&bench, &redis(&other), &[]);
    wait_for("a refusal", || wary.err().contains("UnknownIssuer").then_some(()));
    drop(wary);
    feed(&bench, "[n]", &lines([json!({"n": 7})]), &redis(&own), &[]).wait().ok();
    let _run = drain(&bench, &redis(&own), &[]);
    assert_eq!(bench.wait_for_lines("out", 1), [json!({"value": "7"})]);
}
