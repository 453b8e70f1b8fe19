//! Makes a task's watermark from the times that it emits.

use super::{Watermark, known, millis, read_time};
use crate::flow::kept::KeptRow;
use crate::state::key::Key;
use pampero_topology::readings::Gauges;
use pampero_topology::{Component, Row, TaskId, ValueRef, Values, Watermarks, limits};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::time::{Duration, Instant};

/// How often it is looked at while partitions may fall idle, or it follows the wall clock.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Where partitions beyond the limit are counted. No value is encoded like this.
const OVERFLOW: &[u8] = &[0x7f];

struct Partition {
    newest: i64,
    heard: Duration,
}

pub struct Clock {
    settings: Watermarks,
    /// For each stream that has the time, the positions of that and of the partition's field.
    pub fields: Vec<Option<(usize, Option<usize>)>>,
    /// Those that are not idle, by the encoding of their value or sender.
    partitions: foldhash::HashMap<Box<[u8]>, Partition>,
    /// The task whose tuple a bolt is executing; 0 in a spout.
    pub sender: Option<TaskId>,
    key: KeptRow,
    /// A sender and its newest time, while hearing from it again would change nothing else.
    just_heard: Option<(TaskId, i64)>,
    newest: i64,
    watermark: i64,
    /// How long tuples could have come. Time spent inactive or held back makes nothing idle.
    listened: Duration,
    listening_since: Option<Instant>,
    /// The partition that was last reported to be furthest behind.
    slowest: Option<Box<[u8]>>,
    heard: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct SavedClock {
    /// What the partitions depend on.
    layout: Vec<u32>,
    partitions: Vec<(ByteBuf, i64)>,
    newest: i64,
    watermark: i64,
}

impl Clock {
    pub fn new(settings: &Watermarks, component: &Component) -> Self {
        let fields = component.streams.iter().map(|stream| {
            let position = |name: &String| stream.fields.iter().position(|field| field == name);
            let time = position(&settings.field).filter(|_| !stream.is_the_engines(component))?;
            Some((time, settings.partition.as_ref().and_then(position)))
        });
        Self {
            settings: settings.clone(),
            fields: fields.collect(),
            partitions: Default::default(),
            sender: component.inputs.is_empty().then_some(0),
            key: KeptRow::default(),
            just_heard: None,
            newest: i64::MIN,
            watermark: i64::MIN,
            listened: Duration::ZERO,
            listening_since: None,
            slowest: None,
            heard: Duration::ZERO,
        }
    }

    pub fn goes_by_sender(&self) -> bool {
        self.settings.partition.is_none()
    }

    pub fn goes_by(&self, field: &str) -> bool {
        self.settings.partition.as_deref() == Some(field)
    }

    /// Notes that a partition has got to `time`.
    pub fn hear(&mut self, partition: &impl Values, time: i64) -> i64 {
        self.just_heard = None;
        self.key.set(partition);
        let is_full = self.partitions.len() >= limits::TIME_PARTITIONS;
        let partition = match self.partitions.get_mut(self.key.bytes()) {
            Some(known) => known,
            None => {
                let key = if is_full { OVERFLOW } else { self.key.bytes() };
                self.partitions.entry(key.into()).or_insert(Partition { newest: time, heard: Duration::ZERO })
            }
        };
        (partition.newest, partition.heard) = (partition.newest.max(time), self.listened);
        (self.newest, self.heard) = (self.newest.max(time), self.listened);
        partition.newest
    }

    pub fn end(&mut self, partition: &impl Values) {
        self.just_heard = None;
        self.key.set(partition);
        self.partitions.remove(self.key.bytes());
    }

    /// Notes a tuple that is being emitted. True if it may be late: then the exact watermark has to
    /// go first, so that being late does not depend on where batches end.
    pub fn observe(
        &mut self,
        (time, partition): (usize, Option<usize>),
        tuple: Row<'_>,
        now_ms: i64,
    ) -> bool {
        let Some(time) = tuple.get(time).as_ref().and_then(read_time) else { return false };
        self.observe_time(time, partition.and_then(|at| tuple.get(at)), now_ms)
    }

    /// The same, given the tuple's time and partition.
    pub fn observe_time(&mut self, mut time: i64, partition: Option<ValueRef<'_>>, now_ms: i64) -> bool {
        match self.settings.max_ahead {
            Some(limit) if time > now_ms.saturating_add(millis(limit)) => return false,
            Some(_) => time = time.min(now_ms),
            None => {}
        }
        let lateness = millis(self.settings.lateness);
        let may_be_late = time < self.newest.saturating_sub(lateness);
        let newest = match (partition, self.sender) {
            // A device that has fallen back to 1970 must not hold every window open.
            (Some(_), _) if time < self.watermark => return false,
            (Some(value), _) => self.hear(&[value], time),
            (None, Some(sender)) => match self.just_heard {
                Some((same, newest)) if same == sender && time <= newest => newest,
                _ => {
                    let newest = self.hear(&[sender], time);
                    self.just_heard = Some((sender, newest));
                    newest
                }
            },
            (None, None) => return false,
        };
        may_be_late && time < newest.saturating_sub(lateness)
    }

    /// Says whether tuples can come from `now` on.
    pub fn listen(&mut self, now: Instant, is_listening: bool) {
        self.just_heard = None;
        let since = std::mem::replace(&mut self.listening_since, is_listening.then_some(now));
        self.listened += since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since));
    }

    fn is_idle(&self) -> bool {
        self.partitions.is_empty()
            && self.settings.idle.is_some_and(|idle| self.listened - self.heard >= idle)
    }

    fn follows_clock(&self) -> bool {
        self.settings.follow_clock && self.newest > i64::MIN
    }

    pub fn due(&self) -> Option<Instant> {
        let period = self.settings.idle.filter(|_| !self.is_idle() || self.follows_clock())?.min(LOOK_EVERY);
        Some(self.listening_since? + period)
    }

    pub fn watermark(&mut self, now_ms: i64) -> Watermark {
        if let Some(idle) = self.settings.idle {
            self.just_heard = None;
            self.partitions.retain(|_, partition| self.listened - partition.heard < idle);
        }
        let mut time =
            self.partitions.values().map(|partition| partition.newest).min().unwrap_or(self.newest);
        let is_following = self.is_idle() && self.follows_clock();
        if is_following {
            let limit = if self.settings.max_ahead.is_some() { now_ms } else { i64::MAX };
            time = time.saturating_add(millis(self.listened - self.heard)).min(limit);
        }
        self.watermark = self.watermark.max(time.saturating_sub(millis(self.settings.lateness)));
        Watermark { time: self.watermark, idle: self.is_idle() && !is_following }
    }

    pub fn report(&mut self, gauges: &mut Gauges) {
        gauges.newest_time = known(self.newest);
        let slowest =
            self.partitions.iter().min_by_key(|(_, partition)| partition.newest).map(|(key, _)| key);
        if self.slowest.as_ref() != slowest {
            self.slowest = slowest.cloned();
            let slowest = slowest.and_then(|key| Key::stored(key).ok());
            gauges.slowest_partition = match (&self.settings.partition, slowest) {
                (Some(field), Some(key)) => {
                    Some(crate::meter::preview(std::slice::from_ref(field), key.row()))
                }
                (None, Some(key)) => {
                    key.row().read::<TaskId>(0).filter(|&task| task > 0).map(|task| format!("task {task}"))
                }
                (_, None) => None,
            };
        }
    }

    pub fn save(&self, layout: Vec<u32>) -> SavedClock {
        let mut partitions =
            Vec::from_iter(self.partitions.iter().map(|(key, it)| (key.to_vec().into(), it.newest)));
        partitions.sort();
        SavedClock { layout, partitions, newest: self.newest, watermark: self.watermark }
    }

    /// In another layout the partitions have moved, and only the least watermark still holds.
    pub fn restore(&mut self, mut saved: Vec<SavedClock>, index: usize, layout: &[u32]) {
        self.watermark = saved.iter().map(|it| it.watermark).min().unwrap_or(i64::MIN);
        self.newest = saved.iter().map(|it| it.newest).min().unwrap_or(i64::MIN);
        if saved.get(index).is_some_and(|own| own.layout == layout) {
            let own = saved.swap_remove(index);
            let partition = |(key, newest): (ByteBuf, _)| {
                (key.into_vec().into(), Partition { newest, heard: Duration::ZERO })
            };
            self.partitions.extend(own.partitions.into_iter().map(partition));
            (self.newest, self.watermark) = (own.newest, own.watermark);
        }
    }
}
