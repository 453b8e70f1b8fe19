//! The histories, as the validator looks them up. A CSV is read into memory, so that `import` is checked too.

use super::input::integers;
use crate::history::{Kind, SegmentHistory, Table, TollHistory, is_compact};
use crate::text::{self, Lines, cannot_read};
use foldhash::HashMap;
use pampero::Result;
use std::path::Path;

type LookUp<const N: usize, T> = Box<dyn FnMut([i64; N]) -> Result<T>>;

pub struct Past {
    /// The tolls of a VID, Day and XWay.
    pub paid: LookUp<3, i64>,
    /// The mean Lav and Cnt of an XWay, DOW, Min, Dir and Seg.
    pub usual: LookUp<5, Option<(i64, i64)>>,
}

impl Past {
    pub fn read(tolls: Option<&Path>, segments: Option<&Path>) -> Result<Self> {
        Ok(Self { paid: read_tolls(tolls)?, usual: read_segments(segments)? })
    }

    /// Asks the generator's formulas, not the files that it wrote.
    pub fn generated(past: crate::generate::Past) -> Self {
        let paid = move |[vid, day, xway]: [i64; 3]| {
            Ok(past.toll(vid, day).filter(|it| it[0] == xway).map_or(0, |it| it[1]))
        };
        let usual = move |[xway, dow, minute, dir, seg]: [i64; 5]| {
            let mut sums = Sums::default();
            past.weeks(xway, dow, minute, dir, seg).for_each(|[_, lav, cnt]| sums.add(lav, cnt));
            Ok(sums.means())
        };
        Self { paid: Box::new(paid), usual: Box::new(usual) }
    }
}

#[derive(Default)]
struct Sums {
    lav: i64,
    cnt: i64,
    rows: i64,
}

impl Sums {
    fn add(&mut self, lav: i64, cnt: i64) {
        if lav >= 0 {
            *self = Self {
                lav: self.lav.saturating_add(lav),
                cnt: self.cnt.saturating_add(cnt),
                rows: self.rows + 1,
            };
        }
    }

    fn means(&self) -> Option<(i64, i64)> {
        self.lav.checked_div(self.rows).zip(self.cnt.checked_div(self.rows))
    }
}

fn read_tolls(path: Option<&Path>) -> Result<LookUp<3, i64>> {
    if let Some(path) = path.filter(|path| is_compact(path)) {
        let mut history = TollHistory(Some(Table::open(Kind::Tolls, path)?));
        return Ok(Box::new(move |[vid, day, xway]| history.paid(vid, day, xway)));
    }
    let mut sums = HashMap::<_, i64>::default();
    read_csv(Kind::Tolls, path, |[vid, day, xway, tolls]| {
        if (1..=69).contains(&day) {
            sums.entry([vid, day, xway]).and_modify(|sum| *sum = sum.saturating_add(tolls)).or_insert(tolls);
        }
    })?;
    Ok(Box::new(move |key| Ok(sums.get(&key).copied().unwrap_or(0))))
}

fn read_segments(path: Option<&Path>) -> Result<LookUp<5, Option<(i64, i64)>>> {
    if let Some(path) = path.filter(|path| is_compact(path)) {
        let mut history = SegmentHistory(Some(Table::open(Kind::Segments, path)?));
        return Ok(Box::new(move |[xway, dow, minute, dir, seg]| {
            Ok(history.usual(xway, dow, minute, dir, seg)?.map(|usual| (usual.speed, usual.cars)))
        }));
    }
    let mut sums = HashMap::<_, Sums>::default();
    read_csv(Kind::Segments, path, |[day, minute, xway, dir, seg, lav, cnt, _]| {
        if day >= 1 {
            sums.entry([xway, (day - 1) % 7 + 1, minute, dir, seg]).or_default().add(lav, cnt);
        }
    })?;
    Ok(Box::new(move |key| Ok(sums.get(&key).and_then(Sums::means))))
}

fn read_csv<const N: usize>(kind: Kind, path: Option<&Path>, mut add: impl FnMut([i64; N])) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let mut lines = Lines::new(text::open(path)?);
    while lines.fill().map_err(|why| cannot_read(path, why))? {
        while let Some((number, line)) = lines.buffered() {
            match integers(line) {
                Some(row) => add(row),
                None if crate::fields::is_header(line, kind.columns()) => {}
                None => {
                    return Err(cannot_read(path, format!("line {number} is not {}", kind.columns())).into());
                }
            }
        }
    }
    Ok(())
}
