//! Inputs for the tests.

use crate::support::Folder;
use std::fmt::Write;

pub fn report(time: i64, vid: i64, speed: i64, xway: i64, lane: i64, dir: i64, pos: i64) -> String {
    format!("0,{time},{vid},{speed},{xway},{lane},{dir},{},{pos},-1,-1,-1,-1,-1,-1\n", pos / 5280)
}

pub fn balance(time: i64, vid: i64, qid: i64) -> String {
    format!("2,{time},{vid},-1,-1,-1,-1,-1,-1,{qid},-1,-1,-1,-1,-1\n")
}

pub fn expenditure(time: i64, vid: i64, xway: i64, qid: i64, day: i64) -> String {
    format!("3,{time},{vid},-1,{xway},-1,-1,-1,-1,{qid},-1,-1,-1,-1,{day}\n")
}

pub fn travel(time: i64, xway: i64, qid: i64, [from, to, dow, tod]: [i64; 4]) -> String {
    format!("4,{time},0,-1,{xway},-1,-1,-1,-1,{qid},{from},{to},{dow},{tod},-1\n")
}

pub fn in_order(mut lines: Vec<String>) -> String {
    lines.sort_by_key(|line| line.split(',').nth(1).unwrap().parse::<i64>().unwrap());
    lines.concat()
}

/// 53 cars crawl through segment 10 in the first minute, which makes its toll 18 in the second. Vehicle 7 then
/// pays that at second 90, and returns on another expressway.
pub fn one_toll() -> String {
    let mut lines = Vec::from_iter((100..153).map(|vid| report(vid - 100, vid, 20, 0, 4, 0, 53_000)));
    lines.extend([report(60, 7, 30, 0, 0, 0, 57_000), balance(89, 7, 1), balance(90, 7, 2)]);
    lines.extend([
        report(90, 7, 50, 0, 4, 0, 58_100),
        report(125, 7, 30, 1, 0, 0, 57_000),
        balance(140, 7, 3),
    ]);
    in_order(lines)
}

/// Writes `in`, `tolls` and `segments`. Drivers crowd the road's ends and do all that the rules allow: they stop,
/// pile up, reverse, vanish, and return at once or elsewhere. Sometimes everything is silent for minutes.
pub fn unruly(folder: &Folder, seed: u64, seconds: i64) {
    let (mut rng, mut lines) = (fastrand::Rng::with_seed(seed), Vec::new());
    let silence = rng.i64(200..seconds);
    let silence = silence..silence + [0, 45, 130, 400][seed as usize % 4];
    for vid in 0..1100 {
        let (mut time, mut pos) = (rng.i64(0..60), 0);
        let (mut xway, mut dir, mut lane, mut stays) = (0, 0, 0, 0);
        let mut starts = true;
        while time < seconds + (silence.end - silence.start) {
            if starts {
                (xway, dir) = ([0, 0, 0, 1, 1, 300][rng.usize(..6)], rng.i64(0..=1));
                pos = if xway == 0 { rng.i64(0..3) * 5280 } else { 527_999 - rng.i64(0..7) * 5280 };
            }
            if stays == 0 || starts {
                lane = [0, 1, 1, 2, 2, 3, 3, 4][rng.usize(..8)];
                pos = (pos + rng.i64(-2..=2) * 1760).clamp(0, 527_999);
                stays = if rng.u8(..30) == 0 { rng.i64(2..8) } else { 0 };
            } else {
                stays -= 1;
            }
            let mut now = vec![report(time, vid, rng.i64(0..80), xway, lane, dir, pos)];
            let qid = lines.len() as i64;
            now.extend(match rng.u8(..24) {
                0..3 => Some(balance(time, vid, qid)),
                3 => Some(balance(time, rng.i64(0..1200), qid)),
                4 => Some(expenditure(time, vid % 50, rng.i64(0..3), qid, rng.i64(0..5))),
                5 => Some(travel(
                    time,
                    rng.i64(0..2),
                    qid,
                    [0..=9, 0..=9, 0..=3, 1430..=1445].map(|it| rng.i64(it)),
                )),
                _ => None,
            });
            rng.shuffle(&mut now);
            lines.extend(now.into_iter().filter(|_| !silence.contains(&time)));
            time += if rng.u8(..12) == 0 { rng.i64(31..70) } else { 30 };
            starts = rng.u8(..15) == 0;
        }
    }
    folder.write("in", in_order(lines));

    let (mut tolls, mut segments) = (String::new(), String::new());
    for _ in 0..6000 {
        let [vid, day, xway, paid] = [0..50, 1..6, 0..3, 0..100].map(|it| rng.i64(it));
        let [minute, dir, seg, lav, cars] = [-12..25, 0..2, 0..10, -1..70, 0..140].map(|it| rng.i64(it));
        let (date, minute) = (rng.i64(1..4) + 7 * rng.i64(0..9), minute.rem_euclid(1440) + 1);
        writeln!(tolls, "{vid},{day},{xway},{paid}").unwrap();
        writeln!(segments, "{date},{minute},{},{dir},{seg},{lav},{cars},0", xway % 2).unwrap();
    }
    folder.write("tolls", tolls);
    folder.write("segments", segments);
}

/// The flags that name what [`unruly`] writes.
pub const FILES: &str = "--input in --history tolls --segments segments";
