//! `pampero test`: cases written in YAML (`file`), run with stand-ins for what is outside the topology
//! (`doubles`), and judged (`compare`).

mod compare;
mod doubles;
mod file;

pub use doubles::Double;

use crate::{Loaded, load, read_text};
use doubles::{Captured, Script};
use file::{Case, Step};
use pampero_runtime::Provisions;
use pampero_runtime::testing::Simulation;
use pampero_topology::{DEFAULT_STREAM, InvalidInput, Kind, Overrides, Params, unknown};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub name: String,
    /// How it has failed, if it has.
    pub faults: Vec<String>,
}

/// Runs the cases whose names contain `only`. `path` is the cases, or a topology that has them beside it.
pub fn test(path: &Path, only: &str) -> Result<Vec<Verdict>, InvalidInput> {
    let suite = file::read(path)?;
    let (text, origin) = (read_text(&suite.topology)?, suite.topology.display().to_string());
    let mut verdicts = Vec::new();
    for case in suite.cases.iter().filter(|case| case.name.contains(only)) {
        let mut loaded = load(&text, &origin, &Params::new(case.params.clone(), "/"), &Overrides::default())?;
        loaded
            .topology
            .provide(Provisions { resources: loaded.resources(&suite.topology)?, ..Provisions::default() });
        verdicts.extend(run(case, loaded, &suite).map(|faults| Verdict { name: case.name.clone(), faults }));
    }
    suite.report()?;
    if verdicts.is_empty() {
        Err(InvalidInput::new(format!("no case's name has `{only}` in it")))
    } else {
        Ok(verdicts)
    }
}

/// `None` after reporting a mistake in the case.
fn run(
    case: &Case,
    Loaded { mut topology, doubles, .. }: Loaded,
    suite: &file::Suite,
) -> Option<Vec<String>> {
    let (graph, mistakes) = (topology.graph().clone(), &suite.mistakes);
    let (mut scripts, mut captures) = (BTreeMap::<&str, Script>::new(), BTreeMap::<&str, Captured>::new());
    for (at, (component, double)) in graph.components.iter().zip(&doubles).enumerate() {
        let name = component.name.as_str();
        match double {
            Double::File(_) | Double::Messages(_) => {
                _ = scripts.insert(name, Script::replace(&mut topology, at, double))
            }
            Double::Sink => _ = captures.insert(name, Captured::replace(&mut topology, at)),
            _ => double.replace(
                &mut topology,
                at,
                case.lookups.iter().find(|it| it.name == name).map_or(&[], |it| &it.tuples),
            ),
        }
    }
    for wanted in
        case.lookups.iter().filter(|it| !graph.position(&it.name).is_some_and(|at| doubles[at].is_a_lookup()))
    {
        mistakes.at(wanted.node, format!("`{}` is not a `lookup` of the topology", wanted.name));
    }
    for wanted in &case.expect {
        let (component, stream) = wanted.name.split_once('.').unwrap_or((&wanted.name, DEFAULT_STREAM));
        let Some(source) = graph.position(component).map(|at| &graph.components[at]) else {
            mistakes
                .at(wanted.node, unknown("component", component, graph.components.iter().map(|it| &it.name)));
            continue;
        };
        let fields = match source.streams.iter().find(|it| it.name == stream) {
            _ if captures.contains_key(wanted.name.as_str()) => source
                .inputs
                .iter()
                .filter_map(|input| graph.source_of(input))
                .flat_map(|it| it.fields.clone())
                .collect(),
            Some(found) => {
                captures.insert(&wanted.name, Captured::tap(&mut topology, component, stream));
                found.fields.clone()
            }
            None => {
                mistakes.at(wanted.node, unknown("stream", stream, source.streams.iter().map(|it| &it.name)));
                continue;
            }
        };
        wanted.tuples.iter().for_each(|tuple| tuple.refuse_unknown(&fields, mistakes));
    }
    for step in &case.given {
        let Step::Send(given) = step else { continue };
        let spouts = graph.components.iter().filter(|it| it.kind == Kind::Spout);
        match spouts
            .clone()
            .find(|it| it.name == given.name)
            .and_then(|it| it.streams.iter().find(|it| it.name == DEFAULT_STREAM))
        {
            Some(stream) => {
                given.tuples.iter().for_each(|tuple| tuple.refuse_unknown(&stream.fields, mistakes))
            }
            None => mistakes.at(
                given.node,
                unknown("spout", &given.name, spouts.map(|it| it.name.as_str()).chain(["wait"])),
            ),
        }
    }
    mistakes
        .is_empty()
        .then(|| play(case, topology, &scripts, &captures).unwrap_or_else(|why| vec![format!("{why:#}")]))
}

fn play(
    case: &Case,
    topology: pampero_runtime::Topology,
    scripts: &BTreeMap<&str, Script>,
    captures: &BTreeMap<&str, Captured>,
) -> pampero_runtime::Result<Vec<String>> {
    let mut simulation = Simulation::start(topology, case.start)?;
    for step in &case.given {
        match step {
            Step::Wait(time) => simulation.wait(*time)?,
            Step::Send(given) => {
                for tuple in &given.tuples {
                    scripts[given.name.as_str()].send(Some(tuple.value.clone()));
                    simulation.settle()?;
                }
            }
        }
    }
    if case.end {
        scripts.values().for_each(|script| script.send(None));
        simulation.settle()?;
    }
    let differences = case
        .expect
        .iter()
        .filter_map(|wanted| compare::difference(wanted, &captures[wanted.name.as_str()].tuples()));
    let (mut faults, (figures, errors)) = (Vec::from_iter(differences), simulation.account());
    let before = faults.len();
    for (key, wanted, found) in
        [("set_aside", case.set_aside, figures.set_aside), ("late", case.late, figures.late)]
    {
        faults.extend((wanted != found).then(|| format!("`{key}` is {found}, and {wanted} was expected")));
    }
    faults
        .extend((figures.failed > 0).then(|| format!("a bolt has failed {} of its tuples", figures.failed)));
    if faults.len() > before {
        faults.extend(errors.iter().map(|error| format!("`{}`: {}", error.component, error.message)));
    }
    Ok(faults)
}
