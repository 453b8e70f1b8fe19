//! What a YAML file's author is told.

use pampero_spec::{Loaded, load, read_text};
use pampero_topology::{Grouping, Guarantee, Overrides, Params};
use std::time::Duration;

const WORD_COUNT: &str = "\
name: words
params: {input: in.txt, rate: 0}
spouts:
  lines:
    file: {path: '${input}', rate: '${rate}'}
bolts:
  words:
    parallelism: 2
    from: lines
    split: {field: line, into: word}
  counts:
    from: {words: {fields: [word]}}
    count: {by: [word]}
  out:
    from: {counts: global}
    write: {path: '-', format: jsonl}
";

pub fn read(text: &str, set: &[(&str, &str)]) -> Result<Loaded, String> {
    load(text, "t.yaml", &Params::new(set.iter().copied(), "/home"), &Overrides::default())
        .map_err(|error| error.to_string())
}

/// The lines that name a mistake, without the quoted source.
pub fn mistakes(text: &str, set: &[(&str, &str)]) -> Vec<String> {
    let report = read(text, set).err().unwrap_or_default();
    report
        .lines()
        .filter_map(|line| line.strip_prefix("t.yaml:"))
        .map(|line| line.trim().to_owned())
        .collect()
}

#[test]
fn one_mistake_gives_one_message_at_its_place() {
    let cases = [
        ("parallelism", "paralelism", "8:5: unknown key `paralelism`; did you mean `parallelism`?"),
        ("spouts:", "spout:", "3:1: unknown key `spout`; did you mean `spouts`?"),
        ("split:", "splt:", "10:5: unknown key `splt`; did you mean `split`?"),
        ("field: line", "feild: line", "10:13: unknown key `feild`; did you mean `field`?"),
        (", into: word", "", "10:12: the key `into` is missing; add it"),
        (
            "from: lines",
            "from: line",
            "9:11: `words` reads from an unknown component `line`; did you mean `lines`?",
        ),
        (
            "from: lines",
            "from: lines.defualt",
            "9:11: `words` reads from `lines`: unknown stream `defualt`; did you mean `default`?",
        ),
        (
            "field: line",
            "field: lien",
            "10:20: `words` reads `lines`: unknown field `lien`; did you mean `line`?",
        ),
        (
            "fields: [word]",
            "fields: [wrod]",
            "12:29: `counts` groups `words`: unknown field `wrod`; did you mean `word`?",
        ),
        ("global", "globl", "15:20: unknown grouping `globl`; did you mean `global`?"),
        ("jsonl}", "json}", "16:32: unknown value `json`; did you mean `jsonl`?"),
        (
            "parallelism: 2",
            "parallelism: two",
            "8:18: expected a whole number from 0 to 4294967295, found `two`",
        ),
        ("parallelism: 2", "parallelism: 0", "8:18: the parallelism of `words` must be at least 1"),
        ("  out:", "  words:", "14:3: duplicate name `words`; rename or remove one"),
        ("  out:", "  lines:", "14:3: two components are named `lines`; rename one"),
        ("    from: lines\n", "", "7:3: `words` has no input; say what it reads from"),
        (
            "split: {field: line, into: word}",
            "file: {path: x}",
            "10:5: `file` is not a bolt; move `words` under `spouts`, or use `write`",
        ),
        (
            "${rate}",
            "${rat}",
            "5:36: unknown parameter `rat`; did you mean `rate`? (parameters are declared under `params`)",
        ),
        ("input: in.txt", "input: ~", "2:10: the parameter `input` has no value; add --set input=VALUE"),
        ("rate: 0", "rate: -1", "5:36: -1 is not a rate; give records a second, or 0 for no limit"),
        (
            "name: words",
            "name: my words",
            "1:7: `my words` cannot name a topology; use 1 to 100 ASCII letters, digits, `-` and `_`",
        ),
        (
            "name: words",
            "name: w\ntimeout: 30",
            "2:10: expected a time with its unit, such as `30s` or `2m`, or `off`; found `30`",
        ),
        ("path: '-'", "path: ''", "16:19: the path is empty; name a file"),
        (
            "    from: lines",
            "\tfrom: lines",
            "9:1: found a tab character that violates indentation; indent with spaces, not tabs",
        ),
        (
            "'${input}'",
            "${input}",
            "5:19: did not find expected ',' or '}'; put quotes around a parameter: \"${name}\"",
        ),
    ];
    let wrong = cases.into_iter().filter_map(|(right, wrong, message)| {
        let found = mistakes(&WORD_COUNT.replacen(right, wrong, 1), &[]);
        (found != [message]).then(|| format!("{wrong:?} gave {found:#?}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn all_mistakes_come_at_once_in_order_over_their_lines() {
    let text = WORD_COUNT.replace("from: lines", "from: [lines, counts]").replace("format", "fromat");
    let expected = "\
t.yaml has 4 mistakes

t.yaml: --set: unknown parameter `inptu`; did you mean `input`?

t.yaml:10:20: `words` reads `counts`: unknown field `line`; expected `word` or `count`
   10 |     split: {field: line, into: word}
      |                    ^

t.yaml:12:12: tuples would go round in a cycle: words -> counts -> words; remove one of these inputs
   12 |     from: {words: {fields: [word]}}
      |            ^

t.yaml:16:24: unknown key `fromat`; did you mean `format`?
   16 |     write: {path: '-', fromat: jsonl}
      |                        ^";
    assert_eq!(read(&text, &[("inptu", "x")]).err().unwrap(), expected);
}

#[test]
fn a_parameter_is_only_ever_a_value() {
    for typed in ["a: b, rate: [x]}", "007", "${rate}", "true"] {
        let loaded = read(WORD_COUNT, &[("input", typed), ("rate", "2.5")]).unwrap();
        assert_eq!(
            Vec::from_iter(loaded.files_read.iter().map(|it| it.path())),
            [std::path::Path::new("/home").join(typed)]
        );
    }
    assert_eq!(mistakes(WORD_COUNT, &[("rate", "fast")]), ["5:36: expected a number, found `fast`"]);
}

#[test]
fn settings_aliases_and_short_forms_are_read() {
    let text = "
        name: t
        guarantee: at-most-once
        timeout: 2m
        max_pending: 9
        spouts: {a: &source {file: {path: x}}, b: {<<: *source, parallelism: 2, tasks: 3}}
        bolts:
          merged: {from: [a, {b: {partial-key: line}}], pass: ~}
          out: {from: {merged: local-or-shuffle}, log: {}}";
    let loaded = read(text, &[]).unwrap();
    let graph = loaded.topology.graph();
    assert_eq!(
        (graph.guarantee, graph.timeout, graph.max_pending),
        (Guarantee::AtMostOnce, Some(Duration::from_secs(120)), Some(9))
    );
    assert_eq!((graph.executors(), graph.tasks()), (5, 6));
    let groupings: Vec<_> =
        graph.components.iter().flat_map(|it| &it.inputs).map(|input| input.grouping.clone()).collect();
    assert_eq!(
        groupings,
        [Grouping::Shuffle, Grouping::PartialKey(vec!["line".into()]), Grouping::LocalOrShuffle]
    );
}

#[test]
fn files_that_are_empty_huge_or_deep_are_refused() {
    let laughs: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let cases = [
        (String::new(), "expected a topology"),
        ("- a\n- b".to_owned(), "found a list"),
        (format!("{WORD_COUNT}---\n{WORD_COUNT}"), "a file holds one topology"),
        (format!("a0: &a0 {}\n{laughs}", "x".repeat(100_000)), "the limit of 4 MiB"),
        (format!("a0: &a0 x\n{laughs}"), "limit"),
        ("[".repeat(1 << 20), "the limit of 64"),
        ("- ".repeat(100_000), "limit"),
        ("a: &a [*a]".to_owned(), "limit"),
    ];
    for (text, message) in cases {
        let found = read(&text, &[]).err().unwrap();
        assert!(found.contains(message), "{found:.300}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let saved_as = |bytes: Vec<u8>| {
        std::fs::write(folder.path().join("t.yaml"), bytes).unwrap();
        read_text(&folder.path().join("t.yaml")).map_err(|error| error.to_string())
    };
    let windows = format!("\u{feff}{}", WORD_COUNT.replace('\n', "\r\n"));
    assert_eq!(saved_as(windows.clone().into_bytes()).unwrap(), WORD_COUNT);
    assert_eq!(saved_as(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()).unwrap(), WORD_COUNT);
    assert!(saved_as(b"name: t\n# caf\xe9\n".to_vec()).unwrap_err().contains("line 2 is not valid UTF-8"));
    assert!(saved_as(vec![b'#'; (4 << 20) + 1]).unwrap_err().contains("the limit of 4 MiB"));
}

#[test]
fn writing_to_the_input_is_refused() {
    let input = tempfile::NamedTempFile::new().unwrap();
    let found =
        mistakes(&WORD_COUNT.replace("'-'", "'${input}'"), &[("input", input.path().to_str().unwrap())]);
    assert!(found[0].contains("is also an input"), "{found:?}");
}

#[test]
fn scheduling_and_retry_keys_reach_the_graph_or_are_refused_at_their_place() {
    let file = |top: &str, bolt: &str| format!("{WORD_COUNT}  dead: {{log: {{}}, {bolt}}}\n{top}\n");
    let good = file(
        "priority: -3\nmax_tries: 2\nhang_timeout: off",
        "from: $dead-letters, cpu: 0.25, memory: 1.5 GiB",
    );
    let topology = read(&good, &[]).unwrap().topology;
    let (graph, dead) = (topology.graph(), &topology.graph().components[4]);
    assert_eq!((graph.priority, graph.max_tries, graph.hang_timeout_of(dead)), (-3, 2, None));
    assert_eq!(
        (dead.resources.to_string().as_str(), dead.inputs[0].component.as_str()),
        ("0.25 cores and 1536 MiB", "lines")
    );

    for (top, bolt, expected) in [
        ("max_tries: 0", "from: lines", "18:12: max_tries must be at least 1"),
        ("hang_timeout: 5ms", "from: lines", "18:15: hang_timeout must be between a second"),
        ("priority: high", "from: lines", "18:11: expected a whole number"),
        ("", "from: lines, memory: 512", "17:40: expected a size with its unit"),
        ("", "from: lines, cpu: 50%", "17:37: expected a number of cores"),
        (
            "",
            "from: dead-letters",
            "17:25: `dead` reads from an unknown component `dead-letters`; did you mean `$dead-letters`?",
        ),
        (
            "",
            "from: {$dead-letters: {fields: [eror]}}",
            "17:51: `dead` groups `$dead-letters`: unknown field `eror`",
        ),
    ] {
        let found = mistakes(&file(top, bolt), &[]);
        assert!(found.len() == 1 && found[0].starts_with(expected), "{found:?}");
    }
}
