use serde::{Deserialize, Serialize};
use std::fmt;

/// What an executor is said to need, or what a host has. The scheduler counts it; nothing enforces it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    pub millicores: u64,
    pub memory_mib: u64,
}

impl Resources {
    /// 10,000 cores and 100 TiB, so that no sum overflows.
    pub const MOST: Self = Self { millicores: 10_000_000, memory_mib: 100 << 20 };

    pub fn fits_in(self, room: Self) -> bool {
        self.millicores <= room.millicores && self.memory_mib <= room.memory_mib
    }

    /// What is not a number of cores comes out above [`MOST`](Self::MOST).
    pub fn millicores(cores: f64) -> u64 {
        if cores >= 0.0 { (cores * 1000.0).round() as u64 } else { u64::MAX }
    }

    /// A number of cores, such as `0.5`, as millicores.
    pub fn parse_cpu(text: &str) -> Result<u64, String> {
        let millicores = text.parse().ok().map(Self::millicores);
        millicores
            .filter(|&millicores| millicores <= Self::MOST.millicores)
            .ok_or_else(|| format!("expected a number of cores up to 10000, such as 0.5; found `{text}`"))
    }

    /// A size with its unit, such as `2GiB`, as MiB.
    pub fn parse_memory(text: &str) -> Result<u64, String> {
        let has_unit = text.ends_with(char::is_alphabetic) || text == "0";
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|_| has_unit);
        size.map(|size| size.as_u64().div_ceil(1 << 20))
            .filter(|&mib| mib <= Self::MOST.memory_mib)
            .ok_or_else(|| format!("expected a size with its unit, such as 512MiB or 2GiB; found `{text}`"))
    }
}

impl std::ops::Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            millicores: self.millicores.saturating_add(other.millicores),
            memory_mib: self.memory_mib.saturating_add(other.memory_mib),
        }
    }
}

/// It stops at zero.
impl std::ops::Sub for Resources {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            millicores: self.millicores.saturating_sub(other.millicores),
            memory_mib: self.memory_mib.saturating_sub(other.memory_mib),
        }
    }
}

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| sum + one)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cores and {} MiB", self.millicores as f64 / 1000.0, self.memory_mib)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_as_people_write_them() {
        let memory =
            ["512MiB", "2 GiB", "1.5gib", "1GB", "0"].map(|text| Resources::parse_memory(text).unwrap());
        assert_eq!(memory, [512, 2048, 1536, 954, 0]);
        assert_eq!(["0.25", "4"].map(|text| Resources::parse_cpu(text).unwrap()), [250, 4000]);
        assert!(
            ["512", "-1MiB", "lots", "1PiB", ""].iter().all(|text| Resources::parse_memory(text).is_err())
        );
        assert!(["-1", "NaN", "inf", "1e9", "50%"].iter().all(|text| Resources::parse_cpu(text).is_err()));
    }
}
