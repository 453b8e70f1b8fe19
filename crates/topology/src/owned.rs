#![allow(unsafe_code)]

use crate::{Malformed, Row, Values};

/// A copy of some values, which can be read as a tuple's are.
pub struct OwnedRow(Vec<u8>);

impl OwnedRow {
    pub fn of(values: impl Values) -> Self {
        let mut bytes = Vec::new();
        values.append_to(&mut bytes, []);
        Self(bytes)
    }

    pub fn row(&self) -> Row<'_> {
        // SAFETY: `Values` wrote the bytes.
        unsafe { Row::from_trusted(&self.0) }
    }
}

/// Tuples' values one after another, as a shared stream carries them.
#[derive(Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Always where a value begins.
    taken: usize,
}

impl Rows {
    /// For bytes from outside, which have to hold that many values.
    pub fn checked(bytes: Vec<u8>, values: u64) -> Result<Self, Malformed> {
        match Row::check(&bytes)? as u64 == values {
            true => Ok(Self { bytes, taken: 0 }),
            false => Err(Malformed("a block has the wrong number of values")),
        }
    }

    pub fn push(&mut self, values: impl Values) {
        values.append_to(&mut self.bytes, []);
    }

    /// The next values.
    pub fn take(&mut self, values: usize) -> Row<'_> {
        let rest = &self.bytes[self.taken..];
        // SAFETY: `Values` wrote the bytes or they were checked, and only whole values have been taken.
        let mut row = unsafe { Row::from_trusted(rest) };
        row.by_ref().take(values).for_each(drop);
        let length = rest.len() - row.encoded().len();
        self.taken += length;
        // SAFETY: those are the whole values that were just read.
        unsafe { Row::from_trusted(&rest[..length]) }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}
