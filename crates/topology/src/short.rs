//! Short keys, read in overlapping pieces. A loop or a call to `memcmp` would branch on a length that the
//! processor cannot predict.
#![allow(unsafe_code)]

/// Four that cover from 4 to 16 bytes. `None` for any other length.
#[inline(always)]
fn pieces(bytes: &[u8]) -> Option<[u32; 4]> {
    let (len @ 4..=16, inner) = (bytes.len(), bytes.len() / 8 * 4) else { return None };
    // SAFETY: none begins later than four bytes before the end.
    let piece = |at: usize| u32::from_le_bytes(unsafe { bytes.as_ptr().add(at).cast::<[u8; 4]>().read() });
    Some([piece(0), piece(inner), piece(len - 4 - inner), piece(len - 4)])
}

/// Two words that tell up to 16 bytes from any others of that length. `None` for more.
#[inline(always)]
pub(crate) fn words(bytes: &[u8]) -> Option<(u64, u64)> {
    let len = bytes.len();
    match len {
        4..=16 => {
            let [first, second, third, last] = pieces(bytes)?.map(u64::from);
            Some((first << 32 | second, last << 32 | third))
        }
        1..=3 => {
            Some((u64::from(bytes[0]) << 16 | u64::from(bytes[len / 2]) << 8 | u64::from(bytes[len - 1]), 0))
        }
        0 => Some((0, 0)),
        _ => None,
    }
}

#[inline(always)]
pub(crate) fn is_ascii(bytes: &[u8]) -> bool {
    pieces(bytes).map_or_else(|| bytes.is_ascii(), |[a, b, c, d]| (a | b | c | d) & 0x8080_8080 == 0)
}

#[doc(hidden)]
#[inline(always)]
pub fn same_bytes(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && match pieces(one).zip(pieces(other)) {
            Some(([a, b, c, d], [e, f, g, h])) => (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0,
            None => one.len() < 4 && words(one) == words(other) || one.len() > 16 && one == other,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_found_at_any_place_and_length() {
        for len in 0..40 {
            let bytes = vec![7; len];
            assert!(same_bytes(&bytes, &bytes.clone()) && !same_bytes(&bytes, &vec![7; len + 1]));
            for at in 0..len {
                let mut other = bytes.clone();
                other[at] = 6;
                assert!(!same_bytes(&bytes, &other), "byte {at} of {len}");
            }
        }
    }
}
