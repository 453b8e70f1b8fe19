//! Lines of comma-separated integers.
//!
//! A run reads and writes tens of billions of short numbers. Taking a number's digits as one 64-bit word
//! avoids the loop or copy whose length the processor cannot predict.

/// Longer lines are refused.
pub const LONGEST_LINE: usize = 1024;
/// The character `0` in each byte.
const ZEROS: u64 = 0x3030_3030_3030_3030;

/// Fills `fields` from a line that has exactly as many.
#[inline]
pub fn read(line: &[u8], fields: &mut [i64]) -> Result<(), String> {
    match read_leading(line, fields) {
        Some([]) => Ok(()),
        _ => read_padded(line, fields),
    }
}

/// The quick way, for lines as programs write them. Returns what follows the last of the fields.
#[inline(always)]
pub fn read_leading<'a>(mut rest: &'a [u8], fields: &mut [i64]) -> Option<&'a [u8]> {
    for (index, field) in fields.iter_mut().enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(b",")?;
        }
        (*field, rest) = match rest {
            [digit @ b'0'..=b'9', b',', ..] => (i64::from(digit - b'0'), &rest[1..]),
            [b'-', digits @ ..] => read_digits(digits).map(|(value, rest)| (-value, rest))?,
            digits => read_digits(digits)?,
        };
    }
    Some(rest)
}

#[inline(always)]
fn read_digits(text: &[u8]) -> Option<(i64, &[u8])> {
    let Some(word) = text.first_chunk() else { return read_digits_singly(text) };
    let digits = u64::from_le_bytes(*word) ^ ZEROS;
    // A byte's top bit is set here if the byte is over 9.
    let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
    let count = others.trailing_zeros() as usize / 8;
    if count == 0 || (count == 8 && text.get(8).is_some_and(u8::is_ascii_digit)) {
        return read_digits_singly(text);
    }
    let digits = digits << (64 - 8 * count);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((((fours & 0xffff) * 10_000 + (fours >> 32)) as i64, &text[count..]))
}

#[inline]
fn read_digits_singly(text: &[u8]) -> Option<(i64, &[u8])> {
    let (mut count, mut value) = (0, 0_i64);
    while let Some(digit @ 0..=9) = text.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        (count, value) = (count + 1, value.wrapping_mul(10).wrapping_add(digit.into()));
    }
    (1..=18).contains(&count).then(|| (value, &text[count..]))
}

#[cold]
fn read_padded(line: &[u8], fields: &mut [i64]) -> Result<(), String> {
    if line.len() > LONGEST_LINE {
        return Err(format!("it is over {LONGEST_LINE} bytes long"));
    }
    let line = String::from_utf8_lossy(line);
    let texts = Vec::from_iter(line.split(',').map(|text| text.trim().trim_matches('"')));
    if texts.len() != fields.len() {
        return Err(format!("it needs {} comma-separated fields, and has {}", fields.len(), texts.len()));
    }
    for (index, (field, text)) in fields.iter_mut().zip(texts).enumerate() {
        *field = text.parse().map_err(|_| format!("field {} is {text:.40?}, not an integer", index + 1))?;
    }
    Ok(())
}

/// Whether the line names these comma-separated columns, in any case.
pub fn is_header(line: &[u8], columns: &str) -> bool {
    Vec::from_iter(line.iter().copied().filter(|byte| !b"\" \t".contains(byte)))
        .eq_ignore_ascii_case(columns.as_bytes())
}

/// A number's text, made once to be appended many times.
#[derive(Clone, Copy)]
pub struct Digits {
    word: u64,
    unused: usize,
}

impl Digits {
    const LIMIT: u32 = 100_000_000;

    /// Only of a number that has eight digits at most.
    #[inline(always)]
    pub const fn of(number: u32) -> Self {
        assert!(number < Self::LIMIT);
        let fours = (number / 10_000) as u64 | (((number % 10_000) as u64) << 32);
        // The products and shifts divide every lane at once, by 100 and by 10.
        let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
        let pairs = hundreds | ((fours - hundreds * 100) << 16);
        let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
        let digits = tens | ((pairs - tens * 10) << 8);
        let unused = (digits | 1 << 56).trailing_zeros() as usize / 8;
        Self { word: (digits | ZEROS) >> (8 * unused), unused }
    }

    /// With a comma.
    #[inline(always)]
    pub fn push(self, line: &mut Vec<u8>) {
        let (mut text, end) = ([b','; 16], line.len() + 9 - self.unused);
        let commas = 0x2c2c_2c2c_2c2c_2c2c_u64.unbounded_shl(64 - 8 * self.unused as u32);
        text[..8].copy_from_slice(&(self.word | commas).to_le_bytes());
        line.extend_from_slice(&text);
        line.truncate(end);
    }
}

/// Appends a number and a comma.
#[inline(always)]
pub fn push(line: &mut Vec<u8>, number: i64) {
    match u32::try_from(number) {
        Ok(number @ ..Digits::LIMIT) => Digits::of(number).push(line),
        _ => push_any(line, number),
    }
}

fn push_any(line: &mut Vec<u8>, number: i64) {
    line.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    line.push(b',');
}

#[inline]
pub fn push_line(lines: &mut Vec<u8>, fields: &[i64]) {
    fields.iter().for_each(|&field| push(lines, field));
    lines.pop();
    lines.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_written_as_std_does_and_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10_i64.pow(power) + step));
        let random = Vec::from_iter((0..50_000).map(|_| rng.i64(..) >> rng.u32(..64)));
        for number in (0..20_000).chain(edges).chain(random).chain([i64::MIN, i64::MAX]) {
            let (mut line, mut found) = (Vec::new(), [0; 3]);
            push_line(&mut line, &[number, 12_345_678, number]);
            assert_eq!(str::from_utf8(&line).unwrap(), format!("{number},12345678,{number}\n"));
            read(line.trim_ascii_end(), &mut found).unwrap();
            assert_eq!(found, [number, 12_345_678, number]);
        }
    }

    #[test]
    fn the_quick_reader_accepts_nothing_that_the_careful_one_reads_otherwise() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let mut line =
                Vec::from_iter((0..rng.usize(1..24)).map(|_| *rng.choice(b"0123456789999,-").unwrap()));
            if rng.bool() {
                let at = rng.usize(..line.len());
                line[at] = rng.u8(..);
            }
            let (mut quick, mut careful) = ([0; 2], [0; 2]);
            if read_leading(&line, &mut quick) == Some(&[]) {
                read_padded(&line, &mut careful).unwrap();
                assert_eq!(quick, careful);
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}
