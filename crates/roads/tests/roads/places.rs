use super::pbf::Pbf;
use super::*;

fn village() -> Map {
    let mut pbf = Pbf::default();
    [(1, [0, 0]), (2, [2, 0]), (3, [4, 0]), (4, [0, 9]), (5, [2, 9]), (6, [3, 1])]
        .into_iter()
        .for_each(|(id, at)| pbf.node(id, at, ""));
    pbf.node(7, [1, 1], "addr:street=Rue de l'Église|addr:housenumber=12 bis;14");
    pbf.way(1, &[1, 2], "highway=residential|name=Rue de l'Église");
    pbf.way(2, &[2, 3], "highway=residential|maxweight=5");
    pbf.way(3, &[4, 5], "highway=residential|oneway=yes");
    pbf.way(4, &[6, 6], "building=yes|addr:street=5th Avenue|addr:housenumber=2");
    open("map.pbf", pbf.bytes()).unwrap()
}

#[test]
fn addresses_are_found_as_people_write_them() {
    let geocoder = Geocoder::new(&village());
    let find = |text| geocoder.find(text).map_or_else(|why| why, |point| point.to_string());
    for text in ["12bis rue de l eglise", "Rue de l'Église, 14", " 12 BIS Rue de l’Eglise", "0.001, 0.001"]
    {
        assert_eq!(find(text), "0.00100,0.00100");
    }
    assert_eq!(
        [find("2 5th Avenue"), find("5th avenue 2"), find("rue de l'eglise")],
        ["0.00100,0.00300", "0.00100,0.00300", "0.00000,0.00200"]
    );
    assert_eq!(find("3 5th Avenue"), "the map has no number 3 in 5th Avenue; it has 2");
    assert_eq!(
        find("14 rue de leglize"),
        "the map has no address `14 rue de leglize`; did you mean Rue de l'Église?"
    );
    assert_eq!(
        [find(""), find("91,0")],
        ["the map has no address ``", "`91,0` is not a latitude and a longitude"]
    );
}

#[test]
fn an_address_that_two_towns_have_needs_its_town() {
    let mut pbf = Pbf::default();
    for (first, east, town) in [(1, 0, "Vaduz"), (11, 50, "Schaan")] {
        pbf.node(first, [east, 0], "");
        pbf.node(first + 1, [east, 2], &format!("addr:street=Kirchweg|addr:housenumber=1|addr:city={town}"));
        pbf.node(
            first + 2,
            [east, 3],
            &format!("addr:street=Kirchweg|addr:housenumber=2{east}|addr:city={town}"),
        );
        pbf.way(first, &[first, first + 1], "highway=residential|name=Kirchweg");
    }
    let geocoder = Geocoder::new(&open("map.pbf", pbf.bytes()).unwrap());
    let find = |text| geocoder.find(text).map_or_else(|why| why, |point| point.to_string());
    assert_eq!(find("Kirchweg 1, 9494 Schaan, Liechtenstein"), "0.00200,0.05000");
    assert_eq!(find("Kirchweg, Vaduz"), "0.00300,0.00000");
    assert_eq!(find("Kirchweg 20, Liechtenstein"), "0.00300,0.00000");
    assert!(find("Kirchweg 20, Schaan").ends_with("only elsewhere, such as in Vaduz"));
    assert!(find("Kirchweg 1").contains("any of 0.00200,0.00000; 0.00200,0.05000: add its town"));
    assert!(find("Kirchweg").contains("could be at any of"));
}

#[test]
fn the_main_part_is_where_a_type_can_get_to_and_from() {
    let network = Arc::new(Network::new(village(), None));
    assert_eq!(network.main_part(&vehicle("car")), [true, true, true, true, false]);
    assert_eq!(network.main_part(&vehicle("truck")), [true, true, false, false, false]);
    let snapper = Snapper::new(network);
    let near = Vec::from_iter(
        snapper
            .near(Point { lat: 0.0089, lon: 0.0005 }, 150.0)
            .map(|it| (it.road, it.metres.round(), (it.share * 100.0).round())),
    );
    assert_eq!(near, [(4, 11.0, 25.0)]);
}

#[test]
fn a_type_is_defined_from_another_or_refused_with_the_reason() {
    let tanker = vehicle("Tanker:like=truck,kmh=70,seats=1");
    assert_eq!((tanker.name.as_str(), tanker.kmh, tanker.seats), ("tanker", 70.0, 1));
    for (text, why) in [
        ("tanker", "like=truck"),
        ("van:kmh=0", "from 0.1"),
        ("van:colour=1", "`colour`"),
        ("van:kmh", "KEY=VALUE"),
    ] {
        assert!(text.parse::<VehicleType>().unwrap_err().contains(why), "{text}");
    }
}
