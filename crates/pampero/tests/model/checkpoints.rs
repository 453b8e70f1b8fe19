use crate::parts::*;
use pampero::components::{Count, ReadFile};
use pampero::testing::TopologyTest;
use pampero::*;
use std::time::Duration;

fn exact(rows: u64, wire: impl FnOnce(&mut TopologyBuilder)) -> TopologyTest {
    let mut topology = Numbers::up_to(0).topology();
    topology.guarantee(Guarantee::ExactlyOnce).checkpoint_interval(Duration::from_millis(10)).max_tries(3);
    wire(&mut topology);
    TopologyTest::new(topology).feed("numbers", (0..rows).map(|n| values![n]))
}

fn numbers(range: std::ops::Range<u64>) -> Vec<Vec<Value>> {
    range.map(|n| values![n]).collect()
}

#[test]
fn a_rejected_tuple_is_retried_in_place_without_repeating_its_emits_and_then_set_aside() {
    let tries = Notes::new();
    let noted = tries.clone();
    let picky = step(move |input, out, _| {
        let n: u64 = input.get(0)?;
        noted.add(n);
        let earlier = noted.all().iter().filter(|&&tried| tried == n).count() - 1;
        ensure!(n != 3, "3 is poison");
        out.emit(&input, [n])?;
        ensure!(n != 1 || earlier == 2, "not yet");
        ensure!(n != 2 || earlier == 5, Unavailable::new("the database is down"));
        out.ack(input);
        Ok(())
    });
    let test = exact(5, |topology| {
        topology.bolt("picky", picky).shuffle("numbers");
        topology.bolt("dead", || components::Pass).global(DEAD_LETTERS);
    });
    let run = test.capture("picky").capture("dead").run().unwrap();
    assert_eq!(run.tuples("picky"), [0, 1, 2, 4].map(|n| values![n]));
    assert_eq!(tries.all(), [0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4]);
    let tuple = Value::Map(vec![("n".into(), 3.into())]);
    assert_eq!(run.tuples("dead"), [values!["numbers", "default", tuple, "picky", "3 is poison", 3]]);
}

#[test]
fn a_failed_handle_is_retried_in_place_too() {
    let tries = Notes::new();
    let noted = tries.clone();
    let fickle = step(move |input, out, _| {
        let (n, is_first) = (input.get::<u64>(0)?, noted.all().is_empty());
        noted.add(n);
        let handle = out.hold(input);
        if is_first {
            out.fail(handle)
        } else {
            out.emit(&handle, [n]).map(|()| out.ack(handle))?
        }
        Ok(())
    });
    let run = exact(1, |it| {
        it.bolt("fickle", fickle).shuffle("numbers");
    })
    .capture("fickle")
    .run()
    .unwrap();
    assert_eq!((run.tuples("fickle"), tries.all()), (&numbers(0..1)[..], vec![0, 0]));
}

#[test]
fn with_no_reader_of_dead_letters_a_poison_tuple_stops_its_task_visibly() {
    let poisoned = step(|_, _, _| bail!("poison"));
    let test = exact(1, |topology| {
        topology.bolt("bolt", poisoned).shuffle("numbers");
    });
    let error = test.deadline(Duration::from_secs(1)).run().unwrap_err().to_string();
    assert!(error.contains("retried for ever (poison)") && error.contains(DEAD_LETTERS), "{error}");
}

/// Passes its tuples on, and does `trouble` the first time that it sees each of some numbers.
fn add_troubled(topology: &mut TopologyBuilder, at: &'static [u64], trouble: Trouble) {
    let seen = Notes::new();
    let troubled = step(move |input, out, _| {
        let n: u64 = input.get(0)?;
        if at.contains(&n) && !seen.all().contains(&n) {
            seen.add(n);
            trouble(input, out);
            return Ok(());
        }
        std::thread::sleep(Duration::from_micros(50));
        out.emit(&input, [n]).map(|()| out.ack(input))
    });
    topology.bolt("bolt", troubled).shuffle("numbers");
}

type Trouble = fn(Tuple, &mut BoltOutput);

#[test]
fn a_panic_or_a_handle_that_is_never_settled_rolls_everything_back() {
    let troubles: [(Trouble, _); 2] =
        [(|_, _| panic!("oh no"), "oh no"), (|input, out| drop(out.hold(input)), "held a tuple for longer")];
    for (trouble, words) in troubles {
        let test = exact(2000, |topology| {
            topology.timeout(Duration::from_millis(200));
            add_troubled(topology, &[700, 1500], trouble);
            topology.bolt("total", || Count::by([""; 0])).global("bolt");
        });
        let run = test.capture("bolt").capture("total").run().unwrap();
        assert!(run.tuples("bolt") == numbers(0..2000) && run.tuples("total") == numbers(1..2001));
        assert!(run.errors()[0].message.contains(words));
    }
}

#[test]
fn a_spout_that_cannot_rewind_is_acked_by_commits_and_failed_by_a_rollback() {
    for on_fail in [OnFail::Replay, OnFail::Forget] {
        let spout = Numbers { on_fail, ..Numbers::up_to(2000) };
        let mut topology = spout.topology();
        topology.checkpoints("/unused").checkpoint_interval(Duration::from_secs(3600)).max_pending(100);
        add_troubled(&mut topology, &[1000], |_, _| panic!("oh no"));
        let run = TopologyTest::new(topology).capture("bolt").run().unwrap();
        let failed = [Some(FailCause::WorkerLost), None];
        let expected = if on_fail == OnFail::Replay { &failed[..] } else { &failed[..1] };
        assert_eq!((spout.outcomes_of(1000), spout.outcomes_of(500)), (expected.to_vec(), vec![None]));
        let acked = spout.outcomes.acked();
        assert!(run.tuples("bolt") == Vec::from_iter(acked.iter().map(|&n| values![n])));
        assert_eq!(acked.len() == 2000, on_fail == OnFail::Replay);
    }
}

/// Stages a megabyte for each tuple, and cannot publish until it has been asked to many times.
#[derive(Clone)]
struct Glutton {
    unstaged: usize,
    taken: Notes<()>,
    /// How many tuples it had taken at each refusal.
    refusals: Notes<usize>,
}

impl BasicBolt for Glutton {
    fn execute(&mut self, _: &Tuple, _: &mut BasicOutput) -> Result<()> {
        self.unstaged += 1 << 20;
        self.taken.add(());
        Ok(())
    }

    fn unstaged_bytes(&self) -> usize {
        self.unstaged
    }

    fn prepare(&mut self, transaction: &mut Transaction) -> Result<()> {
        transaction.set_position("it", std::mem::take(&mut self.unstaged))?;
        transaction.stage("it", vec![1]);
        Ok(())
    }

    fn publish(&mut self, _: &Staged) -> Result<()> {
        self.refusals.add(self.taken.all().len());
        ensure!(self.refusals.all().len() > 3, "the destination is down");
        Ok(())
    }
}

#[test]
fn much_output_brings_a_checkpoint_forward_and_a_failed_publication_is_retried() {
    let (input, sink) = (
        tempfile::NamedTempFile::new().unwrap(),
        Glutton { unstaged: 0, taken: Notes::new(), refusals: Notes::new() },
    );
    std::fs::write(&input, "x\n".repeat(200)).unwrap();
    let (mut topology, path, made) = (TopologyBuilder::new("test"), input.path().to_owned(), sink.clone());
    topology.guarantee(Guarantee::ExactlyOnce).checkpoint_interval(Duration::from_secs(3600));
    topology.spout("lines", move || ReadFile::new(&path).rate(200.0));
    topology.bolt("sink", move || made.clone()).global("lines");
    let run = run(topology);
    let refusals = sink.refusals.all();
    assert!((17..200).contains(&refusals[0]) && refusals[..4] == [refusals[0]; 4], "{refusals:?}");
    assert_eq!((sink.taken.all().len(), run.figures("lines").acked), (200, 200));
}
