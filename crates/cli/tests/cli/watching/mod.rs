//! Seeing what a topology does: metrics, `why`, `top`, `tap`, `logs --follow`, the REST API and the web UI.

mod access;
mod browser;
mod metrics;
mod rest;
mod terminal;
mod why;

use crate::rig::*;
use crate::web::*;
use serde_json::Value;

/// Submits the topology with that fault, under the fault's name.
fn plant(bench: &Bench, fault: &str, flags: &[&str]) {
    let args = ["submit", &built("examples/planted"), "--name", fault, "--set", &format!("fault={fault}")];
    bench.run(&[&args, flags].concat()).ok();
}

/// `pampero dev`. The fields are in the order in which they have to stop.
struct Dev {
    _process: Process,
    url: String,
    bench: Bench,
}

impl Dev {
    fn start() -> Self {
        let bench = Bench::new();
        let process = dev(&bench, &[]);
        Self { url: url_of(&process), _process: process, bench }
    }

    fn ask(&self, path: &str, flags: &[&str]) -> (u16, String) {
        answer(curl(self, &format!("{}{path}", self.url), flags))
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let (status, body) = self.ask(path, &[]);
        assert_eq!(status, 200, "{body}");
        body
    }
}

impl std::ops::Deref for Dev {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

#[track_caller]
fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|why| panic!("{why}: {text}"))
}

/// The item of a list that has that value.
#[track_caller]
fn item<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|it| it[key] == value)
        .unwrap_or_else(|| panic!("no {value} in {list}"))
}

/// Some fields of an object.
fn picked(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| object[key].clone()).collect()
}
