//! Spouts report on their sources every second. That is added up here, and reaches the knowledge in one change
//! every few seconds.

use crate::messages::Measures;
use pampero_proto::v1::SourceReading;
use std::collections::{BTreeMap, BTreeSet};

/// The weight that the past keeps at a flush. In half a minute, that is half.
const KEPT: f64 = 0.9;
const MOST_SOURCES: usize = 100_000;

#[derive(Default)]
pub struct Vitals(BTreeMap<String, Sums>);

#[derive(Default)]
struct Sums {
    /// Records, losses, and seconds up and down.
    fresh: [f64; 4],
    past: [f64; 4],
    /// The spouts that have run it since the last flush.
    readers: BTreeSet<u64>,
    rate: Option<f64>,
}

/// To three digits, so that noise changes less.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}

impl Vitals {
    pub fn hear(&mut self, spout: u64, SourceReading { iri, records, lost, up_ms, down_ms }: SourceReading) {
        if self.0.len() < MOST_SOURCES || self.0.contains_key(&iri) {
            let sums = self.0.entry(iri).or_default();
            let more = [records as f64, lost as f64, up_ms as f64 / 1000.0, down_ms as f64 / 1000.0];
            sums.fresh.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            sums.readers.extend((up_ms > 0).then_some(spout));
        }
    }

    pub fn forget(&mut self, iris: &[String]) {
        iris.iter().for_each(|iri| _ = self.0.remove(iri));
    }

    /// A source that nobody runs keeps its last figures.
    pub fn flush(&mut self) -> BTreeMap<String, Measures> {
        let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| rounded(part / whole));
        let flush = |(iri, sums): (&String, &mut Sums)| {
            let (fresh, readers) =
                (std::mem::take(&mut sums.fresh), std::mem::take(&mut sums.readers).len() as u32);
            if fresh != [0.0; 4] {
                sums.past.iter_mut().zip(fresh).for_each(|(past, fresh)| *past = *past * KEPT + fresh);
                sums.rate = ratio(fresh[0], fresh[2] + fresh[3]).or(sums.rate);
            }
            let [records, lost, up, down] = sums.past;
            (
                iri.clone(),
                Measures {
                    rate: sums.rate,
                    loss: ratio(lost, records + lost),
                    availability: ratio(up, up + down),
                    readers,
                },
            )
        };
        self.0.iter_mut().map(flush).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_spouts_that_read_one_source_do_not_double_its_rate() {
        let mut vitals = Vitals::default();
        for spout in [1, 2] {
            vitals.hear(
                spout,
                SourceReading { iri: "s".into(), records: 90, lost: 10, up_ms: 3000, down_ms: 1000 },
            );
        }
        let measures = Measures { rate: Some(22.5), loss: Some(0.1), availability: Some(0.75), readers: 2 };
        assert_eq!(
            [vitals.flush()["s"], vitals.flush()["s"]],
            [measures, Measures { readers: 0, ..measures }]
        );
    }
}
