use crate::parts::*;
use pampero::components::Pass;
use pampero::testing::{BoltTest, Outcome, TopologyTest};
use pampero::*;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const YEAR_2038: i64 = 2_147_483_647_000;

/// Emits each tuple's time, and each timer's negated. A tuple sets an event timer 10 ms after itself.
#[derive(Clone)]
struct Echo {
    is_ordered: bool,
    fired: Notes<i64>,
}

fn echo(is_ordered: bool) -> Echo {
    Echo { is_ordered, fired: Notes::new() }
}

impl BasicBolt for Echo {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["device", "time"]).event_time("time").keeps_state_by(["device"]);
        if self.is_ordered {
            declarer.in_time_order();
        }
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let device: &str = input.get("device")?;
        out.set_timer(Time::Event, [device], out.event_time() + 10);
        out.emit((device, out.event_time()))
    }

    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        self.fired.add(timer.at);
        out.emit((timer.key.get(0), -timer.at))
    }
}

/// Emits its readings, and then stays open and quiet until `until` has a note.
#[derive(Clone)]
struct Readings {
    left: Vec<(&'static str, i64)>,
    expected: Vec<&'static str>,
    until: Option<Notes<i64>>,
}

impl Spout for Readings {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["device", "time"]);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.expected.drain(..).for_each(|device| out.expect_partition("device", device));
        match self.left.is_empty() {
            true if self.until.as_ref().is_some_and(|notes| notes.all().is_empty()) => Ok(Next::Idle),
            true => Ok(Next::Done),
            false => out.emit(self.left.remove(0)).map(|()| Next::More),
        }
    }
}

fn readings(left: &[(&'static str, i64)]) -> Readings {
    Readings { left: left.to_vec(), expected: Vec::new(), until: None }
}

fn topology(spout: Readings, watermarks: Watermarks, bolt: &Echo) -> TopologyBuilder {
    let (mut topology, bolt) = (TopologyBuilder::new("test"), bolt.clone());
    topology.spout("readings", move || spout.clone()).watermarks(watermarks);
    topology.bolt("pass", || Pass).parallelism(2).shuffle("readings");
    topology.bolt("echo", move || bolt.clone()).parallelism(2).fields("pass", ["device"]);
    topology
}

/// The reason and time of each tuple on the late stream.
fn late(spout: Readings, watermarks: Watermarks) -> Vec<(Value, Value)> {
    let run = TopologyTest::new(topology(spout, watermarks, &echo(false)))
        .capture(("echo", LATE_STREAM))
        .run()
        .unwrap();
    let (late, spout) = (run.tuples(("echo", LATE_STREAM)), run.figures("readings"));
    assert_eq!((run.figures("echo").late, spout.acked, spout.failed), (late.len() as u64, spout.emitted, 0));
    late.iter().map(|row| (row[1].clone(), row[2].clone())).collect()
}

fn by_time() -> Watermarks {
    Watermarks::from_field("time").lateness(Duration::from_millis(100))
}

#[test]
fn a_tuple_beyond_the_lateness_goes_to_the_late_stream_and_is_acked_once() {
    let spout = readings(&[("a", 1000), ("a", 900), ("b", 899), ("a", 1001)]);
    assert_eq!(late(spout.clone(), by_time()), [("late".into(), 899.into())]);
    let unread = TopologyTest::new(topology(spout, by_time(), &echo(false))).run().unwrap();
    assert!(
        unread.figures("echo").late == 1
            && unread.errors()[0].message.contains("read the stream `late` of `echo`")
    );
}

#[test]
fn a_clock_in_2038_makes_nobody_else_late() {
    let spout = readings(&[("a", 1000), ("broken", YEAR_2038), ("a", 1001)]);
    assert_eq!(late(spout.clone(), by_time()), [("ahead".into(), YEAR_2038.into())]);
    assert_eq!(late(spout, by_time().max_ahead(None)), [("late".into(), 1001.into())]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    let a_little_fast = readings(&[("fast", now + 3_000_000), ("a", now)]);
    let hour = Duration::from_secs(3600);
    assert_eq!(late(a_little_fast, by_time().lateness(hour / 10).max_ahead(hour)), []);
}

#[test]
fn the_slowest_partition_sets_the_watermark() {
    let spout = readings(&[("fast", 5000), ("fast", 6000), ("slow", 1000), ("slow", 1100), ("slow", 10)]);
    let spout = Readings { expected: vec!["slow"], ..spout };
    assert_eq!(late(spout, by_time().partition("device")), [("late".into(), 10.into())]);
}

#[test]
fn a_partition_that_is_behind_the_watermark_does_not_hold_it() {
    let bolt = echo(false);
    let left = [("a", 5000), ("a", 4000), ("reset", 3), ("a", 6000)];
    let spout = Readings { until: Some(bolt.fired.clone()), ..readings(&left) };
    assert_eq!(run(topology(spout, by_time().partition("device"), &bolt)).figures("echo").late, 2);
}

#[test]
fn an_idle_source_or_partition_holds_nothing_back() {
    let bolt = echo(false);
    let quiet = Readings { until: Some(bolt.fired.clone()), ..readings(&[]) };
    let busy = Readings { left: vec![("a", 1000), ("a", 5000)], expected: vec!["silent"], ..quiet.clone() };
    let (mut topology, idling) = (TopologyBuilder::new("test"), by_time().idle(Duration::from_millis(30)));
    topology.spout("busy", move || busy.clone()).watermarks(idling.clone().partition("device"));
    topology.spout("quiet", move || quiet.clone()).watermarks(idling);
    topology.bolt("echo", move || bolt.clone()).global("busy").global("quiet");
    assert_eq!(run(topology).figures("echo").late, 0);
}

#[test]
fn timers_fire_by_the_wall_clock_when_every_source_is_quiet() {
    let bolt = echo(false);
    let spout = Readings { until: Some(bolt.fired.clone()), ..readings(&[("a", 1000)]) };
    run(topology(spout, by_time().idle(Duration::from_millis(20)).follow_clock(), &bolt));
    assert_eq!(bolt.fired.all(), [1010]);
}

#[test]
fn ordered_input_comes_in_time_order_between_its_timers_and_the_end_flushes_both() {
    let mut test = BoltTest::open(echo(true), ["device", "time"]).unwrap();
    let inputs = [25, 5, 15, 40].map(|time| test.send(("a", time)));
    assert!(test.values().is_empty() && inputs.iter().all(|&input| test.outcome(input) == Outcome::Acked));
    let times = |test: &mut BoltTest| Vec::from_iter(test.values().into_iter().map(|row| row[1].clone()));
    test.watermark(25);
    assert_eq!(times(&mut test), values![5, -15, 15, -25]);
    test.finish();
    assert_eq!(times(&mut test), values![25, -35, 40, -50]);
    test.send(("a", 45));
    assert_eq!(test.emitted()[0].stream, LATE_STREAM);
}

#[test]
fn ordered_input_timers_and_late_tuples_are_the_same_through_crashes() {
    let mut rng = fastrand::Rng::with_seed(3);
    let rows = Vec::from_iter(
        (0..2000)
            .map(|n| values![format!("d{}", rng.u8(..9)), n * 200 + rng.i64(0..1000) / 200 * 200 + n % 200]),
    );
    let output = |seed: Option<u64>| {
        let watermarks = by_time().lateness(Duration::from_millis(500));
        let test = TopologyTest::new(topology(readings(&[]), watermarks, &echo(true)))
            .feed("readings", rows.clone());
        let test = test.capture("echo").capture(("echo", LATE_STREAM));
        let run = seed.into_iter().fold(test, TopologyTest::crashes).run().unwrap();
        let (mut on_time, late) = (run.tuples("echo").to_vec(), run.tuples(("echo", LATE_STREAM)).len());
        on_time.sort_by_key(|row| format!("{:?}", row[0]));
        (on_time, late)
    };
    let straight = output(None);
    assert!(straight.1 > 20 && straight.0.len() > 3000, "{} late", straight.1);
    (0..3).for_each(|seed| assert!(output(Some(seed)) == straight, "seed {seed}"));
}

#[test]
fn times_are_milliseconds_or_rfc_3339_and_anything_else_fails_the_tuple() {
    let mut test = BoltTest::open(echo(false), ["device", "time"]).unwrap();
    test.send(("a", "1969-12-31T21:00:01.5-03:00"));
    let bad = test.send(("a", "yesterday"));
    assert_eq!((test.values(), test.outcome(bad)), (vec![values!["a", 1500]], Outcome::Failed));
    assert!(test.errors()[0].contains("the field `time` is `yesterday`"));
}

struct Alarm;

impl BasicBolt for Alarm {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["key", "at"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        match (input.get::<&str>(0)?, input.get::<i64>(1)?) {
            (key, at @ 0..) => out.set_timer(Time::Processing, [key], at),
            (key, at) => out.cancel_timer(Time::Processing, [key], -at),
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        out.emit((timer.key.get(0), timer.at))
    }
}

#[test]
fn a_processing_timer_fires_once_at_its_time_unless_it_is_cancelled() {
    let mut test = BoltTest::open(Alarm, ["key", "at"]).unwrap();
    for row in [("a", 200), ("b", 100), ("a", 200), ("c", 150), ("c", -150), ("d", 201)] {
        test.send(row);
    }
    test.set_clock(200);
    test.finish();
    assert_eq!(test.values(), [values!["b", 100], values!["a", 200]]);
}

/// Passes its tuples on only at its second tick after each.
#[derive(Default)]
struct Dawdler(Vec<(Handle, Vec<Value>)>, Vec<(Handle, Vec<Value>)>);

impl Bolt for Dawdler {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.same_fields_as_input();
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        let values = input.to_vec();
        self.0.push((out.hold(input), values));
        Ok(())
    }

    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        for (handle, values) in std::mem::replace(&mut self.1, std::mem::take(&mut self.0)) {
            out.emit(&handle, values)?;
            out.ack(handle);
        }
        Ok(())
    }
}

#[test]
fn watermarks_barriers_and_the_end_wait_for_a_bolts_handles() {
    // With many pending, the spout ends while its tuples are held.
    for (seed, pending) in [(None, 50), (None, 1000), (Some(1), 50), (Some(2), 1000)] {
        let (mut topology, bolt) = (TopologyBuilder::new("test"), echo(false));
        topology
            .max_pending(pending)
            .spout("readings", || readings(&[]))
            .watermarks(Watermarks::from_field("time"));
        topology.bolt("dawdler", Dawdler::default).tick(Duration::from_millis(5)).shuffle("readings");
        topology.bolt("echo", move || bolt.clone()).global("dawdler");
        let test = TopologyTest::new(topology)
            .feed("readings", (1..=500).map(|time| values!["a", time]))
            .capture("echo");
        let run = seed.into_iter().fold(test, TopologyTest::crashes).run().unwrap();
        assert_eq!(run.tuples("echo").len(), 1000, "{seed:?}, {pending}");
    }
}

#[test]
fn event_time_needs_watermarks_on_a_field_that_exists() {
    let mut topology = topology(readings(&[]), Watermarks::from_field("tiem").follow_clock(), &echo(false));
    topology.spout("untimed", || readings(&[]));
    topology.bolt("other", || echo(false)).global("untimed");
    let problems = topology.build().err().unwrap().to_string();
    for words in ["did you mean `time`?", "say when, with `idle`", "no watermarks come from `untimed`"] {
        assert!(problems.contains(words), "{problems}");
    }
}
