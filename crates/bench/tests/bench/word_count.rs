use std::process::Command;

#[test]
fn the_benchmark_verifies_its_counts_on_one_worker_and_on_two() {
    let corpus = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&corpus, "the south wind\nthe wind\n\nthe end\n".repeat(25)).unwrap();
    let cases = [
        ["--workers=1", "--guarantee=at-most-once"],
        ["--workers=2", "--guarantee=at-least-once"],
        ["--workers=2", "--guarantee=exactly-once"],
        ["--workers=2", "--sink-rate=100000"],
        ["--workers=1", "--tasks=333"],
    ];
    for flags in cases {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pampero-bench"));
        let output =
            command.arg("word-count").arg(corpus.path()).arg("--passes=50").args(flags).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let line: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(line["correct"], true);
    }
}
