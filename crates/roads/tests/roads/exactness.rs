use super::*;
use fastrand::Rng;
use petgraph::graph::DiGraph;
use std::collections::BTreeMap;

/// With loops, parallel roads, weights of 0, and nodes that nothing leads to.
fn tangle(random: &mut Rng) -> Map {
    let nodes = random.u32(1..80);
    let arcs = Vec::from_iter((0..random.u32(0..nodes * 4)).map(|_| {
        let from = random.u32(0..nodes);
        let to = if random.u8(..8) == 0 {
            random.u32(0..nodes)
        } else {
            (from + nodes * 4 - 3 + random.u32(0..7)) % nodes
        };
        format!("a {} {} {}\n", from + 1, to + 1, random.u32(0..4) * random.u32(0..500))
    }));
    open("tangle.gr", format!("p sp {nodes} {}\n{}", arcs.len(), arcs.concat())).unwrap()
}

fn change(percents: &mut BTreeMap<u32, u16>, map: &Map, random: &mut Rng) {
    for _ in 0..random.usize(..=map.roads().len().min(12)) {
        let section = map.roads()[random.usize(..map.roads().len())].section;
        percents.insert(section, [FREE, CLOSED, 150, random.u16(100..2000)][random.usize(..4)]);
    }
}

/// By petgraph, for a map that has no turns.
fn dijkstra(map: &Map, vehicle: &VehicleType, percents: &BTreeMap<u32, u16>, from: u32) -> Vec<Option<Cost>> {
    let mut graph = DiGraph::<(), Cost>::default();
    (0..map.node_count()).for_each(|_| _ = graph.add_node(()));
    for road in map.roads() {
        let percent = percents.get(&road.section).copied().unwrap_or(FREE);
        if let Some(cost) = road.cost(vehicle).filter(|_| percent != CLOSED) {
            graph.add_edge(road.from.into(), road.to.into(), cost * Cost::from(percent) / 100);
        }
    }
    let costs = petgraph::algo::dijkstra(&graph, from.into(), None, |edge| *edge.weight());
    graph.node_indices().map(|node| costs.get(&node).copied()).collect()
}

/// Returns how many links were unpacked, and how many pairs had no route.
fn compare(map: Map, regions: usize, rounds: usize, random: &mut Rng) -> (usize, usize) {
    let network = Arc::new(Network::new(map, Some(regions)));
    let (map, mut percents, mut unreachable) = (network.map(), BTreeMap::new(), 0);
    let mut planners =
        [Method::Exact, Method::Central, Method::Coarse].map(|method| Planner::new(&network, method));
    let mut surveyor = Surveyor::new(network.clone());
    for round in 0..rounds {
        change(&mut percents, map, random);
        let (slowdowns, kind) = (Slowdowns::new(&percents), vehicle(["car", "truck"][random.usize(..2)]));
        planners.iter_mut().for_each(|planner| planner.router.set_slowdowns(&slowdowns));
        // In every other round some tables are late.
        planners[0].build_tables(&kind, &slowdowns, || round % 2 == 0 || random.bool());
        let from = random.u32(..map.node_count() as u32);
        let expected = dijkstra(map, &kind, &percents, from);
        for to in (0..12).map(|_| random.u32(..map.node_count() as u32)) {
            let [exact, central, coarse] =
                planners.each_mut().map(|it| it.routes(&kind, &slowdowns, Origin::Node(from), to, 3));
            let least = expected[to as usize];
            assert_eq!([&exact, &central].map(|routes| routes.first().map(|it| it.cost)), [least; 2]);
            assert!(
                exact.is_sorted_by_key(|it| it.cost) && exact.windows(2).all(|it| it[0].roads != it[1].roads)
            );
            assert!(coarse.iter().all(|route| Some(route.cost) >= least));
            assert_eq!(surveyor.round(from, &kind, &slowdowns).to(to), least);
            assert_eq!(surveyor.round(to, &kind, &slowdowns).from(Origin::Node(from)), least);
            unreachable += usize::from(least.is_none());
        }
    }
    (planners[0].links, unreachable)
}

#[test]
fn costs_are_dijkstras_on_any_graph_as_weights_change() {
    let (mut links, mut unreachable) = (0, 0);
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let found = compare(tangle(random), random.usize(1..20), 6, random);
        (links, unreachable) = (links + found.0, unreachable + found.1);
    }
    assert!(links > 5000 && unreachable > 1000, "{links} {unreachable}");
}

#[test]
fn costs_are_dijkstras_on_the_generated_maps_as_weights_change() {
    for (name, regions, rounds) in [("city", 16, 20), ("city:400", 400, 4), ("random", 4, 2)] {
        let (links, _) = compare(Map::open(name).unwrap(), regions, rounds, &mut Rng::with_seed(1));
        assert!(links > 10, "{name}: {links}");
    }
}

#[test]
fn a_change_rebuilds_only_the_tables_of_its_own_regions() {
    let network = Arc::new(Network::new(Map::open("city").unwrap(), Some(16)));
    let (mut planner, car) = (Planner::new(&network, Method::Exact), vehicle("car"));
    let mut rebuilt = |slowdowns| {
        planner.deciders.iter_mut().filter_map(|it| it.table(&car, &slowdowns)).filter(|it| it.1).count()
    };
    assert_eq!(rebuilt(Slowdowns::default()), 16);
    assert_eq!(rebuilt(Slowdowns::default()), 0);
    assert_eq!(rebuilt(Slowdowns::new(&[(0, 300)].into())), 1);
}

#[test]
fn regions_are_cut_where_few_roads_cross() {
    // Between sixteen districts run 24 borders of two streets each, in both directions.
    assert!(Network::new(Map::open("city").unwrap(), Some(16)).entry_count() <= 110);
    let paper = Network::new(Map::open("random").unwrap(), None);
    assert_eq!(
        (paper.map().node_count(), paper.map().roads().len(), paper.region_count()),
        (10_000, 80_000, 4)
    );
}

#[test]
fn slowdowns_give_back_what_they_were_made_from() {
    let mut random = Rng::with_seed(1);
    for _ in 0..200 {
        let percents = BTreeMap::from_iter(
            (0..random.u8(..20)).map(|_| (random.u32(..24), [150, 200, CLOSED][random.usize(..3)])),
        );
        let slowdowns = Slowdowns::new(&percents);
        assert_eq!(BTreeMap::from_iter(slowdowns.iter()), percents);
        assert!(
            (0..30).all(|section| slowdowns.of(section) == percents.get(&section).copied().unwrap_or(FREE))
        );
    }
}

#[test]
#[ignore = "it needs the folder that PAMPERO_DATA names, and `.ci/run` runs it"]
fn costs_are_dijkstras_on_real_maps_as_weights_change() {
    let real = |name| Map::open(&format!("{}/roads/{name}", std::env::var("PAMPERO_DATA").unwrap())).unwrap();
    let random = &mut Rng::with_seed(1);
    for regions in [2, 7, 64] {
        assert!(regions == 2 || compare(real("rome99.gr"), regions, 20, random).0 > 100);
        // It has turns, so the peer is Dijkstra's algorithm on the graph that has them.
        let network = Arc::new(Network::new(real("monaco.osm.pbf"), Some(regions)));
        let (map, mut percents, mut found) = (network.map(), BTreeMap::new(), 0);
        let mut planners = [Method::Exact, Method::Central].map(|method| Planner::new(&network, method));
        for kind in VehicleType::built_in().iter().cycle().take(12) {
            change(&mut percents, map, random);
            let slowdowns = Slowdowns::new(&percents);
            planners.iter_mut().for_each(|planner| planner.router.set_slowdowns(&slowdowns));
            planners[0].build_tables(kind, &slowdowns, || true);
            for _ in 0..40 {
                let (from, to) = (
                    Origin::Road(random.u32(..map.roads().len() as u32)),
                    random.u32(..map.node_count() as u32),
                );
                let [exact, central] = planners
                    .each_mut()
                    .map(|it| it.routes(kind, &slowdowns, from, to, 1).first().map(|it| it.cost));
                assert_eq!(exact, central);
                found += usize::from(exact.is_some());
            }
        }
        assert!(found > 150, "{found}");
    }
}
