//! The experiment of Li et al.: a sensor, a histogram and its queries, over rates and window sizes.

mod check;
mod plot;
mod sensor;
mod trial;

use pampero::Result;
use pampero::components::Algorithm;
use std::path::PathBuf;
use trial::Setting;

#[derive(clap::Args)]
pub struct HistogramsArgs {
    /// How long each trial is fed in real time, once its window is full
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=60))]
    seconds: u32,

    /// Run only the paper's setting: 100 readings a second, a window of 20 s, and a deviation of 10
    #[arg(long)]
    paper: bool,
    /// Where to write the plots, as SVG
    #[arg(long, conflicts_with = "paper")]
    plot: Option<PathBuf>,
}

/// Readings a second, the window in seconds, and the deviation.
type Point = (u32, u32, u64);

/// What one algorithm did at one setting.
struct Figures {
    point: Point,
    algorithm: Algorithm,
    p50_us: f64,
    p99_us: f64,
    cpu_ns: f64,
    accuracy: check::Accuracy,
}

struct Sweep {
    axis: &'static str,
    points: &'static [Point],
    varied: fn(Point) -> u32,
}

const PAPER: Point = (100, 20, 10);
const SWEEPS: [Sweep; 4] = [
    Sweep {
        axis: "Readings a second",
        points: &[PAPER, (1000, 20, 10), (10_000, 20, 10), (100_000, 20, 10), (1_000_000, 20, 10)],
        varied: |it| it.0,
    },
    Sweep {
        axis: "Window, s",
        points: &[(100, 2, 10), PAPER, (100, 200, 10), (100, 2000, 10)],
        varied: |it| it.1,
    },
    Sweep {
        axis: "Window, s; deviation 0.5%",
        points: &[PAPER, (100, 200, 100), (100, 2000, 1000)],
        varied: |it| it.1,
    },
    Sweep {
        axis: "Window, s; 100k a second",
        points: &[(100_000, 2, 10), (100_000, 20, 10), (100_000, 200, 10)],
        varied: |it| it.1,
    },
];

pub fn report(args: &HistogramsArgs) -> Result<()> {
    let mut points =
        Vec::from_iter(SWEEPS.iter().flat_map(|it| it.points).filter(|&&it| it == PAPER || !args.paper));
    points.sort();
    points.dedup();
    println!(
        "| Rate | Window, s | Deviation | Algorithm | p50, µs | p99, µs | CPU a reading, ns | Cells | Buckets | Equality error | Range error |"
    );
    println!("|{}", "---|".repeat(11));
    let mut all = Vec::new();
    for &point @ (rate, window_seconds, deviation) in points {
        let setting = Setting::new(rate, window_seconds, args.seconds, deviation);
        let readings = sensor::simulate(setting);
        for &algorithm in Algorithm::ALL {
            let answers = trial::run(setting, algorithm, &readings)?;
            let accuracy = check::accuracy(setting, algorithm, &readings, &answers.rows)?;
            let ([p50_us, p99_us], cpu_ns) =
                ([0.5, 0.99].map(|it| answers.delay_us(it)), answers.cpu_ns(setting));
            let check::Accuracy { cells, buckets, equality_error, range_error } = accuracy;
            println!(
                "| {rate} | {window_seconds} | {deviation} | `{algorithm}` | {p50_us:.0} | {p99_us:.0} | {cpu_ns:.0} | {cells:.0} | {buckets:.0} | {equality_error} | {range_error} |"
            );
            all.push(Figures { point, algorithm, p50_us, p99_us, cpu_ns, accuracy });
        }
    }
    args.plot.iter().try_for_each(|path| Ok(std::fs::write(path, plot::draw(&all)?)?))
}
