use crate::support::*;
use crate::town::*;
use serde_json::{Value, json};

const SERVE: &str = "serve --map town.gr --gps gps.csv --stops stops.csv --replay --poll 200ms --corridors 1";

#[test]
fn a_closure_reroutes_the_vehicle_and_the_active_sensors_follow() {
    let town = town();
    let sensors = [
        sensor("north", "InductionLoop", &between(2, 3), "speed: 40"),
        sensor("south", "InductionLoop", &between(4, 5), "speed: 40"),
        sensor("south-camera", "Camera", &between(4, 5), "level: 0"),
        sensor("weather", "WeatherStation", &between(4, 5), "rain: 0"),
        sensor("weather-broken", "WeatherStation", &between(2, 3), r#"rain: "\'wet\'""#),
        sensor("weather-elsewhere", "WeatherStation", &at(8), "rain: 0"),
    ];
    town.write("sensors.ttl", sensors.concat());
    let (mut process, page) = town.serve(&format!("{SERVE} --sensors sensors.ttl"));
    let nimbus = process.says("PAMPERO_NIMBUS=");
    let are_running = |expected: [&str; 2]| {
        until("the source manager agrees", || {
            let sources = town.pampero(&format!("sources list --json --nimbus {nimbus}")).json();
            let read = sources
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["readers"] != 0)
                .map(|it| it["iri"].as_str().unwrap());
            let read = read.filter(|id| !id.contains("stream") && !id.contains("weather"));
            read.eq(expected.into_iter().filter(|it| !it.is_empty())).then_some(())
        });
    };
    page.shows_route("t1", NORTH);
    page.shows_each("sensors", "id", json!(["urn:north"]));
    page.shows_problem("urn:weather-broken", "unreadable", "its rain, `wet`, is not a number");
    are_running(["urn:north", ""]);

    let closed = page.post("api/closures", place(&between(2, 3)));
    assert_eq!(closed["vehicles"], json!(["t1"]));
    page.shows_route("t1", SOUTH);
    page.shows_each("vehicles", "reason", json!(["closure"]));
    page.shows_each("sensors", "id", json!(["urn:south", "urn:south-camera", "urn:weather"]));
    are_running(["urn:south", "urn:south-camera"]);

    page.post("api/closures", place(&between(4, 5)));
    page.shows_problem("t1", "unreachable", "no open road leads to the stop depot");
    page.shows_each("sensors", "id", json!([]));
    assert_eq!(page.ask(&format!("api/closures/{}", closed["section"]), &["-XDELETE"]).0, 200);
    page.shows_route("t1", NORTH);
    page.shows_each("sensors", "id", json!(["urn:north"]));
}

#[test]
fn bad_input_is_reported_and_the_vehicle_is_followed_to_its_stops() {
    let town = town();
    town.write(
        "stops.csv",
        format!(
            "vehicle;address\nt1;{}\nt1;1 Nowhere Lane\nt1;{}\nt2;one;too many\n;{}\n",
            at(7),
            at(6),
            at(2)
        ),
    );
    let (_process, page) = town.serve(SERVE);
    page.shows_route("t1", NORTH);
    for row in [format!("t1,999,{}", at(5)), "t1,1001,30.3,-97.7".to_owned(), "t1,1002,north,0".to_owned()] {
        town.append("gps.csv", &row);
    }
    page.shows_problem("t1", "out of order", "1 s older");
    page.shows_problem("t1", "off the map", "30.30000,-97.70000");
    page.shows_problem("t1", "bad fix", "`north`");
    page.shows_problem("t1", "bad stop", "no address `1 Nowhere Lane`");
    page.shows_problem("t1", "unreachable", "over 150 m from any road for a van");
    page.shows_problem("the list of stops", "unreadable", "row 4: it has 3 values");
    town.append("gps.csv", "t1,1003,0,0,0");
    page.shows_problem(town.path("gps.csv").to_str().unwrap(), "unreadable", "line 6: ");
    page.shows_each("vehicles", "version", json!([1]));

    town.append("gps.csv", "t1,1004,\"0,0");
    (1060..1063).for_each(|time| town.append("gps.csv", &format!("t1,{time},{}", between(1, 4))));
    page.shows_route("t1", &[4, 5, 6]);
    page.shows_each("vehicles", "reason", json!(["strayed"]));
    let route = &page.get("routes.geojson")["features"][0];
    assert_eq!(
        route["geometry"],
        json!({"type": "LineString", "coordinates": [[0.005, -0.007], [0.015, -0.007], [0.02, 0.0]]})
    );
    assert_eq!(route["properties"]["cost"], 200);

    page.post("api/stops", json!({"vehicle": "t1", "address": at(3)}));
    page.shows_route("t1", &[4, 5, 6, 3]);
    town.append("gps.csv", &format!("t1,1200,{}", at(6)));
    page.shows_route("t1", &[6, 3]);
    town.write("stops.csv", "vehicle;address\n");
    town.append("gps.csv", &format!("t1,1300,{}", at(3)));
    page.shows_each("vehicles", "stops", json!([[]]));
    town.write("stops.csv", format!("vehicle;address\n;{}\n", at(2)));
    page.shows_problem("the list of stops", "unreadable", "row 1: its vehicle is empty");

    let refusal = |path, body: Value| page.ask(path, &["--json", &body.to_string()]);
    assert_eq!(
        refusal("api/closures", place("9,9")),
        (422, "there is no road within 150 m of 9,9".to_owned())
    );
    assert_eq!(
        refusal("api/stops", json!({"vehicle": "t9", "address": at(3)})).1,
        "no vehicle `t9` has been heard of"
    );
    for header in ["Host: evil.example", "Origin: http://evil.example", "Sec-Fetch-Site: cross-site"] {
        assert_eq!(page.ask("api/state", &["-H", header]).0, 403);
    }
}

#[test]
fn a_problem_from_before_the_console_had_started_is_shown() {
    let town = town();
    town.append("gps.csv", "t1,1001,north,0");
    let (_process, page) = town.serve(SERVE);
    page.shows_problem("t1", "bad fix", "`north`");
}

#[test]
fn what_could_never_work_is_refused_at_the_start() {
    let town = town();
    town.write("bare.gr", "p sp 2 1\na 1 2 3\n");
    town.write("wrong.csv", "who,where\n");
    town.write("bad.ttl", "<urn:a> a .");
    for (arguments, why) in [
        ("", "give a map"),
        ("--map bare.gr", "has no coordinates"),
        ("--map town.gr --gps none.csv", "none.csv"),
        ("--map town.gr --stops wrong.csv", "it has no vehicle, but only who, where"),
        ("--map town.gr --stops postgres://me:secret@127.0.0.1/db", "--stops-password"),
        ("--map town.gr --type tram", "`tram` is not one of car, van, truck, bus"),
        ("--map town.gr --sensors bad.ttl", "bad.ttl"),
    ] {
        has(&town.fleet(&format!("serve --port 0 {arguments}")).ends_with(2).err, why);
    }
}
