//! How the watermarks of a task's inputs make one.

use crate::Watermark;
use pampero_topology::Graph;
use std::collections::BTreeSet;
use std::ops::Range;

/// How far the inputs that have watermarks have come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct InputTime {
    pub watermark: Watermark,
    pub ended: bool,
}

/// One source component that has watermarks.
struct Feed {
    inputs: Range<usize>,
    /// The feeds, perhaps itself, that pass on every clock that this one goes by. Whatever it has heard,
    /// they are about to hear, and they may emit until they have.
    followers: Vec<usize>,
}

pub struct Feeds(Vec<Feed>);

impl Feeds {
    /// From each timed source's position in the graph, and its inputs.
    pub fn new(graph: &Graph, sources: Vec<(usize, Range<usize>)>) -> Self {
        // A lone feed follows only itself, which spares long chains the walk.
        let clocks = |&(source, _): &(usize, _)| {
            let walk = || graph.time_origins(source, |component| component.clock.is_some());
            let clocks = if sources.len() > 1 { walk() } else { BTreeSet::new() };
            (clocks, graph.components[source].clock.is_none())
        };
        Self::related(&Vec::from_iter(sources.iter().map(clocks)), sources.iter().map(|it| it.1.clone()))
    }

    /// From each feed's clocks, and whether it only passes them on.
    fn related(clocks: &[(BTreeSet<usize>, bool)], inputs: impl Iterator<Item = Range<usize>>) -> Self {
        let feeds = clocks.iter().zip(inputs).map(|((own, _), inputs)| {
            let follows = |&other: &usize| clocks[other].1 && clocks[other].0.is_superset(own);
            Feed { inputs, followers: (0..clocks.len()).filter(follows).collect() }
        });
        Self(feeds.collect())
    }

    /// The least watermark of the inputs that are neither idle nor ended; with none, the greatest.
    /// Either way a feed counts for no more than its followers have come to.
    pub fn time(&self, heard: impl Fn(usize) -> InputTime) -> InputTime {
        let open =
            |feed: &Feed| feed.inputs.clone().map(&heard).filter(|it| !it.ended).map(|it| it.watermark);
        let (mut least, mut greatest, mut ended) = (None::<i64>, None, true);
        for feed in &self.0 {
            let followers = feed.followers.iter().flat_map(|&at| open(&self.0[at]));
            let most = followers.map(|it| it.time).min().unwrap_or(i64::MAX);
            let awake = open(feed).filter(|it| !it.idle);
            least = awake.map(|it| it.time.min(most)).chain(least).min();
            greatest = feed.inputs.clone().map(|at| heard(at).watermark.time.min(most)).chain(greatest).max();
            ended &= open(feed).next().is_none();
        }
        let watermark = |time| Watermark { time: least.unwrap_or(time), idle: least.is_none() };
        greatest.map(|time| InputTime { watermark: watermark(time), ended }).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::stubs::Declared;
    use crate::{BasicBolt, BasicOutput, Declarer, Result, TopologyBuilder, Tuple};

    const AWAKE: (bool, bool) = (false, false);
    const IDLE: (bool, bool) = (true, false);
    const ENDED: (bool, bool) = (true, true);

    /// Of two feeds with two inputs each.
    fn time(feeds: [(&[usize], bool); 2], heard: [(i64, (bool, bool)); 4]) -> i64 {
        let clocks = feeds.map(|(clocks, passes_on)| (clocks.iter().copied().collect(), passes_on));
        let heard =
            heard.map(|(time, (idle, ended))| InputTime { watermark: Watermark { time, idle }, ended });
        Feeds::related(&clocks, [0..2, 2..4].into_iter()).time(|at| heard[at]).watermark.time
    }

    #[test]
    fn an_idle_input_with_a_clock_of_its_own_holds_nothing_back() {
        let makers = [(&[0][..], false), (&[1][..], false)];
        assert_eq!(time(makers, [(1, IDLE), (5, AWAKE), (2, IDLE), (7, AWAKE)]), 5);
        assert_eq!(time(makers, [(1, IDLE), (5, IDLE), (2, ENDED), (7, IDLE)]), 7);
        let apart = [(&[0][..], true), (&[1][..], true)];
        assert_eq!(time(apart, [(1, IDLE), (1, IDLE), (7, AWAKE), (8, AWAKE)]), 7);
        assert_eq!(time(apart, [(1, IDLE), (1, IDLE), (7, IDLE), (7, IDLE)]), 7);
    }

    struct Relay;

    impl BasicBolt for Relay {
        fn declare(&self, declarer: &mut Declarer) {
            declarer.fields(["n"]);
        }

        fn execute(&mut self, _: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_bolt_follows_the_clocks_upstream_of_it() {
        let mut builder = TopologyBuilder::new("feeds");
        for name in ["a", "b"] {
            builder.spout(name, || Declared(vec![("default".into(), vec!["n".into()])]));
        }
        builder.bolt("after-a", || Relay).shuffle("a");
        builder.bolt("after-both", || Relay).shuffle("after-a").shuffle("b");
        let topology = builder.build().unwrap();
        let at = |name| (topology.graph().position(name).unwrap(), 0..0);
        let feeds = Feeds::new(topology.graph(), ["a", "b", "after-a", "after-both"].map(at).into());
        let followers = Vec::from_iter(feeds.0.into_iter().map(|feed| feed.followers));
        assert_eq!(followers, [vec![2, 3], vec![3], vec![2, 3], vec![3]]);
    }

    #[test]
    fn an_idle_input_that_is_about_to_hear_the_same_is_waited_for() {
        let diamond = [(&[0][..], true), (&[0][..], true)];
        for state in [AWAKE, IDLE, ENDED] {
            assert_eq!(time(diamond, [(9, state), (3, IDLE), (9, state), (9, state)]), 3);
            assert_eq!(time(diamond, [(9, state), (9, state), (3, IDLE), (3, IDLE)]), 3);
            assert_eq!(time(diamond, [(9, state), (9, state), (3, ENDED), (3, ENDED)]), 9);
        }
        let wider = [(&[0][..], false), (&[0, 1][..], true)];
        assert_eq!(time(wider, [(9, AWAKE), (9, AWAKE), (3, IDLE), (3, IDLE)]), 3);
        assert_eq!(time(wider, [(3, IDLE), (3, IDLE), (9, AWAKE), (9, AWAKE)]), 9);
    }
}
