#![allow(unsafe_code)]

use crate::{Row, Values};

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
