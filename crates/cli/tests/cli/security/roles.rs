use super::*;
use pampero_proto::v1::{
    self, drpc_client::DrpcClient, nimbus_client::NimbusClient, standby_client::StandbyClient,
    supervision_client::SupervisionClient,
};
use tonic::Code;

#[test]
fn viewers_read_users_manage_their_own_admins_all_and_each_change_is_logged() {
    // A quiet log still has the record of changes.
    let cluster = secured(&[("PAMPERO_LOG_FORMAT", "json"), ("PAMPERO_LOG", "error")]);
    for (name, role) in [("vic", "viewer"), ("uma", "user"), ("ulf", "user")] {
        issue(&cluster, name, role, &[]);
    }
    let by = |name: &str, command: &[&str]| cluster.run(&[command, &[&format!("--tls=tls/{name}")]].concat());
    let topology = cluster.run_fixture(&["--tls=tls/uma"]);
    assert_eq!(topology["owner"], "uma");
    for read in [&["list"][..], &["describe", "fixture"], &["cluster"], &["logs", "fixture"], &["doctor"]] {
        by("vic", read).ok();
    }

    let fixture = built("examples/fixture");
    let changes = [
        &["deactivate", "fixture"][..],
        &["activate", "fixture"],
        &["rebalance", "fixture", "-n1"],
        &["kill", "fixture"],
        &["log-level", "fixture", "-l", "debug"],
        &["submit", &fixture],
    ];
    for change in changes {
        by("vic", change).refused(1, &["permission denied: the viewer `vic` has the wrong role"]);
        by("ulf", change).refused(1, &["permission denied: `fixture` belongs to uma, not to ulf"]);
    }
    let drain = ["drain", topology["workers"][0]["supervisor"].as_str().unwrap()];
    by("uma", &drain).refused(1, &["the user `uma` has the wrong role"]);
    cluster.write("input", "a line\n");
    cluster.write("urgent.yaml", "name: urgent\npriority: 1\nspouts: {lines: {file: {path: input}}}\nbolts: {out: {from: lines, pass: {}}}");
    by("uma", &["submit", "urgent.yaml"]).refused(1, &["only an admin can give it"]);
    by("ada", &["submit", "urgent.yaml", "--wait"]).ok();
    by("uma", &["submit", RELAY, "--name=urgent"]).refused(1, &["`urgent` belongs to ada"]);
    changes[..3].iter().for_each(|change| drop(by("uma", change).ok()));
    by("ada", &drain).ok();
    by("ada", changes[3]).ok();

    let log = Vec::from_iter(
        cluster
            .nimbus
            .as_ref()
            .unwrap()
            .err()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let with = |outcome: &str| {
        let entries = log.iter().filter(|entry| entry["target"] == "audit" && entry["message"] == outcome);
        Vec::from_iter(
            entries.map(|it| {
                ["user", "action", "topology"].map(|key| it[key].as_str().unwrap_or("-")).join(" ")
            }),
        )
    };
    let changed = [
        "uma submit fixture",
        "ada submit urgent",
        "uma deactivate fixture",
        "uma activate fixture",
        "uma rebalance fixture",
        "ada drain -",
        "ada kill fixture",
    ];
    assert_eq!(with("changed"), changed);
    assert!(
        with("denied").len() == 15 && with("denied").contains(&"ulf kill fixture".to_owned()),
        "{:?}",
        with("denied")
    );
}

#[test]
fn each_of_nimbuss_services_is_for_its_own_roles() {
    let cluster = secured(&[]);
    let allowed = |security: Security| {
        block_on(async {
            let line = nimbus_line(&cluster, &security).await;
            let (mut nimbus, mut supervision) =
                (NimbusClient::new(line.clone()), SupervisionClient::new(line.clone()));
            let placement = |id: &str| v1::Placement { topology_id: id.to_owned(), ..Default::default() };
            let (mut drpc, offer) = (DrpcClient::new(line.clone()), |id: &str| {
                let offer = v1::Offer { topology_id: id.to_owned(), ..Default::default() };
                futures_util::stream::iter([v1::FromTask {
                    message: Some(v1::from_task::Message::Offer(offer)),
                }])
            });
            let calls = [
                ("call", drpc.call(v1::CallRequest::default()).await.err()),
                ("own function", drpc.serve(offer("t-1")).await.err()),
                ("other function", drpc.serve(offer("t-2")).await.err()),
                ("ping", nimbus.ping(v1::PingRequest {}).await.err()),
                ("list", nimbus.list(v1::ListRequest {}).await.err()),
                ("upload", nimbus.upload(futures_util::stream::empty()).await.err()),
                ("submit", nimbus.submit(v1::SubmitRequest::default()).await.err()),
                ("attend", supervision.attend(futures_util::stream::empty()).await.err()),
                ("download", supervision.download(v1::UploadRef::default()).await.err()),
                ("own placement", supervision.check_placement(placement("t-1")).await.err()),
                ("other placement", supervision.check_placement(placement("t-2")).await.err()),
                ("copy", StandbyClient::new(line).copy(v1::CopyRequest::default()).await.err()),
            ];
            let passed = calls
                .into_iter()
                .filter(|(_, error)| error.as_ref().is_none_or(|it| it.code() != Code::PermissionDenied));
            Vec::from_iter(passed.map(|(name, _)| name)).join(", ")
        })
    };
    assert_eq!(allowed(security(&cluster, "ada")), "call, ping, list, upload, submit");
    assert_eq!(allowed(security(&cluster, "supervisor")), "ping, attend, download");
    assert_eq!(allowed(security(&cluster, "nimbus")), "ping, download, copy");
    assert_eq!(allowed(security(&cluster, "etcd")), "");
    assert_eq!(allowed(as_worker_of(&cluster, "t-1")), "own function, own placement");
}

#[test]
fn a_revocation_and_a_renewal_take_effect_with_no_restart() {
    let cluster = secured(&[]);
    issue(&cluster, "uma", "user", &[]);
    block_on(async {
        let mut open = NimbusClient::new(nimbus_line(&cluster, &security(&cluster, "uma")).await);
        open.list(v1::ListRequest {}).await.unwrap();
        cluster.run(&["certs", "revoke", "uma"]).ok();
        cluster.write("tls/nimbus/ca.crl", cluster.read("ca/ca.crl"));
        let refusal = wait_until_refused(&mut open).await;
        assert!(
            refusal.code() == Code::Unauthenticated && refusal.message().contains("revoked"),
            "{refusal}"
        );
    });
    cluster
        .run(&["list", "--tls=tls/uma"])
        .refused(1, &["it refuses this certificate, which has been revoked"]);

    cluster.write("tls/nimbus/tls.key", "half a file");
    let nimbus = cluster.nimbus.as_ref().unwrap();
    wait_for("a warning", || {
        cluster.run(&["list"]).ok();
        nimbus.err().contains("keeping the last credentials").then_some(())
    });
    issue(&cluster, "nimbus", "nimbus", &["--valid-for=3days"]);
    let noticed = wait_for("the new certificate", || {
        Some(cluster.run(&["doctor"])).filter(|it| it.out.contains("expires at"))
    });
    assert!(
        noticed
            .out
            .contains(&format!("problem  nimbus {}: its certificate expires at", cluster.bench.nimbus)),
        "{noticed:?}"
    );
}

#[test]
fn a_revoked_supervisor_is_dropped_and_the_doctor_names_whoever_lacks_the_list() {
    let cluster = secured(&[]);
    issue(&cluster, "gone", "user", &[]);
    let revoke = |name| {
        cluster.run(&["certs", "revoke", name]).ok();
        cluster.write("tls/nimbus/ca.crl", cluster.read("ca/ca.crl"));
    };
    revoke("gone");
    wait_for("both to be named", || {
        (cluster.run(&["doctor"]).out.matches("copy the CA's ca.crl").count() == 2).then_some(())
    });
    revoke("supervisor");
    wait_for("both to be dropped", || {
        (cluster.run(&["cluster"]).out.matches("not reporting").count() == 2).then_some(())
    });
    cluster.run(&["submit", RELAY]).refused(2, &["too few slots"]);
}

async fn wait_until_refused(nimbus: &mut NimbusClient<net::Line>) -> tonic::Status {
    for _ in 0..900 {
        match nimbus.list(v1::ListRequest {}).await {
            Ok(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(refusal) => return refusal,
        }
    }
    panic!("it was never refused");
}
