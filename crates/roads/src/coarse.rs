//! The paper's summary map: the roads between regions, and a virtual link from every node to each that leaves its region.
//! The paper does not say what a link costs. Here it is the distance as the crow flies, or 1 without coordinates.

use crate::router::Goal;
use crate::search::Search;
use crate::{Corridor, Cost, Link, NEVER, Network, Origin, Step};

/// For each region, the guesses from each entry to each exit.
pub struct Summary(Vec<Vec<Cost>>);

fn guesses<'a>(network: &'a Network, from: u32, to: &'a [u32]) -> impl Iterator<Item = Cost> + 'a {
    let point = |vertex: u32| network.map().point(network.node_of[vertex as usize]);
    to.iter().map(move |&to| point(from).metres_to(point(to)) as Cost + 1)
}

impl Summary {
    pub fn of(network: &Network) -> Self {
        let tables = network.regions.iter().map(|region| {
            let entries = region.vertices.start..region.vertices.start + region.entries;
            entries.flat_map(|entry| guesses(network, entry, &region.exits)).collect()
        });
        Self(tables.collect())
    }

    /// The corridor and its way-points, from a search that has been started.
    pub fn corridor(
        &self,
        network: &Network,
        search: &mut Search,
        from: u32,
        to: u32,
    ) -> Option<(Corridor, Vec<u32>)> {
        let target = network.vertex(Origin::Node(to));
        let region_of = |vertex: u32| network.region_of[vertex as usize];
        let (mut least, mut last) = (NEVER, None);
        while let Some((vertex, cost)) = search.settle().filter(|&(_, cost)| cost < least) {
            let number = usize::from(region_of(vertex));
            let region = &network.regions[number];
            if region_of(vertex) == region_of(target) {
                let whole = cost + guesses(network, vertex, &[target]).sum::<Cost>();
                if whole < least {
                    (least, last) = (whole, Some(vertex));
                }
            } else if vertex == from {
                search.offer_across(
                    (vertex, cost),
                    &region.exits,
                    &Vec::from_iter(guesses(network, from, &region.exits)),
                );
            } else {
                let row = (vertex - region.vertices.start) as usize * region.exits.len();
                search.offer_across((vertex, cost), &region.exits, &self.0[number][row..]);
            }
        }
        let starts = Vec::from_iter(search.path_to(last?).iter().map(|&(tail, _)| tail).chain(last));
        let goals = starts[1..].iter().map(|&exit| Goal::Exit(exit)).chain([Goal::Node(to)]);
        let links = starts
            .iter()
            .zip(goals)
            .map(|(&from, to)| Step::Virtual(Link { region: region_of(from), from, to }));
        Some((links.collect(), starts[1..].to_vec()))
    }
}
