//! Splits a topology's executors into shares.
//!
//! Each component is spread evenly, since that is what its parallelism is for. That leaves a choice
//! of where its odd executors go. Those of components with a heavy edge between them go together,
//! as long as the shares stay level.

use pampero_store::{Home, Share};
use pampero_topology::{DEAD_LETTERS, Graph, Grouping, Layout, Resources, TaskRange};
use std::collections::HashMap;

struct Edge {
    from: usize,
    to: usize,
    tuples: f64,
    /// Whether all of a sender's tuples stay in its worker if any reader is there.
    prefers_local: bool,
}

/// `emitted` is each component's count so far. Without counts, every edge weighs the same.
fn edges(graph: &Graph, emitted: &[u64]) -> Vec<Edge> {
    let positions: HashMap<&str, usize> =
        graph.components.iter().zip(0..).map(|(it, at)| (it.name.as_str(), at)).collect();
    let mut edges = Vec::new();
    for (to, reader) in graph.components.iter().enumerate() {
        for input in reader.inputs.iter().filter(|input| input.stream != DEAD_LETTERS) {
            let Some(&from) = positions.get(input.component.as_str()) else { continue };
            let copies = if input.grouping == Grouping::All { reader.tasks } else { 1 };
            let tuples = emitted.get(from).map_or(1, |&count| count.max(1)) as f64 * f64::from(copies);
            edges.push(Edge { from, to, tuples, prefers_local: input.grouping == Grouping::LocalOrShuffle });
        }
    }
    edges
}

/// How much of the topology one executor of each component is: by its scarcer resource, and a
/// little for being there at all.
fn weights(graph: &Graph) -> Vec<f64> {
    let total = |amount: fn(&Resources) -> u64| {
        graph
            .components
            .iter()
            .map(|it| amount(&it.resources) as f64 * f64::from(it.executors))
            .sum::<f64>()
            .max(1.0)
    };
    let (millicores, memory) = (total(|it| it.millicores), total(|it| it.memory_mib));
    let weigh = |it: Resources| (it.millicores as f64 / millicores).max(it.memory_mib as f64 / memory);
    graph.components.iter().map(|it| weigh(it.resources) + 0.25 / f64::from(graph.executors())).collect()
}

/// Joins components along the heaviest edges first, until a group would outweigh a level share.
/// Returns the groups, heaviest first.
fn group(mut edges: Vec<Edge>, odd: &[usize], weights: &[f64], shares: usize) -> Vec<Vec<usize>> {
    let members = || (0..odd.len()).filter(|&component| odd[component] > 0);
    let level = members().map(|at| odd[at] as f64 * weights[at]).sum::<f64>() / shares as f64;
    let most = level + members().map(|at| weights[at]).fold(f64::MAX, f64::min) * 0.51;
    let mut group_of: Vec<usize> = (0..odd.len()).collect();
    let mut groups: Vec<(f64, Vec<usize>)> =
        (0..odd.len()).map(|at| (weights[at], Vec::from_iter((odd[at] > 0).then_some(at)))).collect();
    let gain = |edge: &Edge| edge.tuples * if edge.prefers_local { 2.0 } else { 1.0 };
    edges.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    for edge in edges.iter().filter(|edge| odd[edge.from] > 0 && odd[edge.to] > 0) {
        let (kept, joining) = (group_of[edge.from], group_of[edge.to]);
        if kept != joining && groups[kept].0 + groups[joining].0 <= most {
            let (weight, members) = std::mem::take(&mut groups[joining]);
            members.iter().for_each(|&member| group_of[member] = kept);
            groups[kept].0 += weight;
            groups[kept].1.extend(members);
        }
    }
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    groups.into_iter().map(|(_, members)| members).filter(|members| !members.is_empty()).collect()
}

/// As many shares as the graph has workers, or executors if those are fewer. None is empty.
pub fn partition(graph: &Graph, emitted: &[u64]) -> Vec<Share> {
    let (layout, count) = (Layout::of(graph), graph.workers.min(graph.executors()) as usize);
    let (mut shares, mut left_over) = (vec![Vec::<TaskRange>::new(); count], Vec::new());
    let mut executors = layout.executors();
    for component in &graph.components {
        let (own, rest) = executors.split_at(component.executors as usize);
        let (even, odd) = own.split_at(own.len() / count * count);
        even.iter().zip((0..count).cycle()).for_each(|(&executor, share)| shares[share].push(executor));
        left_over.push(odd);
        executors = rest;
    }
    let (odd, weights) = (Vec::from_iter(left_over.iter().map(|it| it.len())), weights(graph));
    let (mut loads, mut lightest) = (vec![0.0f64; count], Vec::from_iter(0..count));
    for members in group(edges(graph, emitted), &odd, &weights, count) {
        lightest.sort_by(|&a, &b| loads[a].total_cmp(&loads[b]));
        for component in members {
            for (&executor, &share) in left_over[component].iter().zip(&lightest) {
                shares[share].push(executor);
                loads[share] += weights[component];
            }
        }
    }
    while let Some(empty) = shares.iter().position(Vec::is_empty) {
        let spare = shares.iter_mut().max_by_key(|share| share.len()).and_then(Vec::pop);
        shares[empty].extend(spare);
    }
    let needs =
        |executor: &TaskRange| layout.component_of(executor.first).map(|at| graph.components[at].resources);
    let finish = |mut executors: Vec<TaskRange>| {
        executors.sort_by_key(|executor| executor.first);
        Share { home: Home::Nowhere, epoch: 1, needs: executors.iter().filter_map(needs).sum(), executors }
    };
    shares.into_iter().map(finish).collect()
}

/// About how many of the tuples cross from one share to another.
pub fn crossing(graph: &Graph, emitted: &[u64], shares: &[Share]) -> f64 {
    let layout = Layout::of(graph);
    // For each component, the part of its tasks that each share has.
    let mut parts = vec![HashMap::<usize, f64>::new(); graph.components.len()];
    for (index, executor) in
        shares.iter().enumerate().flat_map(|(at, it)| it.executors.iter().map(move |it| (at, it)))
    {
        if let Some(at) = layout.component_of(executor.first) {
            *parts[at].entry(index).or_default() +=
                executor.count() as f64 / f64::from(graph.components[at].tasks);
        }
    }
    let crosses = |edge: &Edge| {
        let stays = |(share, senders): (&usize, &f64)| {
            parts[edge.to]
                .get(share)
                .map_or(0.0, |readers| senders * if edge.prefers_local { 1.0 } else { *readers })
        };
        edge.tuples * (1.0 - parts[edge.from].iter().map(stays).sum::<f64>())
    };
    edges(graph, emitted).iter().map(crosses).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_topology::{Component, Input, Kind};

    /// Each component reads from the one before, and is its executors and their millicores.
    fn chain(workers: u32, components: &[(u32, u64)]) -> Graph {
        let component = |(at, &(executors, millicores)): (usize, &(u32, u64))| {
            let from = |source: usize| Input::new(source.to_string(), "s", Grouping::Shuffle);
            Component {
                executors,
                tasks: executors,
                inputs: at.checked_sub(1).map(from).into_iter().collect(),
                resources: Resources { millicores, memory_mib: 0 },
                ..Component::new(at.to_string(), Kind::Bolt)
            }
        };
        Graph {
            workers,
            components: components.iter().enumerate().map(component).collect(),
            ..Graph::new("t")
        }
    }

    fn tasks(graph: &Graph, emitted: &[u64]) -> Vec<Vec<u32>> {
        partition(graph, emitted).iter().map(|it| it.executors.iter().map(|it| it.first).collect()).collect()
    }

    #[test]
    fn a_chain_is_cut_at_its_lightest_edges() {
        let graph = chain(2, &[(1, 0); 4]);
        assert_eq!(tasks(&graph, &[]), [[1, 2], [3, 4]]);
        let emitted = [10, 1000, 10, 0];
        assert_eq!(tasks(&graph, &emitted), [[2, 3], [1, 4]]);
        let cost = |counts| crossing(&graph, &emitted, &partition(&graph, counts));
        assert_eq!((cost(&[]), cost(&emitted)), (1000.0, 20.0));
    }

    #[test]
    fn a_costly_executor_gets_a_worker_to_itself() {
        let graph = chain(2, &[(1, 100), (1, 4000), (1, 100), (1, 100)]);
        assert_eq!(tasks(&graph, &[]), [vec![2], vec![1, 3, 4]]);
        assert_eq!(partition(&graph, &[])[1].needs.millicores, 300);
    }

    #[test]
    fn every_executor_is_in_one_share_and_each_component_is_spread() {
        for seed in 0..2000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let sizes = Vec::from_iter((0..rng.usize(1..9)).map(|_| (rng.u32(1..8), rng.u64(..3) * 500)));
            let graph = chain(rng.u32(1..9), &sizes);
            let (shares, layout) = (tasks(&graph, &[rng.u64(..99), rng.u64(..99), 50]), Layout::of(&graph));
            let mut all = shares.concat();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(1..=graph.tasks()), "seed {seed}");
            assert_eq!(shares.len(), graph.workers.min(graph.executors()) as usize, "seed {seed}");
            for (share, component) in
                shares.iter().flat_map(|share| (0..sizes.len()).map(move |at| (share, at)))
            {
                let here = share.iter().filter(|&&task| layout.component_of(task) == Some(component)).count();
                assert!(
                    !share.is_empty() && here <= (sizes[component].0 as usize).div_ceil(shares.len()),
                    "seed {seed}"
                );
            }
        }
    }
}
