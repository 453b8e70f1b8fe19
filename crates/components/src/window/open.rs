//! One key's open windows, of any kind.

use super::counted::Counted;
use super::kind::Kind;
use super::periods::{Landmark, Periods};
use super::sessions::Sessions;
use super::sliding::Sliding;
use super::{Closed, Fold};
use serde::{Deserialize, Serialize};

/// `S` and `R` are a [`Fold`]'s summary and rolling total. A state holds a great many of these, so
/// the large kinds are boxed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(serialize = "S: Serialize", deserialize = "S: Deserialize<'de>"))]
pub enum Open<S, R> {
    Periods(Periods<S>),
    Sessions(Sessions<S>),
    Landmark(Box<Landmark<S>>),
    Sliding(Box<Sliding<S, R>>),
    Counted(Box<Counted<S, R>>),
}

impl<S, R> Open<S, R> {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Time { size, slide } if size == slide => Self::Periods(Periods::new(0, size)),
            Kind::Time { size, slide } => Self::Sliding(Sliding::new(size, slide).into()),
            Kind::Count { size, slide } => Self::Counted(Counted::new(size, slide).into()),
            Kind::Session { gap } => Self::Sessions(Sessions::new(gap)),
            Kind::Landmark { from, every } => Self::Landmark(Landmark::new(from, every).into()),
            Kind::Snapshot { from, until } => Self::Periods(Periods::new(from, until - from)),
        }
    }

    /// Takes in a tuple that the kind [covers](Kind::covers), and returns the window by count that
    /// it completes.
    pub fn add<F: Fold<Summary = S, Rolling = R>>(
        &mut self,
        fold: &F,
        time: i64,
        sample: &F::Sample,
    ) -> Option<Closed<F::Output>> {
        match self {
            Self::Periods(periods) => periods.add(fold, time, sample),
            Self::Sessions(sessions) => sessions.add(fold, time, sample),
            Self::Landmark(landmark) => landmark.periods.add(fold, time, sample),
            Self::Sliding(sliding) => sliding.add(fold, time, sample),
            Self::Counted(counted) => return counted.add(fold, time, sample),
        }
        None
    }

    /// The time that ends the next window.
    pub fn due(&self) -> Option<i64> {
        match self {
            Self::Periods(periods) => periods.due(),
            Self::Sessions(sessions) => sessions.due(),
            Self::Landmark(landmark) => landmark.periods.due(),
            Self::Sliding(sliding) => sliding.due(),
            Self::Counted(_) => None,
        }
    }

    /// Ends the next window, whether or not it is due.
    pub fn close<F: Fold<Summary = S, Rolling = R>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        match self {
            Self::Periods(periods) => periods.close(fold),
            Self::Sessions(sessions) => sessions.close(fold),
            Self::Landmark(landmark) => landmark.close(fold),
            Self::Sliding(sliding) => sliding.close(fold),
            Self::Counted(counted) => counted.close(fold),
        }
    }

    /// Whether the key can be forgotten.
    pub fn is_spent(&self) -> bool {
        match self {
            Self::Landmark(_) => false,
            Self::Counted(counted) => counted.is_empty(),
            _ => self.due().is_none(),
        }
    }
}
