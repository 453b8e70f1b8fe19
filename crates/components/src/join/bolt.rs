use super::buffer::{Buffer, Hand, Reach};
use super::settings::{self, JoinSettings, Kind};
use super::side::JoinSide;
use crate::keyed::{Clock, emit_or_report, key_of};
use crate::times::Span;
use crate::window::{BOUNDS, bounds};
use anyhow::bail;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Timer, Tuple};
use pampero_topology::{InvalidInput, Value, ValueRef};
use std::time::Duration;

/// The `join` bolt: emits the chosen fields of each pair of a left and a right tuple that have the
/// same key and are near in time.
///
/// Settings that make no sense keep the bolt from starting, with an error that names them.
///
/// ```
/// # use pampero_components::{Join, JoinSide};
/// # use std::time::Duration;
/// let orders = JoinSide::new("orders").by(["id"]).time("ts").fields(["id", "ts"]);
/// let payments = JoinSide::new("payments").by(["order"]).time("ts").fields(["ts as paid_at"]);
/// let paid = Join::interval(orders, payments, Duration::ZERO, Duration::from_secs(600)).keep_left();
/// ```
pub struct Join {
    kind: Kind,
    left: JoinSide,
    right: JoinSide,
    /// A builder cannot fail, so its mistake waits for `open`.
    reach: Result<Reach, InvalidInput>,
    clock: Clock,
    buffers: KeyedState<Buffer>,
}

impl Join {
    /// Pairs tuples in the same tumbling window. Results end with `window_start`, `window_end` and
    /// `window_time`.
    pub fn tumbling(left: JoinSide, right: JoinSide, size: Duration) -> Self {
        Self::new(left, right, settings::tumbling(Span(size)))
    }

    /// Pairs a left tuple with the right ones from `before` it to `after` it, both ends included.
    pub fn interval(left: JoinSide, right: JoinSide, before: Duration, after: Duration) -> Self {
        Self::new(left, right, settings::interval(Span(before), Span(after)))
    }

    /// Makes it a left join: a left tuple with no match is emitted too, with nulls for the right.
    pub fn keep_left(mut self) -> Self {
        self.kind = Kind::Left;
        self
    }

    fn new(left: JoinSide, right: JoinSide, reach: Result<Reach, String>) -> Self {
        let reach = settings::check_sides(&left, &right).and(reach).map_err(InvalidInput::new);
        let clock = Clock::new(left.time.as_deref());
        Self { kind: Kind::Inner, left, right, reach, clock, buffers: KeyedState::default() }
    }

    fn results(&self) -> Result<Results> {
        Ok(Results { kind: self.kind, reach: self.reach.clone()?, right_fields: self.right.fields.len() })
    }
}

impl From<JoinSettings> for Join {
    fn from(JoinSettings { kind, left, right, reach }: JoinSettings) -> Self {
        Self { kind, ..Self::new(left, right, Ok(reach)) }
    }
}

impl BasicBolt for Join {
    fn declare(&self, declarer: &mut Declarer) {
        let selected = self.left.fields.iter().chain(&self.right.fields).map(|it| it.name.as_str());
        if let Err(why) = &self.reach {
            declarer.refuse(why);
        }
        let windowed = matches!(self.reach, Ok(Reach::Tumbling { .. }));
        declarer.fields(selected.chain(BOUNDS.into_iter().filter(|_| windowed))).never_blocks();
        for (name, side) in [("left side", &self.left), ("right side", &self.right)] {
            declarer.state_setting(name, side.describe());
            let read = side.by.iter().chain(side.fields.iter().map(|selected| &selected.field));
            let input = declarer.input(side.stream()).keeps_state_by(&side.by).reads(read);
            if let Some(field) = &side.time {
                input.event_time(field);
            }
        }
        declarer.state_setting("kind", if self.kind == Kind::Left { "left" } else { "inner" });
        let Ok(reach) = self.reach else { return };
        declarer.state_setting("reach", reach.describe());
        if let (Reach::Interval { before, after }, Some(_)) = (reach, &self.left.time) {
            declarer.delays_watermark(Duration::from_millis(before.max(after).unsigned_abs()));
        }
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("tuples", &mut self.buffers);
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (hand, side) = match (self.left.sent(input), self.right.sent(input)) {
            (true, _) => (Hand::Left, &self.left),
            (_, true) => (Hand::Right, &self.right),
            _ => bail!("the stream `{}` of `{}` is neither side of the join", input.stream(), input.source()),
        };
        let (results, time) = (self.results()?, self.clock.time_of_input(out)?);
        let (key, values) = (key_of(input, &side.by)?, side.select(input)?);
        if key.contains(&ValueRef::Null) {
            if hand == Hand::Left {
                results.alone(out, time, &values);
            }
            return Ok(());
        }
        let buffer = self.buffers.entry(key.as_slice());
        let due = buffer.due(results.reach);
        buffer.add(results.reach, hand, time, values, |left, right| results.pair(out, time, left, right));
        self.clock.advance(out, &key, due, buffer.due(results.reach));
        Ok(())
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let results = self.results()?;
        let Some(buffer) = self.buffers.get_mut(&timer.key) else { return Ok(()) };
        buffer.expire(results.reach, timer.at, |time, left| results.alone(out, time, left));
        let due = buffer.due(results.reach);
        self.clock.follow(out, &timer, due);
        if due.is_none() {
            self.buffers.remove(&timer.key);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        let results = self.results()?;
        self.buffers.retain(|_, buffer| {
            buffer.expire(results.reach, i64::MAX, |time, left| results.alone(out, time, left));
            false
        });
        Ok(())
    }
}

/// Lays out what a join emits.
struct Results {
    kind: Kind,
    reach: Reach,
    right_fields: usize,
}

impl Results {
    /// `time` is that of either tuple.
    fn pair(&self, out: &mut BasicOutput<'_>, time: i64, left: &[Value], right: &[Value]) {
        let window = matches!(self.reach, Reach::Tumbling { .. }).then(|| {
            let window = self.reach.partners(Hand::Left, time);
            bounds(*window.start(), window.end() + 1)
        });
        emit_or_report(out, left.iter().chain(right).chain(window.iter().flatten()).collect::<Vec<_>>());
    }

    fn alone(&self, out: &mut BasicOutput<'_>, time: i64, left: &[Value]) {
        if self.kind == Kind::Left {
            self.pair(out, time, left, &vec![Value::Null; self.right_fields]);
        }
    }
}
