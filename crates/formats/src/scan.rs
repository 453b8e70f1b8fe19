//! Looks at text 16 bytes at a time. A loop over single bytes would mispredict the end of every token.

use wide::u8x16;

const LANES: usize = 16;
const BLOCK: usize = u64::BITS as usize;

#[inline(always)]
pub fn equal_to(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
pub fn within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let offsets = bytes - u8x16::splat(first);
    offsets.simd_eq(offsets.min(u8x16::splat(last - first)))
}

/// A bit for each of the 64 bytes at `from` that passes the test. The last load overlaps the one before.
#[inline(always)]
fn block(bytes: &[u8], from: usize, test: &impl Fn(u8x16) -> u8x16) -> u64 {
    let bits = |lanes: &[u8; LANES]| u64::from(test(u8x16::from_array(*lanes)).to_bitmask());
    if let Some(whole) = bytes[from..].first_chunk::<BLOCK>() {
        return whole.as_chunks().0.iter().rfold(0, |later, lanes| later << LANES | bits(lanes));
    }
    let Some(last) = bytes.len().checked_sub(LANES) else {
        let mut padded = [0; LANES];
        padded[..bytes.len()].copy_from_slice(bytes);
        return bits(&padded) & ((1 << bytes.len()) - 1);
    };
    (0..BLOCK / LANES).rfold(0, |later, nth| {
        let wanted = from + nth * LANES;
        let start = wanted.min(last);
        later << LANES | bytes[start..].first_chunk().map_or(0, bits) >> (wanted - start)
    })
}

#[inline(always)]
pub fn any(bytes: &[u8], test: impl Fn(u8x16) -> u8x16) -> bool {
    let Some(last) = bytes.last_chunk() else { return block(bytes, 0, &test) != 0 };
    let found = |found, lanes: &[u8; LANES]| found | test(u8x16::from_array(*lanes));
    bytes.as_chunks().0.iter().fold(test(u8x16::from_array(*last)), found).to_bitmask() != 0
}

/// The places of the bits that `bits_at` gives for each block of `len` bytes.
#[inline(always)]
fn places(len: usize, mut bits_at: impl FnMut(usize) -> u64) -> impl Iterator<Item = usize> {
    let (mut from, mut bits) = (0, bits_at(0));
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while bits == 0 {
                from += BLOCK;
                if from >= len {
                    return None;
                }
                bits = bits_at(from);
            }
            let place = from + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(place)
        },
    )
}

#[inline(always)]
pub fn places_of(bytes: &[u8], byte: u8) -> impl Iterator<Item = usize> {
    places(bytes.len(), move |from| block(bytes, from, &|lanes| equal_to(lanes, byte)))
}

/// Whether it is ASCII, with no capital.
#[inline]
pub fn is_lower_case_ascii(text: &str) -> bool {
    !any(text.as_bytes(), |lanes| within(lanes, b'A', b'Z') | within(lanes, 0x80, 0xff))
}

/// The runs of the letters from `a` to `z`.
#[inline(always)]
pub fn ascii_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_a_word = 0;
    let mut edges = places(text.len(), move |from| {
        let letters = block(text.as_bytes(), from, &|lanes| within(lanes, b'a', b'z'));
        letters ^ (letters << 1 | std::mem::replace(&mut is_in_a_word, letters >> (BLOCK - 1)))
    });
    std::iter::from_fn(
        #[inline(always)]
        move || text.get(edges.next()?..edges.next().unwrap_or(text.len())),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_any_length_gives_what_a_plain_loop_does() {
        for seed in 0..4000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let letters = &['a', 'z', ' ', '`', '{', '\0', '@', '[', 'A', 'Z', 'é'][..rng.usize(2..12)];
            let text = String::from_iter((0..seed % 200).map(|_| letters[rng.usize(..letters.len())]));
            let words = text.split(|it: char| !it.is_ascii_lowercase()).filter(|word| !word.is_empty());
            assert_eq!(Vec::from_iter(ascii_words(&text)), Vec::from_iter(words), "{text:?}");
            assert!(places_of(text.as_bytes(), 0).eq(text.match_indices('\0').map(|(at, _)| at)), "{text:?}");
            assert_eq!(is_lower_case_ascii(&text), text.is_ascii() && !text.contains(['A', 'Z']), "{text:?}");
        }
    }

    #[test]
    fn one_capital_is_found_anywhere() {
        for len in 1..70 {
            assert!((0..len).all(|at| !is_lower_case_ascii(&format!(
                "{}Q{}",
                "a".repeat(at),
                "a".repeat(len - at - 1)
            ))));
        }
    }
}
