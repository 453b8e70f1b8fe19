use crate::support::*;
use crate::town::town;
use petgraph::graph::DiGraph;

#[test]
fn costs_are_printed_in_order_and_bad_lines_named() {
    let town = town();
    town.write("pairs", "\u{feff}# from the depot\r\n1 6\r\n6,4\n\n1 7\n3 3\n1 6\n");
    for flags in
        ["--regions 1", "--regions 3", "--regions 100", "--method central", "--regions 4 --workers 2"]
    {
        let out = town.fleet(&format!("route --map town.gr --pairs pairs {flags}")).ends_with(0).out;
        assert_eq!(out, "1 6 240\n6 4 200\n1 7 unreachable\n3 3 0\n1 6 240\n", "{flags}");
    }
    town.write("pairs", "1 9\n1 2\n1\n");
    let outcome = town.fleet("route --map town.gr --pairs pairs").ends_with(2);
    assert_eq!(outcome.out, "1 2 70\n");
    has(&outcome.err, "line 1: the map's roads have no node `9`");
    has(&outcome.err, "line 3: expected `FROM TO`");
    town.write("pairs", "");
    assert_eq!(town.fleet("route --map town.gr --pairs pairs").ends_with(0).out, "");
}

#[test]
fn the_type_of_vehicle_matters() {
    let folder = Folder::new();
    folder.write("pairs", "83 1518\n");
    let cost = |flags: &str| {
        let out = folder.fleet(&format!("route --map city --pairs pairs {flags}")).ends_with(0).out;
        out.trim().rsplit(' ').next().unwrap().parse::<u64>().unwrap()
    };
    let costs = ["", "--type truck", "--type cart --define cart:like=car,kmh=10"].map(cost);
    assert!(costs.is_sorted_by(|a, b| a < b), "{costs:?}");
}

#[test]
fn the_benchmark_gives_the_papers_rows_and_a_fourth() {
    let out = Folder::new().fleet("bench --map city --pairs 50 --time 50ms").ends_with(0).out;
    let cells = |name: &str| {
        Vec::from_iter(
            out.lines().find(|line| line.starts_with(&format!("| {name} |"))).unwrap().split(" | "),
        )
    };
    assert_eq!(cells("Exact")[6..], ["0.0%", "0.0% |"]);
    assert_eq!(cells("Central, 1")[6..], ["0.0%", "0.0% |"]);
    assert_ne!(cells("Coarse")[6], "0.0%");
}

#[test]
#[ignore = "it needs the folder that PAMPERO_DATA names, and `.ci/run` runs it"]
fn costs_in_rome_are_dijkstras_across_two_workers() {
    let (folder, rome) =
        (Folder::new(), format!("{}/roads/rome99.gr", std::env::var("PAMPERO_DATA").unwrap()));
    let text = std::fs::read_to_string(&rome).unwrap();
    let arcs = text.lines().filter_map(|line| line.strip_prefix("a ")).map(|arc| {
        let numbers = Vec::from_iter(arc.split_whitespace().map(|it| it.parse::<u32>().unwrap()));
        (numbers[0], numbers[1], numbers[2])
    });
    let graph = DiGraph::<(), u32>::from_edges(arcs);
    let (mut pairs, mut expected) = (String::new(), String::new());
    for from in (1..=3353_u32).step_by(67) {
        let costs = petgraph::algo::dijkstra(&graph, from.into(), None, |arc| *arc.weight());
        for to in (from % 83 + 1..=3353).step_by(83) {
            pairs += &format!("{from} {to}\n");
            expected += &format!("{from} {to} {}\n", costs[&petgraph::graph::NodeIndex::from(to)]);
        }
    }
    folder.write("pairs", pairs);
    assert_eq!(
        folder.fleet(&format!("route --map {rome} --regions 16 --pairs pairs --workers 2")).ends_with(0).out,
        expected
    );
}
