use super::*;
use std::io::Write;

fn arcs(map: &Map) -> Vec<(i64, i64, Cost)> {
    map.roads()
        .iter()
        .map(|road| (map.id(road.from), map.id(road.to), road.cost(&vehicle("car")).unwrap()))
        .collect()
}

#[test]
fn a_graph_is_read_however_it_was_written() {
    let plain = "c a map\np sp 3 3\na 1 2 7\na 1 2 5\na 3 1 0\n";
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(plain.as_bytes()).unwrap();
    let forms = [
        plain.into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        b"\nc caf\xe9\n  p  sp\t3 4\n\na\t1 2 7 \nc between\na 2 2 9\na 1 2 5.0\na 3 1 0".into(),
        zipped.finish().unwrap(),
    ];
    for form in forms {
        let map = open("map.gr", form).unwrap();
        assert_eq!((arcs(&map), map.warnings()), (vec![(1, 2, 7), (1, 2, 5), (3, 1, 0)], &[][..]));
    }
    assert_eq!(arcs(&open("map.gr", "p sp 2 1\na 0 1 5000000000\n").unwrap()), [(0, 1, 5_000_000_000)]);
}

#[test]
fn a_bad_graph_is_refused_with_its_line() {
    for (content, why) in [
        ("", "no line `p sp NODES ARCS`"),
        ("a 1 2 3\n", "line 1: expected `p sp NODES ARCS`"),
        ("p sp 2 2\na 1 2 3\n", "it has 1 arcs, and its `p` line says 2"),
        ("p sp 2 1\na 1 3 3\n", "line 2: `3` is not one of its 2 nodes"),
        ("p sp 2 1\na 1 2 -3\n", "line 2: the weight `-3`"),
        ("p sp 2 1\na 1 2 2.5\n", "line 2: the weight `2.5`"),
        ("p sp 2 1\na 1 2\n", "line 2: expected `a FROM TO WEIGHT`"),
        ("c old\rp sp 2 1\ra 1 2 3\r", "carriage return alone"),
        ("p sp 99999999999 1\n", "50000000 nodes at most"),
        ("<?xml version='1.0'?><osm/>", "osmium cat"),
    ] {
        let error = open("map.gr", content).unwrap_err();
        assert!(error.contains(why) && error.contains("map.gr"), "{error}");
    }
}

#[test]
fn coordinates_are_taken_from_beside_it_if_they_are_whole() {
    let folder = tempfile::tempdir().unwrap();
    let with = |coordinates: &str| {
        std::fs::write(folder.path().join("USA-road-t.X.gr"), "p sp 2 1\na 1 2 3\n").unwrap();
        std::fs::write(folder.path().join("USA-road-d.X.co"), coordinates).unwrap();
        Map::open(folder.path().join("USA-road-t.X.gr").to_str().unwrap()).unwrap()
    };
    let map = with("p aux sp co 2\nv 1 -73500000 41000000\nv 2 -73500000 41001000\n");
    assert_eq!((map.point(0), map.road(0).metres.round()), (Point { lat: 41.0, lon: -73.5 }, 111.0));
    let map = with("v 1 -73500000 41000000\n");
    assert!(map.bounds().is_none() && map.warnings()[0].contains("it lacks node 2"));
}
