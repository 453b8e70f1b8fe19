use super::*;
use std::os::unix::{fs::PermissionsExt, process::CommandExt};

const NOBODY: u32 = 65534;

pub struct Postgres {
    port: u16,
    server: Option<Process>,
    connector: &'static str,
}

/// The server refuses to run as root.
fn unprivileged(mut command: Command) -> Command {
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Postgres {
    /// It has run `setup`. The user `postgres` needs no password.
    pub fn running(bench: &mut Bench, setup: &str) -> Self {
        std::fs::set_permissions(bench.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        let init = ["-D", "pg", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        bench.spawn(&mut unprivileged(bench.command("initdb", &init))).wait().ok();
        bench.write(
            "pg/pg_hba.conf",
            "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
        );
        let mut postgres = Self { port: bench.port(), server: None, connector: "" };
        postgres.start(bench);
        postgres.sql(setup);
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    fn psql(&self) -> Command {
        let mut command = Command::new("psql");
        command.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url()]).env("PGTZ", "UTC");
        command
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        client(&mut self.psql(), statements)
    }

    fn sink(&self, settings: &str) -> String {
        format!("postgres: {{url: \"{}\", {settings}}}", self.url())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Peer for Postgres {
    fn connector(&self) -> String {
        self.connector.replace("URL", &self.url())
    }

    fn start(&mut self, bench: &Bench) {
        let args = ["-D", "pg", "-p", &self.port.to_string(), "-h", "127.0.0.1", "-k", "", "-F"];
        self.server = Some(bench.spawn(&mut unprivileged(bench.command("postgres", &args))));
        wait_for("PostgreSQL", || {
            self.psql().args(["-c", ""]).output().unwrap().status.success().then_some(())
        });
    }

    fn stop(&mut self) {
        self.server.take().map(|server| server.stop(Signal::INT));
    }

    fn slow_down(&mut self, _: &Bench) {
        let (mut psql, lock) =
            (self.psql(), format!("BEGIN; LOCK t; SELECT pg_sleep({}); END", SLOW.as_secs_f64()));
        let holder = std::thread::spawn(move || client(&mut psql, &lock));
        let is_locked =
            || !self.sql("SELECT 1 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND granted").is_empty();
        wait_for("the lock", || (holder.is_finished() || is_locked()).then_some(()));
    }

    fn received(&mut self, bench: &Bench) -> String {
        if self.connector.starts_with("lookup") {
            bench.read("out")
        } else {
            self.sql("SELECT to_json(t) FROM t")
        }
    }
}

fn check(setup: &str, connector: &'static str) {
    let mut bench = Bench::new();
    let mut postgres = Postgres::running(&mut bench, setup);
    postgres.connector = connector;
    postgres.stop();
    conforms(&bench, postgres);
}

#[test]
fn the_sink_conforms() {
    check("CREATE TABLE t (n int CHECK (n >= 0))", "postgres: {url: \"URL\", table: t, columns: [n]}");
}

#[test]
fn the_lookup_conforms() {
    let lookup =
        "lookup: {url: \"URL\", query: \"SELECT one / ($1 + 1) AS part FROM t\", by: [n], into: [part]}";
    check("CREATE TABLE t AS SELECT 1 AS one", lookup);
}

#[test]
fn values_take_their_columns_types_and_stay_data() {
    let mut bench = Bench::new();
    let table = r#"CREATE TABLE "My T" (id varchar(30) PRIMARY KEY, "a""b" int, at timestamptz, day date, tags text[], doc jsonb)"#;
    let postgres = Postgres::running(&mut bench, table);
    let sly = "'); DROP TABLE \"My T\"; --";
    let records = lines([
        json!({"id": "k", "a\"b": 1}),
        json!({"id": sly, "a\"b": 2.0, "At": 1_700_000_000_123i64, "day": "2026-01-31", "tags": ["x", "y,"], "doc": {"k": [1]}}),
        json!({"id": "k", "a\"b": 3, "At": "2026-01-31T10:00:00+01:00"}),
        json!({"id": "x".repeat(31)}),
        json!({"id": "nul\0"}),
    ]);
    let sink = postgres.sink(r#"table: '"My T"', upsert: [id]"#);
    let ended = feed(&bench, r#"[id, 'a"b', At, day, tags, doc]"#, &records, &sink, &[]).wait().ok();
    let expected = format!(
        "{sly}|2|2023-11-14 22:13:20.123+00|2026-01-31|{{x,\"y,\"}}|{{\"k\": [1]}}\nk|3|2026-01-31 09:00:00+00|||\n"
    );
    assert_eq!(postgres.sql("SELECT * FROM \"My T\" ORDER BY id"), expected);
    ended.refused(0, &["value too long", "Records set aside by `out`: 2"]);
}

#[test]
fn no_row_holds_up_the_others_however_many_are_refused() {
    let mut bench = Bench::new();
    let setup = "CREATE TABLE t (n int CHECK (n % 2 = 0)); CREATE TABLE days (k text, day date, v int, UNIQUE (k, day));
        CREATE FUNCTION no() RETURNS trigger AS $$ BEGIN RAISE 'no' USING errcode = 'U0001'; END $$ LANGUAGE plpgsql;
        CREATE TRIGGER no BEFORE INSERT ON t FOR EACH ROW WHEN (new.n = 0) EXECUTE FUNCTION no()";
    let postgres = Postgres::running(&mut bench, setup);
    let records = lines((0..5000).map(|n| json!({"n": n})));
    let ended =
        feed(&bench, "[n]", &records, &postgres.sink("table: t"), &["--guarantee=exactly-once"]).wait();
    ended.refused(0, &["Records set aside by `out`: 2,501"]);
    assert_eq!(
        postgres.sql("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM pampero_set_aside"),
        "2499\n2501\n"
    );

    let rows = [
        json!(["a", 1000, 1]),
        json!(["a", 2000, 2]),
        json!([null, 0, 3]),
        json!([null, 0, 4]),
        json!(["b", "20260131", 5]),
    ];
    let records = lines(rows.map(|it| json!({"k": it[0], "day": it[1], "v": it[2]})));
    feed(&bench, "[k, day, v]", &records, &postgres.sink("table: days, upsert: [k, day]"), &[]).wait().ok();
    assert_eq!(
        postgres.sql("SELECT * FROM days ORDER BY v"),
        "a|1970-01-01|2\n|1970-01-01|3\n|1970-01-01|4\nb|2026-01-31|5\n"
    );
}

#[test]
fn a_wrong_table_column_key_or_password_is_named_and_nothing_is_set_aside() {
    let mut bench = Bench::new();
    let postgres = Postgres::running(
        &mut bench,
        "CREATE TABLE t (name text); CREATE USER ana PASSWORD 'right'; GRANT ALL ON t TO ana",
    );
    let run = |bench: &Bench, field, sink: String| feed(bench, field, "{}\n", &sink, &[]).wait();
    run(&bench, "name", postgres.sink("table: u")).refused(2, &["relation \"u\" does not exist"]);
    run(&bench, "nmae", postgres.sink("table: t"))
        .refused(2, &["unknown column `nmae`; did you mean `name`?"]);
    run(&bench, "name", postgres.sink("table: t, upsert: name"))
        .refused(2, &["no unique or exclusion constraint"]);

    let own = certificates(&bench, "own");
    let key = format!("{own}.key");
    std::os::unix::fs::chown(&key, rustix::process::geteuid().is_root().then_some(NOBODY), None).unwrap();
    std::fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
    postgres.sql(&format!("ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_cert_file = '{own}.pem'; ALTER SYSTEM SET ssl_key_file = '{key}'; SELECT pg_reload_conf()"));
    wait_for("TLS", || (postgres.sql("SHOW ssl") == "on\n").then_some(()));
    bench.variables.extend([("RIGHT", "right".to_owned()), ("WRONG", "wrong!".to_owned())]);
    let as_ana = |password| {
        let sink =
            postgres.sink(&format!("table: t, password: \"env:{password}\", tls: {{ca: {own}-ca.pem}}"));
        run(&bench, "name", sink.replace("postgres@127.0.0.1", "ana@localhost"))
    };
    as_ana("WRONG").refused(2, &["password authentication failed"]);
    as_ana("RIGHT").ok();
    assert_eq!(postgres.sql("SELECT count(*) FROM t"), "1\n");
}

#[test]
fn under_exactly_once_each_row_comes_once_through_kills_and_a_restart_of_the_server() {
    let mut bench = Bench::new();
    let mut postgres = Postgres::running(&mut bench, "CREATE TABLE t (n int CHECK (n <> 77))");
    let yaml = format!(
        "name: t\nguarantee: exactly-once\ncheckpoints: store\ncheckpoint_interval: 20ms\n\
         spouts: {{in: {{generate: {{fields: {{n: n}}, rate: 4000, count: 12000}}}}}}\n\
         bolts: {{out: {{from: in, parallelism: 2, {}}}}}",
        postgres.sink("table: t")
    );
    bench.write("t.yaml", yaml);
    for rows in [500, 2000, 3500, 5000] {
        let is_down = rows == 3500;
        if is_down {
            postgres.stop();
        }
        let run = bench.start(&["run", "t.yaml"]);
        if is_down {
            wait_for("the outage", || run.err().contains("trying again").then_some(()));
            postgres.start(&bench);
        }
        wait_for("rows", || {
            (postgres.sql("SELECT count(*) FROM t").trim().parse::<u32>().unwrap() > rows).then_some(())
        });
        run.stop(Signal::KILL);
    }
    bench.run(&["run", "t.yaml"]).ok();
    assert_eq!(postgres.sql("SELECT count(*), count(DISTINCT n) FROM t"), "11999|11999\n");
    assert_eq!(postgres.sql("SELECT tuple FROM pampero_set_aside"), "{\"n\":77}\n");
    bench.run(&["run", "t.yaml", "--fresh"]).refused(0, &["Records set aside by `out`: 1"]);
    assert_eq!(postgres.sql("SELECT count(*) FROM t"), "23998\n");
}

#[test]
fn a_lookup_keeps_the_order_and_remembers_its_answers() {
    let mut bench = Bench::new();
    let postgres = Postgres::running(
        &mut bench,
        "CREATE TABLE rooms AS SELECT 'oven' AS id, 'kitchen' AS room, 1.5 AS size",
    );
    let lookup = format!(
        "{{url: \"{}\", query: \"SELECT * FROM rooms WHERE id = $1\", by: id, into: [room, size], cache: 1h}}",
        postgres.url()
    );
    let yaml = format!(
        "name: t\nspouts: {{in: {{file: {{path: in, follow: true, parse: {{fields: [id]}}}}}}}}\n\
         bolts: {{it: {{from: in, lookup: {lookup}}}, out: {{from: it, write: {{path: out, format: jsonl}}}}}}"
    );
    bench.write("t.yaml", yaml);
    bench.write("in", lines([json!({"id": "x' OR '1'='1"}), json!({"id": "oven"})]));
    let _run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 2);
    postgres.sql("UPDATE rooms SET room = 'cellar'; INSERT INTO rooms VALUES ('fan', 'attic', 2)");
    bench.append("in", &lines([json!({"id": "fan"}), json!({"id": "oven"})]));
    let rooms =
        Vec::from_iter(bench.wait_for_lines("out", 4).iter().map(|it| json!([it["room"], it["size"]])));
    assert_eq!(json!(rooms), json!([[null, null], ["kitchen", 1.5], ["attic", 2], ["kitchen", 1.5]]));

    // With no query under way, these are answered at once.
    bench.append("in", &lines([json!({"id": "oven"}), json!({"id": "x' OR '1'='1"})]));
    let lines = bench.wait_for_lines("out", 6);
    assert_eq!(lines[4..], [lines[1].clone(), lines[0].clone()]);
}
