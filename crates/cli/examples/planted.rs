//! Topologies with one fault planted in each, for the tests of `why`, the metrics and the web UI.
//! `--set fault=NAME` chooses it.

use pampero::components::{self, Pass};
use pampero::metrics::{Counter, Histogram};
use pampero::{
    Bolt, BoltOutput, Context, Declarer, Handle, Next, Params, Result, Spout, SpoutOutput, TopologyBuilder,
    Tuple, Unavailable, Watermarks, bail,
};
use serde_json::json;
use std::time::Duration;

/// It would run if it were ever taken for markup, or a terminal's commands.
const HOSTILE: &str = "<img src=x onerror=\"document.title='hacked'\">\u{1b}[2J";
const SLOW: Duration = Duration::from_millis(20);

/// Passes its input on, but for the fault.
#[derive(Default)]
struct Charge {
    fault: String,
    held: Vec<Handle>,
    seen: Counter,
    amounts: Histogram,
}

impl Bolt for Charge {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n", "note", "shop", "time"]).stream("tens", ["n"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        (self.seen, self.amounts) = (context.counter("orders \"seen\"")?, context.histogram("amount")?);
        eprintln!("charge is open {HOSTILE}");
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        let n: i64 = input.get("n")?;
        self.seen.add(1);
        self.amounts.record(n as f64);
        match (self.fault.as_str(), n % 100 == 13) {
            ("slow" | "hot-key" | "wide" | "one-at-a-time", _) => std::thread::sleep(SLOW),
            ("stuck", true) => std::thread::sleep(Duration::from_secs(3600)),
            ("rejects", true) => bail!("the card {HOSTILE} is declined"),
            ("forgets", true) => return Ok(()),
            ("holds" | "keeps", true) | ("holds-all", _) => {
                self.held.push(out.hold(input));
                return Ok(());
            }
            ("down", _) => return Err(Unavailable::new("the bank does not answer").into()),
            _ => {}
        }
        out.emit(&input, input.values())?;
        if n % 10 == 0 {
            out.emit_to("tens", &input, [n])?;
        }
        out.ack(input);
        Ok(())
    }
}

/// Emits one tuple of long ago, and then has nothing.
struct Quiet {
    has_emitted: bool,
    is_broken: bool,
}

impl Spout for Quiet {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n", "note", "shop", "time"]);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.is_broken {
            bail!("the feed has hung up");
        } else if !std::mem::replace(&mut self.has_emitted, true) {
            out.emit((0, "", 0, 1_000_000_000_000_i64))?;
        }
        Ok(Next::Idle)
    }
}

/// Counts nothing, but goes by event time.
struct Timed;

impl Bolt for Timed {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.event_time("time");
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        out.ack(input);
        Ok(())
    }
}

/// Forty-six more components, in ten layers that fan out and in.
fn widen(topology: &mut TopologyBuilder) {
    let stages = ["decode", "enrich", "score", "route", "merge", "audit", "format", "batch", "archive"];
    let mut sources = vec!["charge".to_owned()];
    for (stage, width) in stages.into_iter().zip([4, 6, 8, 8, 6, 5, 4, 3, 2]) {
        let names = Vec::from_iter((1..=width).map(|nth| format!("{stage}-{nth}")));
        for (nth, name) in names.iter().enumerate() {
            let first = nth * sources.len() / width;
            let own = &sources[first..((nth + 1) * sources.len() / width).max(first + 1)];
            own.iter().fold(topology.bolt(name, || Pass), |bolt, source| bolt.shuffle(source.as_str()));
        }
        sources = names;
    }
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    let fault = params.get_or("fault", String::new())?;
    let shop = match fault.as_str() {
        "hot-key" => "n % 20 == 0 ? n : 7",
        // One shop closes after its first order.
        "stale-shop" => "n == 0 ? 99 : n % 50",
        _ => "n % 50",
    };
    let fields = json!({"n": "n", "note": json!(HOSTILE).to_string(), "shop": shop, "time": "now"});
    let (rate, count) = (params.get_or("rate", 100)?, params.get::<u64>("count")?);
    let settings = json!({"fields": fields, "rate": rate, "count": count});

    let mut topology = TopologyBuilder::new("planted");
    topology.timeout(Some(Duration::from_secs(if ["forgets", "holds"].contains(&&*fault) {
        1
    } else {
        300
    })));
    if fault == "holds-all" {
        topology.max_pending(20);
    } else if fault == "one-at-a-time" {
        topology.max_pending(1);
    }
    let watermarks = Watermarks::from_field("time");
    let watermarks = if fault == "stale-shop" { watermarks.partition("shop") } else { watermarks };
    components::spout(&mut topology, "orders", "generate", &settings)?.watermarks(watermarks);
    topology.bolt("parse", || Pass).shuffle("orders");
    let own = fault.clone();
    let charge = topology.bolt("charge", move || Charge { fault: own.clone(), ..Charge::default() });
    match fault.as_str() {
        "hot-key" => charge.parallelism(3).fields("parse", ["shop"]),
        _ => charge.shuffle("parse"),
    };
    let has_feed = ["quiet", "broken"].contains(&&*fault);
    let totals = topology.bolt("totals", || Timed).parallelism(2).all("charge");
    if has_feed {
        totals.shuffle("feed");
        let is_broken = fault == "broken";
        topology
            .spout("feed", move || Quiet { has_emitted: false, is_broken })
            .watermarks(Watermarks::from_field("time"));
    } else if fault == "one-at-a-time" {
        for (name, source) in [("second", "charge"), ("third", "second")] {
            topology.bolt(name, || Charge { fault: "slow".to_owned(), ..Charge::default() }).shuffle(source);
        }
    } else if fault == "wide" {
        widen(&mut topology);
    }
    if let Some(tasks) = params.get("crowd")? {
        topology.bolt("crowd", || Pass).parallelism(2).tasks(tasks).shuffle(("charge", "tens"));
    }
    Ok(topology)
}

fn main() -> std::process::ExitCode {
    pampero::main(topology)
}
