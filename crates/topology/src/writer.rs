#![allow(unsafe_code)]

/// Fills room that was reserved in one go, so that a tuple costs one check of a `Vec`'s capacity
/// and one update of its length.
///
/// Only `encode` writes, and it asks for exactly the room that it uses. Debug builds check that.
pub struct Writer {
    next: *mut u8,
    end: *mut u8,
}

impl Writer {
    /// # Safety
    /// `write` has to put exactly `room` bytes.
    #[inline(always)]
    pub(crate) unsafe fn append(out: &mut Vec<u8>, room: usize, write: impl FnOnce(&mut Self)) {
        // Sizes are written in 32 bits, and are read unchecked.
        assert!(u32::try_from(room).is_ok(), "values of 4 GiB or more cannot be encoded");
        out.reserve(room);
        let (len, next) = (out.len() + room, out.spare_capacity_mut().as_mut_ptr().cast::<u8>());
        let mut writer = Self { next, end: next.wrapping_add(room) };
        write(&mut writer);
        debug_assert_eq!(writer.next, writer.end);
        // SAFETY: that much has been reserved, and written.
        unsafe { out.set_len(len) };
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize) -> *mut u8 {
        debug_assert!(bytes <= self.end.addr() - self.next.addr());
        let after = self.next.wrapping_add(bytes);
        std::mem::replace(&mut self.next, after)
    }

    #[inline(always)]
    pub(crate) fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        // SAFETY: the caller of `append` has counted these bytes.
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
            let write = |writer: &mut Writer| {
                writer.put_slice(&bytes);
                writer.put([0]);
            };
            // SAFETY: those are the bytes that it puts.
            unsafe { Writer::append(&mut out, bytes.len() + 1, write) };
            assert_eq!(out, [&[0xff], bytes.as_slice(), &[0]].concat());
        }
    }
}
