use crate::keyed::{Clock, emit_or_report, key_of};
use anyhow::anyhow;
use pampero_expr::Condition;
use pampero_formats::Span;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Timer, Tuple};
use pampero_topology::{Value, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FIELDS: [&str; 4] = ["status", "reason", "at", "tuple"];

/// Says once that a key has met a condition or fallen silent, and once that this is over. It emits the key,
/// `status` (`firing` or `resolved`), `reason` (`condition` or `silence`), `at` and the `tuple` that caused it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertSettings {
    /// The key's fields. With several tasks, group the input by them.
    #[serde(default)]
    by: Vec<String>,
    /// The condition.
    when: Option<Condition>,
    /// How long it has to have been true of every tuple.
    #[serde(default, rename = "for")]
    lasting: Span,
    /// What resolves it, if that takes more than `when` being false.
    until: Option<Condition>,
    /// How long a key that has been seen may go without a tuple.
    silent: Option<Span>,
    /// The field with the event time. Without it the wall clock counts.
    time: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Watch {
    last: i64,
    true_since: Option<i64>,
    is_firing: bool,
    is_silent: bool,
}

pub struct Alert {
    settings: AlertSettings,
    clock: Clock,
    watches: KeyedState<Watch>,
    /// The latest time of any key.
    newest: i64,
}

impl From<AlertSettings> for Alert {
    fn from(settings: AlertSettings) -> Self {
        Self {
            clock: Clock::new(settings.time.as_deref()),
            settings,
            watches: KeyedState::new(),
            newest: i64::MIN,
        }
    }
}

fn say<'a>(
    out: &mut BasicOutput<'_>,
    key: impl Iterator<Item = ValueRef<'a>>,
    news: (bool, &str, i64),
    cause: Option<&Tuple<'_>>,
) {
    let (is_firing, reason, at) = news;
    let tuple = cause.map(|input| Value::Map(input.fields().iter().cloned().zip(input.to_vec()).collect()));
    let own = [if is_firing { "firing" } else { "resolved" }.into(), reason.into(), at.into(), tuple.into()];
    emit_or_report(out, Vec::from_iter(key.map(Value::from).chain(own)));
}

impl AlertSettings {
    /// When a key will count as silent, unless it does already.
    fn silence_of(&self, watch: &Watch) -> Option<i64> {
        self.silent.filter(|_| !watch.is_silent).map(|span| watch.last + span.0.as_millis() as i64)
    }

    /// Whether the condition holds, and whether what resolves it does.
    fn judge(&mut self, input: &Tuple<'_>) -> Result<(bool, bool), String> {
        let test = |condition: &mut Option<Condition>| {
            condition.as_mut().map(|it| it.0.holds(input.fields(), input.values())).transpose()
        };
        let holds = test(&mut self.when)?.unwrap_or(false);
        Ok((holds, test(&mut self.until)?.unwrap_or(!holds)))
    }
}

impl BasicBolt for Alert {
    fn declare(&self, declarer: &mut Declarer) {
        let AlertSettings { by, when, lasting, until, silent, time } = &self.settings;
        declarer.reads(by).reads(when.iter().chain(until).flat_map(|it| it.0.fields())).keeps_state_by(by);
        declarer.fields(by.iter().map(String::as_str).chain(FIELDS)).sets_aside().never_blocks();
        declarer.state_setting("time", Clock::describe(time.as_deref()));
        declarer.needs_checkpoints("an alert that is lost on its way is not raised again");
        time.iter().for_each(|field| _ = declarer.event_time(field).in_time_order());
        let spans =
            lasting.millis("`for`").and(silent.map_or(Ok(0), |span| span.positive_millis("`silent`")));
        match (when, spans) {
            (_, Err(why)) => declarer.refuse(why),
            (None, _) if silent.is_none() => {
                declarer.refuse("give it a condition in `when`, or a time in `silent`")
            }
            (None, _) if until.is_some() || !lasting.0.is_zero() => {
                declarer.refuse("`for` and `until` need `when`")
            }
            _ => declarer,
        };
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.keyed("watches", &mut self.watches);
        states.per_task("newest", &mut self.newest, |own, other| *own = other.max(*own));
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let verdict = self.settings.judge(input);
        let (key, time) = (key_of(input, &self.settings.by)?, self.clock.time_of_input(out)?);
        let known = self.watches.get(key.as_slice()).copied();
        let (mut watch, was_due) =
            (known.unwrap_or_default(), known.and_then(|it| self.settings.silence_of(&it)));
        let missed = was_due.filter(|&due| due <= time);
        missed.into_iter().for_each(|due| say(out, key.iter().cloned(), (true, "silence", due), None));
        if watch.is_silent || missed.is_some() {
            say(out, key.iter().cloned(), (false, "silence", time), Some(input));
            watch.true_since = None;
        }
        // A tuple that cannot be judged still shows that its key is there.
        if let Ok((holds, resolves)) = verdict {
            watch.true_since = holds.then(|| watch.true_since.unwrap_or(time));
            let has_lasted = |since| time - since >= self.settings.lasting.0.as_millis() as i64;
            let changes =
                if watch.is_firing { resolves && !holds } else { watch.true_since.is_some_and(has_lasted) };
            if changes {
                watch.is_firing = !watch.is_firing;
                say(out, key.iter().cloned(), (watch.is_firing, "condition", time), Some(input));
            }
        }
        (watch.last, watch.is_silent, self.newest) = (time, false, self.newest.max(time));
        self.clock.advance(out, &key, was_due, self.settings.silence_of(&watch));
        match watch.is_firing || watch.true_since.is_some() || self.settings.silent.is_some() {
            true => self.watches.insert(key.as_slice(), watch),
            false => self.watches.remove(key.as_slice()),
        };
        verdict.map(drop).or_else(|why| out.set_aside(input, anyhow!(why)))
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let Some(watch) = self.watches.get_mut(&timer.key) else { return Ok(()) };
        // The end of the input fires every timer, and is no silence.
        match self.settings.silence_of(watch).filter(|_| out.watermark() < i64::MAX) {
            Some(due) if due <= timer.at => {
                watch.is_silent = true;
                say(out, timer.key.clone(), (true, "silence", due), None);
            }
            later => self.clock.follow(out, &timer, later),
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        let overdue = |(key, watch): (pampero_topology::Row<'_>, &Watch)| {
            let due = self.settings.silence_of(watch).filter(|&due| due <= self.newest)?;
            say(out, key.clone(), (true, "silence", due), None);
            Some(Vec::from_iter(key.map(Value::from)))
        };
        for key in Vec::from_iter(self.watches.iter().filter_map(overdue)) {
            self.watches.entry(&key).is_silent = true;
        }
        Ok(())
    }
}
