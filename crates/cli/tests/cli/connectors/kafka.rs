//! The broker is librdkafka's mock cluster, and the other party is kcat.

use super::postgres::Postgres;
use super::*;
use crate::stored;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::{Offset, TopicPartitionList};

const PATIENCE: Duration = Duration::from_secs(30);

struct Kafka {
    mock: MockCluster<'static, DefaultProducerContext>,
    is_a_source: bool,
}

impl Kafka {
    /// It has the topic `t`.
    fn new(partitions: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("t", partitions, 1).unwrap();
        Self { mock, is_a_source: true }
    }

    fn brokers(&self) -> String {
        format!("brokers: \"{}\"", self.mock.bootstrap_servers())
    }

    fn kcat(&self, args: &[&str], input: &str) -> String {
        client(
            Command::new("kcat").args(["-q", "-b", &self.mock.bootstrap_servers(), "-t", "t"]).args(args),
            input,
        )
    }

    fn produce(&self, partition: i32, lines: &str) {
        self.kcat(&["-P", "-p", &partition.to_string(), "-X", "batch.num.messages=1000"], lines);
    }

    fn group(&self) -> BaseConsumer {
        let mut config = rdkafka::ClientConfig::new();
        config.set("bootstrap.servers", self.mock.bootstrap_servers()).set("group.id", "g").create().unwrap()
    }

    fn offsets(offset: Offset) -> TopicPartitionList {
        TopicPartitionList::from_topic_map(&[(("t".to_owned(), 0), offset)].into()).unwrap()
    }

    fn commit(&self, offset: i64) {
        self.group().commit(&Self::offsets(Offset::Offset(offset)), CommitMode::Sync).unwrap();
    }

    fn committed(&self) -> Offset {
        self.group().committed_offsets(Self::offsets(Offset::Invalid), PATIENCE).unwrap().elements()[0]
            .offset()
    }

    fn spout(&self, more: &str) -> String {
        format!("kafka: {{{}, topics: t, group: g, {more}}}", self.brokers())
    }
}

impl Peer for Kafka {
    fn connector(&self) -> String {
        if self.is_a_source {
            self.spout("PARSE")
        } else {
            format!("kafka: {{{}, topic: t, key: n}}", self.brokers())
        }
    }

    fn is_a_source(&self) -> bool {
        self.is_a_source
    }

    fn start(&mut self, _: &Bench) {
        self.mock.broker_up(1).unwrap();
    }

    fn stop(&mut self) {
        self.mock.broker_down(1).unwrap();
    }

    fn slow_down(&mut self, _: &Bench) {
        self.mock.broker_round_trip_time(1, SLOW / 5).unwrap();
    }

    fn send(&mut self, bench: &Bench, lines: &str) {
        if self.is_a_source { drop(self.kcat(&["-P"], lines)) } else { bench.append("in", lines) }
    }

    fn received(&mut self, bench: &Bench) -> String {
        if self.is_a_source { bench.read("out") } else { self.kcat(&["-C", "-e"], "") }
    }
}

fn check(is_a_source: bool) {
    let mut kafka = Kafka { is_a_source, ..Kafka::new(3) };
    kafka.stop();
    conforms(&Bench::new(), kafka);
}

#[test]
fn the_spout_conforms() {
    check(true);
}

#[test]
fn the_sink_conforms() {
    check(false);
}

fn values(bench: &Bench) -> String {
    let all = json_lines(&bench.read("out"))
        .into_iter()
        .map(|it| it["value"].as_str().unwrap().to_owned())
        .collect();
    bench.write("out", "");
    all
}

#[test]
fn it_resumes_from_the_checkpoint_or_else_the_group_or_else_the_start() {
    let (bench, kafka) = (Bench::new(), Kafka::new(1));
    let read = |flags: &[&str]| {
        drain(&bench, &kafka.spout("stop_at_end: true"), flags).wait().ok();
        values(&bench)
    };
    kafka.produce(0, "a\nb\nc\n");
    assert_eq!((read(&[]), kafka.committed()), ("abc".to_owned(), Offset::Offset(3)));
    kafka.commit(1);
    assert_eq!(read(&["--checkpoints=store"]), "bc");
    kafka.commit(0);
    kafka.produce(0, "d\n");
    assert_eq!((read(&["--checkpoints=store"]), kafka.committed()), ("d".to_owned(), Offset::Offset(4)));
}

#[test]
fn it_resumes_from_the_checkpoints_of_earlier_releases() {
    for recording in stored::recordings() {
        let (bench, kafka) = (Bench::new(), Kafka::new(4));
        kafka.produce(0, "a\nb\nc\nd\n");
        stored::copy(&recording.join("kafka"), &bench, "store");
        let brokers = format!("--set=brokers={}", kafka.mock.bootstrap_servers());
        let read = bench.run(&["run", &stored::topology("kafka"), "--checkpoints=store", &brokers]).ok().out;
        assert_eq!(Vec::from_iter(json_lines(&read).iter().map(|it| &it["value"])), ["d"]);
    }
}

#[test]
fn a_saved_partition_that_is_gone_is_an_error_if_it_had_been_read() {
    let (bench, old, new) = (Bench::new(), Kafka::new(3), Kafka::new(1));
    let read = |kafka: &Kafka, more: &str| {
        drain(&bench, &kafka.spout(&format!("stop_at_end: true, {more}")), &["--checkpoints=store"]).wait()
    };
    old.produce(2, "a\n");
    read(&old, "").ok();
    new.produce(0, "b\n");
    read(&new, "").refused(2, &["partition 2, was read up to 1", "made anew", "lost_offsets: skip"]);
    read(&new, "lost_offsets: skip").ok();
    assert_eq!(values(&bench), "ab");
}

#[test]
fn a_commit_stops_at_the_message_that_is_not_acked_and_the_lag_is_shown() {
    let (bench, kafka) = (Bench::new(), Kafka::new(1));
    kafka.produce(0, "{\"v\": \"a\"}\n{\"v\": \"b\"}\n{\"v\": 3}\n{\"v\": \"d\"}\n{\"v\": \"e\"}\n");
    let spout = kafka.spout("parse: {fields: [v]}, refresh: 50ms");
    let bolts = "{words: {from: in, split: {field: v, into: value}}, out: {from: words, write: {path: out, format: jsonl}}}";
    bench.write(
        "t.yaml",
        format!("name: t\ntimeout: 1s\nmax_tries: 1000\nspouts: {{in: {{{spout}}}}}\nbolts: {bolts}"),
    );
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 4);
    wait_for("a commit", || (kafka.committed() == Offset::Offset(2)).then_some(()));
    run.stop(Signal::INT);
    assert_eq!(kafka.committed(), Offset::Offset(2));

    // With room for one tuple, which is stuck, the last two are not read.
    bench.write("t.yaml", bench.read("t.yaml") + "\nmax_pending: 1");
    let run = bench.start(&["run", "t.yaml"]);
    wait_for("a failure", || run.err().contains("not a string").then_some(()));
    run.stop(Signal::INT).refused(0, &["Records not yet read by `in`: 2"]);
}

#[test]
fn offsets_that_are_lost_to_retention_are_an_error_unless_they_may_be_skipped() {
    let (bench, kafka) = (Bench::new(), Kafka::new(1));
    kafka.produce(0, "first\n");
    kafka.commit(1);
    // The mock keeps 5 MiB.
    (0..8).for_each(|_| kafka.produce(0, &format!("{}\n", "x".repeat(900_000))));
    let words = ["`t`, partition 0, was read up to 1", "retention", "lost_offsets: skip"];
    drain(&bench, &kafka.spout(""), &[]).wait().refused(2, &words);
    assert_eq!((bench.read("out").as_str(), kafka.committed()), ("", Offset::Offset(1)));
    drain(&bench, &kafka.spout("lost_offsets: skip, stop_at_end: true"), &[]).wait().refused(0, &words[..2]);
    assert_eq!(kafka.committed(), Offset::Offset(9));
}

/// The mock cannot add partitions to a topic, so the new ones are those of a topic that was not there.
#[test]
fn three_tasks_read_each_partition_once_and_find_new_ones() {
    let (bench, kafka) = (Bench::new(), Kafka::new(4));
    kafka.mock.create_topic("u", 3, 1).unwrap();
    kafka
        .mock
        .topic_error("u", rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        .unwrap();
    (0..4).for_each(|partition| kafka.produce(partition, "old\n"));
    let spout =
        kafka.spout("refresh: 100ms, metadata: [topic, partition]").replace("topics: t", "topics: [t, u]");
    let bolts = "{out: {from: {in: global}, write: {path: out, format: jsonl}}}";
    bench.write("t.yaml", format!("name: t\nspouts: {{in: {{parallelism: 3, {spout}}}}}\nbolts: {bolts}"));
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 4);
    kafka.mock.topic_error("u", rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
    (0..3).for_each(|partition| drop(kafka.kcat(&["-P", "-t", "u", "-p", &partition.to_string()], "new\n")));
    bench.wait_for_lines("out", 7);
    run.stop(Signal::INT).ok();
    let mut places = Vec::from_iter(
        json_lines(&bench.read("out"))
            .iter()
            .map(|it| format!("{}{}", it["topic"].as_str().unwrap(), it["partition"])),
    );
    places.sort();
    assert_eq!(places, ["t0", "t1", "t2", "t3", "u0", "u1", "u2"]);
}

/// The first partition's next message comes alone, and must not make the second's late.
#[test]
fn no_partition_falls_idle_while_the_brokers_are_down() {
    let (bench, mut kafka) = (Bench::new(), Kafka::new(2));
    let spout = kafka.spout("parse: {fields: ts}, metadata: partition, refresh: 100ms");
    let yaml = format!(
        "name: t\nspouts: {{in: {{{spout}, watermarks: {{field: ts, partition: partition, idle: 10s}}}}}}\nbolts:\n  \
         seen: {{from: in, write: {{path: out, format: jsonl}}}}\n  \
         count: {{from: in, window: {{time: ts, tumbling: 1s, aggregates: {{n: count}}}}}}"
    );
    bench.write("t.yaml", yaml);
    (0..2).for_each(|partition| kafka.produce(partition, "{\"ts\": 0}\n"));
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("out", 2);
    kafka.stop();
    std::thread::sleep(Duration::from_secs(11));
    kafka.start(&bench);
    for (partition, ts) in [(0, 9000), (1, 1000)] {
        kafka.produce(partition, &lines([json!({"ts": ts})]));
        bench.wait_for_lines("out", 3 + partition as usize);
    }
    let summary = run.stop(Signal::INT).err;
    assert!(!summary.contains("Late") && !summary.contains("watermark"), "{summary}");
}

#[test]
fn kcats_own_mock_cluster_can_be_read() {
    let bench = Bench::new();
    let args = ["-C", "-t", "other", "-b", "127.0.0.1:1", "-X", "test.mock.num.brokers=1"];
    let mock = bench.spawn(&mut bench.command("kcat", &args));
    let address = |said: String| Some(said.split_once("replaced with ")?.1.split_once('\n')?.0.to_owned());
    let brokers = wait_for("the mock's address", || address(mock.err()));
    client(Command::new("kcat").args(["-P", "-b", &brokers, "-t", "t", "-p", "2"]), "a\nb\n");
    drain(&bench, &format!("kafka: {{brokers: \"{brokers}\", topics: t, stop_at_end: true}}"), &[])
        .wait()
        .ok();
    assert_eq!(values(&bench), "ab");
}

/// The hashes are those that Kafka's own tests give for its murmur2.
#[test]
fn a_key_goes_to_the_partition_that_javas_client_chooses_through_a_brokers_errors() {
    let (bench, kafka) = (Bench::new(), Kafka::new(11));
    let hashes = [
        ("21", -973_932_308),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("abc", 479_470_107),
    ];
    let errors = [rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 3];
    kafka.mock.request_errors(rdkafka::types::RDKafkaApiKey::Produce, &errors);
    let records = lines(hashes.map(|(key, _)| json!({"k": key})));
    feed(&bench, "[k]", &records, &format!("kafka: {{{}, topic: t, key: k}}", kafka.brokers()), &[])
        .wait()
        .ok();
    let mut found = Vec::from_iter(kafka.kcat(&["-C", "-e", "-f", "%k %p\n"], "").lines().map(str::to_owned));
    let mut expected = hashes.map(|(key, hash): (_, i32)| format!("{key} {}", (hash & i32::MAX) % 11));
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn the_example_writes_each_minutes_mean_to_postgresql_through_a_kill() {
    let (mut bench, kafka) = (Bench::new(), Kafka::new(3));
    let text = std::fs::read_to_string(example("kafka-to-postgres.yaml")).unwrap();
    let table = String::from_iter(text.lines().filter_map(|line| line.strip_prefix("#   ")));
    let postgres = Postgres::running(&mut bench, &table);
    // Each device has a partition, and reads its number plus the second within the minute.
    let produce = |seconds: std::ops::Range<i64>| {
        for device in 0..3 {
            let reading = |second| json!({"device": format!("d{device}"), "ts": 1_700_000_040 + second, "celsius": device as i64 + second % 60});
            kafka.produce(device, &lines(seconds.clone().map(reading)));
        }
    };
    let (brokers, database) = (
        format!("--set=brokers={}", kafka.mock.bootstrap_servers()),
        format!("--set=database={}", postgres.url()),
    );
    let args = [
        "run",
        &example("kafka-to-postgres.yaml"),
        &brokers,
        &database,
        "--set=topic=t",
        "--checkpoints=store",
    ];
    produce(0..1830);
    let run = bench.start(&args);
    wait_for("30 minutes", || (postgres.sql("SELECT count(*) FROM averages") == "90\n").then_some(()));
    run.stop(Signal::KILL);
    produce(1830..3600);
    bench.run(&[&args[..], &["--set=stop_at_end=true", "--workers=2"]].concat()).ok();
    let found = postgres.sql("SELECT device, readings, celsius, count(*), min(window_start) FROM averages GROUP BY 1, 2, 3 ORDER BY 1");
    assert_eq!(
        found,
        String::from_iter((0..3).map(|d| format!("d{d}|60|{}.5|60|2023-11-14 22:14:00+00\n", 29 + d)))
    );
}

#[test]
fn linear_road_reads_from_kafka() {
    let (bench, kafka, road) = (Bench::new(), Kafka::new(1), built("pampero-linear-road"));
    let run = |args: &[&str]| bench.spawn(&mut bench.command(&road, args)).wait().ok();
    run(&["generate", "--seconds=400", "--output=records"]);
    kafka.produce(0, &bench.read("records"));
    run(&[
        "run",
        &format!("--input=kafka://{}/t?stop_at_end", kafka.mock.bootstrap_servers()),
        "--output=answers",
    ]);
    assert!(bench.read("answers").lines().count() > 1000);
    run(&["validate", "--input=records", "--output=answers"]);
}
