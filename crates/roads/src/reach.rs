//! Costs between one node and all the others.

use crate::search::Search;
use crate::{Cost, NEVER, Network, Origin, Slowdowns, VehicleType};
use std::sync::Arc;

pub struct Surveyor {
    network: Arc<Network>,
    /// For each vertex, the tail and number of each move that leads to it.
    arriving: Vec<Vec<(u32, u32)>>,
    search: Search,
}

pub struct Reach {
    network: Arc<Network>,
    /// For each node.
    outwards: Vec<Cost>,
    /// For each vertex.
    inwards: Vec<Cost>,
}

impl Surveyor {
    pub fn new(network: Arc<Network>) -> Self {
        let mut arriving = vec![Vec::new(); network.node_of.len()];
        for tail in 0..arriving.len() as u32 {
            network
                .moves_from(tail)
                .for_each(|it| arriving[network.heads[it] as usize].push((tail, it as u32)));
        }
        Self { search: Search::new(arriving.len()), arriving, network }
    }

    pub fn round(&mut self, node: u32, vehicle: &VehicleType, slowdowns: &Slowdowns) -> Reach {
        let (network, search) = (&*self.network, &mut self.search);
        let (costs, vertices) =
            (network.costs(0..network.moves.len(), vehicle, slowdowns), 0..network.node_of.len() as u32);
        let mut outwards = vec![NEVER; network.map().node_count()];
        search.start([network.vertex(Origin::Node(node))], &[]);
        while let Some((vertex, cost)) = search.settle() {
            let (least, moves) =
                (&mut outwards[network.node_of[vertex as usize] as usize], network.moves_from(vertex));
            *least = cost.min(*least);
            search.offer_moves((vertex, cost), moves.start, &network.heads[moves.clone()], &costs[moves]);
        }
        search.start(vertices.clone().filter(|&vertex| network.node_of[vertex as usize] == node), &[]);
        while let Some((vertex, cost)) = search.settle() {
            for &(tail, taken) in &self.arriving[vertex as usize] {
                search.offer(tail, cost.saturating_add(costs[taken as usize]), (vertex, taken));
            }
        }
        Reach {
            network: self.network.clone(),
            outwards,
            inwards: vertices.map(|it| search.cost(it)).collect(),
        }
    }
}

impl Reach {
    pub fn to(&self, node: u32) -> Option<Cost> {
        Some(self.outwards[node as usize]).filter(|&cost| cost != NEVER)
    }

    pub fn from(&self, origin: Origin) -> Option<Cost> {
        Some(self.inwards[self.network.vertex(origin) as usize]).filter(|&cost| cost != NEVER)
    }
}
