#![allow(clippy::unwrap_used)]

mod dimacs;
mod exactness;
mod osm;
mod pbf;
mod places;

use pampero_roads::*;
use std::sync::Arc;

fn open(name: &str, content: impl AsRef<[u8]>) -> Result<Map, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    Map::open(path.to_str().unwrap()).map_err(|why| why.to_string())
}

fn vehicle(name: &str) -> VehicleType {
    name.parse().unwrap()
}

/// A router and its deciders, as a topology has them.
struct Planner {
    network: Arc<Network>,
    router: Router,
    deciders: Vec<Decider>,
    /// How many links it has unpacked.
    links: usize,
}

impl Planner {
    fn new(network: &Arc<Network>, method: Method) -> Self {
        let deciders =
            (0..network.region_count()).map(|region| Decider::new(network.clone(), region)).collect();
        Self { network: network.clone(), router: Router::new(network.clone(), method), deciders, links: 0 }
    }

    fn build_tables(
        &mut self,
        vehicle: &VehicleType,
        slowdowns: &Slowdowns,
        mut is_wanted: impl FnMut() -> bool,
    ) {
        for decider in self.deciders.iter_mut().filter(|_| is_wanted()) {
            self.router.set_table(decider.table(vehicle, slowdowns).unwrap().0.clone());
        }
    }

    /// Those that could be unpacked. Each is checked to be a way that is allowed, at the cost that it claims.
    fn routes(
        &mut self,
        vehicle: &VehicleType,
        slowdowns: &Slowdowns,
        from: Origin,
        to: u32,
        count: usize,
    ) -> Vec<Piece> {
        let mut routes = Vec::new();
        'corridors: for corridor in self.router.corridors(vehicle, from, to, count) {
            let mut route = Piece::default();
            for step in corridor {
                let piece = match step {
                    Step::Known(piece) => Some(piece),
                    Step::Virtual(link) => {
                        self.links += 1;
                        self.deciders[usize::from(link.region)].unpack(
                            vehicle,
                            self.router.slowdowns_in(link.region),
                            &link,
                        )
                    }
                };
                let Some(piece) = piece else { continue 'corridors };
                route.cost += piece.cost;
                route.roads.extend(piece.roads);
            }
            assert_eq!(self.network.cost_along(vehicle, slowdowns, from, &route.roads), Some(route.cost));
            assert_eq!(self.network.node_at(route.roads.last().map_or(from, |&road| Origin::Road(road))), to);
            routes.push(route);
        }
        routes
    }
}
