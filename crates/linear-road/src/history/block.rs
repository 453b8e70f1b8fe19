//! A block of sorted rows, stored by column in as few bits as each column needs.
//!
//! It is a `u16` of rows, three columns, and an XXH3 of all that. A column is its least value, a width in
//! bits, and each value's excess over the least. The first column is each key less its row's number, so
//! that keys without gaps take no bits. Numbers are little-endian.

use xxhash_rust::xxh3::xxh3_64;

pub const MOST_ROWS: usize = 2048;
pub const MOST_BYTES: usize = 2 + 3 * (9 + 8 * MOST_ROWS) + 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub key: i64,
    pub values: [i64; 2],
}

pub fn encode(rows: &[Row], bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.extend((rows.len() as u16).to_le_bytes());
    pack(rows.iter().enumerate().map(|(number, row)| row.key.wrapping_sub(number as i64)), bytes);
    pack(rows.iter().map(|row| row.values[0]), bytes);
    pack(rows.iter().map(|row| row.values[1]), bytes);
    bytes.extend(xxh3_64(bytes).to_le_bytes());
}

fn pack(values: impl Iterator<Item = i64> + Clone, bytes: &mut Vec<u8>) {
    let (least, most) =
        values.clone().fold((i64::MAX, i64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    let width = u64::BITS - most.abs_diff(least).leading_zeros();
    bytes.extend(least.to_le_bytes());
    bytes.push(width as u8);
    let (mut pending, mut bits) = (0_u64, 0);
    for excess in values.map(|value| value.wrapping_sub(least) as u64).take_while(|_| width > 0) {
        pending |= excess << bits;
        bits += width;
        if bits >= u64::BITS {
            bytes.extend(pending.to_le_bytes());
            bits -= u64::BITS;
            pending = excess.unbounded_shr(width - bits);
        }
    }
    bytes.extend(&pending.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

#[derive(Clone, Copy, Default)]
struct Column {
    least: i64,
    width: usize,
    /// In the block's bytes.
    start: usize,
}

/// Rows are read in place, since a look-up needs few of them.
#[derive(Default)]
pub struct Block {
    bytes: Vec<u8>,
    columns: [Column; 3],
    pub rows: usize,
}

impl Block {
    /// `None` if the bytes are damaged.
    pub fn decode(mut bytes: Vec<u8>) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        if xxh3_64(body) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let rows = usize::from(u16::from_le_bytes(*body.first_chunk()?));
        let (mut columns, mut end) = ([Column::default(); 3], 2);
        for column in &mut columns {
            let [least @ .., width @ 0..=64] = *body.get(end..)?.first_chunk::<9>()? else { return None };
            *column = Column { least: i64::from_le_bytes(least), width: width.into(), start: end + 9 };
            end = column.start + (rows * column.width).div_ceil(8);
        }
        (end == body.len()).then(|| {
            // So that 16 bytes can be read at any value.
            bytes.extend([0; 8]);
            Self { bytes, columns, rows }
        })
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    #[inline]
    fn value(&self, column: usize, row: usize) -> i64 {
        let Column { least, width, start } = self.columns[column];
        let window =
            self.bytes[start + row * width / 8..].first_chunk().map_or(0, |it| u128::from_le_bytes(*it));
        least.wrapping_add(((window >> (row * width % 8)) & ((1 << width) - 1)) as i64)
    }

    #[inline]
    pub fn key(&self, row: usize) -> i64 {
        self.value(0, row).wrapping_add(row as i64)
    }

    #[inline]
    pub fn row(&self, row: usize) -> Row {
        Row { key: self.key(row), values: [self.value(1, row), self.value(2, row)] }
    }

    /// The number of rows with a lower key.
    #[inline]
    pub fn rows_before(&self, key: i64) -> usize {
        if let Column { least, width: 0, .. } = self.columns[0] {
            return key.saturating_sub(least).clamp(0, self.rows as i64) as usize;
        }
        let (mut low, mut high) = (0, self.rows);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.key(middle) < key { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_every_width_come_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in 0..=64 {
            let mut value = |width: u32| rng.u64(..).unbounded_shr(64 - width).wrapping_sub(5) as i64;
            let mut rows = Vec::from_iter(
                (0..1 + width * 7)
                    .map(|_| Row { key: value(width % 62), values: [value(width), value(64 - width)] }),
            );
            rows.sort();
            let mut bytes = Vec::new();
            encode(&rows, &mut bytes);
            let block = Block::decode(bytes).unwrap();
            assert_eq!(Vec::from_iter((0..block.rows).map(|row| block.row(row))), rows, "{width}");
            for key in rows.iter().flat_map(|row| [row.key - 1, row.key, row.key + 1]) {
                assert_eq!(block.rows_before(key), rows.partition_point(|row| row.key < key));
            }
        }
    }
}
