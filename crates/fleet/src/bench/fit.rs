//! The paper's model of delay, T = l + 1/(C − λ), fitted by least squares.

/// From arrival rates a second, each with its mean delay in seconds. Returns C and l.
///
/// Errors are weighed as shares of the delay, or the busiest trial would decide alone.
pub fn fit(trials: &[(f64, f64)]) -> (f64, f64) {
    let busiest = trials.iter().map(|&(rate, _)| rate).fold(0.0, f64::max);
    let with = |capacity: f64| {
        let rests = || trials.iter().map(|&(rate, delay)| (delay - 1.0 / (capacity - rate), delay.powi(-2)));
        let fixed = (rests().map(|(rest, weight)| rest * weight).sum::<f64>()
            / rests().map(|(_, weight)| weight).sum::<f64>())
        .max(0.0);
        (rests().map(|(rest, weight)| (rest - fixed).powi(2) * weight).sum::<f64>(), capacity, fixed)
    };
    let tries = (1..4000).map(|step| with(busiest * 1.001_f64.powi(step)));
    tries.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, capacity, fixed)| (capacity, fixed)).unwrap_or_default()
}

#[test]
fn it_finds_the_papers_figures_in_their_own_curve() {
    let (capacity, fixed) = fit(&[20.0, 80.0, 140.0, 180.0].map(|rate| (rate, 0.010 + 1.0 / (198.0 - rate))));
    assert!((capacity - 198.0).abs() < 0.2 && (fixed - 0.010).abs() < 1e-4, "{capacity} {fixed}");
}
