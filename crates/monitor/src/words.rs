//! Numbers as a sentence or a table has them.

/// "78,413".
pub fn number(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// "1 worker", "2,000 tuples".
pub fn plural(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", number(count), if count == 1 { "" } else { "s" })
}

/// "0", "0.25", "12.5", "1,200".
pub fn amount(value: f64) -> String {
    let digits = match value {
        ..1.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => return number(value.round() as u64),
    };
    digits.trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// "40 µs", "2.5 ms", "30 s", "1.5 h".
pub fn time(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..0.001 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..120.0 => (seconds, "s"),
        ..7200.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "days"),
    };
    format!("{} {unit}", amount(value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_zeros_after_the_point_are_dropped() {
        assert_eq!([0.0, 0.25, 10.0, 99.96, 1200.4].map(super::amount), ["0", "0.25", "10", "100", "1,200"]);
    }
}
