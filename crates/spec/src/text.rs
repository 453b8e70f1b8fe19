use encoding_rs::{Encoding, UTF_8};
use pampero_topology::{InvalidInput, limits};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Reads a YAML file, in UTF-8 or in UTF-16 with a byte order mark, with any line ends.
pub fn read_text(path: &Path) -> Result<String, InvalidInput> {
    let refuse =
        |why: &dyn std::fmt::Display| InvalidInput::new(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(|why| refuse(&why))?;
    file.take(limits::TOPOLOGY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|why| refuse(&why))?;
    if bytes.len() > limits::TOPOLOGY_FILE_BYTES {
        return Err(refuse(&format!(
            "it is larger than the limit of {} MiB",
            limits::TOPOLOGY_FILE_BYTES >> 20
        )));
    }
    let text = decode(bytes).map_err(|why| refuse(&why))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode(bytes: Vec<u8>) -> Result<String, String> {
    if let Some((encoding, _)) = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding != UTF_8) {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        return text.map(String::from).ok_or("it is not valid UTF-16; save the file as UTF-8".to_owned());
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        format!(
            "line {} is not valid UTF-8; save the file as UTF-8",
            valid.split(|&byte| byte == b'\n').count()
        )
    })
}
