//! The peers' workload: cycle through a corpus, split, partition by word, keep a running count, and
//! send every update to a sink. Each step has parallelism 2 by default.

use crate::counts::{Counts, Map};
use crate::probe::Probe;
use pampero::{
    BasicBolt, BasicOutput, Context, Declarer, InvalidInput, KeyedState, Next, Params, Positions, Result,
    Spout, SpoutOutput, States, TopologyBuilder, Transaction, Tuple, ensure,
};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub const PARALLELISM: u32 = 2;

pub fn read_corpus(path: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path)
        .map_err(|why| InvalidInput::new(format!("cannot read {}: {why}", path.display())))?;
    Ok(text.lines().map(str::to_owned).collect())
}

/// What a word's counts are multiplied by in the checksum.
#[inline]
pub fn weight(word: &str) -> u64 {
    word.len() as u64 + 16 * u64::from(word.bytes().next().unwrap_or(0))
}

pub fn topology(params: &Params) -> Result<TopologyBuilder> {
    let corpus: Arc<[String]> = read_corpus(&params.absolute(params.require::<String>("corpus")?))?.into();
    let (passes, sample_every) = (params.require("passes")?, params.require("sample_every")?);
    let sink_rate: Option<u64> = params.get("sink_rate")?;
    let tasks = params.get_or("tasks", PARALLELISM)?;
    let mut topology = TopologyBuilder::new("word-count");
    if let Some(millis) = params.get("interval_ms")? {
        topology.checkpoint_interval(Duration::from_millis(millis));
    }
    topology
        .spout("sentences", move || Sentences {
            corpus: corpus.clone(),
            passes,
            next: 0,
            first: 0,
            partition: None,
        })
        .parallelism(PARALLELISM);
    topology.bolt("split", || Split).parallelism(tasks).local_or_shuffle("sentences");
    match params.get("map")?.unwrap_or(Map::Keyed) {
        Map::Std => add_count::<HashMap<String, u64>>(&mut topology, tasks),
        Map::Foldhash => add_count::<foldhash::HashMap<String, u64>>(&mut topology, tasks),
        Map::Keyed => add_count::<KeyedState<u64>>(&mut topology, tasks),
    }
    topology
        .bolt("sink", move || Sink::new(sample_every, sink_rate))
        .parallelism(tasks)
        .local_or_shuffle("count");
    Ok(topology)
}

fn add_count<C: Counts>(topology: &mut TopologyBuilder, tasks: u32) {
    topology.bolt("count", Count::<C>::default).parallelism(tasks).fields("split", ["word"]);
}

struct Sentences {
    corpus: Arc<[String]>,
    passes: u64,
    next: usize,
    first: usize,
    /// Without checkpoints the spout saves no position, as the peers save none.
    partition: Option<String>,
}

impl Spout for Sentences {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["sentence"]).rewinds().never_blocks();
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        ensure!(context.task_count() == PARALLELISM as usize, "the corpus is split {PARALLELISM} ways");
        (self.next, self.first) = (context.task_index(), context.task_index());
        if context.has_checkpoints() {
            let partition = self.partition.insert(self.first.to_string());
            (self.passes, self.next) = context.position(partition)?.unwrap_or((self.passes, self.next));
        }
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.partition.iter().try_for_each(|partition| positions.set(partition, (self.passes, self.next)))
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        match self.corpus.get(self.next) {
            _ if self.passes == 0 => return Ok(Next::Done),
            Some(sentence) => {
                out.emit([sentence])?;
                self.next += PARALLELISM as usize;
            }
            None => (self.passes, self.next) = (self.passes - 1, self.first),
        }
        Ok(Next::More)
    }
}

struct Split;

impl BasicBolt for Split {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["word"]).never_blocks();
    }

    #[inline(always)]
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        for word in input.get::<&str>(0)?.split_ascii_whitespace() {
            out.emit([word])?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Count<C> {
    counts: C,
}

impl<C: Counts> BasicBolt for Count<C> {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["word", "count"]).keeps_state_by(["word"]).never_blocks();
    }

    fn state(&mut self, states: &mut States<'_>) {
        self.counts.list_in(states);
    }

    #[inline(always)]
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let word: &str = input.get(0)?;
        out.emit((word, self.counts.add(word)))
    }
}

/// Discards updates, keeping a checksum that a lost, repeated or misrouted word changes.
struct Sink {
    probe: Probe,
    /// A slow sink sleeps this long for each sample's worth of words.
    nap: Option<Duration>,
}

impl Sink {
    fn new(sample_every: u64, rate: Option<u64>) -> Self {
        let nap = rate.map(|rate| {
            Duration::from_secs_f64((sample_every * u64::from(PARALLELISM)) as f64 / rate as f64)
        });
        Self { probe: Probe::new(sample_every), nap }
    }
}

impl BasicBolt for Sink {
    fn declare(&self, declarer: &mut Declarer) {
        if self.nap.is_none() {
            declarer.never_blocks();
        }
    }

    #[inline(always)]
    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let (word, count): (&str, u64) = (input.get(0)?, input.get(1)?);
        if self.probe.update(count * weight(word))
            && let Some(nap) = self.nap
        {
            std::thread::sleep(nap);
        }
        Ok(())
    }

    fn prepare(&mut self, _: &mut Transaction) -> Result<()> {
        self.probe.note_barrier();
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.probe.print()
    }
}
