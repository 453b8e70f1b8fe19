use super::*;
use crate::state::s3;
use crate::web::*;
use std::collections::BTreeSet;

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("{number} ñandú\n")).collect()
}

/// Every number so far has been read, or counted as missed.
fn wait_for_the_count_to_add_up(bench: &Bench, file: &str) {
    wait_for("the count to add up", || {
        let (found, gaps) = (numbers(bench, file), json_lines(&bench.read(&format!("{file}-missed"))));
        assert!(gaps.iter().all(|it| it["exact"] == true && it["stream"] == "s"), "{gaps:?}");
        (found.len() as u64 + gaps.iter().map(|it| it["tuples"].as_u64().unwrap()).sum::<u64>()
            == found.last()? + 1)
            .then_some(())
    });
}

#[test]
fn the_examples_copy_a_file_exactly_through_kills_of_publisher_subscriber_and_nimbus() {
    let mut cluster = Cluster::start();
    let (publish, subscribe) =
        (example("shared-streams/publish.yaml"), example("shared-streams/subscribe.yaml"));
    cluster.write("in", lines(20_000));
    cluster.run(&["submit", &subscribe, "--set=output=copy"]).ok();
    assert_eq!(stream(&cluster, "lines")["state"], "awaited");
    cluster
        .run(&["submit", &publish, "--set=input=in", "--set=rate=200", "--checkpoints=store", "--workers=2"])
        .ok();
    submit(&cluster, "eager", &subscriber("stream: lines, fields: line, since: start", "eager"), &[]).ok();
    for name in ["publish", "subscribe", "eager"] {
        wait_for_more(&cluster, "copy");
        kill_workers(&cluster, name);
    }
    // They find each other again with no nimbus.
    let workers = ["publish", "subscribe"].map(|name| pids(&running(&cluster, name))).concat();
    cluster.nimbus.take().unwrap().stop(Signal::KILL);
    workers.into_iter().for_each(|pid| signal(pid, Signal::KILL));
    (0..6).for_each(|_| wait_for_more(&cluster, "copy"));
    cluster.nimbus = Some(cluster.nimbus());
    let listed =
        wait_for("a rate", || Some(stream(&cluster, "lines")).filter(|it| it["rate"].as_f64() > Some(0.0)));
    assert_eq!(
        [&listed["publisher"], &listed["readers"][0]["topology"], &listed["readers"][1]["topology"]],
        ["publish", "eager", "subscribe"]
    );

    cluster.run(&["rebalance", "publish", "-n1"]).ok();
    wait_for_more(&cluster, "copy");
    cluster.run(&["submit", &publish, "--set=input=in", "--checkpoints=store", "--replace"]).ok();
    ["publish", "subscribe", "eager"]
        .into_iter()
        .for_each(|name| _ = cluster.until(name, |it| it["status"] == "finished"));
    assert!(cluster.read("copy") == lines(20_000));
    let eager =
        BTreeSet::from_iter(json_lines(&cluster.read("eager")).iter().map(|it| it["line"].to_string()));
    assert_eq!((eager.len(), cluster.read("eager-missed").as_str()), (20_000, ""));

    // The archive outlasts its publisher, and a later one adds to it.
    cluster.run(&["kill", "publish"]).ok();
    cluster.write("more", "one more\n");
    cluster.run(&["submit", &publish, "--set=input=more", "--checkpoints=store", "--wait"]).ok();
    assert!(
        cluster.run(&["submit", &subscribe, "--name=late", "--wait"]).ok().out
            == lines(20_000) + "one more\n"
    );
    submit(&cluster, "forgetful", &publisher(1, "stream: lines"), &[])
        .refused(2, &["`lines` has an archive"]);
    let hours = std::fs::read_dir(cluster.path("store/__streams/anonymous/lines")).unwrap().flatten();
    let files = hours.filter_map(|hour| hour.path().read_dir().ok()).flatten().map(|it| it.unwrap().path());
    let last = files.filter(|it| it.extension().unwrap() == "segment").max().unwrap();
    std::fs::write(&last, "damage").unwrap();
    cluster.run(&["submit", &subscribe, "--name=late"]).ok();
    wait_for_fault(&cluster, "late", "segment is damaged");
    std::fs::write(&last, "").unwrap();
    assert_eq!(
        cluster.until("late", |it| it["status"] == "finished")["components"][0]["metrics"][0]["sum"],
        1.0
    );
    // More emptied files in a row than its queue holds, for a subscriber that no checkpoint wakes.
    let time = last.to_str().unwrap().rsplit_once('-').unwrap().1;
    for first in 20_001..21_001 {
        std::fs::write(last.with_file_name(format!("{first:020}-{:020}-{time}", first + 1)), "").unwrap();
    }
    submit(&cluster, "gappy", &subscriber("stream: lines, fields: line, since: start", "gappy"), &[]).ok();
    cluster.until("gappy", |it| it["status"] == "finished");
    assert_eq!(cluster.read("gappy-missed").lines().count(), 1001);
    assert!(
        cluster.run(&["streams", "forget", "lines"]).ok().out.contains("store/__streams/anonymous/lines")
    );
    assert_eq!(cluster.json(&["streams"]), json!([]));
}

#[test]
fn a_replay_from_a_time_runs_on_into_live_tuples_and_exactly_once_reads_only_what_is_committed() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    let archived = publisher(500, "stream: s, archive: {}, buffer: 1KiB")
        + "checkpoints: store\ncheckpoint_interval: 100ms\n";
    submit(&bench, "source", &archived, &[]).ok();
    submit(&bench, "all", &subscriber("stream: s, fields: [n], since: start", "all"), &[]).ok();
    wait_for_more(&bench, "all");
    bench.run(&["deactivate", "source"]).ok();
    // A savepoint is past every tuple that has been emitted.
    wait_for("a pause", || {
        let before = numbers(&bench, "all").len();
        bench.run(&["savepoint", "source"]).ok();
        (bench.json(&["describe", "source"])["components"][0]["acked"] == before
            && numbers(&bench, "all").len() == before)
            .then_some(())
    });
    let since = pampero_topology::status::unix_ms() + 1;
    wait_for("the clock", || (pampero_topology::status::unix_ms() > since).then_some(()));
    let count = numbers(&bench, "all").len() as u64;
    bench.run(&["activate", "source"]).ok();
    (0..10).for_each(|_| wait_for_more(&bench, "all"));
    submit(
        &bench,
        "later",
        &subscriber(&format!("stream: s, fields: [text, n], since: {since}"), "later"),
        &["--guarantee=exactly-once"],
    )
    .ok();
    let head = numbers(&bench, "all").len() as u64;
    wait_for("live tuples", || (numbers(&bench, "later").last() > Some(&(head + 1000))).then_some(()));
    for (file, first) in [("all", 0), ("later", count)] {
        let found = numbers(&bench, file);
        assert!(
            found == Vec::from_iter(first..first + found.len() as u64),
            "{file} begins at {}, and not at {first}",
            found[0]
        );
    }

    let slow = publisher(100, "stream: slow, archive: {}") + "checkpoints: store\ncheckpoint_interval: 1h\n";
    submit(&bench, "slow", &slow, &[]).ok();
    submit(&bench, "eager", &subscriber("stream: slow, fields: [n], since: start", "eager"), &[]).ok();
    submit(
        &bench,
        "exact",
        &subscriber("stream: slow, fields: [n], since: start", "exact"),
        &["--guarantee=exactly-once"],
    )
    .ok();
    (0..3).for_each(|_| wait_for_more(&bench, "eager"));
    assert_eq!(running(&bench, "exact")["components"][0]["emitted"], 0);
    bench.run(&["savepoint", "slow"]).ok();
    bench.wait_for_lines("exact", 150);

    // "Now" does not move on with a rollback to before the first checkpoint.
    submit(
        &bench,
        "now",
        &(subscriber("stream: s, fields: [n]", "now") + "checkpoint_interval: 1h\n"),
        &["--guarantee=exactly-once"],
    )
    .ok();
    bench.until("now", |it| it["components"][0]["emitted"].as_u64() > Some(1000));
    let reached = numbers(&bench, "all").len() as u64;
    kill_workers(&bench, "now");
    bench.until("now", |it| it["components"][0]["emitted"].as_u64() > Some(0));
    bench.run(&["savepoint", "now"]).ok();
    assert!(bench.wait_for_lines("now", 1)[0]["n"].as_u64() < Some(reached - 500));
}

#[test]
fn a_frozen_subscriber_holds_nothing_up_and_is_told_how_much_it_missed() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    submit(&bench, "frozen", &subscriber("stream: s, fields: [n]", "frozen"), &[]).ok();
    let keyed = subscriber("stream: s, fields: [n]", "awake").replace(
        "out: {from: feed,",
        "spread: {parallelism: 3, from: {feed: {fields: [n]}}, pass: {}}\n  out: {from: spread,",
    );
    submit(&bench, "awake", &keyed, &[]).ok();
    let frozen = pids(&running(&bench, "frozen"))[0];
    running(&bench, "awake");
    let large =
        publisher(1000, "stream: s, buffer: 1MiB").replace("'tuple '", &format!("'{}'", "x".repeat(4000)));
    submit(&bench, "source", &large, &[]).ok();
    wait_for_more(&bench, "frozen");
    let (publisher, reached) = (pids(&running(&bench, "source")), numbers(&bench, "frozen").len() as u64);
    signal(frozen, Signal::STOP);
    // Past the buffer, and all that the network holds.
    wait_for("the other to go on", || {
        (numbers(&bench, "awake").last() > Some(&(reached + 5000))).then_some(())
    });
    signal(frozen, Signal::CONT);
    bench.wait_for_lines("frozen-missed", 1);
    wait_for_more(&bench, "frozen");
    assert_eq!(pids(&running(&bench, "source")), publisher);
    wait_for("`streams` to say so", || {
        bench.run(&["streams"]).out.contains("`frozen` has missed").then_some(())
    });
    bench.run(&["deactivate", "source"]).ok();
    wait_for_the_count_to_add_up(&bench, "frozen");

    bench.run(&["activate", "source"]).ok();
    kill_workers(&bench, "source");
    wait_for("word of the restart", || bench.read("frozen-missed").contains("\"exact\":false").then_some(()));
    wait_for_more(&bench, "frozen");
}

#[test]
fn readers_keep_a_publisher_from_being_killed_or_changed_unless_that_is_forced() {
    let bench = Bench::new();
    let dev = dev(&bench, &[]);
    let source = publisher(100, "stream: s");
    submit(&bench, "source", &source, &[]).ok();
    submit(&bench, "rival", &source, &[]).refused(2, &["`source` already publishes `s`"]);
    submit(&bench, "reader", &subscriber("stream: s, fields: [txet]", "out"), &[])
        .refused(2, &["did you mean `text`?"]);
    submit(&bench, "reader", &subscriber("stream: s, fields: [text]", "out"), &["--guarantee=exactly-once"])
        .refused(2, &["has no archive"]);
    submit(&bench, "reader", &subscriber("stream: s, fields: [text]", "out"), &[]).ok();
    bench.run(&["run", "reader.yaml"]).refused(2, &["`feed` reads `s` from another topology"]);
    wait_for_more(&bench, "out");

    bench.run(&["kill", "source"]).refused(2, &["is read by `reader`", "--force"]);
    bench.run(&["streams", "forget", "s"]).refused(2, &["still publishes"]);
    let kill = |query: &str| {
        answer(curl(
            &bench,
            &format!("{}/api/v1/topology/source/kill/0{query}", url_of(&dev)),
            &["--request", "POST"],
        ))
    };
    assert_refused(kill(""), 409, "is read by");
    submit(&bench, "source", &source.replace("n: n,", "added: n,"), &["--replace"]).ok();
    wait_for_more(&bench, "out");
    assert_eq!(bench.read("out-missed"), "");
    let renamed = source.replace("text:", "words:");
    submit(&bench, "source", &renamed, &["--replace"]).refused(2, &["unknown field `text`", "--force"]);
    submit(&bench, "source", &renamed, &["--replace", "--force"]).ok();
    wait_for_fault(&bench, "reader", "unknown field `text`");
    submit(&bench, "source", &source, &["--replace"]).ok();
    running(&bench, "reader");
    assert_eq!(kill("?force=true").0, 200);
    wait_for("the kill", || (stream(&bench, "s")["state"] == "awaited").then_some(()));
}

#[test]
fn a_slow_subscriber_gets_the_last_tuples_of_a_publisher_that_finishes() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    submit(&bench, "slow", &subscriber("stream: s, fields: [n]", "out"), &["--inactive"]).ok();
    bench.until("slow", |it| it["status"] == "inactive");
    let large = publisher(0, "stream: s")
        .replace("rate: 0", "rate: 0, count: 3500")
        .replace("'tuple '", &format!("'{}'", "x".repeat(4000)));
    submit(&bench, "source", &large, &["--wait"]).ok();
    bench.run(&["activate", "slow"]).ok();
    bench.until("slow", |it| it["status"] == "finished");
    assert_eq!((numbers(&bench, "out"), bench.read("out-missed")), (Vec::from_iter(0..3500), String::new()));
}

#[test]
fn a_topology_can_read_what_it_publishes() {
    let bench = Bench::new();
    bench.write(
        "halves.yaml",
        "name: halves
spouts:
  first: {generate: {count: 1, fields: {n: 64}}}
  again: {subscribe: {stream: round, fields: [n], since: start}}
bolts:
  half: {from: [first, again], map: {set: {n: n / 2}}}
  left: {from: half, filter: n > 0}
  back: {from: left, publish: {stream: round}}
  out: {from: left, write: {path: out, format: jsonl}}",
    );
    let run = bench.start(&["run", "halves.yaml"]);
    bench.wait_for_lines("out", 6);
    run.stop(Signal::INT).ok();
    assert_eq!(numbers(&bench, "out"), [32, 16, 8, 4, 2, 1]);
}

#[test]
fn an_archive_in_s3_is_replayed_and_what_has_expired_is_counted_as_missed() {
    let mut bench = Bench::new();
    let _store = s3::start(&mut bench);
    let _dev = dev(&bench, &[]);
    let archived =
        publisher(200, "stream: s, buffer: 1KiB, archive: {store: \"s3://pampero/kept\", retention: 4s}");
    submit(&bench, "source", &(archived + "checkpoints: store\n"), &[]).ok();
    submit(
        &bench,
        "reader",
        &subscriber("stream: s, fields: [n], since: start", "out"),
        &["--guarantee=exactly-once"],
    )
    .ok();
    wait_for_more(&bench, "out");
    bench.run(&["kill", "reader"]).ok();
    let (had, archived) =
        (numbers(&bench, "out"), || bench.json(&["describe", "source"])["components"][0]["acked"].as_u64());
    wait_for("the retention to pass", || (archived() > Some(had[had.len() - 1] + 2400)).then_some(()));
    bench.run(&["submit", "reader.yaml", "--guarantee=exactly-once", "--resume"]).ok();
    bench.wait_for_lines("out-missed", 1);
    wait_for_more(&bench, "out");
    wait_for_the_count_to_add_up(&bench, "out");
    assert_eq!(stream(&bench, "s")["archive"], "s3://pampero/kept/__streams/anonymous/s");
}
