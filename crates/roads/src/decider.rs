use crate::network::Region;
use crate::router::Goal;
use crate::search::{Arrival, Search, path_in};
use crate::{Cost, Link, Network, Piece, Slowdowns, VehicleType};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A region with a larger table has none, and is searched in full.
const MOST_CELLS: usize = 250_000;
/// How many arrivals are kept for each type of vehicle.
const MOST_KEPT: usize = 1 << 20;

/// The least cost from each entry of a region to each exit, by its own roads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub(crate) region: u16,
    pub(crate) vehicle: String,
    /// Of the region's slowdowns.
    pub(crate) version: u64,
    pub(crate) cells: Vec<Cost>,
}

/// Finds ways through one region. It numbers the region's vertices from 0, and then its exits.
pub struct Decider {
    network: Arc<Network>,
    number: u16,
    heads: Vec<u32>,
    search: Search,
    metrics: HashMap<String, Metric>,
}

#[derive(Default)]
struct Metric {
    version: Option<u64>,
    costs: Vec<Cost>,
    /// From the entries that have been asked for.
    trees: HashMap<u32, Vec<Arrival>>,
    table: Option<Table>,
}

fn local(region: &Region, vertex: u32) -> Option<u32> {
    match region.vertices.contains(&vertex) {
        true => Some(vertex - region.vertices.start),
        false => region.exits.binary_search(&vertex).ok().map(|exit| (region.vertices.len() + exit) as u32),
    }
}

impl Decider {
    pub fn new(network: Arc<Network>, number: usize) -> Self {
        let region = &network.regions[number];
        let heads =
            network.heads[region.moves.clone()].iter().filter_map(|&head| local(region, head)).collect();
        let search = Search::new(region.vertices.len() + region.exits.len());
        Self { network, number: number as u16, heads, search, metrics: HashMap::default() }
    }

    /// Brings the table up to date with the whole map's slowdowns, and says whether it has changed.
    pub fn table(&mut self, vehicle: &VehicleType, slowdowns: &Slowdowns) -> Option<(&Table, bool)> {
        let (network, number) = (self.network.clone(), self.number);
        let region = &network.regions[usize::from(number)];
        if region.entries as usize * region.exits.len() > MOST_CELLS {
            return None;
        }
        let slowdowns = slowdowns.within(&region.sections);
        let mut metric = self.take_metric(vehicle, &slowdowns);
        let is_new = metric.table.is_none();
        if is_new {
            let mut cells = Vec::new();
            for entry in 0..region.entries {
                self.explore(&metric.costs, entry, |_| false);
                let exits = region.vertices.len()..region.vertices.len() + region.exits.len();
                cells.extend(exits.map(|exit| self.search.cost(exit as u32)));
            }
            metric.table = Some(Table {
                region: number,
                vehicle: vehicle.name.clone(),
                version: slowdowns.version(),
                cells,
            });
        }
        Some((self.metrics.entry(vehicle.name.clone()).or_insert(metric).table.as_ref()?, is_new))
    }

    /// The roads that a link stands for, under the slowdowns that it was found with. Only a coarse link may have none.
    pub fn unpack(&mut self, vehicle: &VehicleType, slowdowns: &Slowdowns, link: &Link) -> Option<Piece> {
        let mut metric = self.take_metric(vehicle, slowdowns);
        let piece = self.path(&mut metric, link).map(|path| {
            let first = self.network.regions[usize::from(self.number)].moves.start;
            Piece {
                cost: path.iter().map(|&(_, taken)| metric.costs[taken as usize]).sum(),
                roads: path
                    .iter()
                    .map(|&(_, taken)| self.network.moves[first + taken as usize].road)
                    .collect(),
            }
        });
        self.metrics.insert(vehicle.name.clone(), metric);
        piece
    }

    fn path(&mut self, metric: &mut Metric, link: &Link) -> Option<Vec<Arrival>> {
        let network = self.network.clone();
        let region = &network.regions[usize::from(self.number)];
        let from = local(region, link.from)?;
        let nodes = &network.node_of[region.vertices.start as usize..region.vertices.end as usize];
        let end = match link.to {
            Goal::Node(node) => {
                self.explore(&metric.costs, from, |at| nodes.get(at as usize) == Some(&node))?
            }
            Goal::Exit(exit) if from >= region.entries => {
                let exit = local(region, exit)?;
                self.explore(&metric.costs, from, |at| at == exit)?
            }
            Goal::Exit(exit) => {
                if metric.trees.len() * nodes.len() > MOST_KEPT {
                    metric.trees.clear();
                }
                let tree = metric.trees.entry(from).or_insert_with(|| {
                    self.explore(&metric.costs, from, |_| false);
                    self.search.tree()
                });
                return Some(path_in(tree, local(region, exit)?)).filter(|path| !path.is_empty());
            }
        };
        Some(self.search.path_to(end))
    }

    fn take_metric(&mut self, vehicle: &VehicleType, slowdowns: &Slowdowns) -> Metric {
        let version = Some(slowdowns.version());
        self.metrics.remove(&vehicle.name).filter(|it| it.version == version).unwrap_or_else(|| {
            let moves = self.network.regions[usize::from(self.number)].moves.clone();
            Metric { version, costs: self.network.costs(moves, vehicle, slowdowns), ..Metric::default() }
        })
    }

    /// Returns the first goal that it settles.
    fn explore(&mut self, costs: &[Cost], from: u32, is_goal: impl Fn(u32) -> bool) -> Option<u32> {
        let region = &self.network.regions[usize::from(self.number)];
        self.search.start([from], &[]);
        loop {
            let (vertex, cost) = self.search.settle()?;
            if is_goal(vertex) {
                return Some(vertex);
            } else if (vertex as usize) < region.vertices.len() {
                let moves = self.network.moves_from(region.vertices.start + vertex);
                let moves = moves.start - region.moves.start..moves.end - region.moves.start;
                self.search.offer_moves(
                    (vertex, cost),
                    moves.start,
                    &self.heads[moves.clone()],
                    &costs[moves],
                );
            }
        }
    }
}
