//! The bookkeeping of Dijkstra's algorithm, kept from one search to the next.

use crate::{Cost, NEVER};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The vertex before, and the move from it.
pub type Arrival = (u32, u32);

/// In the place of a move: across a whole region.
pub const ACROSS: u32 = u32::MAX;
const START: Arrival = (u32::MAX, 0);

pub struct Search {
    costs: Vec<Cost>,
    arrivals: Vec<Arrival>,
    touched: Vec<u32>,
    /// The cost above the vertex, so that one comparison orders them.
    open: BinaryHeap<Reverse<u128>>,
}

impl Search {
    pub fn new(vertices: usize) -> Self {
        Self {
            costs: vec![NEVER; vertices],
            arrivals: vec![START; vertices],
            touched: Vec::new(),
            open: BinaryHeap::new(),
        }
    }

    pub fn start(&mut self, from: impl IntoIterator<Item = u32>, avoiding: &[u32]) {
        self.touched.drain(..).for_each(|vertex| self.costs[vertex as usize] = NEVER);
        self.open.clear();
        from.into_iter().for_each(|vertex| self.offer(vertex, 0, START));
        // Nothing improves on that, so they are never opened.
        avoiding.iter().for_each(|&vertex| self.costs[vertex as usize] = 0);
        self.touched.extend(avoiding);
    }

    #[inline(always)]
    pub fn offer(&mut self, vertex: u32, cost: Cost, arrival: Arrival) {
        let best = &mut self.costs[vertex as usize];
        if cost < *best {
            if std::mem::replace(best, cost) == NEVER {
                self.touched.push(vertex);
            }
            self.arrivals[vertex as usize] = arrival;
            self.open.push(Reverse(u128::from(cost) << 32 | u128::from(vertex)));
        }
    }

    /// Offers the heads of a vertex's moves, of which `first` is the first.
    #[inline]
    pub fn offer_moves(&mut self, (vertex, cost): (u32, Cost), first: usize, heads: &[u32], costs: &[Cost]) {
        for ((number, &head), &more) in (first as u32..).zip(heads).zip(costs) {
            self.offer(head, cost.saturating_add(more), (vertex, number));
        }
    }

    /// Offers a region's exits.
    #[inline]
    pub fn offer_across(&mut self, (vertex, cost): (u32, Cost), exits: &[u32], costs: &[Cost]) {
        for (&exit, &more) in exits.iter().zip(costs) {
            self.offer(exit, cost.saturating_add(more), (vertex, ACROSS));
        }
    }

    /// The nearest vertex that is not settled yet.
    #[inline]
    pub fn settle(&mut self) -> Option<(u32, Cost)> {
        loop {
            let Reverse(entry) = self.open.pop()?;
            let (vertex, cost) = (entry as u32, (entry >> 32) as Cost);
            if cost == self.costs[vertex as usize] {
                return Some((vertex, cost));
            }
        }
    }

    pub fn cost(&self, vertex: u32) -> Cost {
        self.costs[vertex as usize]
    }

    /// How each vertex was reached, if it was.
    pub fn tree(&self) -> Vec<Arrival> {
        self.arrivals
            .iter()
            .zip(&self.costs)
            .map(|(&it, &cost)| if cost == NEVER { START } else { it })
            .collect()
    }

    pub fn path_to(&self, vertex: u32) -> Vec<Arrival> {
        path_in(&self.arrivals, vertex)
    }
}

/// In the order of travel. It is empty for the start, and for a vertex that was not reached.
pub fn path_in(tree: &[Arrival], vertex: u32) -> Vec<Arrival> {
    let back = std::iter::successors(tree.get(vertex as usize), |(before, _)| tree.get(*before as usize));
    let mut path = Vec::from_iter(back.copied().filter(|&arrival| arrival != START));
    path.reverse();
    path
}
