use crate::parts::*;
use pampero::components::{Count, Pass, Split};
use pampero::*;

fn mistakes(add: impl FnOnce(&mut TopologyBuilder)) -> String {
    let mut topology = Numbers::up_to(0).topology();
    add(&mut topology);
    topology.build().err().map(|problems| problems.to_string()).unwrap_or_default()
}

#[test]
fn every_mistake_is_reported_at_once() {
    let found = mistakes(|topology| {
        topology.bolt("fork", step(|_, _, _| Ok(()))).shuffle("numbres").parallelism(3).tasks(2);
        topology.bolt("words", || Split::new("line", "word")).shuffle(("fork", "sid")).fields("fork", ["m"]);
        topology.bolt("wrong", || Pass).shuffle(("fork", "chosen")).direct("numbers");
        topology.bolt("words", || Count::by(["count"]));
    });
    let expected = "\
two components are named `words`; rename one
`fork` has 2 tasks for 3 executors; give it at least 3
`fork` reads from an unknown component `numbres`; did you mean `numbers`?
`words` reads from `fork`: unknown stream `sid`; did you mean `side`?
`words` reads `fork`: unknown field `line`; expected `n`
`words` groups `fork`: unknown field `m`; expected `n`
the stream `chosen` of `fork` is direct, so `wrong` needs the direct grouping
`numbers` is not direct, so `wrong` needs another grouping
`words` has no input; say what it reads from
`words` would emit two fields named `count`";
    assert_eq!(found, expected);
}

#[test]
fn a_cycle_is_spelled_out() {
    let found = mistakes(|topology| {
        topology.bolt("a", || Pass).shuffle("numbers").shuffle("c");
        topology.bolt("b", || Pass).shuffle("a");
        topology.bolt("c", || Pass).shuffle("b");
    });
    assert_eq!(found, "tuples would go round in a cycle: a -> b -> c -> a; remove one of these inputs");
}

#[test]
fn limits_are_named() {
    let sized = |first, second| {
        mistakes(|topology| {
            topology.bolt("a", || Pass).shuffle("numbers").tasks(first);
            topology.bolt("b", || Pass).shuffle("a").tasks(second);
        })
    };
    assert_eq!(sized(99_998, 1), "");
    assert_eq!(sized(99_999, 1), "the topology has 100001 tasks; the limit is 100000");
    assert!(sized(u32::MAX, u32::MAX).contains("the limit is 100000"));
    assert!(sized(3000, 3000).contains("the limit is 4000000 a worker"));
}
