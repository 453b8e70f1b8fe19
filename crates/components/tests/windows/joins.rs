use crate::model::{DISORDER, millis, readings, sorted};
use fastrand::Rng;
use pampero_components::{Join, JoinSide};
use pampero_runtime::testing::BoltTest;
use pampero_topology::{Value, values};

pub const LEFT: [&str; 3] = ["key", "ts", "id"];
pub const RIGHT: [&str; 3] = ["id", "at", "owner"];

#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub left: bool,
    key: Option<i64>,
    time: i64,
    id: usize,
}

impl Event {
    pub fn row(&self) -> Vec<Value> {
        let Self { left, key, time, id } = *self;
        if left { values![key, time, id] } else { values![id, time, key] }
    }
}

pub fn events(rng: &mut Rng, count: usize) -> Vec<Event> {
    let readings = readings(rng, count).into_iter().enumerate();
    readings
        .map(|(id, it)| Event { left: rng.bool(), key: it.word.map(|_| it.key), time: it.time, id })
        .collect()
}

#[derive(Debug, Clone, Copy)]
pub struct Case {
    keep_left: bool,
    /// Without it, the interval applies.
    pub tumbling: Option<i64>,
    before: i64,
    after: i64,
}

impl Case {
    pub fn one_of_each(rng: &mut Rng) -> [Self; 4] {
        [(false, false), (false, true), (true, false), (true, true)].map(|(keep_left, tumbling)| Self {
            keep_left,
            tumbling: tumbling.then(|| rng.i64(1..30)),
            before: rng.i64(0..15),
            after: rng.i64(0..15),
        })
    }

    pub fn join(self, by_event_time: bool) -> Join {
        let left = JoinSide::new("left").by(["key"]).fields(["id", "ts"]);
        let right = JoinSide::new("right").by(["owner"]).fields(["id as other"]);
        let (left, right) = if by_event_time { (left.time("ts"), right.time("at")) } else { (left, right) };
        let join = match self.tumbling {
            Some(size) => Join::tumbling(left, right, millis(size)),
            None => Join::interval(left, right, millis(self.before), millis(self.after)),
        };
        if self.keep_left { join.keep_left() } else { join }
    }

    pub fn expected(self, events: &[Event]) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for left in events.iter().filter(|event| event.left) {
            let near = |right: &&Event| match self.tumbling {
                Some(size) => left.time.div_euclid(size) == right.time.div_euclid(size),
                None => (-self.before..=self.after).contains(&(right.time - left.time)),
            };
            let same_key = |right: &&Event| !right.left && right.key.is_some() && right.key == left.key;
            let mut others: Vec<_> =
                events.iter().filter(same_key).filter(near).map(|it| Some(it.id)).collect();
            if others.is_empty() && self.keep_left {
                others.push(None);
            }
            let window = self.tumbling.map_or(Vec::new(), |size| {
                let start = left.time.div_euclid(size) * size;
                values![start, start + size, start + size - 1]
            });
            rows.extend(
                others.iter().map(|&other| [values![left.id, left.time, other], window.clone()].concat()),
            );
        }
        rows
    }
}

fn open(join: Join) -> anyhow::Result<BoltTest> {
    BoltTest::open_with(join, &[("left".into(), &LEFT), ("right".into(), &RIGHT)])
}

#[test]
fn every_join_matches_brute_force() {
    for seed in 0..60 {
        let (rng, by_event_time) = (&mut Rng::with_seed(seed), seed % 3 > 0);
        for case in Case::one_of_each(rng) {
            let mut events = events(rng, 120);
            if !by_event_time {
                events.iter_mut().for_each(|event| event.time += 80);
                events.sort_by_key(|event| event.time);
            }
            let (mut bolt, mut watermark) = (open(case.join(by_event_time)).unwrap(), i64::MIN);
            for event in &events {
                watermark = watermark.max(event.time - DISORDER);
                if by_event_time {
                    bolt.watermark(watermark)
                } else {
                    bolt.set_clock(event.time)
                };
                bolt.send_from(if event.left { "left" } else { "right" }, event.row());
            }
            bolt.finish();
            assert_eq!(sorted(&bolt.values()), sorted(&case.expected(&events)), "seed {seed}, {case:?}");
        }
    }
}

#[test]
fn a_left_tuple_is_emitted_alone_as_soon_as_nothing_can_match_it() {
    let mut bolt = open(Case { keep_left: true, tumbling: None, before: 0, after: 10 }.join(true)).unwrap();
    bolt.send_from("left", ("k", 100, 1));
    bolt.watermark(110);
    assert!(bolt.values().is_empty());
    bolt.watermark(111);
    assert_eq!(bolt.values(), [values![1, 100, Value::Null]]);
}

#[test]
fn senseless_settings_are_refused() {
    let (left, right) = (JoinSide::new("left").fields(["key"]), JoinSide::new("right"));
    let error = |join| open(join).err().unwrap().to_string();
    assert_eq!(
        error(Join::tumbling(left.clone(), right.clone(), millis(0))),
        "`bolt`: a window's size must be at least 1 ms"
    );
    assert_eq!(
        error(Join::tumbling(left.by(["key", "id"]), right.by(["owner"]), millis(1))),
        "`bolt`: the join's keys [key, id] and [owner] must have the same number of fields"
    );
}
