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
    for findings in each_is_explained(&[], &[("hot-key", &hot), ("stuck", &stuck)]) {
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
            ("down", &["because `charge` is waiting for something that is down", "the bank does not answer"]),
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
    let rejects = ["`charge` failed", "tuple trees of `orders`", "is declined"];
    let forgets = ["`charge` sat on tuples", "without an ack or a fail"];
    let holds = ["`charge` sat on tuples", "The timeout is 1 s. `charge` held"];
    let with_trees = each_is_explained(
        &["--workers=2"],
        &[("rejects", &rejects), ("forgets", &forgets), ("holds", &holds)],
    );
    let in_place =
        each_is_explained(&["--guarantee=exactly-once"], &[("rejects", &["`charge` failed", "is declined"])]);
    for findings in with_trees.iter().chain(&in_place) {
        let failures =
            Vec::from_iter(findings.as_array().unwrap().iter().filter(|it| it["topic"] == "failures"));
        assert_eq!(failures[0]["component"], "charge", "{findings}");
        // On a slow machine an innocent tuple may time out too, but none is rejected or forgotten.
        let example = parsed(failures[0]["example"].as_str().unwrap());
        assert!(
            example["n"].as_u64().unwrap() % 100 == 13
                || failures[0]["summary"].as_str().unwrap().contains("sat on")
        );
    }
}
