use crate::support::*;
use crate::town::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

#[test]
fn topologies_come_and_go_while_routing_runs_and_labels_guard_positions() {
    let town = town();
    let mut dev = town.pampero("dev --listen 127.0.0.1:0");
    let nimbus = format!("--nimbus {}", dev.says("PAMPERO_NIMBUS="));
    let pampero = |arguments: &str| town.pampero(&format!("{arguments} {nimbus}"));
    let submit = |arguments: &str| town.fleet(&format!("submit {arguments} --map town.gr {nimbus}"));
    let routes = "routes --gps gps.csv --stops stops.csv --replay --workers 2 --checkpoints store";
    has(&submit(routes).ends_with(1).err, "privacy");
    pampero("labels grant anonymous privacy").ends_with(0);
    submit(routes).ends_with(0);
    let port = free_port();
    submit(&format!("console --port {port}")).ends_with(0);
    let page = Page(format!("http://127.0.0.1:{port}/"));
    page.shows_route("t1", NORTH);
    page.shows_each("vehicles", "at", json!([[0.0, 0.0]]));

    let feed = format!(
        "{{path: \"{}\", follow: true, parse: {{fields: [id, lat, lon, closed]}}}}",
        town.path("incidents").display()
    );
    let feed = format!(
        "<urn:police> a <urn:fleet:IncidentFeed> ; <urn:pampero:connector> 'file' ; <urn:pampero:settings> '{feed}' ."
    );
    let jam = sensor("jam", "InductionLoop", &between(2, 3), "speed: 10");
    town.write("incidents", "");
    town.write("sensors.ttl", town.fleet("ontology").ends_with(0).out + &jam + &feed);
    pampero("sources load sensors.ttl").ends_with(0);
    submit("conditions loops --lifetime 2s").ends_with(0);
    page.shows_route("t1", SOUTH);
    page.shows_each("vehicles", "reason", json!(["conditions"]));
    page.shows("api/state", |state| state["slowdowns"].clone(), json!([[1, 400]]));
    pampero("kill fleet-loops").ends_with(0);
    page.shows("api/state", |state| state["slowdowns"].clone(), json!([]));

    let workers = pampero("describe fleet-routes --json").json()["workers"].clone();
    for pid in each(&workers, "pid").as_array().unwrap() {
        kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    }
    submit("conditions incidents").ends_with(0);
    let mut incident = place(&between(4, 5));
    (incident["id"], incident["closed"]) = (json!(1), json!(true));
    town.append("incidents", &incident.to_string());
    page.shows("api/state", |state| state["slowdowns"].clone(), json!([[4, null]]));
    page.shows_route("t1", NORTH);

    has(&submit("dispatch").ends_with(1).err, "anonymous");
    pampero("labels grant anonymous privacy --downgrader fleet-dispatch.anonymous").ends_with(0);
    submit("dispatch").ends_with(0);
    let streams = pampero("streams --json").json();
    let public =
        streams.as_array().unwrap().iter().filter(|it| it["labels"] == json!([]) && it["state"] == "live");
    assert_eq!(Vec::from_iter(public.map(|it| &it["name"])), ["fleet-congestion"]);

    town.write("public.yaml", "name: public\nspouts: {feed: {subscribe: {stream: fleet-congestion, fields: [lat, lon, kmh, vehicles]}}}\nbolts: {out: {from: feed, write: {path: public.jsonl, format: jsonl}}}");
    pampero("submit public.yaml").ends_with(0);
    let mut time = 2000;
    let line = until("the public feed", || {
        time += 1;
        ["a", "b", "c"]
            .iter()
            .for_each(|van| town.append("gps.csv", &format!("{van},{time},{}", between(1, 2))));
        std::fs::read_to_string(town.path("public.jsonl"))
            .ok()?
            .split_once('\n')
            .map(|(line, _)| line.to_owned())
    });
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&line).unwrap(),
        json!({"lat": 0.0025, "lon": 0.0025, "kmh": 0.0, "vehicles": 3})
    );
}
