//! `new`, and what packages take from the command. `scripts/test-manual` follows the projects' READMEs.

use crate::rig::*;

#[test]
fn a_new_project_runs_to_its_end_from_outside_its_folder() {
    let bench = Bench::new();
    bench.run(&["new", "some where/007"]).ok();
    let ran = bench.run(&["run", "some where/007/topology.yaml"]).ok();
    assert!(ran.err.contains("`007` finished"), "{}", ran.err);
    assert!(
        ran.out.starts_with("sensor,readings,minute,celsius\n") && ran.out.contains("\nroof,40,09:02,20.8\n")
    );
}

#[test]
fn a_projects_folder_stands_for_its_topology() {
    let bench = Bench::new();
    bench.run(&["new", "demo"]).ok();
    assert!(bench.run(&["run", "demo"]).ok().out.contains("\nroof,40,09:02,20.8\n"));
    assert!(bench.run(&["test", "demo/"]).ok().out.starts_with("ok"));
    bench.run(&["check", "."]).refused(2, &[". is not a topology"]);
}

#[test]
fn nothing_is_written_over_and_a_bad_name_makes_no_folder() {
    let bench = Bench::new();
    bench.write("taken/README.md", "mine");
    bench.run(&["new", "taken"]).refused(2, &["taken is not empty"]);
    bench
        .run(&["new", "taken/README.md", "--name=x"])
        .refused(2, &["cannot make a project in taken/README.md"]);
    bench.run(&["new", "a.b"]).refused(2, &["`a.b` cannot name a topology", "--name"]);
    bench.run(&["new", "pampero-worker", "--rust"]).refused(2, &["Cargo does not take"]);
    bench.run(&["new", "test", "--rust"]).refused(2, &["Cargo does not take `test`"]);
    assert!(
        bench.read("taken/README.md") == "mine"
            && !bench.path("a.b").exists()
            && !bench.path("test").exists()
    );
    bench.write("a.b/.git/HEAD", "");
    bench.run(&["new", "a.b", "--name=ab"]).ok();
}

#[test]
fn a_rust_project_has_every_crate_that_it_needs_within_it() {
    let bench = Bench::new();
    bench.run(&["new", "mine", "--rust"]).ok();
    let args = ["tree", "--offline", "--prefix=none", "--manifest-path=mine/Cargo.toml"];
    let tree = bench.spawn(&mut bench.command(env!("CARGO"), &args)).wait().ok().out;
    let ours = Vec::from_iter(tree.lines().filter(|line| line.starts_with("pampero")));
    assert!(ours.len() > 20 && ours.iter().all(|line| line.contains("/mine/vendor/pampero/")), "{tree}");
    assert!(!tree.contains("etcd") && !tree.contains("kafka"), "{tree}");
}

#[test]
fn completions_and_man_pages_have_the_commands_that_help_shows() {
    let bench = Bench::new();
    for shell in ["bash", "fish", "zsh"] {
        let script = bench.run(&["completions", shell]).ok().out;
        assert!(script.contains("discard-state") && !script.contains("man-pages"), "{shell}");
    }
    bench.run(&["man-pages", "man"]).ok();
    assert!(bench.read("man/pampero-submit.1").contains(concat!("pampero ", env!("CARGO_PKG_VERSION"))));
    assert!(
        bench.read("man/pampero-certs-issue.1").contains("role")
            && !bench.path("man/pampero-worker.1").exists()
    );
}
