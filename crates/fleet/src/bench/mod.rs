//! `pampero-fleet bench`: the paper's Table I, with the exact method as a fourth row.

mod fit;
mod load;

use crate::atlas::MapArgs;
use crate::planning::{self, Method, cores};
use crate::terminal::{note, say};
use anyhow::{Result, ensure};
use load::{Load, Outcome};
use pampero::InvalidInput;
use std::sync::Arc;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    map: MapArgs,
    /// How many regions to cut the map into [default: as for `route`]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    regions: Option<u16>,
    /// How many random pairs to ask for, over and over
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pairs: u32,
    /// How long each rate is tried
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration)]
    time: Duration,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let atlas = self.map.load(self.regions.map(Into::into))?;
        let (map, kind, mut random) = (atlas.map(), atlas.vehicle_type("car")?, fastrand::Rng::with_seed(1));
        let usable = map.roads().iter().zip(atlas.main_part(kind)).filter(|(_, is_usable)| **is_usable);
        let nodes = Vec::from_iter(std::collections::BTreeSet::from_iter(usable.map(|(road, _)| road.to)));
        ensure!(nodes.len() > 1, InvalidInput::new("the map has no two nodes with a way there and back"));
        ensure!(
            (0.01..3600.0).contains(&self.time.as_secs_f64()),
            InvalidInput::new("--time is from 10ms to 1h")
        );
        let pairs = (0..self.pairs).map(|_| [(); 2].map(|()| nodes[random.usize(..nodes.len())])).collect();
        let load = Arc::new(Load { pairs, kind: kind.name.clone(), time: self.time });

        let rows = [
            ("Coarse".to_owned(), Method::Coarse, cores()),
            (format!("Central, {}", cores()), Method::Central, cores()),
            ("Central, 1".to_owned(), Method::Central, 1),
            ("Exact".to_owned(), Method::Exact, cores()),
        ];
        let mut outcomes = Vec::new();
        for (name, method, parallelism) in &rows {
            let settings = planning::Settings {
                regions: None,
                method: *method,
                corridors: None,
                parallelism: *parallelism,
            };
            let outcome = load::run(&atlas, &settings, &load)?;
            let trials =
                outcome.trials.iter().map(|(rate, delay)| format!("{rate:.0}/s {:.2} ms", delay * 1e3));
            note(format_args!("{name}: {}", Vec::from_iter(trials).join(", ")));
            outcomes.push(outcome);
        }
        let (regions, entries) = (atlas.edition.regions, atlas.network.entry_count());
        say(format_args!(
            "{} nodes, {} one-way roads, {regions} regions with {entries} entries\n",
            map.node_count(),
            map.roads().len()
        ));
        say(
            "| | Flat out, queries/s | Against central | C, queries/s | l, ms | Mean km | Costlier by | Not found |\n|---|---|---|---|---|---|---|---|",
        );
        rows.iter().zip(&outcomes).for_each(|((name, ..), outcome)| say(row(name, outcome, &outcomes[1])));
        let cost =
            |outcome: &Outcome, pair| outcome.routes.get(pair).copied().flatten().map(|(cost, _)| cost);
        let wrong = outcomes[1]
            .routes
            .keys()
            .filter(|pair| cost(&outcomes[3], *pair) != cost(&outcomes[1], *pair))
            .count();
        ensure!(wrong == 0, "{wrong} of the exact method's costs are not Dijkstra's");
        Ok(())
    }
}

fn row(name: &str, outcome: &Outcome, central: &Outcome) -> String {
    let (capacity, fixed) = fit::fit(&outcome.trials);
    let found = Vec::from_iter(
        outcome.routes.iter().filter_map(|(pair, route)| route.zip(*central.routes.get(pair)?)),
    );
    let km = found.iter().map(|((_, metres), _)| metres).sum::<f64>() / 1e3 / found.len() as f64;
    let (cost, least) =
        found.iter().fold((0, 0), |(cost, least), (own, best)| (cost + own.0, least + best.0));
    format!(
        "| {name} | {:.0} | {:.2}× | {capacity:.0} | {:.2} | {km:.2} | {:.1}% | {:.1}% |",
        outcome.throughput,
        outcome.throughput / central.throughput,
        fixed * 1e3,
        (cost as f64 / least.max(1) as f64 - 1.0) * 100.0,
        (1.0 - found.len() as f64 / outcome.routes.len() as f64) * 100.0,
    )
}
