//! The most frequent words of a text file, as a topology in Rust.
//!
//! ```text
//! cargo run -p trending -- --set input=README.md
//! pampero submit target/debug/trending --workers 2 --wait --set input=README.md
//! ```

use pampero::components::{Count, Format, ReadFile, WriteFile};
use pampero::{BasicBolt, BasicOutput, Declarer, Params, Result, TopologyBuilder, Tuple};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

fn main() -> ExitCode {
    pampero::main(topology)
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    let input = params.absolute(params.get_or("input", "README.md".to_owned())?);
    let output = params.absolute(params.get_or("output", "-".to_owned())?);
    let rate = params.get_or("rate", 0.0)?;
    let (top, min_letters) = (params.get_or("top", 10)?, params.get_or("min_letters", 5)?);

    let mut topology = TopologyBuilder::new("trending");
    topology.spout("lines", move || ReadFile::new(&input).rate(rate));
    topology.bolt("words", move || LongWords { min_letters }).parallelism(2).shuffle("lines");
    topology.bolt("counts", || Count::by(["word"])).parallelism(2).fields("words", ["word"]);
    topology.bolt("ranking", move || Ranking::new(top)).global("counts").tick(Duration::from_secs(5));
    topology.bolt("out", move || WriteFile::new(&output, Format::Text)).global("ranking");
    Ok(topology)
}

/// Emits the words of a line that are long enough to mean something.
struct LongWords {
    min_letters: usize,
}

impl BasicBolt for LongWords {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["line"]).fields(["word"]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let line: &str = input.get("line")?;
        for word in line.split(|c: char| !c.is_alphabetic()) {
            if word.chars().count() >= self.min_letters.max(1) {
                out.emit([word.to_lowercase()])?;
            }
        }
        Ok(())
    }
}

/// Emits the leading words on each tick and at the end of the input, if any count has changed.
struct Ranking {
    top: usize,
    counts: HashMap<String, u64>,
    changed: bool,
}

impl Ranking {
    fn new(top: usize) -> Self {
        Self { top, counts: HashMap::new(), changed: false }
    }

    fn publish(&mut self, out: &mut BasicOutput) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            let mut ranked: Vec<(&String, &u64)> = self.counts.iter().collect();
            ranked.sort_by_key(|&(word, count)| (Reverse(count), word));
            for (rank, (word, count)) in (1..=self.top).zip(ranked) {
                out.emit((rank, word, count))?;
            }
        }
        Ok(())
    }
}

impl BasicBolt for Ranking {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["word", "count"]).fields(["rank", "word", "count"]);
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        self.counts.insert(input.get("word")?, input.get("count")?);
        self.changed = true;
        Ok(())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.publish(out)
    }

    fn finish(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.publish(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero::testing::{BoltTest, TopologyTest};
    use pampero::values;

    #[test]
    fn the_ranking_comes_on_a_tick_and_only_when_it_has_news() -> Result<()> {
        let mut ranking = BoltTest::open(Ranking::new(1), ["word", "count"])?;
        ranking.send(("storm", 1));
        ranking.send(("winds", 2));
        ranking.tick();
        ranking.tick();
        assert_eq!(ranking.values(), [values![1, "winds", 2]]);
        Ok(())
    }

    #[test]
    fn the_last_ranking_covers_the_whole_input() -> Result<()> {
        let topology = topology(&Params::new([("top", "2")], "."))?;
        let lines = [values!["Winds of the south"], values!["south winds, SOUTH"]];
        let run = TopologyTest::new(topology).feed("lines", lines).capture("ranking").run()?;
        assert!(run.tuples("ranking").ends_with(&[values![1, "south", 3], values![2, "winds", 2]]));
        Ok(())
    }
}
