use crate::Error;

/// Decimals of this many digits are all different as floats, and exact as integers.
const EDGE_DIGITS: u32 = 15;
const RESOLUTION_DIGITS: usize = 6;
const RESOLUTIONS: std::ops::RangeInclusive<f64> = 1e-15..=1e15;

/// Cuts the number line into cells at the multiples of a resolution, as they are written in decimal: with
/// 0.1, the reading 0.3 is in cell 3.
///
/// An edge has 15 digits at most. The first and the last cell take all that is further out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    resolution: f64,
    /// The resolution is `digits` times `scale`, or over it.
    digits: i64,
    scale: f64,
    is_fraction: bool,
    last_cell: i64,
}

impl Grid {
    pub fn new(resolution: f64) -> Result<Self, Error> {
        let refuse = |rule: &str| Error(format!("the resolution is {resolution}, and {rule}"));
        if resolution.is_nan() || resolution <= 0.0 {
            return Err(refuse("must be above 0"));
        } else if !RESOLUTIONS.contains(&resolution) {
            return Err(refuse("must be from 1e-15 to 1e15"));
        }
        let written = format!("{resolution:e}").replace('.', "");
        let read = || {
            let (digits, exponent) =
                written.split_once('e').filter(|(digits, _)| digits.len() <= RESOLUTION_DIGITS)?;
            Some((digits.parse::<i64>().ok()?, exponent.parse::<i32>().ok()? + 1 - digits.len() as i32))
        };
        let (digits, exponent) = read().ok_or_else(|| refuse("may have six significant digits at most"))?;
        // Every power of ten up to the 22nd is exact.
        let scale = (0..exponent.abs()).fold(1.0, |scale, _| scale * 10.0);
        Ok(Self {
            resolution,
            digits,
            scale,
            is_fraction: exponent < 0,
            last_cell: 10_i64.pow(EDGE_DIGITS) / digits - 1,
        })
    }

    pub fn resolution(&self) -> f64 {
        self.resolution
    }

    pub(crate) fn cells(&self) -> std::ops::RangeInclusive<i64> {
        -self.last_cell..=self.last_cell
    }

    /// One operation on exact numbers, and so the float that the decimal would be read as.
    #[inline]
    fn multiple(&self, cell: i64) -> f64 {
        let whole = (cell * self.digits) as f64;
        if self.is_fraction { whole / self.scale } else { whole * self.scale }
    }

    /// Where a cell begins. It is infinite for the first cell, and after the last.
    pub fn edge(&self, cell: i64) -> f64 {
        match cell {
            _ if cell <= -self.last_cell => f64::NEG_INFINITY,
            _ if cell > self.last_cell => f64::INFINITY,
            _ => self.multiple(cell),
        }
    }

    /// `None` for a number that is not finite.
    #[inline]
    pub fn cell(&self, value: f64) -> Option<i64> {
        // The quotient's rounding error is under one cell.
        let near = ((value / self.resolution).floor() as i64).clamp(-self.last_cell, self.last_cell);
        let cell =
            near - i64::from(value < self.multiple(near)) + i64::from(value >= self.multiple(near + 1));
        value.is_finite().then(|| cell.clamp(-self.last_cell, self.last_cell))
    }

    /// The first cell that begins at a value or after it.
    pub(crate) fn cell_from(&self, value: f64) -> i64 {
        match self.cell(value) {
            Some(cell) => cell + i64::from(value > self.multiple(cell)),
            None if value < 0.0 => -self.last_cell,
            None => self.last_cell + 1,
        }
    }
}
