//! Runs the `keys` topology at several sizes, and tabulates its snapshots, pauses and restores.

use crate::keys::{FEW, News, Report, STRETCH, Step};
use crate::log::{self, Commit, Logged};
use pampero::{Result, bail, ensure};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

const TASKS: usize = 2;
const RESTORED_TASKS: usize = 3;
/// Of each kind of snapshot. The median is reported.
const REPEATS: usize = 3;
const INTERVALS_IN_A_FLOW: u32 = 5;

#[derive(clap::Args)]
pub struct StateArgs {
    /// The number of keys; repeat it for other sizes
    #[arg(long, default_values_t = [1_000_000, 10_000_000], value_parser = clap::value_parser!(u64).range(FEW..=1_000_000_000))]
    keys: Vec<u64>,
    /// The time from one checkpoint to the next
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(10..=60_000))]
    interval_ms: u64,
}

#[derive(Clone, Copy)]
struct Plan<'a> {
    keys: u64,
    tasks: usize,
    steps: &'a [Step],
    interval: Duration,
    flow: Duration,
    checkpoints: Option<&'a Path>,
}

#[derive(Default)]
struct Outcome {
    commits: Vec<(Step, Commit)>,
    reports: Vec<Report>,
    /// The engine logs none that is under a millisecond.
    restore_ms: f64,
    flow: Duration,
    updates: u64,
}

impl Outcome {
    fn read(lines: impl BufRead, tasks: usize) -> Result<Self> {
        let (mut outcome, mut current, mut is_over) = (Self::default(), None::<(Step, Instant)>, false);
        let mut others = String::new();
        for line in lines.lines() {
            let line = line?;
            ensure!(!log::is_trouble(&line), "the topology is in trouble: {line}");
            match (serde_json::from_str(&line), Logged::parse(&line)) {
                (Ok(News::Began { step, updates }), _) => {
                    if let Some((Step::Flow, since)) = current {
                        outcome.flow = since.elapsed();
                    }
                    (current, is_over) = (step.map(|step| (step, Instant::now())), step.is_none());
                    outcome.updates = updates;
                }
                (Ok(News::Report(report)), _) => outcome.reports.push(report),
                (_, Some(Logged::Committed(commit))) => {
                    outcome.commits.extend(current.map(|it| (it.0, commit)))
                }
                (_, Some(Logged::Restored { restore_ms })) => outcome.restore_ms = restore_ms,
                _ => others.extend([&line, "\n"]),
            }
            if is_over && outcome.reports.len() == tasks {
                return Ok(outcome);
            }
        }
        bail!("the topology ended early:\n{others}")
    }

    fn commits_of(&self, step: Step) -> impl Iterator<Item = &Commit> {
        self.commits.iter().filter(move |(of, _)| *of == step).map(|(_, commit)| commit)
    }

    fn median(&self, step: Step, figure: impl Fn(&Commit) -> f64) -> Result<f64> {
        let mut figures = Vec::from_iter(self.commits_of(step).map(figure));
        ensure!(figures.len() == REPEATS, "{REPEATS} steps of {step:?} made {} checkpoints", figures.len());
        figures.sort_by(f64::total_cmp);
        Ok(figures[REPEATS / 2])
    }

    fn longest_ms(&self, time: impl Fn(&Report) -> Duration) -> f64 {
        self.reports.iter().map(time).max().unwrap_or_default().as_secs_f64() * 1e3
    }

    fn total(&self, count: impl Fn(&Report) -> u64) -> u64 {
        self.reports.iter().map(count).sum()
    }
}

fn run(plan: Plan) -> Result<Outcome> {
    let mut command = crate::launch::command("run", "keys")?;
    command.envs(log::VARIABLES).stderr(Stdio::piped());
    command.args([
        format!("--set=keys={}", plan.keys),
        format!("--set=tasks={}", plan.tasks),
        format!("--set=steps={}", serde_json::to_string(plan.steps)?),
        format!("--set=interval_ms={}", plan.interval.as_millis()),
        format!("--set=flow_ms={}", plan.flow.as_millis()),
    ]);
    match plan.checkpoints {
        Some(folder) => command.args(["--guarantee=exactly-once", "--checkpoints"]).arg(folder),
        None => command.arg("--guarantee=at-most-once"),
    };
    let mut child = command.spawn()?;
    let outcome = Outcome::read(BufReader::new(child.stderr.as_mut().expect("it is piped")), plan.tasks);
    // So the restore is one after a crash.
    child.kill()?;
    child.wait()?;
    outcome
}

/// The table's column for one size.
fn measure(keys: u64, interval: Duration) -> Result<Vec<(String, f64)>> {
    let folder = tempfile::tempdir()?;
    let steps: [&[Step]; 4] =
        [&[Step::Load], &[Step::MarkAll; REPEATS], &[Step::ChangeFew; REPEATS], &[Step::Flow, Step::Report]];
    let (steps, flow) = (&steps.concat(), interval * INTERVALS_IN_A_FLOW);
    let plan = Plan { keys, tasks: TASKS, steps, interval, flow, checkpoints: Some(folder.path()) };
    let saved = run(plan)?;

    let restored = run(Plan { tasks: RESTORED_TASKS, steps: &[Step::Check, Step::Report], ..plan })?;
    let (held, matched) = (restored.total(|it| it.keys), restored.total(|it| it.matched));
    ensure!(restored.updates == saved.updates, "the spout's position was not restored");
    ensure!(held == keys && matched == keys, "of {keys} keys, {held} were restored and {matched} are right");

    let steps = &[Step::Load, Step::Flow, Step::Report];
    let unsaved = run(Plan { steps, flow: saved.flow, checkpoints: None, ..plan })?;

    let (took, written) = (|it: &Commit| it.took_ms, |it: &Commit| it.written_bytes / 1024.0);
    let (gap, stretch) = (|it: &Report| it.longest_gap, |it: &Report| it.slowest_stretch);
    Ok(vec![
        ("Full snapshot, ms".into(), saved.median(Step::MarkAll, took)?),
        ("Full snapshot, KiB written".into(), saved.median(Step::MarkAll, written)?),
        (format!("After {FEW} keys change, ms"), saved.median(Step::ChangeFew, took)?),
        (format!("After {FEW} keys change, KiB written"), saved.median(Step::ChangeFew, written)?),
        ("Checkpoints while tuples flowed".into(), saved.commits_of(Step::Flow).count() as f64),
        ("Longest gap between tuples, ms".into(), saved.longest_ms(gap)),
        ("Longest gap with no checkpoints, ms".into(), unsaved.longest_ms(gap)),
        (format!("Slowest {STRETCH} tuples, ms"), saved.longest_ms(stretch)),
        (format!("Slowest {STRETCH} with no checkpoints, ms"), unsaved.longest_ms(stretch)),
        (format!("Restore from {TASKS} tasks to {RESTORED_TASKS}, ms"), restored.restore_ms),
    ])
}

pub fn report(args: &StateArgs) -> Result<()> {
    let interval = Duration::from_millis(args.interval_ms);
    let columns = args.keys.iter().map(|&keys| measure(keys, interval)).collect::<Result<Vec<_>>>()?;
    let headings = String::from_iter(args.keys.iter().map(|keys| format!(" {keys} keys |")));
    println!("| |{headings} Last ÷ first |\n|{}", "---|".repeat(columns.len() + 2));
    for (row, (name, first)) in columns[0].iter().enumerate() {
        let cells = String::from_iter(columns.iter().map(|column| format!(" {:.1} |", column[row].1)));
        println!("| {name} |{cells} {:.1} |", columns[columns.len() - 1][row].1 / first);
    }
    println!("\nEvery key had the right value after each restore.");
    Ok(())
}
