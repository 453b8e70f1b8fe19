use super::pbf::Pbf;
use super::*;
use fastrand::Rng;
use std::collections::{BTreeSet, HashSet};

const STREET: &str = "highway=residential";

/// The seconds that a road of 111 m takes forwards and backwards, for a car, a truck and a bus.
fn seconds(tags: &str) -> [[Option<Cost>; 2]; 3] {
    let mut pbf = Pbf::default();
    [(1, [0, 0]), (2, [1, 0]), (3, [5, 5])].into_iter().for_each(|(id, place)| pbf.node(id, place, ""));
    pbf.way(1, &[1, 2], tags);
    pbf.way(2, &[3, 2], STREET);
    let map = open("map.pbf", pbf.bytes()).unwrap();
    let road = |ends| map.roads().iter().find(|road| [road.from, road.to].map(|it| map.id(it)) == ends);
    ["car", "truck", "bus"]
        .map(|kind| [[1, 2], [2, 1]].map(|ends| Some((road(ends)?.cost(&vehicle(kind))? + 500) / 1000)))
}

#[test]
fn tags_decide_who_may_drive_where_and_how_fast() {
    let (both, none, forwards, backwards) = ([Some(13); 2], [None; 2], [Some(13), None], [None, Some(13)]);
    for (tags, expected) in [
        ("", [both; 3]),
        ("oneway=yes", [forwards; 3]),
        ("oneway=-1", [backwards; 3]),
        ("junction=roundabout", [forwards; 3]),
        ("junction=roundabout|oneway=no", [both; 3]),
        ("oneway=yes|oneway:psv=no", [forwards, forwards, both]),
        ("maxspeed=10 mph", [[Some(25); 2]; 3]),
        ("maxspeed=200", [[Some(3); 2], [Some(5); 2], [Some(4); 2]]),
        ("maxspeed=FR:urban|maxspeed:backward=20", [[Some(8), Some(20)]; 3]),
        ("maxspeed=0", [both; 3]),
        ("maxspeed=signals", [both; 3]),
        ("access=private", [none; 3]),
        ("access=no|bus=yes", [none, none, both]),
        ("motor_vehicle=destination|hgv=no", [both, none, both]),
        ("maxweight=16", [both, none, both]),
        ("maxweight=7500 kg", [both, none, none]),
        ("maxheight=3,5", [both, none, both]),
        ("maxheight=10'2\"", [both, none, none]),
        ("maxheight=default", [both; 3]),
        ("area=yes", [none; 3]),
    ] {
        assert_eq!(seconds(&format!("{STREET}|{tags}")), expected, "{tags}");
    }
    assert_eq!(seconds("highway=motorway")[0], [Some(4), None]);
    assert_eq!(seconds("highway=footway|access=yes"), [none; 3]);
    assert_eq!(seconds("highway=pedestrian|psv=yes"), [none, none, [Some(40); 2]]);
}

/// Nodes `10 × row + column`, from 11. The way between two neighbours is `100 × lesser + greater`.
fn grid(side: i64, node_tags: impl Fn(i64) -> &'static str) -> Pbf {
    let mut pbf = Pbf::default();
    for (row, column) in (1..=side).flat_map(|row| (1..=side).map(move |column| (row, column))) {
        let id = 10 * row + column;
        pbf.node(id, [column, row], node_tags(id));
        for next in [(column < side).then_some(id + 1), (row < side).then_some(id + 10)].into_iter().flatten()
        {
            pbf.way(way(&[id, next]), &[id, next], &format!("{STREET}|maxspeed={}", 30 + (id * next) % 7));
        }
    }
    pbf
}

fn way(ends: &[i64]) -> i64 {
    100 * ends[0].min(ends[1]) + ends[0].max(ends[1])
}

fn restrict(pbf: &mut Pbf, nodes: &[i64], tags: &str) {
    pbf.restriction(
        &Vec::from_iter(nodes.windows(2).map(way)),
        if nodes.len() == 3 { nodes[1] } else { 0 },
        tags,
    );
}

fn drives(pbf: &Pbf, kind: &str, nodes: &[i64]) -> bool {
    let network = Network::new(open("map.pbf", pbf.bytes()).unwrap(), Some(2));
    let map = network.map();
    let road = |ends: &[i64]| {
        map.roads().iter().position(|it| [map.id(it.from), map.id(it.to)] == ends).unwrap() as u32
    };
    let (from, roads) =
        (Origin::Node(map.node(nodes[0]).unwrap()), Vec::from_iter(nodes.windows(2).map(road)));
    network.cost_along(&vehicle(kind), &Slowdowns::default(), from, &roads).is_some()
}

#[test]
fn restrictions_and_barriers_bind_the_vehicles_that_they_name() {
    let mut pbf = grid(4, |id| if id == 43 { "barrier=bollard|bus=yes" } else { "" });
    restrict(&mut pbf, &[11, 12, 22], "restriction=no_left_turn|except=bicycle;psv");
    restrict(&mut pbf, &[21, 22, 23], "restriction:hgv=only_straight_on");
    restrict(&mut pbf, &[13, 14, 24, 23], "restriction=no_u_turn");
    restrict(&mut pbf, &[31, 32, 31], "restriction=no_u_turn");
    for (nodes, expected) in [
        (&[11, 12, 22][..], [false, false, true]),
        (&[13, 12, 22], [true; 3]),
        (&[22, 12, 11], [true; 3]),
        (&[21, 22, 32], [true, false, true]),
        (&[21, 22, 23], [true; 3]),
        (&[13, 14, 24, 23], [false; 3]),
        (&[13, 14, 24, 34], [true; 3]),
        (&[14, 24, 23], [true; 3]),
        (&[31, 32, 31], [false; 3]),
        (&[42, 43, 44], [false, false, true]),
        (&[42, 43, 42], [true; 3]),
    ] {
        assert_eq!(["car", "truck", "bus"].map(|kind| drives(&pbf, kind, nodes)), expected, "{nodes:?}");
    }
}

/// Dijkstra's algorithm over the last four nodes that a car has been at.
fn least_cost(map: &Map, bans: &[Vec<i64>], from: i64, to: i64) -> Option<Cost> {
    let (mut open, mut seen) = (BTreeSet::from([(0, vec![from])]), HashSet::new());
    while let Some((cost, past)) = open.pop_first() {
        if past[past.len() - 1] == to {
            return Some(cost);
        } else if seen.insert(past.clone()) {
            for road in map.roads().iter().filter(|road| map.id(road.from) == past[past.len() - 1]) {
                let path = [&past[..], &[map.id(road.to)]].concat();
                let u_turn =
                    if path.len() > 2 && path[path.len() - 3] == map.id(road.to) { 30_000 } else { 0 };
                if !bans.iter().any(|ban| path.ends_with(ban)) {
                    open.insert((
                        cost + road.cost(&vehicle("car")).unwrap() + u_turn,
                        path[path.len().saturating_sub(4)..].to_vec(),
                    ));
                }
            }
        }
    }
    None
}

#[test]
fn routes_are_the_shortest_that_break_no_restriction() {
    let mut detours = 0;
    for seed in 0..25 {
        let (mut random, mut pbf, mut bans) = (Rng::with_seed(seed), grid(5, |_| ""), Vec::new());
        let is_node = |id: &i64| (1..=5).contains(&(id / 10)) && (1..=5).contains(&(id % 10));
        let nodes = Vec::from_iter((11..=55).filter(is_node));
        while bans.len() < 70 {
            let mut path = vec![nodes[random.usize(..25)]];
            (0..random.usize(2..5)).for_each(|at| path.push(path[at] + [1, -1, 10, -10][random.usize(..4)]));
            if path.iter().all(is_node) && BTreeSet::from_iter(&path).len() == path.len() {
                restrict(&mut pbf, &path, "restriction=no_entry");
                bans.push(path);
            }
        }
        let network = Arc::new(Network::new(open("map.pbf", pbf.bytes()).unwrap(), Some(random.usize(2..9))));
        let (mut planner, map, car, free) =
            (Planner::new(&network, Method::Exact), network.map(), vehicle("car"), Slowdowns::default());
        planner.build_tables(&car, &free, || true);
        for [from, to] in (0..10).map(|_| [(); 2].map(|()| nodes[random.usize(..25)])) {
            let routes =
                planner.routes(&car, &free, Origin::Node(map.node(from).unwrap()), map.node(to).unwrap(), 1);
            let expected = least_cost(map, &bans, from, to);
            assert_eq!(routes.first().map(|route| route.cost), expected, "seed {seed}: {from} to {to}");
            detours += usize::from(expected != least_cost(map, &[], from, to));
        }
    }
    assert!(detours > 50, "{detours}");
}

#[test]
fn a_closed_section_can_be_left_and_not_entered() {
    let mut pbf = Pbf::default();
    (1..=4).for_each(|id| pbf.node(id, [id, 0], ""));
    pbf.way(1, &[1, 2, 3], STREET);
    pbf.way(2, &[3, 4], STREET);
    let network = Arc::new(Network::new(open("map.pbf", pbf.bytes()).unwrap(), Some(1)));
    let (mut planner, closed) =
        (Planner::new(&network, Method::Exact), Slowdowns::new(&[(0, CLOSED)].into()));
    planner.router.set_slowdowns(&closed);
    let mut count = |from, to| planner.routes(&vehicle("car"), &closed, from, to, 1).len();
    assert_eq!([count(Origin::Road(0), 3), count(Origin::Node(0), 3), count(Origin::Node(3), 1)], [1, 0, 0]);
}

#[test]
fn an_extract_may_lack_nodes_but_not_be_cut_short() {
    let mut pbf = grid(2, |_| "");
    pbf.way(9, &[11, 99, 98, 12, 21], STREET);
    restrict(&mut pbf, &[11, 12, 77], "restriction=no_left_turn");
    let (bytes, map) = (pbf.bytes(), open("map.pbf", pbf.bytes()).unwrap());
    assert_eq!((map.node_count(), map.roads().len()), (4, 10));
    assert!(map.warnings()[0].starts_with("1 turn restriction"));
    for length in 0..bytes.len() {
        assert!(open("map.pbf", &bytes[..length]).is_err(), "{length}");
    }
}
