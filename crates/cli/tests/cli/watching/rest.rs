//! Storm's REST API.

use super::*;
use serde_json::json;

const POST: [&str; 2] = ["--request", "POST"];

#[track_caller]
fn assert_decimal(value: &Value) {
    let text = value.as_str().unwrap();
    assert_eq!(format!("{:.3}", text.parse::<f64>().unwrap()), text);
}

#[test]
fn reading_routes_have_storms_fields_and_exact_counts() {
    let dev = Dev::start();
    // It does not finish, since one of its spouts has no end.
    plant(&dev, "quiet", &["--workers=2", "--set=count=500", "--set=rate=0"]);
    let read = |path: &str| parsed(&dev.get(&format!("/api/v1/{path}")));
    let summary = read("topology/summary")["topologies"][0].take();
    let id = summary["id"].as_str().unwrap();
    let page = wait_for("every ack", || {
        let page = read(&format!("topology/{id}?window=600"));
        (item(&page["bolts"], "boltId", "totals")["acked"] == 1001
            && page["topologyStats"][0]["acked"] == 501)
            .then_some(page)
    });
    let sizes = ["name", "status", "workersTotal", "executorsTotal", "tasksTotal"];
    assert_eq!(picked(&page, &sizes), json!(["quiet", "ACTIVE", 2, 6, 6]));
    assert_eq!(picked(&page, &["window", "windowHint", "msgTimeout"]), json!(["600", "10m 0s", 300]));
    assert!(summary["uptimeSeconds"].is_u64() && summary["uptime"].as_str().unwrap().ends_with('s'));
    let stats = ["window", "windowPretty", "emitted", "transferred", "acked", "failed"];
    let windows =
        [("600", "10m 0s"), ("10800", "3h 0m 0s"), ("86400", "1d 0h 0m 0s"), (":all-time", "All time")];
    for (at, (window, pretty)) in windows.into_iter().enumerate() {
        assert_eq!(picked(&page["topologyStats"][at], &stats), json!([window, pretty, 1551, 2001, 501, 0]));
    }
    let (orders, charge) =
        (item(&page["spouts"], "spoutId", "orders"), item(&page["bolts"], "boltId", "charge"));
    let counts = ["executors", "tasks", "emitted", "transferred", "acked", "failed", "lastError"];
    assert_eq!(picked(orders, &counts), json!([1, 1, 500, 500, 500, 0, ""]));
    assert_eq!(picked(charge, &counts), json!([1, 1, 550, 1000, 500, 0, ""]));
    assert_decimal(&orders["completeLatency"]);
    ["capacity", "executeLatency", "processLatency"].iter().for_each(|key| assert_decimal(&charge[key]));

    let bolt = read(&format!("topology/{id}/component/charge"));
    assert_eq!(
        picked(&bolt, &["id", "name", "componentType", "window"]),
        json!(["charge", "quiet", "bolt", ":all-time"])
    );
    assert_eq!(
        picked(&bolt["inputStats"][0], &["component", "stream", "executed"]),
        json!(["parse", "default", 500])
    );
    assert_eq!(
        picked(item(&bolt["outputStats"], "stream", "tens"), &["emitted", "transferred"]),
        json!([50, 0])
    );
    assert_eq!(
        picked(&bolt["executorStats"][0], &["id", "host", "acked"]),
        json!(["[3-3]", "127.0.0.1", 500])
    );
    assert!(bolt["executorStats"][0]["workerLogLink"].as_str().unwrap().starts_with(&dev.url));
    assert_eq!(bolt["boltStats"][3]["executed"], 500);
    assert_eq!(read("topology/quiet/component/orders")["spoutSummary"][0]["acked"], 500);
    let by_stream = read(&format!("topology/{id}/metrics"));
    assert_eq!(
        item(&by_stream["bolts"], "id", "charge")["acked"],
        json!([{"component_id": "parse", "stream_id": "default", "value": 500}])
    );
    assert_eq!(
        read(&format!("topology/{id}/lag"))["orders"]["spoutLagResult"],
        json!({"orders": {"0": {"lag": 0}}})
    );
    let port = dev.json(&["describe", "quiet"])["workers"][1]["port"].take();
    assert_eq!(
        read(&format!("topology-workers/{id}"))["hostPortList"][1],
        json!({"host": "127.0.0.1", "port": port})
    );

    let totals = ["supervisors", "slotsTotal", "slotsUsed", "slotsFree", "executorsTotal", "tasksTotal"];
    assert_eq!(picked(&read("cluster/summary"), &totals), json!([2, 8, 2, 6, 6, 6]));
    assert_eq!(
        picked(&read("nimbus/summary")["nimbuses"][0], &["host", "status"]),
        json!(["127.0.0.1", "Leader"])
    );
    let supervisor = read("supervisor/summary")["supervisors"][0].take();
    assert!(
        supervisor["slotsTotal"] == 4 && supervisor["uptimeSeconds"].as_u64() < Some(3600),
        "{supervisor}"
    );
    assert_eq!(read("cluster/configuration")["topology.message.timeout.secs"], 30);
}

#[test]
fn changes_answer_as_storm_does_and_mistakes_are_named_in_json() {
    let dev = Dev::start();
    plant(&dev, "holds-all", &[]);
    let id = dev.until("holds-all", |it| it["components"][0]["pending"] == 20)["id"].take();
    let ask = |path: &str, flags: &[&str]| {
        dev.ask(&format!("/api/v1/topology/{}{path}", id.as_str().unwrap()), flags)
    };
    let change = |path: &str, flags: &[&str]| {
        let operation = path.split('/').nth(1).unwrap();
        let done = json!({"topologyOperation": operation, "topologyId": id, "status": "success"});
        assert_eq!(parsed(&ask(path, &[&POST, flags].concat()).1), done);
        dev.json(&["describe", "holds-all"])["status"].take()
    };
    assert_eq!([change("/deactivate", &[]), change("/activate", &[])], ["inactive", "active"]);

    let options = |options: Value| json!({"rebalanceOptions": options}).to_string();
    for (status, words, answer) in [
        (404, "no topology has the id", dev.ask("/api/v1/topology/nothing-1", &[])),
        (404, "no such route", dev.ask("/api/v1/history", &[])),
        (404, "`charge`", ask("/component/charg", &[])),
        (405, "takes POST", ask("/kill/0", &[])),
        (400, "seconds or `:all-time`", ask("?window=soon", &[])),
        (400, "whole seconds", ask("/kill/-1", &POST)),
        (400, "cannot read the body", ask("/rebalance/0", &["--data", "{"])),
        (400, "numWorkers", ask("/rebalance/0", &["--data", &options(json!({"workers": 2}))])),
        (400, "`charge`", ask("/rebalance/0", &["--data", &options(json!({"executors": {"charg": 2}}))])),
        (400, "at least 1 worker", ask("/rebalance/0", &["--data", &options(json!({"numWorkers": 0}))])),
        (
            400,
            "must be at least 1",
            ask("/rebalance/0", &["--data", &options(json!({"executors": {"charge": 0}}))]),
        ),
        (
            400,
            "tasks",
            ask("/rebalance/0", &["--data", &options(json!({"executors": {"charge": u32::MAX}}))]),
        ),
        (403, "another site", ask("/kill/0", &["--data", "", "--header", "Origin: https://evil.example"])),
        (403, "not a name of this server", ask("", &["--header", "Host: evil.example"])),
    ] {
        assert!(parsed(&answer.1)["error"].as_str().unwrap().starts_with(&status.to_string()), "{answer:?}");
        assert_refused(answer, status, words);
    }

    change("/rebalance/0", &["--data", &options(json!({"numWorkers": 2, "executors": {"charge": 3}}))]);
    let is_full = |it: &Value| it["status"] == "active" && it["components"][0]["pending"] == 20;
    dev.until("holds-all", |it| is_full(it) && it["components"][2]["executors"] == 3 && pids(it).len() == 2);
    // Its tuples are never acked, so the answer has come before the drain is over.
    assert_eq!(change("/kill/600", &[]), "killed");
}
