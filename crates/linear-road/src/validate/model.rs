//! The rules, one record and one second after another.

use super::Past;
use super::input::Record;
use crate::answer::{Answer, Kind};
use foldhash::{HashMap, HashSet};
use num_rational::Ratio;
use pampero::{InvalidInput, Result, ensure};

/// XWay, Dir and Seg.
type Cell = (i64, i64, i64);
/// XWay, Dir, Lane and Pos.
type Place = (i64, i64, i64, i64);

/// A balance may be this many seconds old.
pub const STALEST_BALANCE: i64 = 60;

pub struct Expected {
    /// Its Emit is its Time.
    pub answer: Answer,
    /// For a balance: the times and amounts of the last two charges in it. No more fit in [`STALEST_BALANCE`].
    pub charges: [(i64, i64); 2],
}

struct Vehicle {
    report: Record,
    /// How many reports in a row have had this place.
    reports_here: i64,
    quote: i64,
}

#[derive(Clone, Copy, Default)]
struct Account {
    balance: i64,
    charges: [(i64, i64); 2],
}

pub struct Model {
    past: Past,
    /// Every earlier second is complete.
    pub now: i64,
    vehicles: HashMap<i64, Vehicle>,
    accounts: HashMap<i64, Account>,
    /// This minute's: each vehicle's sum and number of speeds in each cell.
    speeds: HashMap<(Cell, i64), (i64, i64)>,
    /// Cars and Avg, by minute.
    statistics: HashMap<(i64, Cell), (i64, Ratio<i128>)>,
    /// This minute's, once they have been worked out.
    lavs: HashMap<Cell, i64>,
    /// Which vehicle is stopped where, and the Time of the report that says so.
    stops: Vec<(Place, i64, i64)>,
    accidents: HashSet<(i64, Cell)>,
    balance_requests: Vec<Record>,
    pub expected: Vec<Expected>,
}

fn minute(time: i64) -> i64 {
    time / 60 + 1
}

fn price(lav: i64, cars: i64) -> i64 {
    match lav < 40 && cars > 50 {
        true => (cars - 50).saturating_mul(cars - 50).saturating_mul(2),
        false => 0,
    }
}

impl Model {
    pub fn new(past: Past) -> Self {
        let (vehicles, accounts, speeds, statistics, lavs, stops, accidents, balance_requests, expected) =
            Default::default();
        Self {
            past,
            now: 0,
            vehicles,
            accounts,
            speeds,
            statistics,
            lavs,
            stops,
            accidents,
            balance_requests,
            expected,
        }
    }

    pub fn take(&mut self, record: Record) -> Result<()> {
        while self.now < record.time {
            self.end_second();
        }
        let Record { time, vid, xway, qid, day, .. } = record;
        match record.kind {
            0 => self.report(record)?,
            2 => self.balance_requests.push(record),
            3 => {
                let paid = (self.past.paid)([vid, day, xway])?;
                self.expect(Kind::Expenditure, [time, time, qid, paid]);
            }
            _ => self.travel(record)?,
        }
        Ok(())
    }

    fn expect<const N: usize>(&mut self, kind: Kind, fields: [i64; N]) {
        self.expected.push(Expected { answer: Answer::new(kind, fields), charges: Default::default() });
    }

    fn report(&mut self, report: Record) -> Result<()> {
        let Record { time, vid, spd, xway, lane, dir, seg, pos, .. } = report;
        let cell = (xway, dir, seg);
        let (sum, count) = self.speeds.entry((cell, vid)).or_default();
        (*sum, *count) = (*sum + spd, *count + 1);

        let last = self.vehicles.get(&vid);
        ensure!(
            last.is_none_or(|last| time - last.report.time >= 30),
            InvalidInput::new(format!(
                "vehicle {vid} reports again within 30 s, so its answers are not defined"
            ))
        );
        let predecessor = last.filter(|Vehicle { report: it, .. }| {
            it.time == time - 30 && it.xway == xway && it.dir == dir && it.lane != 4
        });
        let is_in_a_new_segment = predecessor.is_none_or(|it| it.report.seg != seg);
        let unmoved = predecessor.filter(|it| it.report.lane == lane && it.report.pos == pos);
        let reports_here = unmoved.map_or(1, |it| it.reports_here + 1);
        let mut quote = predecessor.map_or(0, |it| it.quote);

        if reports_here >= 4 && (1..=3).contains(&lane) {
            self.stops.push(((xway, dir, lane, pos), vid, time));
        }
        if is_in_a_new_segment && quote > 0 {
            let account = self.accounts.entry(vid).or_default();
            *account = Account {
                balance: account.balance.saturating_add(quote),
                charges: [account.charges[1], (time, quote)],
            };
        }
        if is_in_a_new_segment && lane != 4 {
            let ahead = (0..=4).map(|miles| if dir == 0 { seg + miles } else { seg - miles });
            let accident =
                ahead.into_iter().find(|&seg| self.accidents.contains(&(minute(time) - 1, (xway, dir, seg))));
            let lav = self.lav(cell);
            let cars = self.statistics.get(&(minute(time) - 1, cell)).map_or(0, |(cars, _)| *cars);
            quote = if accident.is_some() { 0 } else { price(lav, cars) };
            self.expect(Kind::Notification, [vid, time, time, lav, quote]);
            accident.inspect(|&seg| self.expect(Kind::Alert, [time, time, xway, seg, dir, vid]));
        }
        self.vehicles.insert(vid, Vehicle { report, reports_here, quote });
        Ok(())
    }

    fn lav(&mut self, cell: Cell) -> i64 {
        *self.lavs.entry(cell).or_insert_with(|| {
            let minutes = (1..=5).filter_map(|ago| self.statistics.get(&(minute(self.now) - ago, cell)));
            match Vec::from_iter(minutes.map(|(_, average)| *average)).as_slice() {
                [] => -1,
                averages => {
                    (averages.iter().sum::<Ratio<i128>>() / averages.len() as i128).to_integer() as i64
                }
            }
        })
    }

    fn travel(&mut self, Record { time, xway, qid, sinit, send, dow, tod, .. }: Record) -> Result<()> {
        let (dir, step) = if send < sinit { (1, -1) } else { (0, 1) };
        let (mut seg, mut elapsed, mut toll) = (sinit, 0, 0_i64);
        while seg != send {
            let minute = (tod + 1439 + elapsed / 60) % 1440 + 1;
            let (speed, cars) = (self.past.usual)([xway, dow, minute, dir, seg])?.unwrap_or((60, 0));
            toll = toll.saturating_add(price(speed, cars));
            elapsed += 3600 / speed.max(1);
            seg += step;
        }
        self.expect(Kind::Travel, [time, time, qid, elapsed, toll]);
        Ok(())
    }

    pub fn end_second(&mut self) {
        let now = self.now;
        self.stops.retain(|&(_, _, since)| now < since + 30);
        let mut first_at = HashMap::default();
        for &(place @ (xway, dir, _, pos), vid, _) in &self.stops {
            if *first_at.entry(place).or_insert(vid) != vid {
                self.accidents.insert((minute(now), (xway, dir, pos / 5280)));
            }
        }
        for Record { vid, qid, .. } in self.balance_requests.drain(..) {
            let Account { balance, charges } = self.accounts.get(&vid).copied().unwrap_or_default();
            self.expected.push(Expected {
                answer: Answer::new(Kind::Balance, [now, now, now, qid, balance]),
                charges,
            });
        }
        self.now += 1;
        if minute(self.now) > minute(now) {
            self.end_minute(minute(now));
        }
    }

    fn end_minute(&mut self, ended: i64) {
        let mut cells = HashMap::<Cell, (i64, Ratio<i128>)>::default();
        for ((cell, _), (sum, count)) in self.speeds.drain() {
            let (cars, means) = cells.entry(cell).or_insert((0, Ratio::ZERO));
            (*cars, *means) = (*cars + 1, *means + Ratio::new(sum.into(), count.into()));
        }
        self.statistics.extend(
            cells.into_iter().map(|(cell, (cars, means))| ((ended, cell), (cars, means / i128::from(cars)))),
        );
        self.statistics.retain(|(minute, _), _| *minute > ended - 5);
        self.accidents.retain(|(minute, _)| *minute == ended);
        self.vehicles.retain(|_, vehicle| self.now - vehicle.report.time <= 30);
        self.lavs.clear();
    }
}
