//! `why`, on topologies with one fault planted in each.

use super::*;

/// Waits until the answer has all these, and returns its findings.
#[track_caller]
fn explains(bench: &Bench, name: &str, phrases: &[&str]) -> Value {
    wait_for(&format!("`why {name}` to say {phrases:?}"), || {
        let text = bench.run(&["why", name]).ok().out;
        eprintln!("{text}");
        assert!(!text.contains('\x1b'));
        phrases.iter().all(|phrase| text.contains(phrase)).then_some(())
    });
    bench.json(&["why", name])["findings"].take()
}

/// Plants each fault, and takes each topology away once it has been explained.
fn each_is_explained(flags: &[&str], cases: &[(&str, &[&str])]) -> Vec<Value> {
    let dev = Dev::start();
    cases.iter().for_each(|(fault, _)| plant(&dev, fault, flags));
    let explain = |(fault, phrases): &(&str, &[&str])| {
        let findings = explains(&dev, fault, phrases);
        dev.run(&["deactivate", fault]).ok();
        findings
    };
    cases.iter().map(explain).collect()
}

#[test]
fn the_bottleneck_is_named_and_the_executors_that_are_suggested_clear_it() {
    let dev = Dev::start();
    plant(&dev, "slow", &["--workers=2"]);
    let backed_up = "because `charge` has a full queue, which has backed up through `parse`";
    let findings =
        explains(&dev, "slow", &["`charge` is the bottleneck", "It holds back `orders`", backed_up]);
    // A hundred tuples a second, at 20 ms or more each, are the work of two executors with no room to spare.
    let executors = item(&findings, "component", "charge")["executors"].as_u64().unwrap();
    assert!(executors >= 3, "{findings}");
    dev.run(&["rebalance", "slow", "-e", &format!("charge={executors}")]).ok();
    explains(&dev, "slow", &["Nothing is holding `slow` back"]);

    dev.run(&["deactivate", "slow"]).ok();
    explains(&dev, "slow", &["No spout is emitting, because `slow` is inactive", "pampero activate slow"]);
    dev.run(&["why", "slo"]).refused(2, &["slo"]);
}

#[test]
fn no_executors_are_suggested_where_they_would_not_help() {
    let hot = ["`charge` is the bottleneck", "would not help, because the grouping by `shop` gives"];
    let stuck = ["`charge` has been inside one call", "`orders` is not emitting"];
    for findings in each_is_explained(&["--set=crowd=1001"], &[("hot-key", &hot), ("stuck", &stuck)]) {
        assert_eq!(item(&findings, "component", "charge")["executors"], Value::Null);
    }
    let dev = Dev::start();
    dev.write(
        "t.yaml",
        "name: t\nspouts: {n: {generate: {fields: {n: n}, rate: 500}}}\nbolts: {brake: {from: n, throttle: {limit: 20, per: 1s}}}",
    );
    dev.run(&["submit", "t.yaml"]).ok();
    explains(&dev, "t", &["`brake` is the bottleneck", "it is set to pass 20 tuples a second"]);
}

#[test]
fn a_spout_that_is_not_emitting_has_a_reason() {
    each_is_explained(
        &[],
        &[
            (
                "holds-all",
                &["`orders` is not emitting, because it has 20 tuples pending", "`charge` is holding 20"],
            ),
            (
                "down",
                &[
                    "because `charge` is waiting for something that is down",
                    "`charge` is failing",
                    "the bank does not answer",
                ],
            ),
            ("broken", &["`feed` is not emitting, because it is backing off", "Error: the feed has hung up"]),
        ],
    );
}

#[test]
fn the_input_or_partition_or_bolt_that_holds_the_watermark_back_is_named() {
    let quiet =
        ["`feed` holds back the watermark of `totals`", "not moving", "because its source has nothing new"];
    let stale =
        ["`orders` holds back the watermark of `totals`, by way of `charge`", r#"the partition {"shop":99}"#];
    let held = ["`charge` holds back the watermark of `totals`", "that it has not acked"];
    each_is_explained(&[], &[("quiet", &quiet), ("stale-shop", &stale), ("keeps", &held)]);
}

#[test]
fn the_bolt_that_failed_or_sat_on_replayed_tuples_is_named_with_an_example() {
    let dev = Dev::start();
    for (fault, flag, summary, detail) in [
        ("rejects", "--workers=2", "`charge` failed", "for ever. A bolt that reads `$dead-letters`"),
        ("rejects", "--guarantee=exactly-once", "`charge` failed", "is declined"),
        ("forgets", "--workers=2", "`charge` sat on tuples", "without an ack or a fail"),
        ("holds", "--workers=2", "`charge` sat on tuples", "The timeout is 1 s. `charge` held"),
    ] {
        plant(&dev, fault, &[flag]);
        // On a slow machine an innocent tuple may time out too, but not every time.
        wait_for("a tuple that has the fault", || {
            let findings = explains(&dev, fault, &[summary, detail]);
            let finding = findings
                .as_array()?
                .iter()
                .find(|it| it["summary"].as_str().unwrap().starts_with(summary))?;
            assert_eq!(finding["component"], "charge");
            (parsed(finding["example"].as_str()?)["n"].as_u64()? % 100 == 13).then_some(())
        });
        assert!(!dev.run(&["describe", fault]).ok().out.contains('\x1b'));
        dev.run(&["kill", fault, "-w0"]).ok();
    }
}

#[test]
fn a_low_max_pending_is_blamed_on_no_bolt() {
    let phrases = ["it has 1 tuple pending, and may have 1", "a higher `max_pending`"];
    let findings = each_is_explained(&[], &[("one-at-a-time", &phrases)]).remove(0);
    assert!(findings.as_array().unwrap().iter().all(|it| it["topic"] != "bottleneck"), "{findings}");
}

#[test]
fn a_frozen_worker_is_not_taken_for_a_healthy_one() {
    let dev = Dev::start();
    plant(&dev, "none", &[]);
    explains(&dev, "none", &["Nothing is holding `none` back"]);
    wait_for("it to be noticed before its supervisor kills it", || {
        pids(&dev.json(&["describe", "none"]))
            .into_iter()
            .for_each(|pid| signal(pid, rustix::process::Signal::STOP));
        dev.run(&["why", "none"]).ok().out.contains("has sent no figures").then_some(())
    });
    pids(&dev.json(&["describe", "none"]))
        .into_iter()
        .for_each(|pid| signal(pid, rustix::process::Signal::KILL));
}

#[test]
fn a_watermark_that_stands_still_and_input_that_is_all_set_aside_are_not_all_clear() {
    let dev = Dev::start();
    dev.write(
        "t.yaml",
        r#"name: t
spouts: {same: {generate: {rate: 10, fields: {ts: "1000", line: "'{'"}}, watermarks: {field: ts}}}
bolts:
  counts: {from: same, window: {time: ts, tumbling: 5s, aggregates: {n: count}}}
  read: {from: same, parse: {field: line, format: json, fields: {a: int}}}"#,
    );
    dev.run(&["submit", "t.yaml"]).ok();
    let still = ["The watermark of `counts` has not moved", "`same` is emitting, but its times are no later"];
    let findings = explains(&dev, "t", &[&still[..], &["`read` set aside", "100% of its input"]].concat());
    let set_aside = item(&findings, "component", "read");
    assert!(set_aside["severity"] == "problem" && set_aside["error"].is_string(), "{set_aside}");
    assert_eq!(parsed(set_aside["example"].as_str().unwrap())["line"], "{");
}

const PYTHON_BOLTS: &str = "import sys, time, pystorm
class Batches(pystorm.BatchingBolt):
    def process_batch(self, key, tuples): pass
class Slow(pystorm.Bolt):
    def process(self, tup): time.sleep(float(sys.argv[1]))
(Batches if sys.argv[1] == 'batches' else Slow)().run()";

#[test]
fn a_python_bolt_is_busy_while_it_works_and_not_while_it_only_holds_tuples() {
    let dev = Dev::start();
    dev.write("resources/bolts.py", PYTHON_BOLTS);
    let python = built("../tools/storm-clients/bin/python");
    for (name, argument) in [("batches", "batches"), ("slow", "0.1"), ("hung", "3600")] {
        let shell = format!("{{command: [{python}, bolts.py, '{argument}'], tick: 1s, timeout: 10m}}");
        let spout = "{n: {generate: {rate: 20, fields: {n: n}}}}";
        dev.write(
            "t.yaml",
            format!("name: {name}\nspouts: {spout}\nbolts: {{py: {{from: n, shell: {shell}}}}}"),
        );
        dev.run(&["submit", "t.yaml"]).ok();
    }
    explains(&dev, "slow", &["`py` is the bottleneck", "executors would clear it"]);
    let findings = explains(&dev, "hung", &["`py` has been inside one call"]);
    assert_eq!(item(&findings, "component", "py")["executors"], Value::Null);
    wait_for("a bolt that batches to look idle", || {
        let bolt = dev.json(&["top", "batches"])["components"][1].take();
        (bolt["total"]["acked"].as_u64()? > 100 && bolt["capacity"].as_f64()? < 0.5).then_some(())
    });
}
