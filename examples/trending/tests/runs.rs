use std::process::Command;

#[test]
fn the_executable_runs_by_itself() {
    let output = Command::new(env!("CARGO_BIN_EXE_trending"))
        .args(["--set=input=Cargo.toml", "--set=top=1"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).starts_with("1\tworkspace\t"));
}
