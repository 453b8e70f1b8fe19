//! `pampero-fleet route`: a file of pairs through the planning bolts.

use crate::atlas::{Atlas, MapArgs};
use crate::parts::{self, Part};
use crate::planning::{self, Answer, Inputs, Method, QUERY_FIELDS, Query};
use crate::streams::{pack, unpack};
use crate::terminal::note;
use anyhow::{Context as _, Result};
use pampero::components::{Format, WriteFile};
use pampero::{
    BasicBolt, BasicOutput, Bytes, Context, Declarer, InvalidInput, Next, Spout, SpoutOutput,
    TopologyBuilder, Tracking, Tuple, cli,
};
use pampero_roads::{Map, Origin};
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    map: MapArgs,
    /// Lines of `FROM TO`, with the map's own ids of nodes; `-` is standard input
    #[arg(long, value_name = "FILE")]
    pairs: PathBuf,
    /// The type of vehicle
    #[arg(long = "type", value_name = "TYPE", default_value = "car")]
    kind: String,
    #[command(flatten)]
    planning: planning::Settings,
    #[command(flatten, next_help_heading = "The engine")]
    run: cli::Run,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    planning: planning::Settings,
    kind: String,
    /// Has the checked pairs in `pairs`, and gets `costs`.
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Outcome {
    ticket: usize,
    cost: String,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let text = read(&self.pairs)
            .map_err(|why| InvalidInput::new(format!("cannot read {}: {why}", self.pairs.display())))?;
        let atlas = self.map.load(self.planning.regions)?;
        atlas.vehicle_type(&self.kind)?;
        let (pairs, mistakes) = parse(&text, atlas.map());
        mistakes.iter().for_each(|it| note(format_args!("error: {}, {it}", self.pairs.display())));

        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        std::fs::write(folder.path().join("pairs"), pack(&pairs)?)
            .context("cannot write a temporary file")?;
        let part = Part::Pairs(Settings {
            planning: self.planning,
            kind: self.kind,
            folder: folder.path().to_owned(),
        });
        let status = self.run.set(parts::PARAMETER, part.on(&atlas.edition)?).start(parts::build);

        // Answers come in any order, and twice if a worker has restarted.
        let mut costs = vec![None; pairs.len()];
        let written = std::fs::read_to_string(folder.path().join("costs")).unwrap_or_default();
        for Outcome { ticket, cost } in written.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            costs.get_mut(ticket).into_iter().for_each(|it| *it = Some(cost.clone()));
        }
        let (map, mut out) = (atlas.map(), std::io::BufWriter::new(std::io::stdout().lock()));
        let mut answered = pairs.iter().zip(&costs).filter_map(|(pair, cost)| Some((pair, cost.as_ref()?)));
        let printed = answered
            .try_for_each(|(&[from, to], cost)| writeln!(out, "{} {} {cost}", map.id(from), map.id(to)));
        match printed.and_then(|()| out.flush()) {
            Err(why) if why.kind() != std::io::ErrorKind::BrokenPipe => {
                return Err(why).context("cannot print the costs");
            }
            _ if status != ExitCode::SUCCESS => return Ok(status),
            _ => {}
        }
        let missing = costs.iter().filter(|cost| cost.is_none()).count();
        anyhow::ensure!(missing == 0, "it was stopped with {missing} pairs unanswered");
        Ok(ExitCode::from(if mistakes.is_empty() { 0 } else { 2 }))
    }
}

fn read(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes)?,
        _ => std::fs::File::open(path)?.read_to_end(&mut bytes)?,
    };
    Ok(crate::input::decode(&bytes))
}

fn parse(text: &str, map: &Map) -> (Vec<[u32; 2]>, Vec<String>) {
    let (mut pairs, mut mistakes) = (Vec::new(), Vec::new());
    let node = |word: &str| {
        word.parse().ok().and_then(|id| map.node(id)).ok_or(format!("the map's roads have no node `{word}`"))
    };
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let words = line
            .split('#')
            .take(1)
            .flat_map(|it| it.split(|it: char| it.is_whitespace() || ",;".contains(it)));
        let pair = match Vec::from_iter(words.filter(|word| !word.is_empty()))[..] {
            // The last two are DIMACS's own form of queries.
            [] | ["from", "to"] | ["c" | "p", ..] => continue,
            [from, to] | ["q", from, to] => node(from).and_then(|from| Ok([from, node(to)?])),
            _ => Err("expected `FROM TO`".to_owned()),
        };
        match pair {
            Ok(pair) => pairs.push(pair),
            Err(why) => mistakes.push(format!("line {number}: {why}")),
        }
    }
    (pairs, mistakes)
}

pub fn topology(atlas: &Arc<Atlas>, settings: &Settings) -> Result<TopologyBuilder> {
    let (mut topology, own) = (TopologyBuilder::new("fleet-route"), settings.clone());
    topology.max_pending(256).timeout(Duration::from_secs(3600));
    topology.spout("pairs", move || Pairs {
        settings: own.clone(),
        pairs: Vec::new(),
        next: 0,
        tables: Warming::default(),
    });
    let inputs = Inputs { queries: "pairs".into(), types: ("pairs", "types").into(), slowdowns: None };
    planning::add(&mut topology, atlas, &settings.planning, 1, inputs);
    topology.bolt("costs", || Costs).shuffle(planning::JOIN);
    let costs = settings.folder.join("costs");
    topology.bolt("out", move || WriteFile::new(&costs, Format::Jsonl)).global("costs");
    Ok(topology)
}

/// Holds a spout's queries back until the tables are there.
#[derive(Default, PartialEq)]
pub enum Warming {
    #[default]
    Cold,
    Asked,
    Warm,
}

impl Warming {
    /// The spout has the stream `types`, and makes it `Warm` when it hears an ack.
    pub fn is_over(&mut self, method: Method, kind: &str, out: &mut SpoutOutput) -> Result<bool> {
        if *self == Self::Cold && method == Method::Exact {
            out.emit_to("types", Tracking::Id(0), [kind])?;
            *self = Self::Asked;
        }
        Ok(*self != Self::Asked)
    }
}

struct Pairs {
    settings: Settings,
    pairs: Vec<[u32; 2]>,
    next: usize,
    tables: Warming,
}

impl Spout for Pairs {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(QUERY_FIELDS).stream("types", ["type"]);
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        self.pairs = rmp_serde::from_slice(&std::fs::read(self.settings.folder.join("pairs"))?)?;
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(&[from, to]) = self.pairs.get(self.next) else { return Ok(Next::Done) };
        if !self.tables.is_over(self.settings.planning.method, &self.settings.kind, out)? {
            return Ok(Next::Idle);
        }
        let query = Query {
            ticket: self.next as u64,
            kind: self.settings.kind.clone(),
            from: Origin::Node(from),
            to,
            is_urgent: false,
        };
        out.emit(("", Bytes(&pack(&query)?)))?;
        self.next += 1;
        Ok(Next::More)
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        self.tables = Warming::Warm;
        Ok(())
    }
}

struct Costs;

impl BasicBolt for Costs {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["ticket", "cost"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let Answer { query, routes, has_given_up } = unpack(input, "answer")?;
        let none = if has_given_up { "not-found" } else { "unreachable" };
        out.emit((query.ticket, routes.first().map_or(none.to_owned(), |route| route.cost.to_string())))
    }
}
