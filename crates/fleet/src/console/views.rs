//! The JSON that the console serves.

use super::Desk;
use crate::routes::{Cause, Plan, Way};
use pampero_roads::{CLOSED, Map, Origin, Point};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::Arc;

/// The routes topology repeats its slowdowns far more often than this, in milliseconds.
const SILENT: i64 = 8000;

/// GeoJSON's order, to a tenth of a metre.
fn position(point: Point) -> [f64; 2] {
    [point.lon, point.lat].map(|degrees| (degrees * 1e6).round() / 1e6)
}

pub fn map(desk: &Desk) -> Value {
    let (map, mut drawn) = (desk.atlas.map(), HashSet::new());
    let roads = (0..)
        .zip(map.roads())
        .filter(|(_, road)| drawn.insert((road.from.min(road.to), road.from.max(road.to))));
    let roads = roads.map(|(number, road)| {
        let [[x0, y0], [x1, y1]] = map.line(number).map(position);
        json!([road.section, road.class as u8, x0, y0, x1, y1])
    });
    json!({
        "roads": Vec::from_iter(roads),
        "bounds": map.bounds().map(|it| [it.south_west, it.north_east].map(position)),
        "timed": map.is_timed(),
        "addresses": desk.atlas.geocoder().examples(200),
    })
}

fn stops(plan: &Plan) -> Vec<Value> {
    let stops = plan.legs.iter().map(|leg| {
        let state = match leg.way {
            Way::Roads(_) => "routed",
            Way::Unknown if leg.node.is_some() => "waiting",
            _ => "unreachable",
        };
        json!({"id": leg.stop.id, "name": leg.stop.name, "at": position(leg.stop.point), "state": state, "cost": leg.cost})
    });
    stops.collect()
}

pub fn state(desk: &Desk, now: i64) -> Value {
    let (closures, rides) = {
        let orders = desk.orders.lock();
        let closures = orders.closures.iter().filter(|(_, closure)| closure.expires > now).map(|(&section, closure)| {
            json!({"section": section, "name": desk.atlas.map().section_name(section), "at": position(closure.point), "until": closure.expires})
        });
        (Vec::from_iter(closures), json!(orders.rides))
    };
    let board = desk.board.lock();
    let vehicles = board.vehicles.iter().map(|(id, vehicle)| {
        let plan = vehicle.plan.as_deref();
        json!({
            "id": id, "at": vehicle.point.map(position), "type": plan.map(|it| &it.kind), "version": plan.map(|it| it.version),
            "reason": plan.map(|it| &it.reason), "cost": plan.map(Plan::cost), "stops": plan.map(stops).unwrap_or_default(),
        })
    });
    let reports = |is_sensor: bool| {
        let chosen = board
            .reports
            .values()
            .filter(|it| matches!(it.report.cause, Cause::Traffic | Cause::Weather) == is_sensor);
        Vec::from_iter(chosen.filter(|heard| !is_sensor || heard.is_active(now)).map(|heard| {
            let it = &heard.report;
            json!({"id": it.id, "kind": it.kind, "cause": it.cause, "at": position(it.point), "radius": it.radius, "slowdown": it.slowdown})
        }))
    };
    let problems = board.problems.iter().map(|(time, subject, problem, detail)| {
        json!({"time": time, "subject": subject, "problem": problem, "detail": detail})
    });
    json!({
        "routing": now - board.routing < SILENT,
        "vehicles": Vec::from_iter(vehicles),
        "sensors": reports(true),
        "incidents": reports(false),
        "slowdowns": Vec::from_iter(board.slowdowns.iter().map(|(section, percent)| (section, (percent != CLOSED).then_some(percent)))),
        "closures": closures,
        "rides": rides,
        "problems": Vec::from_iter(problems),
    })
}

fn plans(desk: &Desk) -> Vec<Arc<Plan>> {
    desk.board.lock().vehicles.values().filter_map(|vehicle| vehicle.plan.clone()).collect()
}

/// A feature for each vehicle, or for one.
pub fn routes(desk: &Desk, vehicle: Option<&str>) -> Value {
    let chosen = plans(desk).into_iter().filter(|plan| vehicle.is_none_or(|it| it == plan.vehicle));
    json!({"type": "FeatureCollection", "features": Vec::from_iter(chosen.map(|plan| feature(&plan, desk.atlas.map())))})
}

fn feature(plan: &Plan, map: &Map) -> Value {
    let starts = plan.roads().take(1).map(|road| map.road(road).from);
    let nodes = Vec::from_iter(starts.chain(plan.roads().map(|road| map.road(road).to)));
    let line = Vec::from_iter(nodes.iter().map(|&node| position(map.point(node))));
    json!({
        "type": "Feature",
        "id": plan.vehicle,
        "geometry": (!line.is_empty()).then(|| json!({"type": "LineString", "coordinates": line})),
        "properties": {
            "vehicle": plan.vehicle, "type": plan.kind, "version": plan.version, "reason": plan.reason, "cost": plan.cost(),
            "metres": plan.roads().map(|road| f64::from(map.road(road).metres)).sum::<f64>().round(),
            "nodes": Vec::from_iter(nodes.iter().map(|&node| map.id(node))), "stops": stops(plan),
        },
    })
}

/// A road's section, and the vehicles that are routed into it.
pub fn section(desk: &Desk, road: u32) -> Value {
    let map = desk.atlas.map();
    let (section, [start, end]) = (map.road(road).section, map.line(road));
    let is_on = |road: u32| map.road(road).section == section;
    let enters = |plan: &&Arc<Plan>| {
        let is_inside = matches!(plan.origin, Some(Origin::Road(road)) if is_on(road));
        plan.roads().skip_while(|&road| is_inside && is_on(road)).any(is_on)
    };
    let percent = desk.board.lock().slowdowns.of(section);
    json!({
        "section": section, "name": map.section_name(section), "at": position(start.towards(end, 0.5)),
        "percent": (percent != CLOSED).then_some(percent),
        "vehicles": Vec::from_iter(plans(desk).iter().filter(enters).map(|plan| plan.vehicle.clone())),
    })
}
