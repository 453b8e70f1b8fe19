//! A line of output, as the benchmark's tools read it.

use crate::fields;
use crate::terminal::count;
use std::fmt;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Notification,
    Alert,
    Balance,
    Expenditure,
    Travel,
}

struct Layout {
    name: &'static str,
    fields: usize,
    /// The positions of Time, which Emit follows, and of the VID or QID.
    time: usize,
    id: usize,
    deadline_secs: u64,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Notification, Self::Alert, Self::Balance, Self::Expenditure, Self::Travel];

    #[inline]
    fn layout(self) -> &'static Layout {
        match self {
            Self::Notification => {
                &Layout { name: "toll notification", fields: 6, time: 2, id: 1, deadline_secs: 5 }
            }
            Self::Alert => &Layout { name: "accident alert", fields: 7, time: 1, id: 6, deadline_secs: 5 },
            Self::Balance => &Layout { name: "balance", fields: 6, time: 1, id: 4, deadline_secs: 5 },
            Self::Expenditure => {
                &Layout { name: "daily expenditure", fields: 5, time: 1, id: 3, deadline_secs: 10 }
            }
            Self::Travel => &Layout { name: "travel time", fields: 6, time: 1, id: 3, deadline_secs: 30 },
        }
    }

    pub fn deadline(self) -> Duration {
        Duration::from_secs(self.layout().deadline_secs)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.layout().name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Answer {
    pub kind: Kind,
    fields: [i64; 7],
}

impl Answer {
    /// From the fields after the type.
    pub fn new<const N: usize>(kind: Kind, rest: [i64; N]) -> Self {
        let mut fields = [kind as i64, 0, 0, 0, 0, 0, 0];
        fields[1..=N].copy_from_slice(&rest);
        Self { kind, fields }
    }

    #[inline]
    pub fn parse(line: &[u8]) -> Option<Self> {
        let digit = line.iter().find(|byte| byte.is_ascii_digit())? - b'0';
        let (kind, mut fields) = (*Kind::ALL.get(usize::from(digit))?, [0; 7]);
        fields::read(line, &mut fields[..kind.layout().fields]).ok()?;
        (fields[0] == kind as i64).then_some(Self { kind, fields })
    }

    pub fn fields(&self) -> &[i64] {
        &self.fields[..self.kind.layout().fields]
    }

    pub fn time(&self) -> i64 {
        self.fields[self.kind.layout().time]
    }

    pub fn emit(&self) -> i64 {
        self.fields[self.kind.layout().time + 1]
    }

    /// The vehicle's, or the request's.
    pub fn id(&self) -> i64 {
        self.fields[self.kind.layout().id]
    }

    pub fn emitted_at(mut self, emit: i64) -> Self {
        self.fields[self.kind.layout().time + 1] = emit;
        self
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        itertools::Itertools::format(self.fields().iter(), ",").fmt(f)
    }
}

/// For each kind, how many answers there are and a checksum of what they answer, in any order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally([(u64, u64); 5]);

impl Tally {
    #[inline]
    pub fn add(&mut self, kind: Kind, time: i64, id: i64) {
        let (count, checksum) = &mut self.0[kind as usize];
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&(id ^ time.rotate_left(48)).to_le_bytes(), 0);
        (*count, *checksum) = (*count + 1, checksum.wrapping_add(hash));
    }

    /// Says for which of these kinds the answers that came are not exactly those that were due.
    pub fn differences(&self, due: &Self, kinds: &[Kind]) -> Vec<String> {
        let difference = |&kind: &Kind| {
            let (given, due) = (self.0[kind as usize], due.0[kind as usize]);
            let (came, were_due) = (count(given.0), count(due.0));
            (given != due)
                .then(|| format!("{kind}: the {came} that came are not the {were_due} that were due"))
        };
        kinds.iter().filter_map(difference).collect()
    }
}
