use std::process::Command;

#[test]
fn the_state_benchmark_tells_a_full_snapshot_from_a_small_one() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pampero-bench"));
    let output = command.args(["state", "--keys=20000", "--interval-ms=50"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    let figure = |row: &str| -> f64 {
        let line = table.lines().find(|line| line.contains(row)).unwrap();
        line.split('|').nth(2).unwrap().trim().parse().unwrap()
    };
    assert!(figure("Full snapshot, KiB") > 10.0 * figure("keys change, KiB"), "{table}");
    assert!(figure("Checkpoints while tuples flowed") >= 3.0, "{table}");
    assert!(figure("Longest gap between tuples") > 0.0, "{table}");
}
