use crate::support::{Folder, has, row};
use std::collections::{HashMap, HashSet};

#[test]
fn a_seed_fixes_the_traffic_and_neighbourhoods_are_independent() {
    let folder = Folder::new();
    let generate = |flags: &str| folder.ok(&format!("generate --seconds 100 --output - {flags}")).out;
    let four = generate("-L 4");
    assert!(four == generate("-L 4") && four != generate("-L 4 --seed 2"));
    let is_of_the_first = |line: &&str| line.split(',').nth(2).unwrap().parse::<i64>().unwrap() < 4 * 150_000;
    assert!(generate("-L 6").lines().filter(is_of_the_first).eq(four.lines()));
    has(&folder.refused("generate --output a --history ./a"), "one name");
}

#[test]
fn its_traffic_has_tolls_accidents_and_returns_and_both_forms_of_history_agree() {
    let folder = Folder::new();
    let generate = "generate -L 2 --seconds 900 --days 1 --seed 3";
    folder.ok(&format!("{generate} --output in --history tolls.gz --segments segments"));
    folder.ok(&format!("{generate} --history tolls.lr --segments segments.lr --compact"));
    folder.ok("run --input in --history tolls.lr --segments segments.lr --output out");
    let verdict = folder.ok("validate --input in --history tolls.gz --segments segments --output out").out;
    assert!(row(&verdict, "accident alert")[0] != "0" && !verdict.contains("skipped"), "{verdict}");
    for kind in ["0", "2", "3", "4"] {
        assert!(folder.answers("out").iter().any(|it| it.starts_with(kind) && !it.ends_with(",0")), "{kind}");
    }

    let (input, mut used) = (folder.read("in"), HashMap::<_, HashSet<_>>::new());
    for fields in
        input.lines().filter(|line| line.starts_with('0')).map(|line| Vec::from_iter(line.split(',')))
    {
        used.entry(fields[2]).or_default().insert(fields[4]);
    }
    assert!(used.values().filter(|xways| xways.len() > 1).count() > 100);
}
