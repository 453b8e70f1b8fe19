//! The steps, through the cases in `steps.test.yaml`.

#[test]
fn the_steps_pass_their_cases() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/yaml/steps.test.yaml");
    let verdicts = pampero_spec::test(path.as_ref(), "").unwrap_or_else(|why| panic!("{why}"));
    let failed = Vec::from_iter(verdicts.iter().filter(|it| !it.faults.is_empty()));
    assert!(
        failed.is_empty(),
        "{}",
        String::from_iter(failed.iter().map(|it| format!("{}:\n{}\n", it.name, it.faults.join("\n"))))
    );
}
