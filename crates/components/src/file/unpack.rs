//! Undoes gzip, and turns other encodings into UTF-8.

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use pampero_formats::Encoding;
use std::io::{self, BufRead, BufReader, Read};

pub type Bytes = Box<dyn Read + Send>;

/// Also returns whether the text is the source's own bytes, so that a place in one is a place in the other.
pub fn unpack(source: impl Read + Send + 'static, given: Option<Encoding>) -> io::Result<(Bytes, bool)> {
    let mut source = BufReader::new(Box::new(source) as Bytes);
    let is_gzip = source.fill_buf()?.starts_with(b"\x1f\x8b");
    if is_gzip {
        source = BufReader::new(Box::new(MultiGzDecoder::new(source)));
    }
    let packed =
        |what| Err(io::Error::other(format!("it is {what}; only text, plain or gzipped, can be read")));
    let encoding = match source.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => return packed("a zip archive or a workbook"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            return packed("compressed by zstd or xz");
        }
        _ if given.is_some() => given.map(|it| it.0).filter(|&it| it != encoding_rs::UTF_8),
        [0xff, 0xfe, ..] | [1..=127, 0, 1..=127, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=127, 0, 1..=127, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    Ok(match encoding {
        None => (Box::new(source), !is_gzip),
        some => {
            (Box::new(DecodeReaderBytesBuilder::new().encoding(some).bom_override(true).build(source)), false)
        }
    })
}
