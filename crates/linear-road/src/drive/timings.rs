//! What the driver has measured.

use crate::answer::Kind;
use crate::generate::FULL_SECONDS;
use crate::terminal::count;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Responses {
    pub answers: u64,
    /// Those of them whose records were paced, to which the other fields refer.
    pub timed: u64,
    pub late: u64,
    total: Duration,
    /// By the Time of the record.
    pub worst_by_second: Vec<Option<Duration>>,
}

impl Responses {
    pub fn worst(&self) -> Option<Duration> {
        self.worst_by_second.iter().copied().max().flatten()
    }
}

pub struct Timings {
    pub records_by_second: Vec<u64>,
    by_kind: [Responses; 5],
    /// Lines that are no answer to anything that was sent: how many, and the first.
    strays: Option<(u64, String)>,
}

impl Default for Timings {
    fn default() -> Self {
        let none = Responses { worst_by_second: vec![None; FULL_SECONDS as usize], ..Responses::default() };
        Self { records_by_second: Vec::new(), by_kind: Kind::ALL.map(|_| none.clone()), strays: None }
    }
}

impl Timings {
    /// Returns whether it is late.
    #[inline]
    pub fn add(&mut self, kind: Kind, second: usize, response: Option<Duration>) -> bool {
        let responses = &mut self.by_kind[kind as usize];
        responses.answers += 1;
        let Some(response) = response else { return false };
        let (is_late, worst) = (response > kind.deadline(), &mut responses.worst_by_second[second]);
        *worst = Some(response).max(*worst);
        responses.timed += 1;
        responses.total += response;
        responses.late += u64::from(is_late);
        is_late
    }

    pub fn add_stray(&mut self, line: &[u8]) {
        self.strays.get_or_insert_with(|| (0, String::from_utf8_lossy(line).into_owned())).0 += 1;
    }

    pub fn of(&self, kind: Kind) -> &Responses {
        &self.by_kind[kind as usize]
    }

    pub fn records(&self) -> u64 {
        self.records_by_second.iter().sum()
    }

    pub fn faults(&self) -> Vec<String> {
        let late = Kind::ALL.into_iter().filter(|&kind| self.of(kind).late > 0);
        let mut faults =
            Vec::from_iter(late.map(|kind| format!("{kind}: {} late", count(self.of(kind).late))));
        faults.extend(self.strays.iter().map(|(lines, first)| {
            format!("lines that answer no record: {}, the first {first:.80?}", count(*lines))
        }));
        if self.records() > 0 && self.by_kind.iter().all(|it| it.answers == 0) {
            faults.push("no answer came".to_owned());
        }
        faults
    }

    /// In Markdown.
    pub fn table(&self) -> String {
        let seconds =
            |it: Option<Duration>| it.map_or("-".to_owned(), |it| format!("{:.3}", it.as_secs_f64()));
        let rows = Kind::ALL.map(|kind| {
            let it = self.of(kind);
            let mean = (it.timed > 0).then(|| it.total.div_f64(it.timed as f64));
            let [answers, timed, late] = [it.answers, it.timed, it.late].map(|it| count(it).to_string());
            [
                kind.to_string(),
                answers,
                timed,
                seconds(mean),
                seconds(it.worst()),
                kind.deadline().as_secs().to_string(),
                late,
            ]
        });
        crate::terminal::table(
            ["Answer", "Count", "Timed", "Mean, s", "Worst, s", "Deadline, s", "Late"],
            rows,
        )
    }
}
