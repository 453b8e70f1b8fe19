use crate::support::*;
use crate::town::*;
use prost::encoding::{bytes, float, uint64};
use serde_json::json;
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::Command;

fn nested(tag: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &content.into(), &mut out);
    out
}

/// One vehicle, with no time of its own.
fn gtfs(time: u64, lat: f32, lon: f32) -> Vec<u8> {
    let (mut header, mut position) = (nested(1, "2.0"), Vec::new());
    uint64::encode(3, &time, &mut header);
    [(1, lat), (2, lon)].iter().for_each(|(tag, degrees)| float::encode(*tag, degrees, &mut position));
    let vehicle = [nested(2, position), nested(8, nested(1, "42"))].concat();
    [nested(1, header), nested(2, [nested(1, "entity"), nested(4, vehicle)].concat())].concat()
}

/// PostgreSQL refuses to run as root.
fn unprivileged(mut command: Command) -> Command {
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    command
}

#[test]
fn positions_come_from_a_gtfs_server_and_stops_from_postgresql() {
    let (town, [web_port, port]) = (town(), [free_port(), free_port()]);
    town.write("feed.pb", gtfs(1000, 0.0, 0.0));
    let _web =
        town.spawn(&mut town.command("python3", &format!("-m http.server --bind 127.0.0.1 {web_port}")));
    std::fs::set_permissions(town.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    town.spawn(&mut unprivileged(town.command("initdb", "-D pg -U postgres -A trust --no-locale --no-sync")))
        .ends_with(0);
    let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
    let (_process, page) = town.serve(&format!(
        "serve --map town.gr --replay --poll 200ms --gtfs http://127.0.0.1:{web_port}/feed.pb --stops {url}"
    ));
    page.shows_each("vehicles", "at", json!([[0.0, 0.0]]));
    page.shows_problem("the list of stops", "unreadable", "refused");

    let _server = town
        .spawn(
            unprivileged(town.command("postgres", &format!("-D pg -p {port} -h 127.0.0.1 -F")))
                .args(["-k", ""]),
        )
        .stopped_by_interrupt();
    let sql = |text: &str| {
        until(text, || {
            town.command("psql", &url).args(["-c", text]).output().unwrap().status.success().then_some(())
        })
    };
    sql(&format!(
        "CREATE TABLE stops (vehicle_id int, sequence int, lat numeric, lon float8); INSERT INTO stops VALUES (42, 2, {})",
        at(6)
    ));
    page.shows_route("42", NORTH);
    sql(&format!("INSERT INTO stops VALUES (42, 1, {})", at(4)));
    page.shows_route("42", SOUTH);

    town.write("feed.pb", "<html>Try later</html>");
    page.shows_problem("the GTFS feed", "unreadable", "not GTFS-realtime");
    town.write("feed.pb", gtfs(1100, -0.007, 0.005));
    page.shows_route("42", &[4, 5, 6]);
}

#[test]
#[ignore = "it needs the folder that PAMPERO_DATA names, and `.ci/run` runs it"]
fn real_feeds_of_other_cities_are_read_and_found_to_be_off_the_map() {
    let (folder, data) = (Folder::new(), std::env::var("PAMPERO_DATA").unwrap());
    let feeds = format!(
        "--gps {data}/gps/capmetro_2015-03-08.csv --gps-rate 100 --gtfs {data}/gps/bullrunner_vehicle_positions.pb"
    );
    let (_process, page) = folder.serve(&format!("serve --map {data}/roads/monaco.osm.pbf {feeds}"));
    let has_seen = |state: &serde_json::Value| {
        let details = each(&state["problems"], "detail").to_string();
        json!([
            details.contains(",-97."),
            each(&state["problems"], "problem").to_string().contains("bad"),
            state["vehicles"].as_array().is_some_and(|it| it.len() > 10)
        ])
    };
    page.shows("api/state", has_seen, json!([true, false, true]));
}
