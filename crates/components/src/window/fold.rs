use pampero_runtime::{Result, Tuple};

/// What windows compute from their tuples. The kinds of window know nothing else about it.
pub trait Fold {
    /// What is needed of one tuple.
    type Sample;
    /// What is kept of a set of tuples. It is saved in checkpoints.
    type Summary;
    /// The total of a queue of summaries. It is not saved, but rebuilt from them.
    type Rolling;
    /// What a window that closes gives.
    type Output;

    /// Comes before any change of state, so it is the place to refuse a tuple.
    fn sample(&self, input: &Tuple<'_>) -> Result<Self::Sample>;

    fn empty(&self) -> Self::Summary;
    fn add(&self, summary: &mut Self::Summary, sample: &Self::Sample);
    fn merge(&self, summary: &mut Self::Summary, other: Self::Summary);
    /// May leave an index in the summary, to make the next call quick.
    fn output(&self, summary: &mut Self::Summary) -> Self::Output;

    fn rolling(&self) -> Self::Rolling;
    /// Neither this nor `leave` may cost more for a longer queue.
    fn enter(&self, rolling: &mut Self::Rolling, newest: &Self::Summary);
    fn leave(&self, rolling: &mut Self::Rolling, oldest: &Self::Summary);
    fn rolling_output(&self, rolling: &mut Self::Rolling) -> Self::Output;
}

/// A window's result. It holds the times from `start` up to but not including `end`.
pub struct Closed<T> {
    pub start: i64,
    pub end: i64,
    pub output: T,
}
