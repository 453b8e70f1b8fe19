//! The report, in Markdown.

use super::trial::Trial;
use super::{Args, PEAK_SECONDS, plot, usage};
use crate::answer::Kind;
use crate::generate::{FULL_SECONDS, Neighbourhood};
use crate::history::DAYS;
use crate::terminal::{count, table};
use crate::text::cannot_write;
use itertools::Itertools;
use pampero::Result;
use std::time::Duration;

pub const NAME: &str = "report.md";
const PLOT: &str = "plot.svg";

fn best(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().filter(|trial| trial.has_passed()).max_by_key(|trial| trial.expressways)
}

pub fn headline(args: &Args, trials: &[Trial]) -> String {
    let is_whole = (args.scenario.seconds, args.scenario.days) == (FULL_SECONDS, DAYS);
    let name = match args.paced_from() {
        0 if is_whole => "L-rating",
        from if is_whole && from <= FULL_SECONDS - PEAK_SECONDS => "Peak-window rating",
        _ => "Shortened trial, not a rating",
    };
    let figure = match best(trials) {
        None => "no L passed".to_owned(),
        Some(best) if trials.iter().all(Trial::has_passed) => {
            format!("L = {}, the largest tried", best.expressways)
        }
        Some(best) => format!("L = {}", best.expressways),
    };
    format!("{name}: {figure} ({} without checkpoints, Pampero's generator)", args.guarantee)
}

pub fn write(args: &Args, trials: &[Trial]) -> Result<()> {
    let Some(shown) = best(trials).or(trials.last()) else { return Ok(()) };
    let (seconds, paced) = (args.scenario.seconds, args.scenario.seconds - args.paced_from());
    let method = format!(
        "On {}, shared by the generator, the driver and the topology. Workers: {}. Seed: {}. \
         Of {} seconds of traffic, the last {} were fed in real time, and only their answers are timed: from when \
         the record was due until the answer arrived. Any backlog was left to clear before them. Each expressway's \
         records of a second were sent together.",
        usage::machine(),
        args.workers,
        args.scenario.seed,
        count(seconds as u64),
        count(paced as u64),
    );
    let columns = [
        "L",
        "Records",
        "Peak a second",
        "Worst, s",
        "Topology's cores",
        "Driver's cores",
        "Memory",
        "Histories",
        "Took",
    ];
    let mut parts = vec![
        "# Linear Road".to_owned(),
        format!("**{}**", headline(args, trials)),
        method,
        table(columns, trials.iter().map(row)),
        "Cores are the mean number busy in real time. Memory is the peak of all the processes together. \
         It leaves out the page cache, which holds as much of the histories as it has room for."
            .to_owned(),
    ];
    parts.extend(trials.iter().map(|trial| format!("- L = {} {}.", trial.expressways, trial.verdict())));
    parts.extend([
        format!("## L = {}", shown.expressways),
        shown.timings.table(),
        format!("![Load and response time]({PLOT})"),
    ]);
    if let Some(findings) = &shown.findings {
        let sample = shown.sample.iter().flat_map(|Neighbourhood(xways)| xways.clone()).sorted().join(", ");
        parts.push(format!(
            "A count and a checksum show whether each crossing and request had one answer. Values and alerts \
             were validated only for a random sample, expressways {sample} and the accounts of all their vehicles:"
        ));
        parts.push(findings.to_string());
    }
    for (name, text) in [(NAME, parts.join("\n\n") + "\n"), (PLOT, plot::draw(shown, args.paced_from())?)] {
        let path = args.report.join(name);
        std::fs::write(&path, text).map_err(|why| cannot_write(&path, why))?;
    }
    Ok(())
}

fn row(trial: &Trial) -> [String; 9] {
    let figure = |it: Option<f64>| it.map_or("-".to_owned(), |it| format!("{it:.2}"));
    let worst = Kind::ALL.iter().filter_map(|&kind| trial.timings.of(kind).worst()).max();
    [
        trial.expressways.to_string(),
        count(trial.timings.records()).to_string(),
        count(trial.timings.records_by_second.iter().copied().max().unwrap_or(0)).to_string(),
        figure(worst.map(|it| it.as_secs_f64())),
        figure(trial.usage.cores().map(|[_, topology]| topology)),
        figure(trial.usage.cores().map(|[driver, _]| driver)),
        trial.usage.peak_memory.to_string(),
        trial.histories.to_string(),
        humantime::format_duration(Duration::from_secs(trial.elapsed.as_secs())).to_string(),
    ]
}
