//! Which of the candidates should run, with no I/O. It is decided here so that a source can give way while
//! nimbus is down.

use pampero_proto::v1::{Candidate, Selection};
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

const REST: std::ops::Range<Duration> = Duration::from_secs(1)..Duration::from_secs(60);

#[derive(Default)]
pub struct Choice {
    pub selection: Selection,
    /// Those at the end of their input. They take no place, and are not started again while they match.
    pub finished: HashSet<String>,
    /// The sources that have given nothing since they failed: when each may be tried again, and its last rest.
    failed: HashMap<String, (Instant, Duration)>,
}

impl Choice {
    pub fn select(&mut self, selection: Selection) {
        self.failed.retain(|iri, _| selection.candidates.iter().any(|it| it.iri == *iri));
        self.finished.retain(|iri| selection.candidates.iter().any(|it| it.iri == *iri));
        self.selection = selection;
    }

    pub fn fail(&mut self, iri: &str, now: Instant) {
        let rest = self.failed.get(iri).map_or(REST.start, |(_, last)| REST.end.min(*last * 2));
        self.failed.insert(iri.to_owned(), (now + rest, rest));
    }

    pub fn prove(&mut self, iri: &str) {
        self.failed.remove(iri);
    }

    pub fn resting(&self, now: Instant) -> impl Iterator<Item = &String> {
        self.failed.iter().filter(move |(_, (again, _))| *again > now).map(|(iri, _)| iri)
    }

    pub fn has_failed(&self, iri: &str) -> bool {
        self.failed.contains_key(iri)
    }

    /// A source that works keeps its place, unless the query gives an order. One that has failed is tried beside
    /// the others, and displaces none until it has given a tuple.
    pub fn wanted(&self, limit: usize, now: Instant, is_running: impl Fn(&str) -> bool) -> Vec<&Candidate> {
        let (mut ranked, mut counted) = (Vec::from_iter(&self.selection.candidates), 0);
        ranked
            .sort_by_key(|it| !self.selection.ordered && (!is_running(&it.iri) || self.has_failed(&it.iri)));
        ranked.retain(|it| {
            let (has_room, failure) = (counted < limit, self.failed.get(&it.iri));
            let has_finished = self.finished.contains(&it.iri);
            counted += usize::from(failure.is_none() && !has_finished);
            has_finished || (has_room && failure.is_none_or(|(again, _)| *again <= now))
        });
        ranked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_source_gives_way_and_comes_back_only_if_the_query_prefers_it() {
        for ordered in [false, true] {
            let (mut choice, start) = (Choice::default(), Instant::now());
            let candidates =
                ["a", "b", "c"].map(|iri| Candidate { iri: iri.into(), ..Candidate::default() }).into();
            choice.select(Selection { candidates, ordered, ..Selection::default() });
            let wanted = |choice: &Choice, seconds, running: &str| {
                let wanted =
                    choice.wanted(1, start + Duration::from_secs(seconds), |iri| running.contains(iri));
                String::from_iter(wanted.iter().map(|it| it.iri.as_str()))
            };
            assert_eq!(wanted(&choice, 0, ""), "a");
            choice.fail("a", start);
            choice.fail("a", start);
            assert_eq!([wanted(&choice, 0, ""), wanted(&choice, 1, "b")], ["b", "b"]);
            assert_eq!(wanted(&choice, 2, "b"), if ordered { "ab" } else { "b" });
            choice.prove("a");
            assert_eq!(wanted(&choice, 3, "b"), if ordered { "a" } else { "b" });
            choice.finished.extend(["a", "b"].map(str::to_owned));
            assert_eq!(wanted(&choice, 3, "ab"), "abc");
        }
    }
}
