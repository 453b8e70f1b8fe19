use std::process::Command;

#[test]
fn cel_and_rust_give_the_same_sum() {
    let output = Command::new(env!("CARGO_BIN_EXE_pampero-bench"))
        .args(["expressions", "--tuples=1000", "--rounds=1"])
        .output();
    let output = output.expect("it starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("| `at-most-once` | "));
}
