//! The functions that the DRPC tests call.

use pampero::components::{Drpc, Return};
use pampero::{
    BasicBolt, BasicOutput, Bolt, BoltOutput, Declarer, Params, Result, TopologyBuilder, Tuple, Unanchored,
    Unavailable, Value, anyhow, bail,
};
use std::path::PathBuf;
use std::time::Duration;

/// Written as for Storm: it goes by position, and does not anchor.
struct Shout(PathBuf);

impl Bolt for Shout {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["result", "info"]);
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        let (args, info): (&str, &str) = input.unpack()?;
        match args {
            "error" => bail!("no such word"),
            "later" | "down" => {
                let why = if args == "down" {
                    Unavailable::new("no database").into()
                } else {
                    anyhow!("on reflection")
                };
                let held = out.hold(input);
                out.fail_with(held, why);
                return Ok(());
            }
            "swapped" => out.emit(&input, (info, args))?,
            _ if args.starts_with("swallow") => std::fs::write(self.0.join(args), "")?,
            _ => out.emit(Unanchored, (args.to_uppercase(), info))?,
        }
        out.ack(input);
        Ok(())
    }
}

/// Fans out to the numbers up to its argument.
struct Range;

impl BasicBolt for Range {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["return-info", "n"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (args, info): (&str, &str) = input.unpack()?;
        (1..=args.parse::<u64>()?).try_for_each(|n| out.emit((info, n)))
    }
}

fn mean(results: Vec<Value>) -> Result<String> {
    let sum: i64 = results.iter().map(|result| if let Value::Int(n) = result { *n } else { 0 }).sum();
    Ok(format!("{sum}/{}", results.len()))
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    let (queue, timeout) = (params.get_or("queue", 256)?, Duration::from_secs(params.get_or("timeout", 80)?));
    let (folder, mut topology) = (params.absolute(""), TopologyBuilder::new("functions"));
    topology.workers(2).spout("shouts", move || Drpc::new("shout").queue(queue).timeout(timeout));
    topology.spout("whispers", || Drpc::new("whisper").private());
    topology.spout("means", || Drpc::new("mean").gather(mean)).parallelism(2);
    topology
        .bolt("shout", move || Shout(folder.clone()))
        .parallelism(2)
        .shuffle("shouts")
        .shuffle("whispers");
    topology.bolt("range", || Range).shuffle("means");
    topology.bolt("shouted", Return::default).shuffle("shout");
    topology.bolt("numbers", || Return::fields(["n"])).parallelism(4).shuffle("range");
    Ok(topology)
}

fn main() -> std::process::ExitCode {
    pampero::main(topology)
}
