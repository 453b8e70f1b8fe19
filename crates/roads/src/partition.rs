//! Regions of about one size with few roads between them, by Schild and Sommer's inertial flow: line the nodes up,
//! and find the least cut between the two ends of the line.

use crate::Map;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

/// The share of the nodes, on each side of the even split, that the cut may move over.
const LEEWAY: f64 = 0.15;
const OUTSIDE: u32 = u32::MAX;

struct Cutter<'a> {
    map: &'a Map,
    neighbours: Vec<Vec<u32>>,
    /// Scratch: a number for each node of the part at hand.
    marks: Vec<u32>,
}

/// Each node's region. No region is empty, so `count` is at most the number of nodes.
pub fn regions(map: &Map, count: usize) -> Vec<u32> {
    if map.regions.iter().max().is_some_and(|&last| last as usize + 1 == count) {
        return map.regions.clone();
    }
    let mut neighbours = vec![Vec::new(); map.node_count()];
    for (from, to) in map.roads.iter().flat_map(|road| [(road.from, road.to), (road.to, road.from)]) {
        neighbours[from as usize].push(to);
    }
    for list in &mut neighbours {
        list.sort_unstable();
        list.dedup();
    }
    let mut cutter = Cutter { map, neighbours, marks: vec![OUTSIDE; map.node_count()] };
    let (mut regions, mut next) = (vec![0; map.node_count()], 0);
    let mut parts = vec![(Vec::from_iter(0..map.node_count() as u32), count)];
    while let Some((nodes, count)) = parts.pop() {
        if count <= 1 {
            nodes.iter().for_each(|&node| regions[node as usize] = next);
            next += 1;
            continue;
        }
        let [left, right] = cutter.halve(&nodes, (count / 2) as f64 / count as f64);
        let fair = (count as f64 * left.len() as f64 / nodes.len() as f64).round() as usize;
        let on_left = fair.clamp(count.saturating_sub(right.len()).max(1), left.len().min(count - 1));
        parts.extend([(right, count - on_left), (left, on_left)]);
    }
    regions
}

impl Cutter<'_> {
    fn halve(&mut self, nodes: &[u32], share: f64) -> [Vec<u32>; 2] {
        let cuts = self.lines(nodes).into_iter().map(|line| self.cut(&line, share));
        cuts.min_by_key(|(size, _)| *size).map(|(_, halves)| halves).unwrap_or_default()
    }

    /// Along four compass directions, or without coordinates, away from nodes at the part's far ends.
    fn lines(&mut self, nodes: &[u32]) -> Vec<Vec<u32>> {
        if self.map.points.is_empty() {
            let first = self.outwards(nodes, nodes[0]);
            let second = self.outwards(nodes, first[first.len() - 1]);
            let starts = [second[second.len() - 1], second[second.len() / 2], first[first.len() / 2]];
            return starts.iter().map(|&start| self.outwards(nodes, start)).chain([second.clone()]).collect();
        }
        let along = |[east, north]: [f64; 2]| {
            let place = |node: u32| self.map.point(node).lon * east + self.map.point(node).lat * north;
            let mut line = nodes.to_vec();
            line.sort_by(|&a, &b| place(a).total_cmp(&place(b)));
            line
        };
        Vec::from([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]].map(along))
    }

    /// Breadth first. What cannot be reached comes in the middle, where it costs nothing to cut.
    fn outwards(&mut self, nodes: &[u32], start: u32) -> Vec<u32> {
        nodes.iter().for_each(|&node| self.marks[node as usize] = 0);
        let mut pieces = Vec::new();
        for start in [start].into_iter().chain(nodes.iter().copied()) {
            let mut take = |node: u32| std::mem::replace(&mut self.marks[node as usize], OUTSIDE) != OUTSIDE;
            let (mut piece, mut done) = (Vec::from_iter(take(start).then_some(start)), 0);
            while let Some(&node) = piece.get(done) {
                piece.extend(self.neighbours[node as usize].iter().filter(|&&next| take(next)));
                done += 1;
            }
            pieces.extend((done > 0).then_some(piece));
        }
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
        let (near, far) = pieces[0].split_at(pieces[0].len() / 2);
        [near, &pieces[1..].concat(), far].concat()
    }

    fn cut(&mut self, line: &[u32], share: f64) -> (u32, [Vec<u32>; 2]) {
        let at = |share: f64| ((line.len() as f64 * share) as usize).clamp(1, line.len() - 1);
        let (first, end) = (at(share - LEEWAY), at(share + LEEWAY));
        // Each end of the line is one vertex.
        let vertex = |place: usize| (place.clamp(first - 1, end) + 1 - first) as u32;
        line.iter().enumerate().for_each(|(place, &node)| self.marks[node as usize] = vertex(place));
        let (source, sink) = (NodeIndex::new(0), NodeIndex::from(vertex(end)));
        let mut graph = DiGraph::<(), u32>::default();
        (0..=sink.index()).for_each(|_| _ = graph.add_node(()));
        for &node in line {
            let from = self.marks[node as usize];
            let heads = self.neighbours[node as usize].iter().map(|&next| self.marks[next as usize]);
            heads
                .filter(|&to| to != OUTSIDE && to != from)
                .for_each(|to| _ = graph.add_edge(from.into(), to.into(), 1));
        }
        line.iter().for_each(|&node| self.marks[node as usize] = OUTSIDE);
        let (size, flows) = petgraph::algo::dinics(&graph, source, sink);
        let (mut is_left, mut open) = (vec![false; graph.node_count()], vec![source]);
        while let Some(reached) = open.pop() {
            if !std::mem::replace(&mut is_left[reached.index()], true) {
                let edges = |direction, flow| {
                    let flows = &flows;
                    graph
                        .edges_directed(reached, direction)
                        .filter(move |edge| flows[edge.id().index()] == flow)
                };
                open.extend(
                    edges(Outgoing, 0)
                        .map(|edge| edge.target())
                        .chain(edges(Incoming, 1).map(|edge| edge.source())),
                );
            }
        }
        let mut halves = [Vec::new(), Vec::new()];
        line.iter()
            .enumerate()
            .for_each(|(place, &node)| halves[usize::from(!is_left[vertex(place) as usize])].push(node));
        (size, halves)
    }
}
