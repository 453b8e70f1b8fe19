//! Every answer against brute force, and every algorithm against a plain one that visits each cell.
#![allow(clippy::unwrap_used)]

use pampero_histogram::{Algorithm, Bucket, Counts, Grid, Histogram, MOST_READINGS, Query};

fn build(algorithm: Algorithm, deviation: u64, counts: &Counts) -> Histogram {
    Histogram::build(algorithm, deviation, Grid::new(1.0).unwrap(), counts).unwrap()
}

fn counts_of(dense: &[u64], first: i64) -> Counts {
    (first..).zip(dense.iter().copied()).collect()
}

/// Counts with gaps, plateaus and spikes, and none empty at either end; and a deviation.
fn case(seed: u64, most_cells: usize) -> (Vec<u64>, u64) {
    let rng = &mut fastrand::Rng::with_seed(seed);
    let (scale, mut dense) = ([3, 8, 30, 1000][rng.usize(..4)], vec![rng.u64(1..9)]);
    for _ in 0..rng.usize(..most_cells) {
        let (last, kind) = (dense[dense.len() - 1], rng.u8(..10));
        dense.push(if kind < 2 {
            0
        } else if kind < 5 {
            last
        } else {
            rng.u64(..scale)
        });
    }
    dense.extend((dense[dense.len() - 1] == 0).then_some(1));
    (dense, [0, 1, 2, 5, 10, 41][rng.usize(..6)])
}

#[test]
fn every_query_is_within_its_bound_and_that_is_within_the_deviation_for_its_kind() {
    for seed in 0..600 {
        let (dense, deviation) = case(seed, 30);
        let (counts, cells) = (counts_of(&dense, -7), -9..dense.len() as i64 - 4);
        for &algorithm in Algorithm::ALL {
            let histogram = build(algorithm, deviation, &counts);
            for (low, high) in cells.clone().flat_map(|low| (low..cells.end).map(move |high| (low, high))) {
                let answer = histogram.answer(Query::Range(low as f64, high as f64));
                let context = (seed, algorithm, low, high, answer);
                assert!(answer.estimate.abs_diff(counts.within(low..high)) <= answer.bound, "{context:?}");
                if algorithm.bounds_ranges() || high == low + 1 || deviation == 0 {
                    assert!(answer.bound <= deviation, "{context:?}");
                }
                assert!(high != low + 1 || histogram.answer(Query::Equal(low as f64 + 0.5)) == answer);
            }
            let all = histogram.answer("..".parse().unwrap());
            assert_eq!((all.estimate, all.bound), (dense.iter().sum(), 0));
            assert_eq!(histogram.exact_counts(100), (deviation == 0).then(|| counts.clone()));
        }
    }
}

/// Whether one bucket can stand for these counts, by the definitions.
fn is_one_bucket(algorithm: Algorithm, deviation: u64, dense: &[u64]) -> bool {
    let (cells, d) = (dense.len() as i64, deviation as i64);
    let spread = dense.iter().max().unwrap() - dense.iter().min().unwrap();
    let sum = |from: i64, to: i64| dense[from as usize..to as usize].iter().sum::<u64>() as i64;
    let mut pairs = (0..=cells).flat_map(|from| (from..=cells).map(move |to| (from, to)));
    match algorithm {
        Algorithm::Paper1 => spread <= deviation,
        Algorithm::Midrange => spread <= 2 * deviation,
        Algorithm::Paper2 => pairs
            .all(|(from, to)| 2 * (sum(from, to) * cells - sum(0, cells) * (to - from)).abs() <= d * cells),
        // By Helly's theorem a line passes all the gates if one passes every three.
        _ => pairs.filter(|&(from, _)| from > 0).all(|(from, to)| {
            (from..to).all(|at| {
                (sum(from, at) * (to - from) - sum(from, to) * (at - from)).abs() <= d * (to - from)
            })
        }),
    }
}

#[test]
fn the_buckets_are_those_of_a_scan_of_every_cell_and_the_defaults_make_the_fewest() {
    for seed in 0..1500 {
        let (dense, deviation) = case(seed, 22);
        let count = |algorithm| {
            let (mut firsts, mut fewest) = (vec![0], vec![0]);
            for end in 1..=dense.len() {
                let fits = |first: usize| is_one_bucket(algorithm, deviation, &dense[first..end]);
                firsts.extend((!fits(firsts[firsts.len() - 1])).then_some(end - 1));
                fewest.push(
                    (0..end).filter(|&first| fits(first)).map(|first| fewest[first] + 1).min().unwrap(),
                );
            }
            let histogram = build(algorithm, deviation, &counts_of(&dense, 0));
            assert_eq!(
                Vec::from_iter(histogram.buckets().iter().map(|it| it.first as usize)),
                firsts,
                "seed {seed}"
            );
            assert!(algorithm == Algorithm::Paper2 || firsts.len() == fewest[dense.len()], "seed {seed}");
            firsts.len()
        };
        let [lines, midrange, one, two] = std::array::from_fn(|at| count(Algorithm::ALL[at]));
        assert!(midrange <= one && one <= two && lines <= two, "seed {seed}");
    }
}

#[test]
fn the_papers_algorithms_are_not_minimal() {
    let buckets = |algorithm, deviation, dense: &[u64]| {
        build(algorithm, deviation, &counts_of(dense, 0)).buckets().len()
    };
    assert_eq!([Algorithm::Paper1, Algorithm::Midrange].map(|it| buckets(it, 1, &[3, 1])), [2, 1]);
    assert!(
        buckets(Algorithm::Paper2, 4, &[4, 0, 3, 1]) == 2
            && is_one_bucket(Algorithm::Paper2, 4, &[4, 0, 3, 1])
    );
}

#[test]
fn the_bounds_hold_at_the_largest_counts_and_across_the_widest_gaps() {
    for seed in 0..1000 {
        let (rng, grid) = (&mut fastrand::Rng::with_seed(seed), Grid::new(1.0).unwrap());
        let cell =
            |rng: &mut fastrand::Rng| grid.cell(2f64.powi(rng.i32(0..60)) * (rng.f64() - 0.5)).unwrap();
        let counts: Counts =
            (0..12).map(|_| (cell(rng), 1 + (rng.u64(..MOST_READINGS / 12) >> rng.u32(..45)))).collect();
        let (deviation, algorithm) =
            ([0, 1, 7, 1 << 30, u64::MAX][rng.usize(..5)], Algorithm::ALL[rng.usize(..4)]);
        let histogram = build(algorithm, deviation, &counts);
        assert!(histogram.buckets().len() < 24);
        let near = counts.iter().flat_map(|(cell, _)| [cell, cell + 1, cell / 2]);
        let ends = Vec::from_iter(near.chain(histogram.buckets().iter().map(|it| it.first)));
        for (&low, &high) in
            ends.iter().flat_map(|low| ends.iter().map(move |high| (low, high))).filter(|it| it.0 < it.1)
        {
            let answer = histogram.answer(Query::Range(grid.edge(low), grid.edge(high)));
            assert!(
                answer.estimate.abs_diff(counts.within(low..high)) <= answer.bound,
                "seed {seed}: {answer:?}"
            );
        }
    }
}

#[test]
fn the_size_of_a_join_is_within_its_bound_and_exact_at_deviation_zero() {
    for seed in 0..4000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let [(left, ours), (right, theirs)] = [seed, !seed].map(|seed| {
            let (dense, deviation) = case(seed, 25);
            let mut counts = counts_of(&dense, rng.i64(-6..6));
            counts.add(1 << 40, rng.u64(..2));
            let histogram = build(Algorithm::ALL[rng.usize(..4)], deviation, &counts);
            (counts, histogram)
        });
        let pairs: u64 = left.iter().map(|(cell, count)| count * right.within(cell..=cell)).sum();
        let size = ours.join_size(&theirs).unwrap();
        assert!((size.estimate - pairs as f64).abs() <= size.bound, "seed {seed}: {size:?}, {pairs}");
        assert!(ours.deviation() + theirs.deviation() > 0 || size.bound == 0.0, "seed {seed}");
    }
    let [one, other] = [0.1, 1.0].map(|it| {
        Histogram::build(Algorithm::Midrange, 0, Grid::new(it).unwrap(), &Counts::default()).unwrap()
    });
    assert!(one.join_size(&other).unwrap_err().to_string().contains("0.1 and 1"));
}

#[test]
fn a_reading_is_in_the_cell_that_decimal_arithmetic_gives() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let (digits, exponent) = ([1, 2, 5, 25, 3, 999_999][rng.usize(..6)], rng.i32(-12..6));
        let grid = Grid::new(format!("{digits}e{exponent}").parse().unwrap()).unwrap();
        let hundredths = (rng.i64(-9_000_000..9_000_000) >> rng.u32(..24)) * digits * 100 + rng.i64(-1..=1);
        let value = format!("{hundredths}e{}", exponent - 2).parse().unwrap();
        assert_eq!(grid.cell(value), Some(hundredths.div_euclid(digits * 100)), "{value} by {grid:?}");
    }
    let grid = Grid::new(0.1).unwrap();
    assert_eq!([0.3, f64::NAN, f64::INFINITY].map(|value| grid.cell(value)), [Some(3), None, None]);
    let counts = [f64::MIN, 0.3, f64::MAX].into_iter().map(|value| (grid.cell(value).unwrap(), 1)).collect();
    let answer = |query: &str| {
        Histogram::build(Algorithm::FreeLines, 0, grid, &counts).unwrap().answer(query.parse().unwrap())
    };
    assert_eq!(
        ["..0", "0..", "0.3", "0.21..0.31", "0.31..1", "1e300"].map(|it| answer(it).estimate),
        [1, 2, 1, 1, 0, 1]
    );
    assert_eq!([answer("0.21..0.31").low, answer("0.21..0.31").high], [0.3, 0.4]);
}

#[test]
fn what_makes_no_sense_is_refused_by_name() {
    for resolution in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-300, 1.0 / 3.0] {
        assert!(Grid::new(resolution).unwrap_err().to_string().starts_with("the resolution is"));
    }
    for query in ["", "x", "nan", "inf", "5..1", "1...5", "1..2..3"] {
        assert!(query.parse::<Query>().unwrap_err().to_string().contains(&format!("`{query}`")));
    }
    for (count, words) in [((0, MOST_READINGS + 1), "readings at most"), ((i64::MAX, 1), "no cell")] {
        let built =
            Histogram::build(Algorithm::FreeLines, 1, Grid::new(1.0).unwrap(), &Counts::from_iter([count]));
        assert!(built.unwrap_err().to_string().contains(words));
    }
    assert_eq!(" -1.5 .. 2e1".parse(), Ok(Query::Range(-1.5, 20.0)));
    assert_eq!(
        ["free-lines", "midrange"].map(str::parse),
        [Ok(Algorithm::FreeLines), Ok(Algorithm::Midrange)]
    );
}

#[test]
fn whatever_parts_are_accepted_can_be_asked() {
    let (rng, mut accepted) = (&mut fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let cell = |rng: &mut fastrand::Rng| [i64::MIN, -5, 0, 1, 2, 1 << 49, i64::MAX][rng.usize(..7)];
        let number = |rng: &mut fastrand::Rng| [-3.0, 0.0, 2.5, 1e12, f64::NAN][rng.usize(..5)];
        let bucket = |_| Bucket { first: cell(rng), last: cell(rng), numbers: [number(rng), number(rng)] };
        let buckets = (0..accepted % 3).map(bucket).collect();
        let (algorithm, grid) = (Algorithm::ALL[rng.usize(..4)], Grid::new(1.0).unwrap());
        let Ok(histogram) = Histogram::from_parts(algorithm, rng.u64(..2), grid, 9, buckets) else {
            continue;
        };
        accepted += 1;
        assert!(histogram.answer(Query::Range(-1.0, 2.0)).estimate <= 9);
        assert!(histogram.join_size(&histogram).unwrap().bound.is_finite());
        assert!(histogram.exact_counts(100).is_none_or(|counts| counts.within(..) == 9));
    }
    assert!(accepted > 10);
}
