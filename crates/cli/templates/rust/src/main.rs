use pampero::components::{Count, Format, WriteFile};
use pampero::{
    BasicBolt, BasicOutput, Declarer, Next, Params, Result, Spout, SpoutOutput, TopologyBuilder,
    Tuple,
};

const SENTENCES: [&str; 2] = ["The wind of the pampas", "The cold wind"];

struct Sentences {
    emitted: usize,
    wanted: usize,
}

impl Spout for Sentences {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["sentence"]);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.emitted == self.wanted {
            return Ok(Next::Done);
        }
        out.emit([SENTENCES[self.emitted % SENTENCES.len()]])?;
        self.emitted += 1;
        Ok(Next::More)
    }
}

struct Words;

impl BasicBolt for Words {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["sentence"]).fields(["word"]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let sentence: &str = input.get("sentence")?;
        for word in sentence.split_whitespace() {
            out.emit([word.to_lowercase()])?;
        }
        Ok(())
    }
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    // Change it with `--set sentences=1000`.
    let wanted = params.get_or("sentences", SENTENCES.len())?;
    let mut topology = TopologyBuilder::new("new-project");
    topology.spout("sentences", move || Sentences { emitted: 0, wanted });
    topology.bolt("words", || Words).shuffle("sentences");
    let counts = topology.bolt("counts", || Count::by(["word"]));
    counts.parallelism(2).fields("words", ["word"]);
    let out = topology.bolt("out", || WriteFile::new("-", Format::Text));
    out.global("counts");
    Ok(topology)
}

fn main() -> std::process::ExitCode {
    pampero::main(topology)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero::testing::{BoltTest, TopologyTest};
    use pampero::values;

    #[test]
    fn case_does_not_matter() -> Result<()> {
        let mut words = BoltTest::open(Words, ["sentence"])?;
        words.send(["Cold WIND"]);
        assert_eq!(words.values(), [values!["cold"], values!["wind"]]);
        Ok(())
    }

    #[test]
    fn a_repeated_word_is_counted_again() -> Result<()> {
        let run = TopologyTest::new(topology(&Params::default())?)
            .feed("sentences", [values!["wind wind"]])
            .capture("counts")
            .run()?;
        let counts = [values!["wind", 1], values!["wind", 2]];
        assert_eq!(run.tuples("counts"), counts);
        Ok(())
    }
}
