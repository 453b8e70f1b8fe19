use crate::Error;
use std::fmt;
use std::str::FromStr;

/// What to count. As text it is `75`, or `80..100` with either end or both left out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Query {
    /// The readings in the cell of this value.
    Equal(f64),
    /// Those from the first value up to, but not including, the second. Each end moves up to the next edge
    /// of a cell, unless it is one.
    Range(f64, f64),
}

impl FromStr for Query {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| !number.is_nan());
        let end = |text: &str, open| if text.trim().is_empty() { Some(open) } else { number(text) };
        let query = match text.split_once("..").filter(|(_, high)| !high.starts_with('.')) {
            Some((low, high)) => {
                end(low, f64::NEG_INFINITY).zip(end(high, f64::INFINITY)).map(|it| Self::Range(it.0, it.1))
            }
            None => number(text).filter(|value| value.is_finite()).map(Self::Equal),
        };
        match query {
            Some(Self::Range(low, high)) if low > high => {
                Err(Error(format!("the range `{text:.60}` has its low end above its high end")))
            }
            Some(query) => Ok(query),
            None => Err(Error(format!(
                "`{text:.60}` is not a query; expected a number, or a range such as `80..100` or `80..`"
            ))),
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equal(value) => write!(f, "{value}"),
            Self::Range(low, high) => write!(f, "{low}..{high}"),
        }
    }
}
