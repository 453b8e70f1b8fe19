use crate::town::*;
use serde_json::json;

#[test]
fn a_ride_goes_to_the_van_that_it_delays_least_and_that_has_room() {
    let town = town();
    town.write(
        "gps.csv",
        format!(
            "vehicle,type,time,lat,lon\nnear,van,1,{}\nfar,van,1,{}\nlorry,truck,1,{}\n",
            at(1),
            at(5),
            at(2)
        ),
    );
    town.write("stops.csv", format!("vehicle,lat,lon\nnear,{}\n", at(6)));
    let (_process, page) =
        town.serve("serve --map town.gr --gps gps.csv --stops stops.csv --replay --define van:seats=3");
    page.shows_route("near", NORTH);
    page.shows_each("vehicles", "id", json!(["far", "lorry", "near"]));
    let request = |from: &str, to: &str, riders: u32| {
        page.post("api/rides", json!({"pickup": from, "dropoff": to, "riders": riders}))
    };

    // It is on the way of `near`, which then has one seat left: coming back for the second would cost more than `far` does.
    request(&at(2), &at(3), 2);
    page.shows_each("rides", "vehicle", json!(["near"]));
    request(&at(2), &at(3), 1);
    request(&at(1), &at(6), 4);
    request("1 Nowhere Lane", &at(6), 1);
    request(&at(4), &at(1), 3);
    page.shows_each("rides", "vehicle", json!(["near", "near", null, null, "far"]));
    let refusals = [
        "no van with 4 free seats and a recent fix can reach both places",
        "the map has no address `1 Nowhere Lane`",
    ];
    page.shows_each("rides", "detail", json!(["", "", refusals[0], refusals[1], ""]));
    page.shows_route("near", NORTH);
    page.shows_route("far", &[5, 4, 1]);

    // `near` is full from 2 to 3, so it has to come back; `far` is empty by the time that it is at 1.
    request(&at(2), &at(3), 1);
    page.shows_route("far", &[5, 4, 1, 2, 3]);

    town.append("gps.csv", &format!("near,van,100,{}", at(2)));
    page.shows_each(
        "rides",
        "state",
        json!(["aboard", "aboard", "refused", "refused", "assigned", "assigned"]),
    );
    town.append("gps.csv", &format!("near,van,200,{}", at(3)));
    page.shows_each("rides", "state", json!(["done", "done", "refused", "refused", "assigned", "assigned"]));
    page.shows_route("near", &[3, 6]);
}

#[test]
fn a_ride_waits_for_its_pick_up_to_open_and_can_be_cancelled() {
    let town = town();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    town.write(
        "gps.csv",
        format!("vehicle,type,time,lat,lon\ngone,van,1,{}\nvan,van,{now},{}\n", at(2), at(1)),
    );
    town.write("stops.csv", format!("vehicle,type,lat,lon\nvan,bus,{}\n", at(6)));
    let (_process, page) = town.serve("serve --map town.gr --gps gps.csv --stops stops.csv");
    page.shows_problem("van", "two types", "it is a van, and its stops say bus");
    page.shows_route("van", NORTH);
    let ride = page.post("api/rides", json!({"pickup": at(2), "dropoff": at(3)}));
    page.shows_each("rides", "vehicle", json!(["van"]));

    let closures = [between(1, 2), between(2, 3)].map(|it| page.post("api/closures", place(&it)));
    page.shows_each("rides", "detail", json!(["no open road leads to the pick-up"]));
    page.shows_route("van", SOUTH);
    assert_eq!(page.ask(&format!("api/closures/{}", closures[0]["section"]), &["-XDELETE"]).0, 200);
    page.shows_route("van", &[1, 2, 1, 4, 5, 6, 3, 6]);

    assert_eq!(page.ask(&format!("api/rides/{}", ride["id"].as_str().unwrap()), &["-XDELETE"]).0, 200);
    page.shows_each("rides", "state", json!(["cancelled"]));
    page.shows_route("van", SOUTH);
}

#[test]
fn a_stop_is_done_by_standing_at_it_however_far_its_node_is() {
    let town = town();
    town.write("stops.csv", "vehicle,lat,lon\nt1,0.0058,0.008\nt2,0.0058,0.008\n");
    town.append("gps.csv", &format!("t2,1000,{}", at(1)));
    let (_process, page) = town.serve("serve --map town.gr --gps gps.csv --stops stops.csv --replay");
    page.shows_each("vehicles", "cost", json!([70, 70]));
    town.append("gps.csv", "t1,1100,0.0058,0.008\nt2,1100,0.005,0.008");
    page.shows_each("vehicles", "stops", json!([[], []]));
}
