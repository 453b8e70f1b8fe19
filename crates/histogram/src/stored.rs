//! The form that serde writes. What it reads is checked.

use crate::{Bucket, Error, Grid, Histogram};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Stored {
    algorithm: String,
    deviation: u64,
    resolution: f64,
    readings: u64,
    buckets: Vec<(i64, i64, [f64; 2])>,
}

impl From<Histogram> for Stored {
    fn from(histogram: Histogram) -> Self {
        Self {
            algorithm: histogram.algorithm().to_string(),
            deviation: histogram.deviation(),
            resolution: histogram.grid().resolution(),
            readings: histogram.readings(),
            buckets: histogram.buckets().iter().map(|it| (it.first, it.last, it.numbers)).collect(),
        }
    }
}

impl TryFrom<Stored> for Histogram {
    type Error = Error;

    fn try_from(
        Stored { algorithm, deviation, resolution, readings, buckets }: Stored,
    ) -> Result<Self, Error> {
        let buckets = buckets.into_iter().map(|(first, last, numbers)| Bucket { first, last, numbers });
        Self::from_parts(algorithm.parse()?, deviation, Grid::new(resolution)?, readings, buckets.collect())
    }
}
