//! The traffic on one expressway. Vehicles arrive at a steady rate and slow each other down, so the road fills
//! for three hours. The constants are chosen to give the reference volumes.

use super::reporter::Reporter;
use super::traffic::Ledger;
use super::{Past, Scenario, noise};
use crate::answer::Kind;
use crate::history::{DAYS, MINUTES_A_DAY};
use fastrand::Rng;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// An expressway numbers its new vehicles and its requests from its own multiple of these.
pub const VIDS_EACH: i64 = 150_000;
pub const QIDS_EACH: i64 = 1_000_000;
pub const ARRIVALS_A_SECOND: RangeInclusive<i64> = 10..=20;

pub const MILE: i32 = 5280;
const ROAD: i32 = 100 * MILE;
const PERIOD: i64 = 30;
/// Feet covered in a period, at one mile an hour.
const FEET_PER_MPH: i32 = 44;
const FREE_SPEED: u32 = 56;
/// How many cars halve a segment's speed. The narrowest become bottlenecks.
const CAPACITY: RangeInclusive<u32> = 120..=140;
const TRIP_FEET: RangeInclusive<i32> = MILE..=33 * MILE;
const ACCIDENT_EVERY: i64 = 20 * 60;
const ACCIDENT_LASTS: RangeInclusive<i64> = 10 * 60..=20 * 60 - 2 * PERIOD;

/// The vehicles that have left a neighbourhood's roads and may return, with the times that they left.
#[derive(Default)]
pub struct Garage(VecDeque<(u32, i64)>);

impl Garage {
    const ROOM: usize = 2000;

    fn park(&mut self, vid: u32, time: i64) {
        if self.0.len() < Self::ROOM {
            self.0.push_back((vid, time));
        }
    }

    fn take(&mut self, time: i64) -> Option<u32> {
        self.0.front().filter(|(_, left)| time - left >= PERIOD)?;
        self.0.pop_front().map(|(vid, _)| vid)
    }
}

#[derive(Clone, Copy)]
pub struct Vehicle {
    pub vid: u32,
    pub pos: i32,
    exit: i32,
    pub dir: u8,
    /// Its speed, in 128ths of the traffic's.
    haste: u8,
    is_wrecked: bool,
    /// It leaves without using the exit ramp.
    vanishes: bool,
}

impl Vehicle {
    #[inline]
    fn cell(&self) -> usize {
        usize::from(self.dir) * 100 + (self.pos / MILE) as usize
    }

    /// In feet, and negative if the place is behind it.
    #[inline]
    fn distance_to(&self, pos: i32) -> i32 {
        if self.dir == 0 { pos - self.pos } else { self.pos - pos }
    }
}

/// One vehicle breaks down, and the next to come that way runs into it.
#[derive(Clone, Copy)]
struct Accident {
    first: Vehicle,
    lane: u32,
    has_second: bool,
    until: i64,
}

pub struct Expressway {
    xway: i64,
    past: Past,
    rng: Rng,
    /// By the second of the period in which they report.
    cohorts: Vec<Vec<Vehicle>>,
    /// By cell, as is `capacity`.
    cars: [u32; 200],
    capacity: [u32; 200],
    accident: Option<Accident>,
    next_accident: i64,
    vehicles: i64,
    requests: i64,
}

impl Expressway {
    pub fn new(xway: i64, past: Past, scenario: Scenario) -> Self {
        let mut rng = Rng::with_seed(noise(scenario.seed, -1 - xway));
        Self {
            xway,
            past,
            cohorts: vec![Vec::new(); PERIOD as usize],
            cars: [0; 200],
            capacity: std::array::from_fn(|_| rng.u32(CAPACITY)),
            accident: None,
            next_accident: rng.i64(2 * PERIOD..ACCIDENT_EVERY),
            vehicles: 0,
            requests: 0,
            rng,
        }
    }

    /// Moves the vehicles whose turn it is, lets new ones in, and appends their records.
    pub fn advance(&mut self, time: i64, garage: &mut Garage, lines: &mut Vec<u8>, ledger: &mut Ledger) {
        let mut cohort = std::mem::take(&mut self.cohorts[(time % PERIOD) as usize]);
        self.schedule_accident(time, &mut cohort);
        let speeds: [u32; 200] = std::array::from_fn(|cell| {
            let capacity = self.capacity[cell];
            128 * FREE_SPEED * capacity / (capacity + self.cars[cell])
        });
        let mut reporter = Reporter::new(time, self.xway, lines, ledger);
        cohort.retain_mut(|vehicle| {
            let (from, dice) = (vehicle.cell(), self.rng.u64(..));
            let (speed, lane) = self.drive(vehicle, speeds[from], dice);
            let has_left = lane == 4;
            self.cars[from] -= 1;
            self.cars[vehicle.cell()] += u32::from(!has_left);
            if !(has_left && vehicle.vanishes) {
                reporter.report(vehicle, speed, lane, !has_left && vehicle.cell() != from);
                self.maybe_request(vehicle, dice, &mut reporter);
            }
            if has_left {
                garage.park(vehicle.vid, time);
            }
            !has_left
        });
        for _ in 0..self.rng.i64(ARRIVALS_A_SECOND) {
            let Some(vehicle) = self.admit(time, garage) else { continue };
            self.cars[vehicle.cell()] += 1;
            reporter.report(&vehicle, self.rng.u32(10..=40), 0, true);
            let dice = self.rng.u64(..);
            self.maybe_request(&vehicle, dice, &mut reporter);
            cohort.push(vehicle);
        }
        self.cohorts[(time % PERIOD) as usize] = cohort;
    }

    fn schedule_accident(&mut self, time: i64, cohort: &mut [Vehicle]) {
        self.accident = self.accident.filter(|accident| time < accident.until);
        if time >= self.next_accident
            && let Some(first) = self.rng.choice(cohort.iter_mut())
        {
            first.is_wrecked = true;
            let (lane, until) = (self.rng.u32(1..=3), time + self.rng.i64(ACCIDENT_LASTS));
            self.accident = Some(Accident { first: *first, lane, has_second: false, until });
            self.next_accident = time + ACCIDENT_EVERY;
        }
    }

    /// Moves it on by one period, and returns its speed and lane. `flow` is in 128ths of a mile an hour.
    #[inline(always)]
    fn drive(&mut self, vehicle: &mut Vehicle, flow: u32, dice: u64) -> (u32, u32) {
        if vehicle.is_wrecked {
            match self.accident {
                Some(accident) => return (0, accident.lane),
                None => vehicle.is_wrecked = false,
            }
        }
        let speed = ((flow * (u32::from(vehicle.haste) + (dice as u32 & 31))) >> 14).clamp(1, 100);
        let reach = (speed as i32 * FEET_PER_MPH).min(vehicle.distance_to(vehicle.exit));
        if let Some(Accident { first, lane, has_second: has_second @ false, .. }) = &mut self.accident
            && first.dir == vehicle.dir
            && (0..reach).contains(&vehicle.distance_to(first.pos))
        {
            (vehicle.pos, vehicle.is_wrecked, *has_second) = (first.pos, true, true);
            return (speed, *lane);
        }
        vehicle.pos += if vehicle.dir == 0 { reach } else { -reach };
        (speed, if vehicle.pos == vehicle.exit { 4 } else { 1 + ((((dice >> 8) as u32 & 255) * 3) >> 8) })
    }

    /// One trip in ten is by a vehicle that has been on one of the neighbourhood's roads.
    fn admit(&mut self, time: i64, garage: &mut Garage) -> Option<Vehicle> {
        let returns = self.rng.u8(..10) == 0 || self.vehicles == VIDS_EACH;
        let vid = returns.then(|| garage.take(time)).flatten().or_else(|| {
            (self.vehicles < VIDS_EACH).then(|| {
                self.vehicles += 1;
                (self.xway * VIDS_EACH + self.vehicles - 1) as u32
            })
        })?;
        let (dir, pos, feet) = (self.rng.u8(0..=1), self.rng.i32(1..ROAD - 1), self.rng.i32(TRIP_FEET));
        let exit = (if dir == 0 { pos + feet } else { pos - feet }).clamp(0, ROAD - 1);
        let (haste, vanishes) = (self.rng.u8(92..=132), self.rng.u8(..100) == 0);
        Some(Vehicle { vid, pos, exit, dir, haste, is_wrecked: false, vanishes })
    }

    #[inline(always)]
    fn maybe_request(&mut self, vehicle: &Vehicle, dice: u64, reporter: &mut Reporter) {
        if dice < u64::MAX / 100 && self.requests < QIDS_EACH {
            self.request(vehicle.vid.into(), reporter);
        }
    }

    #[inline(never)]
    fn request(&mut self, vid: i64, reporter: &mut Reporter) {
        let (xway, qid, rng) = (self.xway, self.xway * QIDS_EACH + self.requests, &mut self.rng);
        self.requests += 1;
        let (kind, xway, [from, to, dow, tod], day) = match rng.u8(..10) {
            0..5 => (Kind::Balance, -1, [-1; 4], -1),
            5 => {
                // Half ask about the expressway that they did use that day.
                let (day, is_used) = (self.past.within_reach(rng.i64(1..=DAYS)), rng.bool());
                let used = self.past.toll(vid, day).filter(|_| is_used);
                (Kind::Expenditure, used.map_or(xway, |[xway, _]| xway), [-1; 4], day)
            }
            _ => (Kind::Travel, xway, [0..=99, 0..=99, 1..=7, 1..=MINUTES_A_DAY].map(|it| rng.i64(it)), -1),
        };
        reporter.request(kind, vid, xway, qid, [from, to, dow, tod, day]);
    }
}
