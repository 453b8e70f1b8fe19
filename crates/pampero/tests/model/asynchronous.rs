use crate::parts::*;
use pampero::testing::TopologyTest;
use pampero::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// Doubles a number, later for earlier ones. The first call for some numbers goes wrong.
#[derive(Clone, Default)]
struct Remote {
    running: Arc<AtomicUsize>,
    most_running: Arc<AtomicUsize>,
    called: Arc<std::sync::Mutex<std::collections::HashSet<i64>>>,
}

impl AsyncBolt for Remote {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["n"]).fields(["twice"]);
    }

    async fn execute(&self, input: &OwnedTuple) -> Result<Vec<Vec<Value>>> {
        let &Value::Int(n) = input.get("n")? else { bail!(BadRecord::new("no number")) };
        let is_first = self.called.lock().unwrap().insert(n);
        self.most_running.fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        // The first calls wait for each other, so the limit is reached however slow the machine is.
        while self.most_running.load(SeqCst) < 4 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        tokio::time::sleep(Duration::from_millis(7 - n as u64 % 8)).await;
        self.running.fetch_sub(1, SeqCst);
        match n {
            20..30 if is_first => bail!(Unavailable::new("down")),
            40 if is_first => std::future::pending().await,
            100 if is_first => panic!("once"),
            101 if is_first => bail!("once"),
            _ => Ok(vec![values![2 * n]]),
        }
    }
}

fn doubled(remote: &Remote, rows: Vec<Vec<Value>>, guarantee: Guarantee) -> testing::TestRun {
    let (mut topology, remote) = (Numbers::up_to(0).topology(), remote.clone());
    let bolt = move || Async::new(remote.clone()).concurrency(4).timeout(Duration::from_secs(1));
    topology.guarantee(guarantee).bolt("remote", bolt).shuffle("numbers");
    TopologyTest::new(topology).feed("numbers", rows).capture("remote").run().unwrap()
}

#[test]
fn calls_overlap_up_to_the_limit_and_results_keep_their_order_through_an_outage() {
    for guarantee in [Guarantee::AtLeastOnce, Guarantee::ExactlyOnce] {
        let remote = Remote::default();
        let run = doubled(&remote, (0..100).map(|n| values![n]).collect(), guarantee);
        assert_eq!(run.tuples("remote"), Vec::from_iter((0..100).map(|n| values![2 * n])));
        assert_eq!((remote.most_running.load(SeqCst), run.figures("remote").failed), (4, 0));
    }
}

#[test]
fn an_error_or_panic_is_retried_and_a_bad_record_is_set_aside() {
    for guarantee in [Guarantee::AtLeastOnce, Guarantee::ExactlyOnce] {
        let run = doubled(
            &Remote::default(),
            values![100, 101, "x", 102, 103].into_iter().map(|it| vec![it]).collect(),
            guarantee,
        );
        let mut found = Vec::from_iter(run.tuples("remote").iter().map(|row| format!("{:?}", row[0])));
        found.sort();
        assert_eq!(found, ["Int(200)", "Int(202)", "Int(204)", "Int(206)"]);
        assert_eq!((run.figures("remote").failed, run.figures("remote").set_aside), (2, 1));
    }
}

#[test]
fn a_built_in_is_added_by_name_and_a_throttle_spaces_its_tuples() {
    let (mut topology, began) = (TopologyBuilder::new("test"), std::time::Instant::now());
    let settings = serde_json::json!({"fields": {"square": "n * n"}, "rate": 0, "count": 5});
    components::spout(&mut topology, "squares", "generate", settings).unwrap();
    components::bolt(&mut topology, "slow", "throttle", serde_json::json!({"limit": 20}))
        .unwrap()
        .shuffle("squares");
    let wrong =
        components::bolt(&mut topology, "other", "throttle", serde_json::json!({"limt": 1})).err().unwrap();
    assert_eq!(wrong.to_string(), "the settings of `other`: unknown key `limt`; did you mean `limit`?");
    let run = TopologyTest::new(topology).capture("slow").run().unwrap();
    assert_eq!(run.tuples("slow"), [0, 1, 4, 9, 16].map(|n| values![n]));
    assert!(began.elapsed() >= Duration::from_millis(200));
}
