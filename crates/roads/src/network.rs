use crate::{CLOSED, Cost, FREE, Map, NEVER, Slowdowns, VehicleType, partition, turns};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const MOST_REGIONS: usize = 1000;
const U_TURN: Cost = 30_000;

/// A map's graph, numbered so that each region's vertices and moves lie together.
pub struct Network {
    map: Map,
    pub(crate) regions: Vec<Region>,
    pub(crate) node_of: Vec<u32>,
    pub(crate) region_of: Vec<u16>,
    /// Where each vertex's moves begin, and where the last one's end.
    first_move: Vec<u32>,
    pub(crate) moves: Vec<Move>,
    /// The head of each move again, close together for searches.
    pub(crate) heads: Vec<u32>,
    at_node: Vec<u32>,
    after_road: Vec<u32>,
}

/// An arc of the graph: along one road.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub head: u32,
    pub road: u32,
    pub banned: u8,
    pub is_u_turn: bool,
}

pub(crate) struct Region {
    /// The first of them are its entries, which moves from other regions lead to.
    pub vertices: Range<u32>,
    pub entries: u32,
    pub moves: Range<usize>,
    /// The entries of other regions that its moves lead to, in order.
    pub exits: Vec<u32>,
    /// Those that its moves are on, in order.
    pub sections: Vec<u32>,
}

/// Where a route begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// Standing at a node, free to leave by any road.
    Node(u32),
    /// At the end of a road, having come along it.
    Road(u32),
}

impl Network {
    /// It has fewer regions than are asked for if it has fewer nodes.
    pub fn new(map: Map, regions: Option<usize>) -> Self {
        let given = map.regions.iter().max().map(|&last| last as usize + 1);
        // Larger regions slow the search round a route's ends, and smaller ones the search between them.
        let count = regions.or(given).unwrap_or((map.node_count().isqrt() * 2 / 5).clamp(4, 256));
        let count = count.min(map.node_count()).clamp(1, MOST_REGIONS);
        let (node_regions, turns) = (partition::regions(&map, count), turns::of(&map));
        let region = |vertex: u32| node_regions[turns.node_of[vertex as usize] as usize];
        let mut is_entry = vec![false; turns.node_of.len()];
        for (tail, moves) in (0..).zip(&turns.moves) {
            moves
                .iter()
                .filter(|it| region(it.head) != region(tail))
                .for_each(|it| is_entry[it.head as usize] = true);
        }
        let mut order = Vec::from_iter(0..turns.node_of.len() as u32);
        order.sort_by_key(|&old| (region(old), !is_entry[old as usize], turns.node_of[old as usize]));
        let mut renamed = vec![0; order.len()];
        (0..).zip(&order).for_each(|(new, &old)| renamed[old as usize] = new);

        let (mut moves, mut first_move) = (Vec::new(), vec![0]);
        for &old in &order {
            moves.extend(
                turns.moves[old as usize].iter().map(|&it| Move { head: renamed[it.head as usize], ..it }),
            );
            first_move.push(moves.len() as u32);
        }
        let describe = |number: u32| {
            let [start, end] = [number, number + 1].map(|it| order.partition_point(|&old| region(old) < it));
            let (vertices, own) =
                (start as u32..end as u32, first_move[start] as usize..first_move[end] as usize);
            Region {
                entries: order[start..end].partition_point(|&old| is_entry[old as usize]) as u32,
                exits: sorted(
                    moves[own.clone()].iter().map(|it| it.head).filter(|head| !vertices.contains(head)),
                ),
                sections: sorted(moves[own.clone()].iter().map(|it| map.road(it.road).section)),
                vertices,
                moves: own,
            }
        };
        Self {
            regions: (0..count as u32).map(describe).collect(),
            node_of: order.iter().map(|&old| turns.node_of[old as usize]).collect(),
            region_of: order.iter().map(|&old| region(old) as u16).collect(),
            heads: moves.iter().map(|it| it.head).collect(),
            at_node: renamed[..map.node_count()].to_vec(),
            after_road: turns.after.iter().map(|&old| renamed[old as usize]).collect(),
            first_move,
            moves,
            map,
        }
    }

    pub fn map(&self) -> &Map {
        &self.map
    }

    pub fn region_count(&self) -> usize {
        self.regions.len()
    }

    /// How many ways into regions there are, in all.
    pub fn entry_count(&self) -> usize {
        self.regions.iter().map(|region| region.entries as usize).sum()
    }

    pub fn node_at(&self, origin: Origin) -> u32 {
        self.node_of[self.vertex(origin) as usize]
    }

    /// What it costs to follow some roads. `None` if that is not allowed, or they do not join up.
    pub fn cost_along(
        &self,
        vehicle: &VehicleType,
        slowdowns: &Slowdowns,
        from: Origin,
        roads: &[u32],
    ) -> Option<Cost> {
        let follow = |(vertex, cost): (u32, Cost), road: &u32| {
            let taken = self.moves[self.moves_from(vertex)].iter().find(|it| it.road == *road)?;
            Some((taken.head, cost.checked_add(self.cost(taken, vehicle, slowdowns)?)?))
        };
        roads.iter().try_fold((self.vertex(from), 0), follow).map(|(_, cost)| cost)
    }

    pub(crate) fn vertex(&self, origin: Origin) -> u32 {
        match origin {
            Origin::Node(node) => self.at_node[node as usize],
            Origin::Road(road) => self.after_road[road as usize],
        }
    }

    #[inline]
    pub(crate) fn moves_from(&self, vertex: u32) -> Range<usize> {
        self.first_move[vertex as usize] as usize..self.first_move[vertex as usize + 1] as usize
    }

    pub(crate) fn costs(
        &self,
        moves: Range<usize>,
        vehicle: &VehicleType,
        slowdowns: &Slowdowns,
    ) -> Vec<Cost> {
        self.moves[moves].iter().map(|it| self.cost(it, vehicle, slowdowns).unwrap_or(NEVER)).collect()
    }

    fn cost(&self, taken: &Move, vehicle: &VehicleType, slowdowns: &Slowdowns) -> Option<Cost> {
        let road = self.map.road(taken.road);
        let free = road.cost(vehicle).filter(|_| taken.banned & vehicle.mode == 0)?;
        let percent = match slowdowns.of(road.section) {
            CLOSED if road.is_way_in => return None,
            // Whoever is in a closed section can leave it.
            CLOSED => FREE,
            percent => percent,
        };
        Some(free * Cost::from(percent) / Cost::from(FREE) + if taken.is_u_turn { U_TURN } else { 0 })
    }
}

fn sorted(numbers: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
