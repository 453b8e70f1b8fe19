//! The sweeps as SVG: a column for each, and a row for each figure.

use super::{Figures, SWEEPS, Sweep};
use pampero::Result;
use pampero::components::Algorithm;
use plotters::coord::Shift;
use plotters::prelude::*;

const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(0, 158, 115), RGBColor(230, 159, 0), RGBColor(213, 94, 0)];
const FONT: (&str, u32) = ("sans-serif", 15);

type Measure = (&'static str, fn(&Figures) -> f64);

const MEASURES: [Measure; 6] = [
    ("Delay, p50, µs", |it| it.p50_us),
    ("Delay, p99, µs", |it| it.p99_us),
    ("CPU a reading, ns", |it| it.cpu_ns),
    ("Buckets", |it| it.accuracy.buckets),
    ("Worst equality error", |it| it.accuracy.equality_error as f64),
    ("Worst range error", |it| it.accuracy.range_error as f64),
];

pub fn draw(all: &[Figures]) -> Result<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (1120, 1160)).into_drawing_area();
        page.fill(&WHITE)?;
        let (legend, panels) = page.split_vertically(36);
        for (at, (algorithm, colour)) in (0..).zip(Algorithm::ALL.iter().copied().zip(COLOURS)) {
            legend.draw(&Circle::new((320 + 140 * at, 18), 5, colour.filled()))?;
            legend.draw(&Text::new(algorithm.name(), (332 + 140 * at, 12), FONT))?;
        }
        let panels = panels.split_evenly((MEASURES.len(), SWEEPS.len()));
        for (at, area) in panels.iter().enumerate() {
            draw_panel(area, all, &SWEEPS[at % SWEEPS.len()], MEASURES[at / SWEEPS.len()])?;
        }
        page.present()?;
    }
    Ok(svg)
}

/// The axes are logarithmic, so 0 is drawn as 1.
fn draw_panel(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    all: &[Figures],
    sweep: &Sweep,
    (title, measure): Measure,
) -> Result<()> {
    let swept = || all.iter().filter(|it| sweep.points.contains(&it.point));
    let point = |it: &Figures| (f64::from((sweep.varied)(it.point)), measure(it).max(1.0));
    let ends = |values: Vec<f64>| {
        values.iter().fold((f64::MAX, 0.0), |(least, most), it| (it.min(least), it.max(most)))
    };
    let (x, y) =
        (ends(swept().map(|it| point(it).0).collect()), ends(all.iter().map(|it| point(it).1).collect()));
    let y = 10f64.powf(y.0.log10().floor())..10f64.powf(y.1.log10().floor() + 1.0);
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .x_label_area_size(38)
        .y_label_area_size(56)
        .build_cartesian_2d((x.0 / 2.0..x.1 * 2.0).log_scale(), y.log_scale())?;
    let label = |&value: &f64| match value {
        1e6.. => format!("{:.0}M", value / 1e6),
        1e3.. => format!("{:.0}k", value / 1e3),
        _ => format!("{value:.0}"),
    };
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(FONT).x_labels(6).y_labels(6);
    mesh.x_desc(sweep.axis).y_desc(title).x_label_formatter(&label).y_label_formatter(&label).draw()?;
    for (algorithm, colour) in Algorithm::ALL.iter().copied().zip(COLOURS).rev() {
        let points = swept().filter(|it| it.algorithm == algorithm).map(point);
        chart.draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?;
    }
    Ok(())
}
