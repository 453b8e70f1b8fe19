//! Text whose word counts are known because it was made from them.

use std::collections::BTreeMap;

pub type Counts = BTreeMap<String, u64>;

pub fn book(lines: usize) -> (String, Counts) {
    let (mut rng, mut text, mut counts) = (fastrand::Rng::with_seed(7), String::new(), Counts::new());
    let syllables = ["pam", "pe", "ro", "ñu", "sür", "ветер", "風"];
    for _ in 0..lines {
        for _ in 0..rng.usize(..12) {
            let word: String =
                (0..rng.usize(1..4)).map(|_| syllables[rng.usize(..syllables.len())]).collect();
            text += &if rng.bool() { word.to_uppercase() } else { word.clone() };
            text += [" ", ", ", "—", "'", " 42 ", "_"][rng.usize(..6)];
            *counts.entry(word).or_default() += 1;
        }
        text.push('\n');
    }
    (text, counts)
}

/// Each word's last count.
pub fn totals(output: &str) -> Counts {
    let total = |line| {
        let update: serde_json::Value = serde_json::from_str(line).unwrap();
        (update["word"].as_str().unwrap().to_owned(), update["count"].as_u64().unwrap())
    };
    output.lines().map(total).collect()
}

pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
