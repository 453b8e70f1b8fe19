use pampero::components::{Count, Format, ReadFile, WriteFile};
use pampero::testing::{BoltTest, TopologyTest};
use pampero::*;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

fn sorted(rows: &[Vec<Value>]) -> Vec<String> {
    let mut rows = Vec::from_iter(rows.iter().map(|row| format!("{row:?}")));
    rows.sort();
    rows
}

/// Checks that crashes and rescales change nothing, and returns the output.
fn same_through_crashes<B: Bolt>(make: fn() -> B, rows: &[Vec<Value>]) -> Vec<String> {
    let test = || {
        let mut topology = TopologyBuilder::new("test");
        topology.spout("lines", || ReadFile::new("unused"));
        topology.bolt("bolt", make).parallelism(2).fields("lines", ["line"]);
        TopologyTest::new(topology).feed("lines", rows.to_vec()).capture("bolt")
    };
    let straight = sorted(test().run().unwrap().tuples("bolt"));
    for seed in 0..3 {
        assert_eq!(sorted(test().crashes(seed).run().unwrap().tuples("bolt")), straight, "seed {seed}");
    }
    straight
}

fn keys(count: usize) -> Vec<Vec<Value>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let key = |n: u32| {
        if n.is_multiple_of(3) {
            Value::from(n)
        } else {
            Value::from("k".repeat(n as usize % 40) + &n.to_string())
        }
    };
    (0..count).map(|_| vec![key(rng.u32(..300))]).collect()
}

#[test]
fn count_is_the_same_through_crashes() {
    assert_eq!(same_through_crashes(|| Count::by(["line"]), &keys(3000)).len(), 3000);
}

/// Uses every kind of state, and says at the end what each holds.
#[derive(Default)]
struct Hoarder {
    lists: ListState<u64>,
    maps: MapState<String, bool>,
    seen: KeyedState<u64>,
    total: u64,
}

impl BasicBolt for Hoarder {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["key", "held"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("lists", &mut self.lists).keyed("maps", &mut self.maps).keyed("seen", &mut self.seen);
        states.per_task("total", &mut self.total, |total, other| *total += other);
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let key: ValueRef = input.get(0)?;
        let seen = self.seen.entry([&key]);
        *seen += 1;
        self.lists.push([&key], *seen);
        self.maps.entry((&key, *seen % 2)).insert(seen.to_string(), true);
        if seen.is_multiple_of(4) {
            self.lists.remove([&key]);
        }
        self.total += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.lists.iter().try_for_each(|(key, list)| out.emit((format!("{key:?}"), list)))?;
        self.maps.iter().try_for_each(|(key, map)| out.emit((format!("{key:?}"), format!("{map:?}"))))?;
        (0..self.total).try_for_each(|_| out.emit(("one", 1)))
    }
}

#[test]
fn lists_maps_removals_and_per_task_state_are_the_same_through_crashes() {
    let output = same_through_crashes(Hoarder::default, &keys(2000));
    assert_eq!(output.iter().filter(|row| row.contains("\"one\"")).count(), 2000);
}

#[test]
fn keyed_state_behaves_as_a_hash_map() {
    let (mut rng, mut state, mut model) = (fastrand::Rng::with_seed(2), KeyedState::new(), HashMap::new());
    for step in 0..20_000_u32 {
        let key = ("x".repeat(rng.usize(..30)), rng.i64(..8) % 8);
        match rng.u32(..1000) {
            0 => (state.clear(), model.clear()).0,
            1..5 => (state.retain(|_, it| *it % 2 == 0), model.retain(|_, it| *it % 2 == 0)).0,
            5..300 => assert_eq!(state.insert(&key, step), model.insert(key, step)),
            300..500 => assert_eq!(state.remove(&key), model.remove(&key)),
            500..700 => assert_eq!(state.entry(&key), model.entry(key.clone()).or_default()),
            _ => assert_eq!(state.get_mut(&key), model.get_mut(&key)),
        }
        assert_eq!((state.len(), state.is_empty()), (model.len(), model.is_empty()));
    }
    assert!(
        model.iter().all(|(key, value)| state.get(key) == Some(value)) && state.iter().count() == model.len()
    );
}

struct Forgetful(KeyedState<u32>);

impl BasicBolt for Forgetful {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["count", "keys"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("counts", &mut self.0);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        *self.0.entry(input.values()) += 1;
        out.emit((self.0.get(input.values()), self.0.len()))
    }
}

#[test]
fn a_key_expires_after_its_last_write_and_its_memory_is_freed() {
    let mut test = BoltTest::open(Forgetful(KeyedState::expiring(Duration::from_secs(10))), ["key"]).unwrap();
    for (now, key) in [(1000, "a"), (1000, "b"), (10_999, "a"), (20_998, "a"), (30_998, "a")] {
        test.set_clock(now);
        test.send([key]);
    }
    assert_eq!(test.values(), [values![1, 1], values![1, 2], values![2, 2], values![3, 1], values![1, 1]]);
}

#[test]
fn a_topology_whose_state_or_output_could_not_be_exact_is_refused() {
    let mut topology = crate::parts::Numbers::up_to(1).topology();
    topology.guarantee(Guarantee::ExactlyOnce);
    topology.bolt("counts", || Count::by(["n"])).parallelism(2).shuffle("numbers");
    topology.bolt("out", || WriteFile::new("/out", Format::Text)).parallelism(2).shuffle("counts");
    let problems = topology.build().err().unwrap().to_string();
    for words in ["`numbers` cannot rewind", "group this input by the fields [n]", "put {task} in its path"] {
        assert!(problems.contains(words), "{problems}");
    }
}

/// Keeps its state under another key than its input is grouped by.
#[derive(Default)]
struct Astray(KeyedState<()>);

impl BasicBolt for Astray {
    fn state(&mut self, states: &mut States) {
        states.keyed("seen", &mut self.0);
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        self.0.insert([format!("{input:?}")], ());
        Ok(())
    }
}

#[test]
fn a_key_that_would_be_restored_to_another_task_fails_the_checkpoint() {
    let mut topology = TopologyBuilder::new("test");
    topology.guarantee(Guarantee::ExactlyOnce).spout("lines", || ReadFile::new("unused"));
    topology.bolt("bolt", Astray::default).parallelism(2).fields("lines", ["line"]);
    let error = TopologyTest::new(topology).feed("lines", keys(100)).run().unwrap_err().to_string();
    assert!(
        error.contains("`bolt`: its state `seen`") && error.contains("belongs to another task"),
        "{error}"
    );
}

struct Keeps<T>(T);

impl<T: StateValue> BasicBolt for Keeps<T> {
    fn state(&mut self, states: &mut States) {
        states.replicated("it", &mut self.0);
    }

    fn execute(&mut self, _: &Tuple, _: &mut BasicOutput) -> Result<()> {
        Ok(())
    }
}

/// Why state of one type cannot be taken over by another.
fn obstacle<Old: StateValue + Default, New: StateValue + Default>() -> Option<String> {
    fn built<T: StateValue + Default>() -> Topology {
        let mut topology = crate::parts::Numbers::up_to(1).topology();
        topology.bolt("bolt", || Keeps(T::default())).shuffle("numbers");
        topology.build().unwrap()
    }
    let old = built::<Old>().graph().outlines();
    let refusal = built::<New>().graph().take_over(&old, &[]).err()?.to_string();
    Some(refusal.lines().nth(1)?.trim_start_matches("`bolt`: in its state `it`, ").to_owned())
}

#[test]
fn a_states_type_may_change_only_in_ways_that_serde_can_read() {
    macro_rules! types {
        ($($item:item)+) => { $(#[derive(Clone, Default, serde::Serialize, serde::Deserialize)] $item)+ };
    }
    types! {
        struct First { count: u32, tree: Tree, mood: Mood }
        struct Tree { children: Vec<Tree>, value: Value }
        enum Mood { #[default] Calm, Gusty { knots: u8 } }
        struct Grown { count: i64, #[serde(default)] total: f64, note: Option<String>, mood: Moods }
        enum Moods { Storm(String), Gusty { knots: u16 }, #[default] Calm }
        struct Renamed { #[serde(alias = "count")] seen: u32 }
        struct Demanding { count: u32, total: f64 }
        struct Retyped { mood: Other }
        enum Other { #[default] Calm, Gusty { knots: String } }
    }
    assert_eq!(
        [obstacle::<First, First>(), obstacle::<First, Grown>(), obstacle::<First, Renamed>()],
        [None, None, None]
    );
    assert_eq!(
        obstacle::<First, Demanding>().unwrap(),
        "the field `total` is new; give it #[serde(default)]"
    );
    assert_eq!(
        obstacle::<First, Retyped>().unwrap(),
        "in `mood`, in `Gusty`, in `knots`, u8 has become a string"
    );
    assert_eq!(obstacle::<Moods, Mood>().unwrap(), "the variant `Storm` is gone");
    assert_eq!(obstacle::<BTreeMap<String, i64>, BTreeMap<String, u64>>().unwrap(), "i64 has become u64");
}
