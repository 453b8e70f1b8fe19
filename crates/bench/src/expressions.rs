//! A filter and a map in CEL, against the same two bolts in Rust.

use crate::probe::seconds;
use pampero::testing::TopologyTest;
use pampero::{
    BasicBolt, BasicOutput, Declarer, Guarantee, Next, Result, Spout, SpoutOutput, TopologyBuilder, Tuple,
    components, ensure,
};
use rustix::time::ClockId;
use serde_json::json;

const DEVICES: [&str; 4] = ["oven-1", "oven-2", "fridge-1", "test-rig"];

#[derive(clap::Args)]
pub struct ExpressionsArgs {
    /// Tuples in each run
    #[arg(long, default_value_t = 20_000_000, value_parser = clap::value_parser!(u64).range(1000..))]
    tuples: u64,
    /// Runs of each kind, taken in turn
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
}

struct Readings(std::ops::Range<u64>);

impl Spout for Readings {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["device", "ts", "celsius"]).never_blocks();
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(n) = self.0.next() else { return Ok(Next::Done) };
        out.emit((DEVICES[n as usize % 4], n, (n % 61) as f64 * 0.5)).map(|()| Next::More)
    }
}

struct Filter;

impl BasicBolt for Filter {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.same_fields_as_input().never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (device, _, celsius): (&str, i64, f64) = input.unpack()?;
        if celsius > 5.0 && device != "test-rig" { out.emit(input.values()) } else { Ok(()) }
    }
}

struct Map;

impl BasicBolt for Map {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["device", "ts", "fahrenheit"]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (device, ts, celsius): (&str, i64, f64) = input.unpack()?;
        out.emit((device, ts, celsius * 1.8 + 32.0))
    }
}

#[derive(Default)]
struct Sum(f64);

impl BasicBolt for Sum {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["sum"]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        self.0 += input.get::<f64>(2)?;
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        out.emit([self.0])
    }
}

/// Returns the CPU nanoseconds for each tuple, and the sum.
fn run(tuples: u64, guarantee: Guarantee, in_cel: bool) -> Result<(f64, Option<pampero::Value>)> {
    let mut topology = TopologyBuilder::new("expressions");
    topology.guarantee(guarantee).spout("readings", move || Readings(0..tuples));
    if in_cel {
        let map = json!({"set": {"fahrenheit": "celsius * 1.8 + 32.0"}, "drop": "celsius"});
        components::bolt(&mut topology, "filter", "filter", "celsius > 5.0 && device != 'test-rig'")?
            .shuffle("readings");
        components::bolt(&mut topology, "map", "map", map)?.shuffle("filter");
    } else {
        topology.bolt("filter", || Filter).shuffle("readings");
        topology.bolt("map", || Map).shuffle("filter");
    }
    topology.bolt("sum", Sum::default).shuffle("map");
    let began = seconds(ClockId::ProcessCPUTime);
    let run =
        TopologyTest::new(topology).capture("sum").deadline(std::time::Duration::from_secs(3600)).run()?;
    let sum = run.tuples("sum").last().and_then(|row| row.first()).cloned();
    Ok(((seconds(ClockId::ProcessCPUTime) - began) * 1e9 / tuples as f64, sum))
}

pub fn report(args: &ExpressionsArgs) -> Result<()> {
    println!("| Guarantee | Rust, ns | CEL, ns | CEL ÷ Rust | Range |\n|---|---|---|---|---|");
    for guarantee in [Guarantee::AtLeastOnce, Guarantee::AtMostOnce] {
        let mut columns = [const { Vec::new() }; 3];
        for _ in 0..args.rounds {
            let (rust, cel) = (run(args.tuples, guarantee, false)?, run(args.tuples, guarantee, true)?);
            ensure!(rust.1.is_some() && rust.1 == cel.1, "the sums differ: {:?} and {:?}", rust.1, cel.1);
            columns
                .iter_mut()
                .zip([rust.0, cel.0, cel.0 / rust.0])
                .for_each(|(column, figure)| column.push(figure));
        }
        columns.iter_mut().for_each(|column| column.sort_by(f64::total_cmp));
        let ([rust, cel, ratio], ratios) = (columns.each_ref().map(|it| it[it.len() / 2]), &columns[2]);
        println!(
            "| `{guarantee}` | {rust:.0} | {cel:.0} | {ratio:.2} | {:.2} to {:.2} |",
            ratios[0],
            ratios[ratios.len() - 1]
        );
    }
    Ok(())
}
