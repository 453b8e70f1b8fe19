//! Inputs and histories in their many forms, good and bad.

use crate::streams::{self, FILES, expenditure, report};
use crate::support::{Folder, has};
use std::io::Write;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn bad_lines_are_named_and_counted_and_the_run_goes_on() {
    let folder = Folder::new();
    let lines = [
        report(5, 1, 50, 0, 0, 0, 100),
        "\n0,5,banana\n".to_owned(),
        report(4, 2, 50, 0, 0, 0, 100),
        report(6, 3, -2, 0, 0, 0, 100),
        report(6, 4, 50, 0, 0, 0, 528_000),
        report(99_999, 5, 50, 0, 0, 0, 100),
        report(6, 6, 150, 0, 0, 0, 100).replace('\n', ""),
    ];
    folder.write("in", lines.concat());
    for workers in ["", "--workers 2"] {
        let said = folder.ok(&format!("run --input in --output out {workers}")).err;
        has(&said, "line 3 is skipped: it needs 15 comma-separated fields, and has 3");
        has(&said, "line 4 is skipped: Time is 4, after a record of 5");
        has(&said, "line 5 is skipped: Spd is -2");
        has(&said, "line 6 is skipped: Seg is 100");
        has(&said, "line 7 is skipped: Time is 99999, not from 0 to 10799");
        has(&said, "lines skipped as malformed or out of order: 5");
        assert_eq!(folder.answers("out"), ["0,1,5,E,-1,0", "0,6,6,E,-1,0"]);
    }
    has(&folder.ok("validate --input in --output out").out, "skipped as malformed or out of order: 5");
}

#[test]
fn gzip_and_a_spreadsheet_s_habits_change_no_answer() {
    let folder = Folder::new();
    streams::unruly(&folder, 0, 240);
    folder.ok(&format!("run {FILES} --output plain"));
    let headers =
        [("in", ""), ("tolls", "vid,day,xway,tolls\n"), ("segments", "Day,Min,XWay,Dir,Seg,Lav,Cnt,Toll\n")];
    for (name, header) in headers {
        let text = format!("\u{feff}{header}{}", folder.read(name)).replace('\n', "\r\n").replace(',', ", ");
        folder.write(name, gzip(&text));
    }
    folder.ok(&format!("run {FILES} --output out"));
    folder.ok(&format!("validate {FILES} --output out"));
    assert!(folder.answers("out") == folder.answers("plain"));
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_nothing_is_overwritten() {
    let folder = Folder::new();
    let input = streams::one_toll();
    folder.write("in", &input);
    folder.write("out", "kept");
    folder.write("bad", "1,2,3,4\n1,2,x,4\n");
    has(&folder.refused("run --input nowhere --output out"), "cannot read nowhere");
    has(&folder.refused("run --input . --output out"), "cannot read .");
    has(&folder.refused("run --input in --output ./in"), "it is also an input");
    has(&folder.refused("run --input in --output out --history bad"), "line 2: field 3 is \"x\"");
    has(&folder.refused("run --input in --output out --segments bad"), "A segment history has Day,Min");
    has(&folder.refused("run --input udp://here:1 --output out"), "tcp://HOST:PORT");
    has(&folder.refused("run --input in --output out --set typo=1"), "typo");
    has(&folder.refused("run --input - --output out --guarantee exactly-once"), "rewind");
    has(&folder.refused("submit --input in --output in --nimbus 127.0.0.1:1"), "it is also an input");
    has(&folder.refused("run --input in --output out.gz"), "answers are plain text");
    has(&folder.refused("generate --history - --compact"), "has to be a regular file");
    has(&folder.refused("validate --input bad --output out"), "no line of it is a record");
    has(&folder.refused("import --history bad --output out"), "line 2");
    folder.ok("generate --seconds 1 --history compact --compact");
    has(&folder.refused("run --input in --output out --segments compact"), "it is not a segment history");
    assert_eq!((folder.read("in"), folder.read("out")), (input.clone(), "kept".to_owned()));

    let whole = gzip(&input);
    folder.write("cut", &whole[..whole.len() - 20]);
    has(&folder.refused("run --input cut --output out"), "cannot read");
}

#[test]
fn an_import_says_what_it_leaves_out() {
    let folder = Folder::new();
    folder.write("csv", "9,3,0,25\n9,70,0,1\n9,0,0,1\n");
    folder.write("in", expenditure(0, 9, 0, 1, 3));
    folder.write("empty", "");
    has(&folder.ok("import --segments empty --output compact").err, "empty has no rows");
    has(&folder.ok("import --history csv --output compact").err, "out of range: 2, the first on line 2");
    assert_eq!(folder.ok("run --input in --history compact --output -").out, "3,0,0,1,25\n");
}

#[test]
fn compact_histories_of_format_1_open_and_a_newer_one_is_refused() {
    let (folder, mut tolls) = (Folder::new(), include_bytes!("../stored/tolls-1").to_vec());
    folder.write("tolls", &tolls);
    folder.write("segments", include_bytes!("../stored/segments-1"));
    folder.write("in", expenditure(0, 12, 1, 1, 3) + &streams::travel(0, 0, 2, [5, 6, 1, 1]));
    folder.ok(&format!("run {FILES} --output out"));
    assert_eq!(folder.answers("out"), ["3,0,E,1,60", "4,0,E,2,120,200"]);
    tolls[14] = 2;
    folder.write("tolls", &tolls);
    has(
        &folder.refused(&format!("run {FILES} --output out")),
        "it has format 2, and this release reads format 1",
    );
}
