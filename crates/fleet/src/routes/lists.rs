//! Lists of stops, and telling apart the visits of a round that comes to one place twice.

use super::Stop;
use serde::{Deserialize, Serialize};

/// Added to an id for each later visit.
pub const AGAIN: char = '+';

/// All the stops that one source has for a vehicle.
#[derive(Clone, Serialize, Deserialize)]
pub struct List {
    pub source: String,
    pub time: i64,
    pub stops: Vec<Stop>,
}

fn place(stop: &Stop) -> &str {
    stop.id.trim_end_matches(AGAIN)
}

impl List {
    /// Gives each visit the id that it had in the list before, by their longest common subsequence. Where that leaves
    /// a doubt, it is the earlier visits that have gone, since those are the ones that may be done.
    pub fn keep_ids(&mut self, old: &[Stop]) {
        let new = &mut self.stops;
        if old == new.as_slice() || !old.iter().chain(new.iter()).any(|stop| stop.id.ends_with(AGAIN)) {
            return;
        }
        let mut common = vec![vec![0_u16; new.len() + 1]; old.len() + 1];
        for (was, is) in (0..old.len()).rev().flat_map(|was| (0..new.len()).rev().map(move |is| (was, is))) {
            common[was][is] = match place(&old[was]) == place(&new[is]) {
                true => common[was + 1][is + 1] + 1,
                false => common[was + 1][is].max(common[was][is + 1]),
            };
        }
        let (mut unmatched, mut spare, mut was) = (Vec::new(), Vec::new(), 0);
        for (is, stop) in new.iter_mut().enumerate() {
            while was < old.len() && common[was + 1][is] == common[was][is] {
                spare.push(&old[was]);
                was += 1;
            }
            match old.get(was).filter(|it| place(it) == place(stop)) {
                Some(same) => (stop.id, was) = (same.id.clone(), was + 1),
                None => unmatched.push(stop),
            }
        }
        spare.extend(&old[was..]);
        let mut taken = std::collections::HashSet::<String>::from_iter(old.iter().map(|it| it.id.clone()));
        for stop in unmatched {
            if let Some(moved) = spare.iter().rposition(|it| place(it) == place(stop)) {
                stop.id.clone_from(&spare.remove(moved).id);
                continue;
            }
            while !taken.insert(stop.id.clone()) {
                stop.id.push(AGAIN);
            }
        }
    }
}

#[test]
fn a_visit_keeps_its_id_when_rows_come_and_go() {
    let stops = |ids: &str| {
        let stop =
            |id: &str| Stop { id: id.to_owned(), name: String::new(), point: Default::default(), rank: 0.0 };
        Vec::from_iter(ids.split(' ').map(stop))
    };
    for (old, new, expected) in [
        ("d a d+", "d a d+", "d a d+"),
        ("d a d+", "a d", "a d+"),
        ("a d+", "a d", "a d+"),
        ("d a d+", "d", "d+"),
        ("d a d+", "d a", "d a"),
        ("d", "d a d+", "d a d+"),
        ("a d+", "a d b d+", "a d+ b d++"),
        ("d a b d+", "d b a d+", "d b a d+"),
    ] {
        let mut list = List { source: String::new(), time: 0, stops: stops(new) };
        list.keep_ids(&stops(old));
        assert_eq!(list.stops, stops(expected), "{old} to {new}");
    }
}
