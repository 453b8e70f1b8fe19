//! A trial's load and response times, as SVG.

use super::trial::Trial;
use crate::answer::Kind;
use crate::terminal::count;
use pampero::Result;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;

/// Okabe and Ito's, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
/// Longer series are drawn as the highest values of as many stretches.
const MOST_POINTS: usize = 600;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub fn draw(trial: &Trial, paced_from: i64) -> Result<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (900, 680)).into_drawing_area();
        page.fill(&WHITE)?;
        let (top, bottom) = page.split_vertically(290);
        let end = trial.timings.records_by_second.len().max(paced_from as usize + 1);
        draw_load(&top, trial, paced_from as usize..end)?;
        draw_responses(&bottom, trial, paced_from as usize..end)?;
        page.present()?;
    }
    Ok(svg)
}

fn minutes(second: usize) -> f64 {
    second as f64 / 60.0
}

fn points(seconds: Range<usize>, value: impl Fn(usize) -> Option<f64>) -> Vec<(f64, f64)> {
    let (step, end) = (seconds.len().div_ceil(MOST_POINTS).max(1), seconds.end);
    let highest = |first: usize| (first..end.min(first + step)).filter_map(&value).reduce(f64::max);
    seconds.step_by(step).filter_map(|first| Some((minutes(first), highest(first)?))).collect()
}

fn chart<'a, 'b>(area: &'a Area<'b>, title: &str, seconds: &Range<usize>, top: f64) -> Result<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(area)
        .caption(title, ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(76)
        .build_cartesian_2d(minutes(seconds.start)..minutes(seconds.end), 0.0..top)?;
    let label =
        |value: &f64| if top < 100.0 { format!("{value:.1}") } else { count(*value as u64).to_string() };
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(("sans-serif", 15));
    mesh.x_desc("Minute").y_labels(6).y_label_formatter(&label).draw()?;
    Ok(chart)
}

fn draw_load(area: &Area, trial: &Trial, paced: Range<usize>) -> Result<()> {
    let load =
        points(0..paced.end, |second| trial.timings.records_by_second.get(second).map(|&it| it as f64));
    let top = 1.1 * load.iter().fold(1.0, |top, (_, records)| records.max(top));
    let title =
        format!("Records a second at L = {}; the shaded part was fed in real time", trial.expressways);
    let mut chart = chart(area, &title, &(0..paced.end), top)?;
    chart.draw_series([Rectangle::new(
        [(minutes(paced.start), 0.0), (minutes(paced.end), top)],
        BLACK.mix(0.1).filled(),
    )])?;
    chart.draw_series(LineSeries::new(load, BLACK.stroke_width(2)))?;
    Ok(())
}

fn draw_responses(area: &Area, trial: &Trial, paced: Range<usize>) -> Result<()> {
    let deadline = Kind::Notification.deadline().as_secs_f64();
    let worst = Kind::ALL.iter().filter_map(|&kind| trial.timings.of(kind).worst()).max().unwrap_or_default();
    let title = "Worst response in each second, s; the dashed line is the shortest deadline";
    let mut chart = chart(area, title, &paced, 1.1 * worst.as_secs_f64().max(deadline))?;
    let line = [paced.start, paced.end].map(|second| (minutes(second), deadline));
    chart.draw_series(DashedLineSeries::new(line, 6, 4, BLACK.into()))?;
    for (kind, colour) in Kind::ALL.into_iter().zip(COLOURS).rev() {
        let worst = &trial.timings.of(kind).worst_by_second;
        chart
            .draw_series(LineSeries::new(
                points(paced.clone(), |at| worst[at].map(|it| it.as_secs_f64())),
                colour,
            ))?
            .label(kind.to_string())
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(3)));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::Coordinate(10, 36)).label_font(("sans-serif", 15));
    Ok(legend.background_style(WHITE.mix(0.8)).draw()?)
}
