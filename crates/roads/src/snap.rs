//! From points to roads.

use crate::{NEVER, Network, Point, Slowdowns, VehicleType};
use petgraph::graph::DiGraph;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Line};
use std::sync::Arc;

pub struct Snapper {
    network: Arc<Network>,
    centre: Point,
    roads: RTree<GeomWithData<Line<[f64; 2]>, u32>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Near {
    pub road: u32,
    pub metres: f64,
    /// The share of the road that lies before the point.
    pub share: f64,
}

impl Snapper {
    pub fn new(network: Arc<Network>) -> Self {
        let map = network.map();
        let centre = map.bounds().map(|bounds| bounds.centre()).unwrap_or_default();
        let line = |road: u32| {
            let [start, end] = map.line(road).map(|point| point.offset_from(centre));
            // The tree cannot measure the distance to a line of no length.
            GeomWithData::new(
                Line::new(start, if start == end { [end[0] + 0.01, end[1]] } else { end }),
                road,
            )
        };
        Self { roads: RTree::bulk_load((0..map.roads().len() as u32).map(line).collect()), centre, network }
    }

    /// The roads within some metres, the nearest first.
    pub fn near(&self, point: Point, metres: f64) -> impl Iterator<Item = Near> {
        let roads = self.roads.nearest_neighbor_iter(point.offset_from(self.centre)).map(move |found| {
            let (metres, share) = point.beside(self.network.map().line(found.data));
            Near { road: found.data, metres, share }
        });
        roads.take_while(move |near| near.metres <= metres)
    }
}

impl Network {
    /// For each road, whether it is in the largest part of the map in which a vehicle can get from anywhere to anywhere.
    pub fn main_part(&self, vehicle: &VehicleType) -> Vec<bool> {
        let costs = self.costs(0..self.moves.len(), vehicle, &Slowdowns::default());
        let open = || {
            let moves = (0..self.node_of.len() as u32)
                .flat_map(|tail| self.moves_from(tail).map(move |it| (tail, it)));
            moves.filter(|&(_, taken)| costs[taken] != NEVER)
        };
        let graph = DiGraph::<(), ()>::from_edges(open().map(|(tail, taken)| (tail, self.heads[taken])));
        let mut is_in = vec![false; self.node_of.len()];
        let largest = petgraph::algo::kosaraju_scc(&graph).into_iter().max_by_key(Vec::len);
        largest.iter().flatten().for_each(|vertex| is_in[vertex.index()] = true);
        let mut roads = vec![false; self.map().roads().len()];
        for (_, taken) in
            open().filter(|&(tail, taken)| is_in[tail as usize] && is_in[self.heads[taken] as usize])
        {
            roads[self.moves[taken].road as usize] = true;
        }
        roads
    }
}
