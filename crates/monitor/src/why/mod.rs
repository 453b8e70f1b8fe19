//! Says in plain words what is wrong with a topology.

mod bottleneck;
mod failures;
mod spouts;
mod watermarks;
mod workers;

use crate::{Part, Scene, Span};
use pampero_topology::status::Status;
use pampero_topology::{Component, Kind};
use serde::Serialize;
use std::collections::BTreeSet;

/// Shares of a window that is shorter than this say more of the start than of the topology.
const SETTLING_SECONDS: f64 = 3.0;

/// In the order that findings are given, causes before their effects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Workers,
    Failures,
    Bottleneck,
    Watermark,
    Spout,
    Checkpoints,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Problem,
    /// It may be as intended, or be over.
    Note,
}

/// In its sentences, names and commands are between backticks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub topic: Topic,
    pub severity: Severity,
    /// The one to look at.
    pub component: Option<String>,
    pub summary: String,
    pub details: Vec<String>,
    /// In the component's own words.
    pub error: Option<String>,
    /// A tuple that it happened to, as JSON.
    pub example: Option<String>,
    /// How many would clear a bottleneck.
    pub executors: Option<u32>,
}

impl Finding {
    fn new(topic: Topic, severity: Severity, component: Option<&str>, summary: String) -> Self {
        let component = component.map(str::to_owned);
        Self {
            topic,
            severity,
            component,
            summary,
            details: Vec::new(),
            error: None,
            example: None,
            executors: None,
        }
    }

    fn with(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn is_bottleneck(&self) -> bool {
        (self.topic, self.severity) == (Topic::Bottleneck, Severity::Problem)
    }
}

/// A scene, with what every line of inquiry needs of it.
struct Case<'a> {
    scene: &'a Scene,
    components: &'a [Component],
    now: Vec<Part<'a>>,
    lately: Vec<Part<'a>>,
    /// For each component, those that it reads and those that read it.
    sources: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
}

impl<'a> Case<'a> {
    fn new(scene: &'a Scene) -> Self {
        let components = &scene.graph.components;
        let sources =
            |it: &Component| it.inputs.iter().filter_map(|it| scene.graph.position(&it.component)).collect();
        let (sources, mut readers): (Vec<Vec<usize>>, _) =
            (components.iter().map(sources).collect(), vec![Vec::new(); components.len()]);
        for (reader, sources) in sources.iter().enumerate() {
            sources.iter().for_each(|&source| readers[source].push(reader));
        }
        let (now, lately) = (scene.parts(Span::Now), scene.parts(Span::TenMinutes));
        Self { scene, components, now, lately, sources, readers }
    }

    fn name(&self, component: usize) -> &'a str {
        self.scene.name(component)
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.components.len()).filter(move |&at| self.components[at].kind == kind)
    }

    fn has_settled(&self, component: usize) -> bool {
        self.now[component].seconds() >= SETTLING_SECONDS
    }

    fn upstream(&self, component: usize) -> BTreeSet<usize> {
        reached(component, &self.sources)
    }

    fn downstream(&self, component: usize) -> BTreeSet<usize> {
        reached(component, &self.readers)
    }

    fn last_error(&self, component: usize) -> Option<String> {
        self.scene.last_error(component).map(|error| error.message.clone())
    }

    /// "`a`, `b` and 3 more".
    fn names(&self, components: &[usize]) -> String {
        let mut names = Vec::from_iter(components.iter().take(3).map(|&at| format!("`{}`", self.name(at))));
        names.extend((components.len() > 3).then(|| format!("{} more", components.len() - 3)));
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
    }
}

fn reached(from: usize, edges: &[Vec<usize>]) -> BTreeSet<usize> {
    let (mut found, mut unvisited) = (BTreeSet::new(), vec![from]);
    while let Some(at) = unvisited.pop() {
        unvisited.extend(edges[at].iter().filter(|&&next| found.insert(next)));
    }
    found
}

/// The item that scores most, if it reaches `least`.
fn highest<T>(items: impl IntoIterator<Item = T>, least: f64, score: impl Fn(&T) -> f64) -> Option<T> {
    items
        .into_iter()
        .filter(|item| score(item) >= least)
        .max_by(|one, other| score(one).total_cmp(&score(other)))
}

/// From a scene with the [usual](Span::USUAL) spans. Problems come first.
pub fn explain(scene: &Scene) -> Vec<Finding> {
    let case = &Case::new(scene);
    let mut findings = [workers::find(case), failures::find(case)].concat();
    if !matches!(scene.status.status, Status::Finished | Status::Killed) {
        findings.extend([bottleneck::find(case), watermarks::find(case), spouts::find(case)].concat());
    }
    findings.sort_by_key(|finding| (finding.severity, finding.topic));
    findings
}

/// What to say first, unless a finding is a problem.
pub fn all_clear(scene: &Scene, findings: &[Finding]) -> Option<String> {
    if findings.iter().any(|finding| finding.severity == Severity::Problem) {
        return None;
    }
    let (case, name) = (Case::new(scene), &scene.status.name);
    let busiest = highest(0..case.components.len(), 0.005, |&at| case.now[at].capacity());
    let busiest = busiest.map(|at| {
        let capacity = crate::words::percent(case.now[at].capacity());
        format!(" Its busiest component is `{}`, which works {capacity} of the time.", case.name(at))
    });
    Some(match scene.status.status {
        Status::Finished => format!("`{name}` has finished."),
        Status::Killed => format!("`{name}` is being killed."),
        Status::Rebalancing => format!("`{name}` is rebalancing."),
        _ if !(0..case.components.len()).all(|at| case.has_settled(at)) => {
            format!(
                "It is too soon to tell: not all of `{name}` has been measured for {SETTLING_SECONDS} seconds."
            )
        }
        _ if findings.iter().any(|it| matches!(it.topic, Topic::Watermark | Topic::Spout)) => {
            format!("No bolt of `{name}` is overloaded, but not all of it is moving.")
        }
        _ => format!("Nothing is holding `{name}` back.{}", busiest.unwrap_or_default()),
    })
}
