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
        town.serve("serve --map town.gr --gps gps.csv --stops stops.csv --define van:seats=3");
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
    let refusals =
        ["no van with 4 free seats can reach both places", "the map has no address `1 Nowhere Lane`"];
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
