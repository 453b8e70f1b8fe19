//! Maps from files.

mod dimacs;
mod osm;
mod restrictions;
mod tags;

use crate::{Map, generate};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

#[derive(Debug, thiserror::Error)]
#[error("cannot use the map {name}: {why}")]
pub struct MapError {
    name: String,
    why: String,
}

impl Map {
    /// `name` is a file in OpenStreetMap's PBF or in DIMACS, or else `city`, `city:NODES` or `random`.
    pub fn open(name: &str) -> Result<Self, MapError> {
        let map = generate::named(name).unwrap_or_else(|| from_file(Path::new(name)));
        map.map_err(|why| MapError { name: name.to_owned(), why })
    }

    pub fn is_generated(name: &str) -> bool {
        matches!(name, "city" | "random") || name.starts_with("city:")
    }
}

fn from_file(path: &Path) -> Result<Map, String> {
    let mut start = Vec::new();
    decompressed(path)?.take(64).read_to_end(&mut start).map_err(|why| why.to_string())?;
    if start.windows(9).any(|it| it == b"OSMHeader") {
        osm::read(path)
    } else if start.trim_ascii_start().starts_with(b"<") {
        Err("it is XML; convert it with `osmium cat FILE -o FILE.osm.pbf`".to_owned())
    } else {
        dimacs::read(path)
    }
}

fn decompressed(path: &Path) -> Result<Box<dyn BufRead + Send>, String> {
    let mut file = BufReader::new(std::fs::File::open(path).map_err(|why| why.to_string())?);
    Ok(match file.fill_buf().map_err(|why| why.to_string())? {
        [0x1f, 0x8b, ..] => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file))),
        _ => Box::new(file),
    })
}
