use super::*;
use crate::security::{as_worker_of, id, issue, secured, worker_address};
use crate::web::*;
use pampero_proto::net::{self, Expect};
use pampero_proto::v1::FollowRequest;
use pampero_proto::v1::streams_client::StreamsClient;

const UMA: &str = "--tls=tls/uma";
const ULF: &str = "--tls=tls/ulf";

fn cluster() -> Cluster {
    let cluster = secured(&[]);
    ["uma", "ulf"].into_iter().for_each(|name| issue(&cluster, name, "user", &[]));
    cluster
}

#[test]
fn only_the_cleared_connect_and_only_an_authorised_downgrader_lets_others() {
    let cluster = cluster();
    let [positions, traffic] =
        ["positions", "traffic"].map(|name| example(&format!("shared-streams/{name}.yaml")));
    cluster.run(&["submit", &positions, UMA]).refused(1, &["uma is not cleared for the label `privacy`"]);
    cluster.run(&["labels", "grant", "uma", "privacy", UMA]).refused(1, &["permission denied"]);
    cluster.run(&["labels", "grant", "uma", "privacy"]).ok();
    cluster.run(&["submit", &positions, UMA]).ok();
    submit(&cluster, "snoop", &subscriber("stream: positions, fields: [driver]", "snoop"), &[ULF])
        .refused(1, &["ulf is not cleared for the label `privacy`"]);

    cluster
        .run(&["submit", &traffic, UMA])
        .refused(1, &["`blur` is not authorised to remove the label `privacy`"]);
    let downgrader =
        |verb| cluster.run(&["labels", verb, "uma", "privacy", "--downgrader=traffic.blur"]).ok();
    downgrader("grant");
    cluster.run(&["submit", &traffic, UMA, "--name=other"]).refused(1, &["other.blur"]);
    cluster.run(&["submit", &traffic, UMA]).ok();
    assert_eq!(
        [&stream(&cluster, "positions")["labels"], &stream(&cluster, "traffic")["labels"]],
        [&json!(["privacy"]), &json!([])]
    );
    submit(&cluster, "public", &subscriber("stream: traffic, fields: [lat, speed]", "public"), &[ULF]).ok();
    for tuple in cluster.wait_for_lines("public", 20) {
        assert!(
            ["43.72", "43.73", "43.74"].contains(&tuple["lat"].to_string().as_str())
                && tuple["speed"].as_u64().unwrap() % 10 == 0,
            "{tuple}"
        );
    }

    // The publisher's worker checks for itself, and by the certificate.
    let [source, cleared, public] = ["positions", "traffic", "public"].map(|name| running(&cluster, name));
    let follow = |holder: &Value, claimed: &Value| {
        block_on(async {
            let (security, expect) =
                (as_worker_of(&cluster, id(holder)), Expect::WorkerOf(id(&source).to_owned()));
            let mut client = StreamsClient::new(
                net::connect(&worker_address(&source, 0), &security, expect).await.unwrap(),
            );
            let request = FollowRequest {
                stream: "positions".into(),
                topology_id: id(claimed).into(),
                ..Default::default()
            };
            client.follow(request).await.map(drop).map_err(|status| status.message().to_owned())
        })
    };
    assert_eq!(follow(&cleared, &cleared), Ok(()));
    [&public, &cleared]
        .into_iter()
        .for_each(|claimed| assert!(follow(&public, claimed).unwrap_err().contains("cleared for `privacy`")));

    // An admin is not cleared by being one.
    cluster
        .run(&["tap", "traffic", "positions", "--count=1"])
        .refused(1, &["ada is not cleared for the label `privacy`"]);
    cluster.run(&["logs", "traffic", ULF]).refused(1, &["`privacy`"]);
    assert!(!cluster.run(&["tap", "traffic", "blur", "--count=1"]).ok().out.contains("driver"));
    assert!(cluster.run(&["tap", "traffic", "positions", "--count=1", UMA]).ok().out.contains("driver"));

    downgrader("revoke");
    cluster.run(&["labels", "grant", "ada", "privacy"]).ok();
    wait_for_fault(&cluster, "traffic", "is not authorised");
    downgrader("grant");
    wait_for_more(&cluster, "public");
    // The reader hears of it only after the publisher has cut it off.
    let has_the_reader = |slots: &[u16; 2]| slots.iter().any(|&port| cleared["workers"][0]["port"] == port);
    let readers_supervisor =
        cluster.supervisors[cluster.slots.iter().position(has_the_reader).unwrap()].pid();
    signal(readers_supervisor, Signal::STOP);
    cluster.run(&["labels", "revoke", "uma", "privacy"]).ok();
    wait_for("the refusal", || follow(&cleared, &cleared).err());
    signal(readers_supervisor, Signal::CONT);
    wait_for_fault(&cluster, "traffic", "uma is not cleared for the label `privacy`");
    assert!(cluster.nimbus.as_ref().unwrap().err().contains("action=\"revoke\""));
}

#[test]
fn labels_bind_a_subscriber_that_came_first_an_archive_and_the_errors_that_quote_tuples() {
    let mut cluster = cluster();
    issue(&cluster, "nimbus", "nimbus", &["--host=127.0.0.1"]);
    let reader = subscriber("stream: s, fields: [n], since: start", "out");
    submit(&cluster, "early", &reader, &[ULF]).ok();
    cluster.run(&["labels", "grant", "uma", "pii"]).ok();
    let plain = publisher(100, "stream: s, archive: {}") + "checkpoints: store\n";
    let labelled = plain
        .replace("{generate", "{labels: pii, generate")
        .replace("bolts: {", "bolts: {dates: {from: numbers, filter: timestamp(text) > timestamp(0)}, ");
    submit(&cluster, "source", &labelled, &[UMA]).ok();
    wait_for_fault(&cluster, "early", "`s` has the label `pii`");

    wait_for("an error", || cluster.run(&["describe", "source", UMA]).out.contains("tuple ").then_some(()));
    let page = format!(
        "{}/api/ui/topologies/source?span_ms=0",
        url_of(cluster.nimbus.as_ref().unwrap()).replace("http:", "https:")
    );
    let proof = ["--cacert", "ca/ca.crt", "--cert", "tls/ulf/tls.crt", "--key", "tls/ulf/tls.key"];
    let page =
        wait_for("the page", || Some(answer(curl(&cluster, &page, &proof))).filter(|it| it.0 == 200)).1;
    for shown in [cluster.run(&["describe", "source", "--json", ULF]).ok().out, page] {
        let quotes =
            shown.split("tuple ").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        assert!(shown.contains("(hidden) ulf is not cleared") && !quotes, "{shown}");
    }

    // The archive keeps the label, through a new nimbus and a publisher without it.
    cluster.until("source", |it| it["checkpoints"]["number"].as_u64() > Some(1));
    cluster.run(&["kill", "source", UMA]).ok();
    cluster.nimbus.take().unwrap().stop(Signal::TERM);
    cluster.nimbus = Some(cluster.nimbus());
    cluster.wait_for_supervisors();
    submit(&cluster, "late", &reader, &[ULF]).refused(1, &["`pii`"]);
    submit(&cluster, "squatter", &plain, &[ULF]).refused(1, &["someone else's archive"]);
    cluster.run(&["streams", "forget", "s", ULF]).refused(1, &["permission denied"]);
    submit(&cluster, "source", &plain, &[UMA, "--fresh"]).ok();
    assert_eq!(stream(&cluster, "s")["labels"], json!(["pii"]));

    // So do its files, when the record is gone.
    cluster.run(&["kill", "source", UMA]).ok();
    cluster.run(&["streams", "forget", "s", UMA]).ok();
    submit(&cluster, "source", &plain, &[UMA, "--fresh"]).ok();
    wait_for_fault(&cluster, "early", "part of the archive of `s` has the label `pii`");
    assert_eq!(cluster.read("out"), "");
}

#[test]
fn state_keeps_the_labels_that_its_bolt_inherited() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    bench.run(&["labels", "grant", "anonymous", "privacy"]).ok();
    bench.run(&["labels", "revoke", "anonymous", "privcy"]).refused(2, &["nothing is revoked"]);
    bench.run(&["submit", &example("shared-streams/positions.yaml")]).ok();
    let counter = |spout: &str| {
        format!(
            "checkpoints: store\nspouts: {{feed: {spout}}}\nbolts: {{seen: {{from: feed, count: {{by: [driver]}}}}}}"
        )
    };
    let (labelled, open) = (
        counter("{subscribe: {stream: positions, fields: [driver]}}"),
        counter("{generate: {fields: {driver: n}}}"),
    );
    submit(&bench, "counts", &labelled, &[]).ok();
    bench.until("counts", |it| it["checkpoints"]["number"].as_u64() > Some(0));
    submit(&bench, "counts", &open, &["--replace"]).refused(2, &["its state has the label `privacy`"]);
    bench.run(&["kill", "counts"]).ok();
    submit(&bench, "counts", &open, &["--resume"]).refused(2, &["its state has the label `privacy`"]);
    submit(&bench, "counts", &labelled, &["--resume"]).ok();
}

#[test]
fn the_downgrader_hashes_with_its_key_and_lets_nothing_through_unchanged() {
    let mut bench = Bench::new();
    bench.write("in.jsonl", "{\"id\":\"a\",\"at\":-7}\n{\"id\":\"a\",\"at\":\"x\"}\n{\"id\":\"b\",\"at\":0.3}\n{\"id\":\"a\"}\n{\"at\":15}\n");
    bench.write(
        "blur.yaml",
        "name: blur
spouts: {rows: {labels: pii, file: {path: in.jsonl, parse: {fields: [id, at]}}}}
bolts:
  blur: {from: rows, downgrade: {remove: pii, hash: id, key: \"env:KEY\", coarsen: {at: 5}}}
  out: {from: blur, write: {path: \"-\", format: jsonl}}",
    );
    let [one, other] = ["one", "other"].map(|key| {
        bench.variables.push(("KEY", key.to_owned()));
        json_lines(&bench.run(&["run", "blur.yaml"]).ok().out)
    });
    assert_eq!(Value::from_iter(one.iter().map(|it| it["at"].clone())), json!([-10, 0.0, null, 15]));
    assert!(
        one[0]["id"] == one[2]["id"]
            && one[0]["id"] != one[1]["id"]
            && one[0]["id"] != other[0]["id"]
            && one[3]["id"].is_null()
    );
    assert_eq!(one[0]["id"].as_str().unwrap().len(), 32);
}
