use crate::Error;
use std::fmt;
use std::str::FromStr;

/// How buckets are made. Each answers every query, and is within the deviation for its own kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// For ranges, and so for equality too. The fewest lines that stay within half the deviation of the
    /// cumulative count.
    #[default]
    FreeLines,
    /// For equality. The fewest buckets that have one estimate each.
    Midrange,
    /// The paper's for equality: a bucket's counts differ by the deviation at most.
    Paper1,
    /// The paper's for ranges: no run of a bucket's cells is more than half the deviation from the mean's
    /// estimate. Its time is quadratic in a bucket's cells.
    Paper2,
}

impl Algorithm {
    /// Every one.
    pub const ALL: &[Self] = &[Self::FreeLines, Self::Midrange, Self::Paper1, Self::Paper2];

    /// What a histogram's tuple calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FreeLines => "free-lines",
            Self::Midrange => "midrange",
            Self::Paper1 => "algorithm-1",
            Self::Paper2 => "algorithm-2",
        }
    }

    /// Whether every range is answered within the deviation, and not only single cells.
    pub fn bounds_ranges(self) -> bool {
        matches!(self, Self::FreeLines | Self::Paper2)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A name, or `range` or `equality` for the best at that.
impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let defaults = [("range", Self::FreeLines), ("equality", Self::Midrange)];
        let all = || defaults.into_iter().chain(Self::ALL.iter().map(|&it| (it.name(), it)));
        all().find(|(known, _)| *known == name).map(|(_, it)| it).ok_or_else(|| {
            let names = Vec::from_iter(all().map(|(name, _)| format!("`{name}`")));
            Error(format!("unknown algorithm `{name:.40}`; expected one of {}", names.join(", ")))
        })
    }
}
