//! A spout's ledger, and bolts that emit, ack, fail, forget and die.

use crate::post::{Clock, Env, Post};
use pampero_runtime::Ledger;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(5);
const RECORDS: usize = 40;

#[derive(Clone)]
enum Message {
    Tuple { root: u64, edge: u64, depth: u32 },
    Ack { root: u64, edges: u64 },
    Fail { root: u64 },
}

struct Attempt {
    record: usize,
    root: u64,
    launched: Instant,
}

struct Spout {
    ledger: Ledger,
    attempts: BTreeMap<usize, Attempt>,
    unsent: Vec<usize>,
    acked: BTreeSet<usize>,
}

impl Spout {
    /// A new process, which takes up what the last had not seen acked.
    fn start(env: &mut Env, acked: BTreeSet<usize>) -> Self {
        let unsent = (0..RECORDS).filter(|record| !acked.contains(record)).collect();
        Self {
            ledger: Ledger::new(1, Some(TIMEOUT), env.rng.u64(..)),
            attempts: BTreeMap::new(),
            unsent,
            acked,
        }
    }

    fn end(&mut self, slot: usize) -> Attempt {
        self.ledger.release(slot);
        self.attempts.remove(&slot).expect("a tree ended twice")
    }

    fn replay(&mut self, slot: usize) -> Attempt {
        let attempt = self.end(slot);
        self.unsent.push(attempt.record);
        attempt
    }
}

/// The messages, and the truth: for each root, the edges of the tuples that no bolt has finished.
struct Flow {
    post: Post<Message>,
    delivered: BTreeSet<u64>,
    unprocessed: BTreeMap<u64, BTreeSet<u64>>,
}

impl Flow {
    /// Returns the XOR of the new tuples' edges.
    fn emit(&mut self, env: &mut Env, root: u64, depth: u32, tuples: usize) -> u64 {
        (0..tuples).fold(0, |edges, _| {
            let edge = env.rng.u64(..);
            self.unprocessed.entry(root).or_default().insert(edge);
            self.post.send(env, Message::Tuple { root, edge, depth });
            edges ^ edge
        })
    }

    fn execute(&mut self, env: &mut Env, root: u64, edge: u64, depth: u32) {
        // A link never repeats a tuple, as it never resumes.
        if !self.delivered.insert(edge) {
            return;
        }
        let tuples = if depth < 2 { env.rng.usize(..3) } else { 0 };
        let children = self.emit(env, root, depth + 1, tuples);
        if env.fault(20) {
            self.post.send(env, Message::Fail { root });
        } else if !env.fault(20) {
            self.unprocessed.entry(root).or_default().remove(&edge);
            self.post.send(env, Message::Ack { root, edges: edge ^ children });
        }
    }
}

pub fn run(seed: u64) {
    let (mut env, start) = (Env::new(seed), Instant::now());
    let (mut spout, mut clock) = (Spout::start(&mut env, BTreeSet::new()), Clock::skewed(&mut env.rng));
    let mut flow = Flow { post: Post::new(), delivered: BTreeSet::new(), unprocessed: BTreeMap::new() };
    while spout.acked.len() < RECORDS || !flow.post.is_empty() {
        env.now += 200;
        env.faulty = env.now < 20_000;
        assert!(env.now < 60_000, "records were still unacked long after the faults");
        if env.fault(80) {
            (spout, clock) = (Spout::start(&mut env, spout.acked), Clock::skewed(&mut env.rng));
        }
        let now = start + Duration::from_millis(clock.read(env.now));
        for message in flow.post.arrivals(env.now) {
            match message {
                Message::Tuple { root, edge, depth } => flow.execute(&mut env, root, edge, depth),
                Message::Fail { root } => spout
                    .ledger
                    .fail(root)
                    .into_iter()
                    .for_each(|slot| assert_eq!(spout.replay(slot).root, root)),
                Message::Ack { root, edges } => {
                    if let Some((slot, _)) = spout.ledger.ack(root, edges) {
                        let attempt = spout.end(slot);
                        assert!(
                            flow.unprocessed[&attempt.root].is_empty(),
                            "a tree was acked before it was done"
                        );
                        assert!(spout.acked.insert(attempt.record), "a record was acked twice");
                    }
                }
            }
        }
        for slot in if env.fault(50) { spout.ledger.fail_all() } else { Vec::new() } {
            spout.replay(slot);
        }
        for slot in spout.ledger.expire(now) {
            assert!(now - spout.replay(slot).launched >= TIMEOUT, "a tree timed out early");
        }
        if let Some(record) = spout.unsent.pop() {
            let (slot, tuples) = (spout.ledger.claim().unwrap(), env.rng.usize(1..3));
            let root = spout.ledger.fresh_root(slot);
            assert!(!flow.unprocessed.contains_key(&root), "a root was used twice");
            spout.ledger.launch(slot, flow.emit(&mut env, root, 0, tuples));
            spout.attempts.insert(slot, Attempt { record, root, launched: now });
        }
        spout.ledger.stamp(now);
        assert_eq!(spout.ledger.in_flight(), spout.attempts.len());
    }
}
