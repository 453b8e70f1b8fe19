//! The five answers, worked out by hand and by the validator.

use crate::streams::{self, FILES, expenditure, in_order, report, travel};
use crate::support::{Folder, row};

/// Checks that the validator agrees, too.
fn answers_to(input: String, tolls: &str, segments: &str) -> Vec<String> {
    let folder = Folder::new();
    [("in", input.as_str()), ("tolls", tolls), ("segments", segments)]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    folder.ok(&format!("run {FILES} --output out"));
    folder.ok(&format!("validate {FILES} --output out"));
    folder.answers("out")
}

#[test]
fn a_quoted_toll_is_charged_on_leaving_and_follows_the_vehicle() {
    let expected =
        ["0,7,125,E,-1,0", "0,7,60,E,20,18", "2,140,E,140,3,18", "2,89,E,89,1,0", "2,90,E,90,2,18"];
    assert_eq!(answers_to(streams::one_toll(), "", ""), expected);
}

#[test]
fn an_accident_warns_five_segments_in_the_next_minute() {
    // Both are stopped from second 100 to 119, in minute 2.
    let stopped =
        |vid, first: i64| (0..4).map(move |turn| report(first + 30 * turn, vid, 0, 0, 2, 1, 20 * 5280));
    let mut lines = Vec::from_iter(stopped(1, 0).chain(stopped(2, 10)));
    let arrivals = [(119, 3, 22), (120, 4, 24), (120, 5, 25), (120, 6, 19), (179, 7, 20), (180, 8, 22)];
    lines.extend(arrivals.map(|(time, vid, seg)| report(time, vid, 50, 0, 0, 1, seg * 5280)));
    let mut answers = answers_to(in_order(lines), "", "");
    answers.retain(|answer| answer.starts_with('1'));
    assert_eq!(answers, ["1,120,E,0,20,1,4", "1,179,E,0,20,1,7"]);
}

#[test]
fn the_histories_give_expenditures_and_travel_times() {
    let requests = [
        expenditure(0, 5, 1, 1, 69),
        expenditure(0, 5, 2, 2, 69),
        travel(0, 0, 3, [5, 2, 2, 1440]),
        travel(0, 0, 4, [5, 5, 2, 1440]),
    ];
    // Segment 5 takes 3600 div 30 s and costs 2 * 5². Then it is 00:02, when 4 takes an hour; 3 has no history.
    let segments = "2,1440,0,1,5,30,50,0\n9,1440,0,1,5,31,61,0\n16,1440,0,1,5,-1,0,0\n3,1440,0,1,5,9,9,0\n2,2,0,1,4,0,1,0\n";
    let answers = answers_to(requests.concat(), "5,69,1,30\n5,69,0,7\n5,68,1,9\n5,69,1,12\n", segments);
    assert_eq!(answers, ["3,0,E,1,42", "3,0,E,2,0", "4,0,E,3,3780,50", "4,0,E,4,0,0"]);
}

#[test]
fn unruly_traffic_is_answered_alike_at_any_parallelism() {
    let shapes = [
        "--parallelism 1",
        "--parallelism 5 --guarantee at-least-once",
        "--workers 3",
        "--workers 2 --guarantee at-least-once",
    ];
    for (seed, shape) in (0..).zip(shapes) {
        let folder = Folder::new();
        streams::unruly(&folder, seed, 600);
        folder.ok(&format!("run {FILES} --output out"));
        folder.ok(&format!("run {FILES} --output other {shape}"));
        let verdict = folder.ok(&format!("validate {FILES} --output out")).out;
        let answers = folder.answers("out");
        assert!(answers == folder.answers("other"), "seed {seed}, {shape}");

        assert_ne!(row(&verdict, "accident alert")[0], "0");
        for kind in ["0", "2", "3", "4"] {
            let costly = answers.iter().filter(|it| it.starts_with(kind) && !it.ends_with(",0")).count();
            assert!(costly > 20, "seed {seed} has {costly} amounts of type {kind}");
        }
    }
}
