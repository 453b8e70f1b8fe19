#![allow(unsafe_code)]

use super::prefetch;
use pampero_topology::{Row, Values};

/// One tuple's values, kept in a buffer that is reused.
#[derive(Default)]
pub struct KeptRow(Vec<u8>);

impl KeptRow {
    const MOST_IDLE_BYTES: usize = 1024;

    #[inline(always)]
    pub fn set(&mut self, values: &impl Values) {
        self.0.clear();
        values.append_to(&mut self.0, []);
    }

    /// For a little before it is set again.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch::for_writing(self.0.as_ptr());
        prefetch::for_writing(self.0.as_ptr_range().end);
    }

    #[inline(always)]
    pub fn row(&self) -> Row<'_> {
        // SAFETY: only `set` writes the buffer.
        unsafe { Row::from_trusted(&self.0) }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps one large tuple from holding its memory for good.
    #[inline(always)]
    pub fn release(&mut self) {
        if self.0.capacity() > Self::MOST_IDLE_BYTES {
            self.0 = Vec::new();
        }
    }
}
