//! The Python that a component runs with.

use super::*;

fn surroundings(bench: &Bench, settings: &str) -> Ended {
    bench.write("out", "");
    chain(bench, "", &numbers(1), &python("Surroundings", settings));
    bench.run(&["run", "t.yaml"])
}

fn told(bench: &Bench, key: &str) -> String {
    column(bench, "out", "n")[0][key].as_str().unwrap().to_owned()
}

#[test]
fn a_virtualenv_is_built_once_from_a_wheelhouse() {
    let bench = bench();
    bench.write("needs.txt", "pystorm==3.1.4\n");
    let needs = bench.path("needs.txt");
    let settings = format!("python: {{requirements: {}, wheelhouse: {}/wheels}}", needs.display(), clients());
    assert_says(&surroundings(&bench, &settings).ok().err, &["building a virtualenv"]);
    let prefix = told(&bench, "prefix");
    assert!(prefix.starts_with(bench.path("cache").to_str().unwrap()), "{prefix}");
    assert!(!surroundings(&bench, &settings).ok().err.contains("building"));
    assert_eq!(told(&bench, "prefix"), prefix);

    bench.write("needs.txt", "pystorm==3.1.4\nno-such-package\n");
    let refused = surroundings(&bench, &settings);
    assert_ne!(refused.code, Some(0));
    assert_says(&refused.err, &["pip cannot install", "No matching distribution found for no-such-package"]);
}

#[test]
fn an_existing_virtualenv_and_a_secret_are_used() {
    let mut bench = bench();
    bench.variables.retain(|(name, _)| *name != "PATH");
    bench.write("token", "hunter2\n");
    let secret = format!("secrets: {{TOKEN: 'file:{}'}}", bench.path("token").display());
    surroundings(&bench, &format!("python: {{virtualenv: {}}}, {secret}", clients())).ok();
    assert_eq!(told(&bench, "token"), "2retnuh");
    assert!(
        told(&bench, "prefix").ends_with("storm-clients")
            && told(&bench, "folder").ends_with("storm/resources")
    );

    surroundings(&bench, &format!("python: {{interpreter: {}/bin/python}}", clients())).ok();
    assert!(told(&bench, "prefix").ends_with("storm-clients"));
    surroundings(&bench, "python: {virtualenv: /nowhere}").refused(2, &["/nowhere is not a virtualenv"]);
}

#[test]
fn packages_come_from_a_named_index() {
    let mut bench = bench();
    bench.variables.retain(|(name, _)| *name != "PIP_NO_INDEX");
    bench
        .variables
        .extend([("PIP_CONFIG_FILE", "/dev/null".to_owned()), ("PIP_EXTRA_INDEX_URL", String::new())]);
    for wheel in std::fs::read_dir(format!("{}/wheels", clients())).unwrap().map(|it| it.unwrap().path()) {
        let file = wheel.file_name().unwrap().to_str().unwrap();
        let page = format!("index/{}/index.html", file.split('-').next().unwrap().to_lowercase());
        bench.write(&page, format!("<!DOCTYPE html><a href=\"file://{}\">{file}</a>", wheel.display()));
    }
    surroundings(
        &bench,
        &format!("python: {{packages: [pystorm], index: 'file://{}'}}", bench.path("index").display()),
    )
    .ok();
    assert!(told(&bench, "prefix").contains("cache/pampero"));
}
