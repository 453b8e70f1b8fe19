//! The validator fails what it should.

use crate::streams::{self, report};
use crate::support::{Folder, has, row};

const RIGHT: &str =
    "2,140,140,140,3,18\n0,7,60,65,20,18\n2,89,89,89,1,0\n2,90,90,90,2,18\n0,7,125,125,-1,0\n";

#[test]
fn each_kind_of_fault_is_found() {
    let folder = Folder::new();
    folder.write("in", streams::one_toll());
    let check = |from: &str, to: &str, code| {
        assert!(RIGHT.contains(from));
        folder.write("out", RIGHT.replace(from, to));
        folder.run("validate --input in --output out").ends_with(code).out
    };
    assert_eq!(row(&check("", "", 0), "toll notification"), ["2", "0", "0", "0", "0", "5"]);
    has(&check("2,89,89,89,1,0\n", "", 1), "missing: 2,89,89,89,1,0");
    assert_eq!(row(&check(RIGHT, "", 1), "balance")[..2], ["3", "3"]);
    has(&check("-1,0\n", "-1,0\n0,7,125,125,-1,0\n", 1), "line 6 is repeated");
    has(&check("-1,0\n", "-1,0\n1,9000,9000,0,1,0,7\n", 1), "line 6 is repeated, or nothing calls for it");
    has(&check("20,18", "21,18", 1), "line 2 is 0,7,60,65,21,18, and should be 0,7,60,65,20,18");
    has(&check("60,65", "60,66", 1), "line 2 took 6 s");
    has(&check("60,65", "60,59", 1), "an Emit before its Time");
    has(&check("-1,0\n", "-1,0\n5,1,1,1\n", 1), "line 6 is not an answer");

    // A balance may be up to 60 s old, if it is right for that second.
    for (balance, code) in
        [("80,3,0", 0), ("90,3,18", 0), ("89,3,18", 1), ("90,3,0", 1), ("79,3,0", 1), ("141,3,18", 1)]
    {
        check("140,3,18", balance, code);
    }
}

#[test]
fn input_without_defined_answers_is_refused() {
    let folder = Folder::new();
    folder.write("out", "");
    folder.write("in", [0, 29].map(|time| report(time, 4, 50, 0, 1, 0, 100)).concat());
    has(
        &folder.refused("validate --input in --output out"),
        "in, line 2: vehicle 4 reports again within 30 s",
    );
}
