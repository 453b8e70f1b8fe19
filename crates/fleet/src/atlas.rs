//! The map, as every component of a process shares it.

use crate::terminal::note;
use anyhow::Result;
use pampero::InvalidInput;
use pampero_roads::{Geocoder, Map, Near, Network, Point, Snapper, VehicleType};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

/// A position or a stop that is further from any road that it could use is off the map.
pub const ON_THE_MAP: f64 = 150.0;

#[derive(clap::Args)]
#[group(skip)]
pub struct MapArgs {
    /// An OpenStreetMap .pbf or a DIMACS .gr; or one that is made up: `city`, `city:NODES` or the paper's `random`
    #[arg(long, value_name = "FILE", env = "PAMPERO_FLEET_MAP")]
    pub map: Option<String>,
    /// Change a type of vehicle, or add one: truck:tonnes=40 or tanker:like=truck,kmh=70,height=4,seats=0
    #[arg(long = "define", value_name = "TYPE:KEY=VALUE,…")]
    types: Vec<String>,
}

/// All that a worker needs to make the same [`Atlas`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Edition {
    map: String,
    types: Vec<String>,
    pub regions: usize,
    pub fingerprint: u64,
}

pub struct Atlas {
    pub edition: Edition,
    pub network: Arc<Network>,
    types: Vec<(VehicleType, OnceLock<Vec<bool>>)>,
    snapper: OnceLock<Snapper>,
    geocoder: OnceLock<Geocoder>,
}

static LOADED: Mutex<Option<Arc<Atlas>>> = Mutex::new(None);

impl MapArgs {
    pub fn load(&self, regions: Option<usize>) -> Result<Arc<Atlas>> {
        let name = self.map.as_deref().ok_or_else(|| InvalidInput::new("give a map, with --map FILE"))?;
        let name = match Map::is_generated(name) {
            true => name.to_owned(),
            false => std::path::absolute(name).map_err(InvalidInput::new)?.to_string_lossy().into_owned(),
        };
        let atlas = Arc::new(Atlas::open(name, self.types.clone(), regions)?);
        atlas
            .map()
            .warnings()
            .iter()
            .for_each(|it| note(format_args!("warning: {}: {it}", atlas.edition.map)));
        Ok(LOADED.lock().insert(atlas).clone())
    }

    /// For the topologies that deal in positions.
    pub fn load_with_coordinates(&self, regions: Option<usize>) -> Result<Arc<Atlas>> {
        let atlas = self.load(regions)?;
        let why = "has no coordinates, so it serves only `route` and `bench`; put its .co file beside it";
        atlas
            .map()
            .bounds()
            .ok_or_else(|| InvalidInput::new(format!("the map {} {why}", atlas.edition.map)))?;
        Ok(atlas)
    }
}

impl Edition {
    /// In one region.
    pub fn whole(&self) -> Self {
        Self { regions: 1, ..self.clone() }
    }

    pub fn load(&self) -> Result<Arc<Atlas>> {
        let mut loaded = LOADED.lock();
        if let Some(atlas) = loaded.as_ref().filter(|atlas| atlas.edition == *self) {
            return Ok(atlas.clone());
        }
        let atlas = Atlas::open(self.map.clone(), self.types.clone(), Some(self.regions))?;
        if atlas.edition != *self {
            let why = format!("the map {} is not the one that the topology was submitted with", self.map);
            return Err(InvalidInput::new(why).into());
        }
        Ok(loaded.insert(Arc::new(atlas)).clone())
    }
}

impl Atlas {
    fn open(name: String, defined: Vec<String>, regions: Option<usize>) -> Result<Self, InvalidInput> {
        let mut types = VehicleType::built_in();
        for text in &defined {
            let kind: VehicleType =
                text.parse().map_err(|why| InvalidInput::new(format!("--define {text}: {why}")))?;
            types.retain(|it| it.name != kind.name);
            types.push(kind);
        }
        let network = Arc::new(Network::new(Map::open(&name).map_err(InvalidInput::new)?, regions));
        let (regions, fingerprint) = (network.region_count(), network.map().fingerprint());
        Ok(Self {
            edition: Edition { map: name, types: defined, regions, fingerprint },
            network,
            types: types.into_iter().map(|kind| (kind, OnceLock::new())).collect(),
            snapper: OnceLock::new(),
            geocoder: OnceLock::new(),
        })
    }

    #[cfg(test)]
    pub fn generated(name: &str) -> Arc<Self> {
        Arc::new(Self::open(name.to_owned(), Vec::new(), Some(1)).unwrap())
    }

    pub fn map(&self) -> &Map {
        self.network.map()
    }

    pub fn vehicle_type(&self, name: &str) -> Result<&VehicleType, InvalidInput> {
        let types = || self.types.iter().map(|(kind, _)| kind);
        types().find(|kind| kind.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = Vec::from_iter(types().map(|kind| kind.name.as_str())).join(", ");
            InvalidInput::new(format!("the type `{name}` is not one of {known}; add it with --define"))
        })
    }

    /// The roads from which such a vehicle can get to all the others.
    pub fn main_part(&self, kind: &VehicleType) -> &[bool] {
        let known = self.types.iter().find(|(it, _)| it.name == kind.name);
        known.map_or(&[], |(_, part)| part.get_or_init(|| self.network.main_part(kind)))
    }

    pub fn near(&self, point: Point, metres: f64) -> impl Iterator<Item = Near> {
        self.snapper.get_or_init(|| Snapper::new(self.network.clone())).near(point, metres)
    }

    /// The roads that such a vehicle could be on, the nearest first.
    pub fn drivable(&self, point: Point, kind: &VehicleType) -> impl Iterator<Item = Near> {
        let main = self.main_part(kind);
        self.near(point, ON_THE_MAP).filter(|near| main.get(near.road as usize) == Some(&true))
    }

    /// Where such a vehicle would stop for a point.
    pub fn kerb(&self, point: Point, kind: &VehicleType) -> Option<u32> {
        let near = self.drivable(point, kind).next()?;
        let road = self.map().road(near.road);
        Some(if near.share < 0.5 { road.from } else { road.to })
    }

    pub fn geocoder(&self) -> &Geocoder {
        self.geocoder.get_or_init(|| Geocoder::new(self.map()))
    }
}
