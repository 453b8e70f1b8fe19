use crate::vehicle::modes;
use crate::{Bounds, Cost, Point, VehicleType};
use foldhash::HashMap;
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::Xxh3;

/// The speed that is taken for a road of a map that has only weights.
const USUAL_KMH: f32 = 40.0;

/// Nodes, roads and sections are known by their places in its lists.
#[derive(Debug, Default)]
pub struct Map {
    /// What the file calls each node.
    pub(crate) ids: Vec<i64>,
    pub(crate) nodes: HashMap<i64, u32>,
    /// One for each node, or none.
    pub(crate) points: Vec<Point>,
    pub(crate) roads: Vec<Road>,
    /// The names of the sections, many of them empty.
    pub(crate) sections: Vec<Box<str>>,
    /// `None` if it has no notion of turning.
    pub(crate) bans: Option<Vec<Ban>>,
    pub(crate) addresses: Vec<Address>,
    /// Each node's region, if the map comes with them.
    pub(crate) regions: Vec<u32>,
    pub(crate) warnings: Vec<String>,
}

/// A straight line from one node to the next, in one direction.
#[derive(Debug, Clone)]
pub struct Road {
    pub from: u32,
    pub to: u32,
    /// The stretch between two junctions that it is part of, in either direction. Conditions hold for a whole one.
    pub section: u32,
    pub metres: f32,
    pub class: Class,
    /// It leads from a junction into its section.
    pub(crate) is_way_in: bool,
    pub(crate) price: Price,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Street,
    Main,
    Highway,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Price {
    Weight(Cost),
    Time(Limits),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Limits {
    pub kmh: f32,
    pub modes: u8,
    pub tonnes: f32,
    pub height: f32,
}

impl Limits {
    pub fn speed(kmh: f32) -> Self {
        Self { kmh, modes: modes::ALL, tonnes: f32::INFINITY, height: f32::INFINITY }
    }
}

/// Roads that some modes may not take one after the other.
#[derive(Debug, Clone, Hash)]
pub(crate) struct Ban {
    pub roads: Vec<u32>,
    pub modes: u8,
}

#[derive(Debug, Clone)]
pub(crate) struct Address {
    pub street: String,
    pub number: String,
    /// Empty if the map does not say.
    pub town: String,
    pub point: Point,
}

impl Road {
    /// With no traffic. `None` if it is not for that vehicle.
    pub fn cost(&self, vehicle: &VehicleType) -> Option<Cost> {
        match self.price {
            Price::Weight(weight) => Some(weight),
            Price::Time(Limits { kmh, modes, tonnes, height }) => {
                let fits = modes & vehicle.mode != 0 && vehicle.tonnes <= tonnes && vehicle.height <= height;
                fits.then(|| (self.metres * 3600.0 / kmh.min(vehicle.kmh)).round() as Cost)
            }
        }
    }

    pub fn kmh(&self) -> f32 {
        match self.price {
            Price::Weight(_) => USUAL_KMH,
            Price::Time(limits) => limits.kmh,
        }
    }
}

impl Map {
    pub fn node_count(&self) -> usize {
        self.ids.len()
    }

    /// The node that the file calls `id`.
    pub fn node(&self, id: i64) -> Option<u32> {
        self.nodes.get(&id).copied()
    }

    pub fn id(&self, node: u32) -> i64 {
        self.ids[node as usize]
    }

    pub fn roads(&self) -> &[Road] {
        &self.roads
    }

    pub fn road(&self, road: u32) -> &Road {
        &self.roads[road as usize]
    }

    pub fn section_name(&self, section: u32) -> &str {
        self.sections.get(section as usize).map_or("", |name| name)
    }

    /// `None` if it has no coordinates.
    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::of(&self.points)
    }

    pub fn point(&self, node: u32) -> Point {
        self.points.get(node as usize).copied().unwrap_or_default()
    }

    pub fn line(&self, road: u32) -> [Point; 2] {
        [self.road(road).from, self.road(road).to].map(|node| self.point(node))
    }

    /// Whether costs are milliseconds.
    pub fn is_timed(&self) -> bool {
        self.roads.first().is_some_and(|road| matches!(road.price, Price::Time(_)))
    }

    /// What the file has that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Equal for maps whose numbers mean the same.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        (&self.ids, &self.bans).hash(&mut hasher);
        self.roads.iter().for_each(|road| (road.from, road.to, road.section).hash(&mut hasher));
        hasher.finish()
    }

    pub(crate) fn add_node(&mut self, id: i64, point: Option<Point>) -> u32 {
        *self.nodes.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.points.extend(point);
            self.ids.len() as u32 - 1
        })
    }

    pub(crate) fn add_section(&mut self, name: &str) -> u32 {
        self.sections.push(name.into());
        self.sections.len() as u32 - 1
    }

    pub(crate) fn add_road(
        &mut self,
        [from, to]: [u32; 2],
        section: u32,
        class: Class,
        price: Price,
    ) -> &mut Road {
        let (metres, added) = (self.point(from).metres_to(self.point(to)) as f32, self.roads.len());
        self.roads.push(Road { from, to, section, metres, class, is_way_in: true, price });
        &mut self.roads[added]
    }

    /// The roads that leave each node.
    pub(crate) fn leaving(&self) -> Vec<Vec<u32>> {
        let mut leaving = vec![Vec::new(); self.node_count()];
        (0..).zip(&self.roads).for_each(|(number, road)| leaving[road.from as usize].push(number));
        leaving
    }
}
