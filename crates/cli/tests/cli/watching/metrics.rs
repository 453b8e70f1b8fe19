//! `/metrics`, and the files of `deploy/monitoring` in a real Prometheus.

use super::*;
use crate::security::{issue, secured};
use rustix::process::Signal;
use std::process::Stdio;

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/monitoring");

/// The sum of a metric's samples that have all these in their labels.
fn sum(metrics: &str, name: &str, labels: &[&str]) -> f64 {
    let samples =
        metrics.lines().filter_map(|line| line.strip_prefix(&format!("pampero_{name}{{"))?.rsplit_once(' '));
    let chosen = samples.filter(|(own, _)| labels.iter().all(|label| own.contains(label)));
    chosen.map(|(_, value)| value.parse::<f64>().unwrap()).sum()
}

fn check_with_promtool(bench: &Bench, metrics: &str) {
    bench.write("metrics.txt", metrics);
    let text = Stdio::from(std::fs::File::open(bench.path("metrics.txt")).unwrap());
    let checked = bench.command("promtool", &["check", "metrics"]).stdin(text).output().unwrap();
    assert!(checked.status.success(), "{checked:?}");
}

#[test]
fn every_tuple_is_counted_by_task_and_stream_under_every_guarantee() {
    let dev = Dev::start();
    for guarantee in ["at-most-once", "at-least-once", "exactly-once"] {
        plant(
            &dev,
            "none",
            &["--wait", "--workers=2", "--set=count=3000", "--set=rate=0", "--guarantee", guarantee],
        );
        let metrics = dev.get("/metrics");
        check_with_promtool(&dev, &metrics);
        let of = |component: &str, name: &str, label: &str| {
            sum(&metrics, name, &[&format!("component=\"{component}\""), label])
        };
        let trees = if guarantee == "at-most-once" { 0.0 } else { 3000.0 };
        assert_eq!(["emitted_total", "acked_total"].map(|name| of("orders", name, "")), [3000.0, trees]);
        assert_eq!(of("orders", "complete_latency_seconds_count", ""), trees);
        assert_eq!(["default", "tens"].map(|stream| of("charge", "emitted_total", stream)), [3000.0, 300.0]);
        // Both tasks of `totals` get every tuple, and nobody reads the tens.
        assert_eq!(
            ["default", "tens"].map(|stream| of("charge", "transferred_total", stream)),
            [6000.0, 0.0]
        );
        for name in [
            "executed_total",
            "acked_total",
            "execute_latency_seconds_count",
            "process_latency_seconds_count",
        ] {
            assert_eq!(
                ["task_index=\"0\"", "task_index=\"1\""].map(|task| of("totals", name, task)),
                [3000.0; 2],
                "{name}"
            );
        }
        assert_eq!(of("charge", "user_total", r#"name="orders \"seen\"""#), 3000.0);
        assert_eq!(of("charge", "user_values_sum", "amount"), f64::from((0..3000).sum::<u32>()));
        assert_eq!(of("charge", "user_values_bucket", "le=\"1024\""), 1025.0);
        assert!(
            of("charge", "task_seconds_total", "busy") > 0.0 && sum(&metrics, "failed_total", &[]) == 0.0
        );
    }
    assert!(dev.run(&["describe", "none"]).ok().out.contains("Counter `orders \"seen\"` of `charge`: 3,000"));
}

#[test]
fn failures_are_counted_by_cause_and_counts_carry_on_through_a_crash() {
    let dev = Dev::start();
    plant(&dev, "rejects", &["--workers=2"]);
    let of = |name: &str, labels: &[&str]| sum(&dev.get("/metrics"), name, labels);
    let (spout, bolt) = ("component=\"orders\"", "component=\"charge\"");
    wait_for("rejections", || {
        [spout, bolt].iter().all(|it| of("failures_total", &[it, "rejected"]) > 30.0).then_some(())
    });

    let (topology, before) = (dev.json(&["describe", "rejects"]), of("executed_total", &[bolt]));
    pids(&topology).into_iter().for_each(|pid| signal(pid, Signal::KILL));
    let mut last = before;
    wait_for("the new workers' counts", || {
        let executed = of("executed_total", &[bolt]);
        assert!(executed >= std::mem::replace(&mut last, executed));
        (of("worker_restarts_total", &[]) == 2.0 && executed > before + 300.0).then_some(())
    });
    let metrics = dev.get("/metrics");
    assert_eq!(sum(&metrics, "failures_total", &[]), sum(&metrics, "failed_total", &[]));
    assert!(
        ["worker_memory_bytes", "worker_cpu_seconds_total"].iter().all(|name| sum(&metrics, name, &[]) > 0.0)
    );
}

#[test]
fn each_alert_fires_for_its_fault_alone() {
    let (bench, cases) =
        (Bench::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/watching/alerts.test.yml"));
    let ended = bench.spawn(&mut bench.command("promtool", &["test", "rules", cases])).wait();
    assert_eq!(ended.code, Some(0), "{ended:#?}");
}

#[test]
fn prometheus_scrapes_over_tls_and_has_data_for_every_panel_and_alert() {
    let mut cluster = secured(&[]);
    issue(&cluster, "nimbus", "nimbus", &["--host=127.0.0.1"]);
    cluster.run(&["certs", "issue", "prometheus", "--role=viewer", "--out=pampero"]).ok();
    plant(&cluster, "none", &["--guarantee=exactly-once"]);
    plant(&cluster, "rejects", &[]);

    let [config, alerts, dashboard] = ["prometheus.yml", "alerts.yml", "grafana-dashboard.json"]
        .map(|name| std::fs::read_to_string(format!("{MONITORING}/{name}")).unwrap());
    let target = url_of(cluster.nimbus.as_ref().unwrap()).replace("http://", "");
    cluster
        .write("prometheus.yml", config.replace(r#"HOST1:8080", "HOST2:8080"#, &target).replace("15s", "1s"));
    cluster.write("alerts.yml", &alerts);
    let address = format!("127.0.0.1:{}", cluster.bench.port());
    let flags =
        ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address];
    let _prometheus = cluster.spawn(&mut cluster.command("prometheus", &flags));

    let panels = parsed(&dashboard)["panels"].take();
    let targets = panels.as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = targets.map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    let words = alerts.split(|it: char| !it.is_alphanumeric() && it != '_');
    for query in queries.chain(words.filter(|word| word.starts_with("pampero_")).map(str::to_owned)) {
        let has_data = |topology| {
            let query = format!("query={}", query.replace("$topology", topology));
            let (status, body) = answer(curl(
                &cluster,
                &format!("http://{address}/api/v1/query"),
                &["--data-urlencode", &query],
            ));
            status == 200 && parsed(&body)["data"]["result"][0].is_object()
        };
        wait_for(&query, || ["none", "rejects"].into_iter().any(has_data).then_some(()));
    }
}

#[test]
fn the_totals_are_those_of_describe_for_held_tuples_and_for_tasks_that_are_read_together() {
    let dev = Dev::start();
    dev.write("book.txt", "the wind of the pampas\n".repeat(2000));
    dev.run(&["submit", WORD_COUNT, "--wait", "--set=input=book.txt", "--set=output=counts.jsonl"]).ok();
    plant(&dev, "none", &["--wait", "--set=count=3000", "--set=rate=0", "--set=crowd=1001"]);
    for name in ["word-count", "none"] {
        let (described, measured) = (dev.json(&["describe", name]), dev.json(&["top", name]));
        for (at, component) in described["components"].as_array().unwrap().iter().enumerate() {
            let counts = ["emitted", "executed", "acked", "failed"];
            assert_eq!(picked(&measured["components"][at]["total"], &counts), picked(component, &counts));
            assert!(component["acked"].as_u64() > Some(0), "{component}");
        }
    }
    let metrics = dev.get("/metrics");
    let series = |name| {
        metrics.lines().filter(|it| it.starts_with("pampero_errors_total") && it.contains(name)).count()
    };
    assert_eq!(["\"crowd\"", "\"totals\""].map(series), [1, 2]);
}
