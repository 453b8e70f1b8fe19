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
    /// The paper's Algorithm 1, for equality: a bucket's counts differ by the deviation at most.
    Paper1,
    /// The paper's Algorithm 2, for ranges: no run of a bucket's cells is more than half the deviation from
    /// the mean's estimate. Its time is quadratic in a bucket's cells.
    Paper2,
}

impl Algorithm {
    #[doc(hidden)]
    pub const ALL: &[Self] = &[Self::FreeLines, Self::Midrange, Self::Paper1, Self::Paper2];

    /// What YAML and a histogram's tuple call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FreeLines => "free-lines",
            Self::Midrange => "midrange",
            Self::Paper1 => "algorithm-1",
            Self::Paper2 => "algorithm-2",
        }
    }

    /// Whether every range is answered within the deviation, and not only single cells.
    #[doc(hidden)]
    pub fn bounds_ranges(self) -> bool {
        matches!(self, Self::FreeLines | Self::Paper2)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|it| it.name() == name).ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(|it| format!("`{it}`")));
            Error(format!("unknown algorithm `{name:.40}`; expected one of {}", names.join(", ")))
        })
    }
}
