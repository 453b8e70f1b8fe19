#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Fills room that was reserved in one go, so that a tuple costs one check of a `Vec`'s capacity
/// and one update of its length.
pub struct Writer<'a>(&'a mut [MaybeUninit<u8>]);

impl Writer<'_> {
    /// Lets `write` append up to `room` bytes. If it panics, nothing is appended.
    #[inline(always)]
    pub(crate) fn append(out: &mut Vec<u8>, room: usize, write: impl FnOnce(&mut Writer<'_>)) {
        out.reserve(room);
        let capacity = out.capacity();
        let mut writer = Writer(out.spare_capacity_mut());
        write(&mut writer);
        let len = capacity - writer.0.len();
        // SAFETY: a writer gives up only bytes that it has written, from the front.
        unsafe { out.set_len(len) };
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize) -> *mut u8 {
        let (front, rest) = std::mem::take(&mut self.0).split_at_mut(bytes);
        self.0 = rest;
        front.as_mut_ptr().cast()
    }

    #[inline(always)]
    pub(crate) fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        // SAFETY: `advance` has checked that there is room for N bytes.
        unsafe { self.advance(N).cast::<[u8; N]>().write(bytes) };
    }

    /// Short strings are copied in overlapping pieces: a call to `memcpy` would cost more than the
    /// copy, and would branch on a length that the processor cannot predict.
    #[inline(always)]
    pub(crate) fn put_slice(&mut self, bytes: &[u8]) {
        let (len, from, to) = (bytes.len(), bytes.as_ptr(), self.advance(bytes.len()));
        // SAFETY: both sides have `len` bytes and are apart, and no piece reaches beyond `len`.
        let copy = |at: usize, size: usize| unsafe { from.add(at).copy_to_nonoverlapping(to.add(at), size) };
        match len {
            4..=16 => {
                let inner = len / 8 * 4;
                copy(0, 4);
                copy(inner, 4);
                copy(len - 4 - inner, 4);
                copy(len - 4, 4);
            }
            1..=3 => {
                copy(0, 1);
                copy(len / 2, 1);
                copy(len - 1, 1);
            }
            _ => copy(0, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_of_any_length_is_copied_whole() {
        for len in 0..40 {
            let bytes: Vec<u8> = (1..=len).collect();
            let mut out = vec![0xff; 64];
            out.truncate(1);
            Writer::append(&mut out, bytes.len() + 1, |writer| {
                writer.put_slice(&bytes);
                writer.put([0]);
            });
            assert_eq!(out, [&[0xff], bytes.as_slice(), &[0]].concat());
        }
    }
}
