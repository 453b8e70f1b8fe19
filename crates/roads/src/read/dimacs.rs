//! The formats of the 9th DIMACS challenge: arcs in `.gr`, and coordinates in a `.co` beside it.

use super::decompressed;
use crate::map::Price;
use crate::{Class, Cost, Map, Point};
use foldhash::HashMap;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

const MOST_NODES: u32 = 50_000_000;
/// No sum of such weights overflows.
const HEAVIEST: Cost = 1 << 36;
const LONGEST_LINE: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Map, String> {
    let (mut size, mut arcs) = (None, Vec::new());
    each_line(path, |words| match (words, size) {
        (["p" | "P", .., nodes, count], None) => {
            let nodes = nodes.parse().ok().filter(|&nodes| nodes <= MOST_NODES);
            size = nodes.zip(count.parse::<usize>().ok());
            size.map(drop).ok_or(format!("expected `p sp NODES ARCS`, with {MOST_NODES} nodes at most"))
        }
        (["p" | "P", ..], Some(_)) => Err("it has a second `p` line".to_owned()),
        (["a" | "A", from, to, weight], Some((nodes, _))) => {
            arcs.push((node(from, nodes)?, node(to, nodes)?, cost(weight)?));
            Ok(())
        }
        (_, Some(_)) => Err("expected `a FROM TO WEIGHT`".to_owned()),
        (_, None) => {
            Err("expected `p sp NODES ARCS`; a map is a DIMACS .gr or an OpenStreetMap .pbf".to_owned())
        }
    })?;
    let (nodes, promised) = size.ok_or("it has no line `p sp NODES ARCS`")?;
    if arcs.len() < promised {
        return Err(format!(
            "it has {} arcs, and its `p` line says {promised}: is it cut short?",
            arcs.len()
        ));
    }
    let mut map = Map::default();
    if arcs.len() > promised {
        map.warnings.push(format!("it has {} arcs, though its `p` line says {promised}", arcs.len()));
    }
    // Ids begin at 1, but some files count from 0.
    let first = u32::from(arcs.iter().all(|&(from, to, _)| from != 0 && to != 0));
    let last = arcs.iter().map(|&(from, to, _)| from.max(to) + 1).fold(first + nodes, u32::max);
    (first..last).for_each(|id| _ = map.add_node(id.into(), None));
    if let Some(beside) = coordinates_beside(path) {
        match coordinates(&beside, &map) {
            Ok(points) => map.points = points,
            Err(why) => map.warnings.push(format!("{} is left out: {why}", beside.display())),
        }
    }
    let mut sections = HashMap::default();
    for (from, to, weight) in arcs.into_iter().filter(|(from, to, _)| from != to) {
        let section = *sections.entry((from.min(to), from.max(to))).or_insert_with(|| map.add_section(""));
        map.add_road([from - first, to - first], section, Class::Street, Price::Weight(weight));
    }
    Ok(map)
}

fn node(word: &str, nodes: u32) -> Result<u32, String> {
    word.parse()
        .ok()
        .filter(|&id| id <= nodes)
        .ok_or_else(|| format!("`{word}` is not one of its {nodes} nodes"))
}

fn cost(word: &str) -> Result<Cost, String> {
    let weight =
        word.parse::<f64>().ok().filter(|it| it.fract() == 0.0 && (0.0..=HEAVIEST as f64).contains(it));
    weight
        .map(|it| it as Cost)
        .ok_or_else(|| format!("the weight `{word}` is not a whole number from 0 to {HEAVIEST}"))
}

fn coordinates_beside(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let stem = name.trim_end_matches(".gz").strip_suffix(".gr")?;
    // The challenge's maps of travel times share the coordinates of those of distances.
    let stems = [stem.to_owned(), stem.replace("-t.", "-d.")];
    let names = stems.iter().flat_map(|stem| [format!("{stem}.co"), format!("{stem}.co.gz")]);
    names.map(|name| path.with_file_name(name)).find(|it| it.is_file())
}

fn coordinates(path: &Path, map: &Map) -> Result<Vec<Point>, String> {
    let mut points = vec![None; map.node_count()];
    each_line(path, |words| match words {
        ["p" | "P", ..] => Ok(()),
        ["v" | "V", id, x, y] => {
            let node =
                id.parse().ok().and_then(|id| map.node(id)).ok_or(format!("there is no node `{id}`"))?;
            let degrees = |word: &str| word.parse().map_or(f64::NAN, |millionths: f64| millionths / 1e6);
            let point = Point::new(degrees(y), degrees(x));
            points[node as usize] = Some(point.ok_or("expected millionths of degrees east and north")?);
            Ok(())
        }
        _ => Err("expected `v ID X Y`".to_owned()),
    })?;
    points
        .iter()
        .zip(&map.ids)
        .map(|(point, id)| point.ok_or_else(|| format!("it lacks node {id}")))
        .collect()
}

/// Leaves out comments and blank lines.
fn each_line(path: &Path, mut take: impl FnMut(&[&str]) -> Result<(), String>) -> Result<(), String> {
    let (mut file, mut line) = (decompressed(path)?, Vec::new());
    for number in 1.. {
        line.clear();
        let read = file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        if read.map_err(|why| format!("line {number}: {why}"))? == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}' || it == '\u{1a}');
        if text.contains('\r') {
            return Err(format!("line {number}: its lines end in a carriage return alone"));
        } else if !text.is_empty() && !text.starts_with(['c', 'C', '#', '%']) {
            take(&Vec::from_iter(text.split_whitespace())).map_err(|why| format!("line {number}: {why}"))?;
        }
    }
    Ok(())
}
