//! What earlier releases stored still opens. `scripts/record-formats` made the fixtures.

use crate::support::*;
use serde_json::json;
use std::path::Path;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/stored");

#[test]
fn savepoints_open_and_bring_back_rides_and_reports() {
    let recordings = (1..).map(|number| format!("{STORED}/{number}/fleet"));
    let recordings = Vec::from_iter(recordings.take_while(|it| Path::new(it).exists()));
    assert!(!recordings.is_empty());
    for recording in recordings {
        let town = Folder::new();
        std::os::unix::fs::symlink(recording, town.path("saved")).unwrap();
        for name in ["town.gr", "town.co", "stops.csv"] {
            town.write(name, std::fs::read(format!("{STORED}/town/{name}")).unwrap());
        }
        town.write("gps.csv", "vehicle,type,time,lat,lon\n");
        let mut dev = town.pampero("dev --listen 127.0.0.1:0");
        let (nimbus, port) = (format!("--nimbus {}", dev.says("PAMPERO_NIMBUS=")), free_port());
        town.pampero(&format!("labels grant anonymous privacy {nimbus}")).ends_with(0);
        town.pampero(&format!(
            "labels grant anonymous privacy --downgrader fleet-dispatch.anonymous {nimbus}"
        ))
        .ends_with(0);
        for part in [
            "routes --gps gps.csv --stops stops.csv --replay --from saved/routes",
            "dispatch --from saved/dispatch",
            &format!("console --port {port} --from saved/console"),
            "conditions incidents --from saved/incidents",
        ] {
            town.fleet(&format!("submit {part} --map town.gr --checkpoints store {nimbus}")).ends_with(0);
        }
        let page = Page(format!("http://127.0.0.1:{port}/"));
        page.shows_each("rides", "vehicle", json!(["van-1"]));
        page.shows("api/state", |state| state["slowdowns"].clone(), json!([[4, null]]));
        // The saved trip is read, and then forgotten for its age. So the van may hear of the ride after its first fix.
        let mut time = 100;
        until("the pick-up", || {
            time += 1;
            town.append("gps.csv", &format!("van-1,van,{time},0.005,0.005"));
            (each(&page.get("api/state")["rides"], "state") == json!(["aboard"])).then_some(())
        });
    }
}
