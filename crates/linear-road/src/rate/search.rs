//! Which L to try next.

use crate::generate::MOST_EXPRESSWAYS;

pub const FIRST: i64 = 16;
/// Bisection ends within this fraction of the rating. Runs are long, and vary by as much.
const PRECISION: i64 = 16;

pub struct Search {
    /// If there are any, only these are tried.
    chosen: Vec<i64>,
    most_passed: i64,
    least_failed: Option<i64>,
}

impl Search {
    pub fn new(chosen: &[i64]) -> Self {
        Self { chosen: chosen.to_vec(), most_passed: 0, least_failed: None }
    }

    pub fn next(&self) -> Option<i64> {
        let passed = self.most_passed;
        match self.least_failed {
            None if self.chosen.is_empty() => {
                (passed < MOST_EXPRESSWAYS).then(|| (2 * passed).clamp(FIRST, MOST_EXPRESSWAYS))
            }
            None => self.chosen.iter().copied().filter(|&it| it > passed).min(),
            Some(failed) => (self.chosen.is_empty() && failed - passed > 1.max(passed / PRECISION))
                .then(|| passed.midpoint(failed)),
        }
    }

    pub fn learn(&mut self, expressways: i64, has_passed: bool) {
        match has_passed {
            true => self.most_passed = expressways,
            false => self.least_failed = Some(expressways),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(chosen: &[i64], limit: i64) -> Vec<i64> {
        let mut search = Search::new(chosen);
        Vec::from_iter(std::iter::from_fn(|| search.next().inspect(|&it| search.learn(it, it <= limit))))
    }

    #[test]
    fn it_doubles_and_then_bisects() {
        assert_eq!(tried(&[], 100), [16, 32, 64, 128, 96, 112, 104, 100]);
        assert_eq!(tried(&[], 5), [16, 8, 4, 6, 5]);
        assert_eq!(tried(&[], 0), [16, 8, 4, 2, 1]);
        assert_eq!(tried(&[], i64::MAX).last(), Some(&MOST_EXPRESSWAYS));
    }

    #[test]
    fn chosen_sizes_are_tried_in_order_until_one_fails() {
        assert_eq!(tried(&[64, 16, 512, 256], 100), [16, 64, 256]);
    }
}
