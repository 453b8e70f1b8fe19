use crate::coarse::Summary;
use crate::search::{ACROSS, Search};
use crate::{Cost, Network, Origin, Slowdowns, Table, VehicleType};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Through the regions' tables.
    Exact,
    /// The paper's: through a summary map that knows no costs.
    Coarse,
    /// Dijkstra's algorithm on the whole map.
    Central,
}

/// A route in outline.
pub type Corridor = Vec<Step>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    Known(Piece),
    Virtual(Link),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub cost: Cost,
    pub roads: Vec<u32>,
}

/// A way through one region, which that region's decider turns into roads.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub region: u16,
    pub(crate) from: u32,
    pub(crate) to: Goal,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Goal {
    Exit(u32),
    Node(u32),
}

/// Finds corridors. A region whose table is missing or out of date is searched in full, so a late table costs time
/// and never exactness.
pub struct Router {
    network: Arc<Network>,
    summary: Option<Summary>,
    method: Method,
    /// Each region's, with their version.
    slowdowns: Vec<(Slowdowns, u64)>,
    metrics: HashMap<String, Metric>,
    search: Search,
}

struct Metric {
    costs: Vec<Cost>,
    /// The version that each region's costs are for.
    versions: Vec<Option<u64>>,
    tables: Vec<Option<Table>>,
}

impl Metric {
    fn new(network: &Network) -> Self {
        let regions = network.region_count();
        Self {
            costs: vec![0; network.moves.len()],
            versions: vec![None; regions],
            tables: vec![None; regions],
        }
    }
}

impl Router {
    pub fn new(network: Arc<Network>, method: Method) -> Self {
        Self {
            summary: (method == Method::Coarse).then(|| Summary::of(&network)),
            method,
            slowdowns: vec![(Slowdowns::default(), Slowdowns::default().version()); network.region_count()],
            metrics: HashMap::default(),
            search: Search::new(network.node_of.len()),
            network,
        }
    }

    pub fn set_slowdowns(&mut self, all: &Slowdowns) {
        let own = self.network.regions.iter().map(|region| all.within(&region.sections));
        self.slowdowns = own
            .map(|slowdowns| (slowdowns.version(), slowdowns))
            .map(|(version, it)| (it, version))
            .collect();
    }

    /// What to unpack a region's links with.
    pub fn slowdowns_in(&self, region: u16) -> &Slowdowns {
        &self.slowdowns[usize::from(region)].0
    }

    /// One that is not of this network is ignored.
    pub fn set_table(&mut self, table: Table) {
        let number = usize::from(table.region);
        let region = self.network.regions.get(number);
        if region.is_some_and(|it| it.entries as usize * it.exits.len() == table.cells.len()) {
            let metric =
                self.metrics.entry(table.vehicle.clone()).or_insert_with(|| Metric::new(&self.network));
            metric.tables[number] = Some(table);
        }
    }

    /// The best corridor to a node, and up to `count - 1` more. Each of those is the best that avoids the middle
    /// way-point of every earlier one.
    pub fn corridors(&mut self, vehicle: &VehicleType, from: Origin, to: u32, count: usize) -> Vec<Corridor> {
        let from = self.network.vertex(from);
        let (mut corridors, mut avoided) = (Vec::new(), Vec::new());
        while corridors.len() < count {
            self.search.start([from], &avoided);
            let found = match &self.summary {
                Some(summary) => summary.corridor(&self.network, &mut self.search, from, to),
                None => self.exact(vehicle, from, to),
            };
            let Some((corridor, way_points)) = found else { break };
            corridors.push(corridor);
            let Some(&middle) = way_points.get(way_points.len() / 2) else { break };
            avoided.push(middle);
        }
        corridors
    }

    fn exact(&mut self, vehicle: &VehicleType, from: u32, to: u32) -> Option<(Corridor, Vec<u32>)> {
        let (network, search) = (&*self.network, &mut self.search);
        let metric = self.metrics.entry(vehicle.name.clone()).or_insert_with(|| Metric::new(network));
        for ((region, (slowdowns, version)), priced) in
            network.regions.iter().zip(&self.slowdowns).zip(&mut metric.versions)
        {
            if priced.replace(*version) != Some(*version) {
                metric.costs[region.moves.clone()].copy_from_slice(&network.costs(
                    region.moves.clone(),
                    vehicle,
                    slowdowns,
                ));
            }
        }
        let current = metric.tables.iter().zip(&self.slowdowns);
        let mut tables = Vec::from_iter(
            current.map(|(table, (_, version))| table.as_ref().filter(|it| it.version == *version)),
        );
        for end in [from, network.vertex(Origin::Node(to))] {
            tables[usize::from(network.region_of[end as usize])] = None;
        }
        let has_tables = self.method == Method::Exact;
        loop {
            let (vertex, cost) = search.settle()?;
            if network.node_of[vertex as usize] == to {
                return Some(outline(network, search, &metric.costs, vertex));
            }
            let number = || usize::from(network.region_of[vertex as usize]);
            if has_tables && let Some(table) = tables[number()] {
                let region = &network.regions[number()];
                let row = (vertex - region.vertices.start) as usize * region.exits.len();
                search.offer_across((vertex, cost), &region.exits, &table.cells[row..]);
            } else {
                let moves = network.moves_from(vertex);
                search.offer_moves(
                    (vertex, cost),
                    moves.start,
                    &network.heads[moves.clone()],
                    &metric.costs[moves],
                );
            }
        }
    }
}

/// The corridor, and its way-points: where it enters regions, or all its inner vertices if it stays in one.
fn outline(network: &Network, search: &Search, costs: &[Cost], end: u32) -> (Corridor, Vec<u32>) {
    let (path, mut steps) = (search.path_to(end), Vec::new());
    let heads = path.iter().skip(1).map(|&(tail, _)| tail).chain([end]);
    for (&(tail, taken), head) in path.iter().zip(heads) {
        if taken == ACROSS {
            steps.push(Step::Virtual(Link {
                region: network.region_of[tail as usize],
                from: tail,
                to: Goal::Exit(head),
            }));
            continue;
        }
        if !matches!(steps.last(), Some(Step::Known(_))) {
            steps.push(Step::Known(Piece::default()));
        }
        if let Some(Step::Known(piece)) = steps.last_mut() {
            piece.cost += costs[taken as usize];
            piece.roads.push(network.moves[taken as usize].road);
        }
    }
    let region = |vertex: u32| network.region_of[vertex as usize];
    let mut way_points =
        Vec::from_iter(path.windows(2).filter(|it| region(it[0].0) != region(it[1].0)).map(|it| it[1].0));
    if way_points.is_empty() {
        way_points.extend(path.iter().skip(1).map(|&(tail, _)| tail));
    }
    (steps, way_points)
}
