//! OpenStreetMap's PBF. It is read twice, so that only the nodes of roads and addresses are kept.

use super::decompressed;
use super::restrictions::Restriction;
use super::tags::Tags;
use crate::map::{Address, Ban, Limits, Price};
use crate::vehicle::modes::ALL;
use crate::{Class, Map, Point};
use foldhash::HashMap;
use osmpbf::{Element, ElementReader};
use std::ops::Range;
use std::path::Path;

struct Way {
    id: i64,
    name: String,
    nodes: Vec<i64>,
    class: Class,
    limits: [Limits; 2],
}

#[derive(Default)]
struct Node {
    point: Option<Point>,
    /// How many times roads name it.
    uses: u32,
    barrier: Option<Limits>,
}

#[derive(Default)]
struct Extract {
    ways: Vec<Way>,
    nodes: HashMap<i64, Node>,
    restrictions: Vec<Restriction>,
    /// With no point yet, but one of the building's nodes.
    buildings: Vec<(Address, i64)>,
    addresses: Vec<Address>,
}

pub fn read(path: &Path) -> Result<Map, String> {
    let mut extract = Extract::default();
    each_element(path, |element| match element {
        Element::Way(way) => extract.take_way(&way),
        Element::Relation(relation) => extract.restrictions.extend(Restriction::all_in(&relation)),
        _ => {}
    })?;
    each_element(path, |element| match element {
        Element::Node(it) => {
            extract.take_node(it.id(), Point::new(it.lat(), it.lon()), Tags(it.tags().collect()))
        }
        Element::DenseNode(it) => {
            extract.take_node(it.id(), Point::new(it.lat(), it.lon()), Tags(it.tags().collect()));
        }
        _ => {}
    })?;
    let map = extract.into_map();
    if map.roads.is_empty() { Err("it has no roads for motor vehicles".to_owned()) } else { Ok(map) }
}

fn each_element(path: &Path, take: impl FnMut(Element)) -> Result<(), String> {
    ElementReader::new(decompressed(path)?)
        .for_each(take)
        .map_err(|why| format!("it is damaged or cut short: {why}"))
}

fn address(tags: &Tags, point: Point) -> Option<Address> {
    let street = tags.get("addr:street").or(tags.get("addr:place"))?.to_owned();
    let town = tags.get("addr:city").unwrap_or_default().to_owned();
    Some(Address { street, town, number: tags.get("addr:housenumber")?.to_owned(), point })
}

impl Extract {
    fn take_way(&mut self, way: &osmpbf::Way) {
        let tags = Tags(way.tags().collect());
        if let Some((class, limits)) = tags.road() {
            let mut nodes = Vec::from_iter(way.refs());
            nodes.dedup();
            nodes.iter().for_each(|&id| self.nodes.entry(id).or_default().uses += 1);
            let name = tags.get("name").or(tags.get("ref")).unwrap_or_default().to_owned();
            self.ways.push(Way { id: way.id(), name, nodes, class, limits });
        } else if let Some((address, corner)) = address(&tags, Point::default()).zip(way.refs().next()) {
            self.nodes.entry(corner).or_default();
            self.buildings.push((address, corner));
        }
    }

    fn take_node(&mut self, id: i64, point: Option<Point>, tags: Tags) {
        if let Some(node) = self.nodes.get_mut(&id) {
            (node.point, node.barrier) = (point, tags.barrier());
        }
        self.addresses.extend(point.and_then(|point| address(&tags, point)));
    }

    fn into_map(self) -> Map {
        let mut map = Map { addresses: self.addresses.clone(), ..Map::default() };
        for (address, corner) in &self.buildings {
            map.addresses.extend(self.nodes[corner].point.map(|point| Address { point, ..address.clone() }));
        }
        let roads_of: HashMap<i64, Range<u32>> =
            self.ways.iter().map(|way| (way.id, self.add_way(&mut map, way))).collect();
        let leaving = map.leaving();
        let mut bans = self.barriers(&mut map, &leaving);
        let mut broken = 0;
        for restriction in &self.restrictions {
            match restriction.bans(&map, &roads_of, &leaving) {
                Some(found) => bans.extend(found),
                None => broken += 1,
            }
        }
        if broken > 0 {
            map.warnings.push(format!(
                "{broken} turn restrictions name no turn that could be taken, and are left out"
            ));
        }
        Map { bans: Some(bans), ..map }
    }

    /// Returns the roads that it has become. An extract may lack some of its nodes.
    fn add_way(&self, map: &mut Map, way: &Way) -> Range<u32> {
        let first = map.roads.len() as u32;
        let is_junction = |at: usize| {
            let node = &self.nodes[&way.nodes[at]];
            let lacks = |at: Option<usize>| at.and_then(|at| self.nodes[way.nodes.get(at)?].point).is_none();
            node.uses > 1 || node.barrier.is_some() || lacks(at.checked_sub(1)) || lacks(Some(at + 1))
        };
        let mut section = 0;
        for (at, ids) in way.nodes.windows(2).enumerate() {
            let [Some(start), Some(end)] = [0, 1].map(|side| self.nodes[&ids[side]].point) else { continue };
            if is_junction(at) {
                section = map.add_section(&way.name);
            }
            let ends = [map.add_node(ids[0], Some(start)), map.add_node(ids[1], Some(end))];
            for side in (0..2).filter(|&side| way.limits[side].modes != 0) {
                let price = Price::Time(way.limits[side]);
                map.add_road([ends[side], ends[1 - side]], section, way.class, price).is_way_in =
                    is_junction(at + side);
            }
        }
        first..map.roads.len() as u32
    }

    /// A vehicle may drive up to a barrier that stops it, and turn there.
    fn barriers(&self, map: &mut Map, leaving: &[Vec<u32>]) -> Vec<Ban> {
        let mut bans = Vec::new();
        for arriving in 0..map.roads.len() as u32 {
            let (from, to) = (map.road(arriving).from, map.road(arriving).to);
            let Some(barrier) = self.nodes[&map.id(to)].barrier else { continue };
            if let Price::Time(limits) = &mut map.roads[arriving as usize].price {
                (limits.tonnes, limits.height) =
                    (limits.tonnes.min(barrier.tonnes), limits.height.min(barrier.height));
            }
            let through = leaving[to as usize].iter().filter(|&&next| map.road(next).to != from);
            bans.extend(
                through.map(|&next| Ban { roads: vec![arriving, next], modes: ALL & !barrier.modes }),
            );
        }
        bans
    }
}
