//! Files in and out: patterns, gzip, standard input, rotation, tables, and rolling.

use crate::rig::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs;
use std::io::Write;
use std::process::Stdio;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn convert(bench: &Bench, content: impl AsRef<[u8]>) -> Ended {
    bench.write("in", content);
    bench.run(&["run", &example("convert.yaml"), "--set=input=in"])
}

fn topology(bench: &Bench, top: &str, spout: &str, write: &str) {
    let bolts = format!("{{out: {{from: {{in: global}}, write: {{{write}}}}}}}");
    bench.write("t.yaml", format!("name: t\n{top}\nspouts: {{in: {{{spout}}}}}\nbolts: {bolts}"));
}

const EXACT: &str = "guarantee: exactly-once\ncheckpoints: store\ncheckpoint_interval: 20ms";

fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

fn sorted(text: &str) -> Vec<u32> {
    let mut numbers = Vec::from_iter(text.lines().map(|line| line.parse::<u32>().unwrap()));
    numbers.sort();
    numbers
}

fn wait_for_count(bench: &Bench, count: usize) {
    wait_for("lines", || (bench.read("out").lines().count() >= count).then_some(()));
}

#[test]
fn a_table_gives_the_same_records_however_it_was_saved() {
    let (bench, clean) = (Bench::new(), "id,place,kg\n007,\"Café\nEst\",1.5\n120,\"a, \"\"b\"\"\",\n");
    let expected = "{\"id\":\"007\",\"place\":\"Café\\nEst\",\"kg\":1.5}\n{\"id\":\"120\",\"place\":\"a, \\\"b\\\"\",\"kg\":null}\n";
    let utf16 = |bom: &str, unit: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("{bom}{clean}").encode_utf16().flat_map(unit))
    };
    let saved = [
        clean.as_bytes().to_vec(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        clean.chars().map(|letter| letter as u8).collect(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("", u16::to_be_bytes),
        gzip(&utf16("\u{feff}", u16::to_be_bytes)),
        "Weights;;\n;;\n id ; place;kg;\n007;\"Café\nEst\";1,5;\n\n120; \"a, \"\"b\"\"\";?;\n;;;".into(),
        expected.into(),
    ];
    for content in saved {
        assert_eq!(convert(&bench, &content).ok().out, expected, "{:?}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn a_record_that_cannot_be_read_is_set_aside_with_its_place_and_costs_no_other() {
    let (bench, table) = (Bench::new(), "a,b\n1,\"x\n2,y\n3,y,z\n4,y\n5");
    let ended = convert(&bench, table).ok();
    assert_eq!(json_lines(&ended.out), [json!({"a": 2, "b": "y"}), json!({"a": 4, "b": "y"})]);
    ended.refused(
        0,
        &[
            "line 2: it has a quote that is not closed",
            "3,y,z",
            "line 6",
            "cut off",
            "set aside by `records`: 3",
        ],
    );

    bench.write("t.yaml", "name: t\nspouts: {in: {file: {path: in, parse: {}}}}\nbolts: {dead: {from: $dead-letters, write: {path: '-', format: jsonl}}}");
    let letter = json_lines(&bench.run(&["run", "t.yaml"]).ok().out).remove(1);
    assert_eq!(
        letter["tuple"],
        json!({"file": bench.path("in").canonicalize().unwrap(), "line": 4, "text": "3,y,z"})
    );
    assert!(letter["error"].as_str().unwrap().ends_with("it has 3 values, and there are 2 columns"));
}

#[test]
fn what_is_ambiguous_or_is_no_table_is_refused_with_the_remedy() {
    let bench = Bench::new();
    convert(&bench, "a;b\nx;1,234\n").refused(2, &["line 2", "`1,234`", "`decimal: comma`"]);
    let decided = bench.run(&["run", &example("convert.yaml"), "--set=input=in", "--set=decimal=comma"]);
    assert_eq!(decided.out, "{\"a\":\"x\",\"b\":1.234}\n");
    convert(&bench, "1,2\n3,4\n").refused(2, &["looks like values", "`columns`"]);
    convert(&bench, "[\n{\"a\": 1}\n]\n").refused(2, &["one JSON document"]);
    convert(&bench, b"PK\x03\x04...").refused(2, &["workbook"]);
    let packed = gzip(numbers(0..50_000).replace('\n', ",x\n").replacen("0,x", "a,b", 1).as_bytes());
    let cut = convert(&bench, &packed[..packed.len() / 2]);
    cut.refused(2, &[&format!("it is cut off after line {}", cut.out.lines().count() + 1)]);
    assert_eq!(convert(&bench, "").ok().out, "");
}

#[test]
fn standard_input_may_be_a_gzipped_table() {
    let bench = Bench::new();
    let mut command = bench.command(PAMPERO, &["run", &example("convert.yaml"), "--set=input=-"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&gzip(b"a\tb\n1\t2\n")).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"{\"a\":1,\"b\":2}\n");
}

#[test]
fn the_files_of_a_pattern_are_each_read_once_through_kills_and_changes_of_parallelism() {
    let bench = Bench::new();
    for file in 0..12 {
        fs::create_dir_all(bench.path(&format!("in/{}", file % 2))).unwrap();
        let rows = numbers(file * 500..file * 500 + 500).replace('\n', ",\"two\nlines\"\n");
        let table = format!("Title\nN,Note\n{rows}").into_bytes();
        bench.write(&format!("in/{}/{file}.csv", file % 2), if file % 3 == 0 { gzip(&table) } else { table });
    }
    bench.write("in/0/.hidden.csv", "n\n1\n");
    let spout = |tasks| {
        format!(
            "parallelism: {tasks}, file: {{path: \"in/**/*.csv\", rate: 3000, parse: {{fields: {{n: int}}}}}}"
        )
    };
    for (tasks, lines) in [(3, 700), (2, 1900), (4, 3100)] {
        topology(&bench, EXACT, &spout(tasks), "path: out");
        let run = bench.start(&["run", "t.yaml"]);
        wait_for_count(&bench, lines);
        run.stop(Signal::KILL);
    }
    bench.run(&["run", "t.yaml"]).ok();
    assert_eq!(sorted(&bench.read("out")), Vec::from_iter(0..6000));

    topology(&bench, "", "file: {path: \"in/*.tsv\"}", "path: out");
    bench.run(&["run", "t.yaml"]).refused(2, &["takes in no file"]);
    topology(&bench, "", "file: {path: \"in/0\"}", "path: in/1/../0/new");
    bench.run(&["check", "t.yaml"]).refused(2, &["is also an input"]);
}

#[test]
fn a_followed_file_loses_nothing_to_rotation_even_while_the_topology_is_down() {
    let bench = Bench::new();
    topology(&bench, EXACT, "parallelism: 2, file: {path: app.log, follow: true}", "path: out");
    let rotate = |to| fs::rename(bench.path("app.log"), bench.path(to)).unwrap();
    let run = bench.start(&["run", "t.yaml"]);
    bench.append("app.log", &(numbers(0..10) + "1"));
    wait_for_count(&bench, 10);
    bench.append("app.log", "0\n");
    rotate("app.log.1");
    bench.append("app.log.1", "11\n");
    bench.append("app.log", &numbers(12..20));
    wait_for_count(&bench, 20);
    // As logrotate's copytruncate does, and to a greater length than before.
    bench.write("app.log", numbers(20..40));
    wait_for_count(&bench, 40);
    run.stop(Signal::KILL);

    // The last line has no end, and comes when its file has been left alone for a while.
    bench.append("app.log", &(numbers(40..49) + "49"));
    rotate("app.log.2");
    bench.append("app.log", &numbers(50..60));
    let run = bench.start(&["run", "t.yaml"]);
    wait_for_count(&bench, 60);
    run.stop(Signal::INT).ok();
    assert_eq!(sorted(&bench.read("out")), Vec::from_iter(0..60));
}

#[test]
fn a_followed_folder_takes_new_files_and_goes_on_after_a_bad_one() {
    let bench = Bench::new();
    fs::create_dir(bench.path("in")).unwrap();
    topology(&bench, "", "file: {path: in, follow: true, parse: {fields: {n: int}}}", "path: out");
    let run = bench.start(&["run", "t.yaml"]);
    bench.write("in/a", "m,x\n5,5\n");
    wait_for("a complaint", || run.err().contains("unknown column `n`").then_some(()));
    bench.write("in/b", "x;n\n\"a\nb\";0\n\"c\n");
    bench.write("in/c.gz", gzip(b"{\"n\": 1}\n"));
    wait_for_count(&bench, 2);
    bench.append("in/b", "d\";2\n");
    wait_for_count(&bench, 3);
    // A gzip file that grows is not read again, and nor does a title that comes alone become the header.
    bench.write("in/c.gz.more", "Title\n");
    let more = gzip(numbers(4..2000).replace('\n', "}\n{\"n\": ").replacen('4', "{\"n\": 4", 1).as_bytes());
    let mut packed = fs::File::options().append(true).open(bench.path("in/c.gz")).unwrap();
    packed.write_all(&more[..more.len() / 2]).unwrap();
    wait_for_count(&bench, 100);
    packed.write_all(&more[more.len() / 2..]).unwrap();
    bench.append("in/c.gz.more", "n,x\n3,y\n");
    wait_for_count(&bench, 2000);
    assert_eq!(sorted(&bench.read("out")), Vec::from_iter(0..2000));
}

fn files_in(bench: &Bench, folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(bench.path(folder)).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(
        entries.map(|it| (it.file_name().into_string().unwrap(), fs::read_to_string(it.path()).unwrap())),
    );
    files.sort();
    files
}

#[test]
fn rolling_files_have_each_line_once_and_a_header_each_through_kills() {
    let bench = Bench::new();
    let spout = "generate: {fields: {n: n, side: \"n % 2 == 0 ? 'even' : 'odd'\"}, rate: 4000, count: 8000}";
    topology(&bench, EXACT, spout, "path: \"out/{side}-{part}.csv\", roll: 4KiB, format: csv");
    for files in [3, 7, 11] {
        let run = bench.start(&["run", "t.yaml"]);
        wait_for("files", || (files_in(&bench, "out").len() >= files).then_some(()));
        run.stop(Signal::KILL);
    }
    bench.run(&["run", "t.yaml"]).ok();
    let mut all = String::new();
    for (name, text) in files_in(&bench, "out") {
        assert!(text.len() <= 4096 + "n,side\n".len(), "{name} has {} bytes", text.len());
        all += &text
            .strip_prefix("n,side\n")
            .unwrap()
            .replace(&format!(",{}", name.split('-').next().unwrap()), "");
    }
    assert_eq!(sorted(&all), Vec::from_iter(0..8000));
}

#[test]
fn a_value_stays_data_in_a_files_name_and_in_a_spreadsheet() {
    let bench = Bench::new();
    let records = [
        json!(["../up", "=1+1", -1]),
        json!([".", "a;=2", null]),
        json!(["", "x", 1]),
        json!(["é b", "q\"", 0.5]),
    ];
    let object =
        |it: &Value| format!("{}\n", json!({"k": it[0], "text": it[1], "v": it[2], "ts": 86_400_000}));
    bench.write("in", String::from_iter(records.iter().map(object)));
    topology(
        &bench,
        "",
        "file: {path: in, parse: {fields: [k, text, v, ts]}}",
        "path: \"out/{ts:%Y/%j}/{k}\", format: csv",
    );
    bench.run(&["run", "t.yaml"]).refused(0, &["cannot be part of a path"]);
    let expected =
        [("%2E", ".,\"a;=2\","), ("%2E.%2Fup", "../up,\"'=1+1\",-1"), ("é%20b", "é b,\"q\"\"\",0.5")];
    assert_eq!(
        files_in(&bench, "out/1970/002"),
        expected.map(|(name, row)| (name.to_owned(), format!("k,text,v,ts\n{row},86400000\n")))
    );
}

#[test]
fn an_output_that_is_rotated_away_is_begun_anew_and_another_table_is_left_alone() {
    let bench = Bench::new();
    topology(&bench, "", "file: {path: in, follow: true}", "path: out, format: csv");
    bench.write("in", "a\n");
    let run = bench.start(&["run", "t.yaml"]);
    wait_for_count(&bench, 2);
    fs::rename(bench.path("out"), bench.path("out.1")).unwrap();
    bench.append("in", "b\n");
    wait_for_count(&bench, 2);
    run.stop(Signal::INT).ok();
    assert_eq!([bench.read("out.1"), bench.read("out")], ["line\na\n", "line\nb\n"]);

    bench.write("out", "lines,x\n");
    for top in ["", EXACT] {
        topology(&bench, top, "file: {path: in}", "path: out, format: csv");
        bench.run(&["run", "t.yaml"]).refused(2, &["does not begin with the header `line`"]);
    }
    topology(&bench, EXACT, "file: {path: in}", "path: \"old-{line}\"");
    bench.write("old-a", "torn");
    bench.run(&["run", "t.yaml", "--fresh"]).ok();
    assert_eq!([bench.read("out"), bench.read("old-a")], ["lines,x\n", "torn\na\n"]);
}
