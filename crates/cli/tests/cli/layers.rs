//! The crates depend one way, as the table in `docs/architecture.md` says.

use crate::rig::*;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Each crate's dependencies, but for those of its tests. Ours go by their folders' names.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let (bench, manifest) = (Bench::new(), example("../Cargo.toml"));
    let args = ["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path", &manifest];
    let metadata = bench.spawn(&mut bench.command(env!("CARGO"), &args)).wait().ok().out;
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let name = |it: &Value| it["name"].as_str().unwrap().trim_start_matches("pampero-").to_owned();
    let needs = |package: &Value| {
        package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] != "dev")
            .map(name)
            .collect()
    };
    let packages = metadata["packages"].as_array().unwrap().iter();
    let is_a_crate = |it: &&Value| it["manifest_path"].as_str().unwrap().contains("/crates/");
    packages.filter(is_a_crate).map(|it| (name(it), needs(it))).collect()
}

fn rows() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(example("../docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Crates")).unwrap();
    let cells =
        section.lines().filter(|line| line.starts_with("| `")).map(|line| line.split('|').nth(1).unwrap());
    let names = |(row, cell): (usize, &str)| {
        Vec::from_iter(cell.split('`').skip(1).step_by(2).map(|it| (it.to_owned(), row)))
    };
    cells.enumerate().flat_map(names).collect()
}

fn reached_from(name: &str, all: &BTreeMap<String, BTreeSet<String>>) -> BTreeSet<String> {
    let direct = all.get(name).cloned().unwrap_or_default();
    direct.iter().flat_map(|it| reached_from(it, all)).chain(direct.clone()).collect()
}

#[test]
fn a_crate_depends_only_on_rows_above_its_own() {
    let (all, rows) = (dependencies(), rows());
    assert_eq!(Vec::from_iter(rows.keys()), Vec::from_iter(all.keys()));
    let pairs = all.iter().flat_map(|(name, needs)| needs.iter().map(move |needed| (name, needed)));
    let backward = Vec::from_iter(pairs.filter(|(name, needed)| rows.get(*needed) >= rows.get(*name)));
    assert_eq!(backward, []);
}

#[test]
fn no_crate_knows_what_it_never_should() {
    let all = dependencies();
    let never = [
        ("topology", &["tokio"][..]),
        ("expr", &["tokio"]),
        ("formats", &["tokio"]),
        ("sharing", &["etcd-client", "oxigraph"]),
        ("local", &["etcd-client"]),
        ("roads", &["runtime"]),
        ("runtime", &["tokio", "tonic", "yaml_serde"]),
        ("pampero", &["etcd-client", "oxigraph"]),
        ("embedded", &["etcd-client"]),
    ];
    for (name, unwanted) in never {
        let reached = reached_from(name, &all);
        assert!(
            !reached.is_empty() && !unwanted.iter().any(|it| reached.contains(*it)),
            "{name}: {reached:?}"
        );
    }
    for application in ["bench", "fleet", "linear-road"] {
        let allowed = ["pampero", "embedded", "histogram", "roads"];
        let private = |it: &&String| all.contains_key(*it) && !allowed.contains(&it.as_str());
        assert_eq!(all[application].iter().find(private), None, "{application}");
    }
}
