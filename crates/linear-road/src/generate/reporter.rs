//! Turns what vehicles do into lines, and notes the answers that those call for.

use super::expressway::{MILE, Vehicle};
use super::traffic::Ledger;
use crate::answer::Kind;
use crate::fields::{Digits, push, push_line};

/// Every speed and segment.
static SMALL: [Digits; 101] = {
    let (mut all, mut number) = ([Digits::of(0); 101], 0);
    while number < all.len() {
        all[number] = Digits::of(number as u32);
        number += 1;
    }
    all
};

/// Writes the records of one expressway and second.
pub struct Reporter<'a> {
    time: i64,
    /// Those of the second and the expressway.
    digits: [Digits; 2],
    lines: &'a mut Vec<u8>,
    ledger: &'a mut Ledger,
}

impl<'a> Reporter<'a> {
    pub fn new(time: i64, xway: i64, lines: &'a mut Vec<u8>, ledger: &'a mut Ledger) -> Self {
        Self { time, digits: [time, xway].map(|it| Digits::of(it as u32)), lines, ledger }
    }

    pub fn request(
        &mut self,
        kind: Kind,
        vid: i64,
        xway: i64,
        qid: i64,
        [from, to, dow, tod, day]: [i64; 5],
    ) {
        let time = self.time;
        push_line(
            self.lines,
            &[kind as i64, time, vid, -1, xway, -1, -1, -1, -1, qid, from, to, dow, tod, day],
        );
        self.ledger.records += 1;
        self.ledger.due.add(kind, time, qid);
    }

    #[inline(always)]
    pub fn report(&mut self, vehicle: &Vehicle, speed: u32, lane: u32, is_notified: bool) {
        let (lines, [time, xway]) = (&mut *self.lines, self.digits);
        lines.extend_from_slice(b"0,");
        time.push(lines);
        push(lines, vehicle.vid.into());
        SMALL[speed as usize].push(lines);
        xway.push(lines);
        lines.extend_from_slice(&[b'0' + lane as u8, b',', b'0' + vehicle.dir, b',']);
        SMALL[(vehicle.pos / MILE) as usize].push(lines);
        push(lines, vehicle.pos.into());
        lines.extend_from_slice(b"-1,-1,-1,-1,-1,-1\n");
        self.ledger.records += 1;
        if is_notified {
            self.ledger.due.add(Kind::Notification, self.time, vehicle.vid.into());
        }
    }
}
