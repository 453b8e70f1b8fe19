use super::*;
use crate::atlas::Atlas;
use crate::routes::Stop;
use crate::tiles::Grid;
use pampero_roads::{Method, Router, Slowdowns, Step};
use std::sync::Arc;

struct Drive {
    atlas: Arc<Atlas>,
    slowdowns: Slowdowns,
    now: i64,
    trip: Trip,
}

impl Drive {
    /// From the middle of the city to these nodes.
    fn to(nodes: &[u32]) -> Self {
        let mut drive = Self {
            atlas: Atlas::generated("city"),
            slowdowns: Slowdowns::default(),
            now: 1 << 40,
            trip: Trip::default(),
        };
        let stop = |(number, &node): (usize, &u32)| Stop {
            id: number.to_string(),
            name: String::new(),
            point: drive.atlas.map().point(node),
            rank: number as f64,
        };
        let list =
            List { source: String::new(), time: 0, stops: nodes.iter().enumerate().map(stop).collect() };
        drive.step(0, |trip, world| {
            trip.set_kind(world);
            trip.take_list(list, world);
            trip.take_fix(world.now, world.atlas.map().point(17 * 40 + 17), world).unwrap();
        });
        drive
    }

    /// Lets time pass, does something, and answers the queries.
    fn step(&mut self, seconds: i64, act: impl FnOnce(&mut Trip, &World)) -> Plan {
        self.now += seconds * 1000;
        let (grid, kind) = (Grid::over(self.atlas.map()), self.atlas.vehicle_type("car").unwrap());
        let world = World {
            atlas: &self.atlas,
            grid: &grid,
            kind,
            slowdowns: &self.slowdowns,
            now: self.now,
            is_replay: false,
        };
        act(&mut self.trip, &world);
        let mut router = Router::new(self.atlas.network.clone(), Method::Central);
        router.set_slowdowns(&self.slowdowns);
        for query in self.trip.queries(&world, self.now) {
            let routes = router.corridors(kind, query.from, query.to, 1).into_iter().map(|mut steps| {
                match steps.pop() {
                    Some(Step::Known(piece)) => piece,
                    _ => Default::default(),
                }
            });
            self.trip.take_answer(Answer { routes: routes.collect(), query, has_given_up: false }, &world);
        }
        self.trip.plan("", &world)
    }

    fn plan(&mut self) -> Plan {
        self.step(0, |_, _| {})
    }

    /// Slows the roads of the present route, and no others.
    fn slow_down(&mut self, seconds: i64, percent: u16) -> Plan {
        let percents =
            self.plan().roads().map(|road| (self.atlas.map().road(road).section, percent)).collect();
        let before = std::mem::replace(&mut self.slowdowns, Slowdowns::new(&percents));
        self.step(seconds, |trip, world| {
            trip.conditions_changed(&World { slowdowns: &before, ..*world }, world, false)
        })
    }

    fn fix(&mut self, seconds: i64, point: Point) -> Plan {
        self.step(seconds, |trip, world| _ = trip.take_fix(world.now, point, world).unwrap())
    }
}

#[test]
fn a_delay_changes_the_route_only_if_it_is_worth_it_and_not_back_at_once() {
    let mut drive = Drive::to(&[37 * 40 + 37]);
    assert_eq!(drive.slow_down(5, 108).version, 1);
    let changed = drive.slow_down(5, 200);
    assert_eq!((changed.version, changed.reason.as_str()), (2, "conditions"));
    for _ in 0..9 {
        assert_eq!(drive.slow_down(3, 170).version, 2);
    }
    assert_eq!(drive.step(50, |_, _| {}).version, 3);
}

#[test]
fn noise_is_not_straying() {
    let mut drive = Drive::to(&[17 * 40 + 37]);
    let start = drive.atlas.map().point(17 * 40 + 17);
    let (noisy, behind) = (start.moved([0.0, 60.0]), start.moved([-70.0, 0.0]));
    for point in [noisy, start, noisy, start.moved([10.0, -20.0]), behind] {
        assert_eq!(drive.fix(1, point).version, 1);
    }
    assert_eq!(drive.fix(1, behind.moved([-10.0, 0.0])).reason, "strayed");
}

#[test]
fn driving_the_route_does_every_stop_with_no_new_route_however_seldom_it_reports() {
    for every in [1, 3, 7] {
        let mut drive = Drive::to(&[12 * 40 + 17, 2 * 40 + 22, 2 * 40 + 32]);
        let (atlas, plan) = (drive.atlas.clone(), drive.plan());
        let points = Vec::from_iter(
            plan.roads().map(|road| atlas.map().line(road)).map(|[start, end]| start.towards(end, 0.6)),
        );
        for &point in points.iter().step_by(every) {
            assert_eq!(drive.fix(8 * every as i64, point).version, 3, "every {every}");
        }
        let last = drive.fix(60, atlas.map().point(2 * 40 + 32));
        assert_eq!((last.version, last.legs.len(), last.done.len()), (3, 0, 3), "every {every}");
        // Blocks are 90 m long, so a fix on every block cannot miss a stop by over 100 m on both sides.
        assert_eq!(drive.trip.problems.iter().any(|it| it.0 == "stop not seen"), every > 1, "every {every}");
    }
}

#[test]
fn a_parked_vehicle_does_not_do_its_round_by_noise() {
    let (mut drive, mut random) =
        (Drive::to(&[17 * 40 + 22, 22 * 40 + 22, 17 * 40 + 12]), fastrand::Rng::with_seed(1));
    let start = drive.atlas.map().point(17 * 40 + 17);
    for _ in 0..200 {
        assert_eq!(drive.fix(300, start.moved([(); 2].map(|()| random.f64() * 90.0 - 45.0))).legs.len(), 3);
    }
}

#[test]
fn only_a_fix_that_is_not_older_than_a_stop_completes_it() {
    let mut drive = Drive::to(&[17 * 40 + 22]);
    let (stop, yesterday) = (drive.atlas.map().point(17 * 40 + 22), drive.now - 86_400_000);
    drive.trip.fix = None;
    let plan = drive.step(0, |trip, world| _ = trip.take_fix(yesterday, stop, world).unwrap());
    assert_eq!((plan.legs.len(), plan.is_live, drive.trip.problems[0].0), (1, false, "old fix"));
    let plan = drive.fix(1, stop);
    assert_eq!((plan.legs.len(), plan.is_live), (0, true));
}
