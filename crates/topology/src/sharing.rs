//! What a topology shares with others, and the labels that say who may.

use crate::{Component, Graph, Kind, Place, Problem, check_location, check_name, limits, unknown};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};

pub type Labels = BTreeSet<String>;

/// A component's part in that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    Publishes { stream: String, archive: Option<Archiving> },
    Subscribes { stream: String, fields: Vec<String> },
    Discovers,
    Refines { spout: String },
    Downgrades(Labels),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archiving {
    /// `None` is that of the topology's checkpoints.
    pub store: Option<String>,
}

impl Component {
    /// The labels of one of its streams, given those that it takes in. What the engine emits is not downgraded.
    pub fn labels_of(&self, stream: usize, taken: &Labels) -> Labels {
        match &self.sharing {
            Some(Sharing::Downgrades(removed))
                if self.streams.get(stream).is_some_and(|it| !it.is_the_engines(self)) =>
            {
                taken - removed
            }
            _ => taken.clone(),
        }
    }
}

impl Graph {
    /// The labels that each component takes in: its own, its inputs', and those that it gets from `outside`.
    pub fn labels(&self, outside: impl Fn(&Component) -> Labels) -> Vec<Labels> {
        let mut taken = Vec::from_iter(self.components.iter().map(|it| &it.labels | &outside(it)));
        let mut unvisited = BTreeSet::from_iter((0..taken.len()).filter(|&at| !taken[at].is_empty()));
        let mut readers = HashMap::<usize, Vec<(usize, usize)>>::new();
        for (reader, component) in self.components.iter().enumerate().filter(|_| !unvisited.is_empty()) {
            for (source, stream) in component.inputs.iter().filter_map(|input| self.locate(input)) {
                readers.entry(source).or_default().push((stream, reader));
            }
        }
        while let Some(source) = unvisited.pop_first() {
            for &(stream, reader) in readers.get(&source).into_iter().flatten() {
                let given = self.components[source].labels_of(stream, &taken[source]);
                if !given.is_subset(&taken[reader]) {
                    taken[reader].extend(given);
                    unvisited.insert(reader);
                }
            }
        }
        taken
    }

    /// Makes the labels that a spout was admitted with its own.
    pub fn inherit(&mut self, spout: &str, labels: impl IntoIterator<Item = String>) {
        if let Some(at) = self.position(spout) {
            self.components[at].labels.extend(labels);
        }
    }

    pub fn sharing(&self) -> impl Iterator<Item = (&Component, &Sharing)> {
        self.components.iter().filter_map(|component| Some((component, component.sharing.as_ref()?)))
    }
}

pub fn problems(graph: &Graph) -> Vec<Problem> {
    let (mut problems, mut published, mut refined, mut all) =
        (Vec::new(), HashSet::new(), HashSet::new(), HashSet::new());
    for (at, component) in graph.components.iter().enumerate() {
        let (name, mut labels, mut mistakes) =
            (&component.name, Vec::from_iter(&component.labels), Vec::new());
        match &component.sharing {
            Some(Sharing::Publishes { stream, archive }) => {
                mistakes.extend(check_name("shared stream", stream).err());
                mistakes.extend(
                    (!published.insert(stream))
                        .then(|| format!("two bolts publish `{stream}`; have one read both inputs")),
                );
                let store = archive.as_ref().and_then(|it| it.store.as_deref());
                mistakes.extend(store.filter(|it| check_location(it).is_err()).map(|it| {
                    format!(
                        "`{it}` cannot hold an archive; give a folder's absolute path, or s3://BUCKET/PREFIX"
                    )
                }));
                mistakes.extend((archive.is_some() && !graph.has_checkpoints()).then(|| format!("`{name}` has an archive, which needs checkpoints; add --guarantee exactly-once or --checkpoints")));
            }
            Some(Sharing::Subscribes { stream, .. }) => {
                mistakes.extend(check_name("shared stream", stream).err())
            }
            Some(Sharing::Refines { spout }) => {
                let known = Vec::from_iter(
                    graph.sharing().filter(|it| *it.1 == Sharing::Discovers).map(|it| &it.0.name),
                );
                mistakes.extend(
                    (!known.contains(&spout)).then(|| {
                        format!("`{name}` refines an {}", unknown("`discover` spout", spout, &known))
                    }),
                );
                mistakes.extend(
                    (!refined.insert(spout))
                        .then(|| format!("two bolts refine `{spout}`; have one read both inputs")),
                );
            }
            Some(Sharing::Downgrades(removed)) => {
                mistakes.extend(
                    (component.kind == Kind::Spout)
                        .then(|| format!("`{name}` is a spout, and only a bolt can remove a label")),
                );
                labels.extend(removed);
            }
            Some(Sharing::Discovers) | None => {}
        }
        mistakes.extend(labels.iter().filter_map(|label| check_name("label", label).err()));
        all.extend(labels);
        problems.extend(mistakes.into_iter().map(|message| Problem { place: Place::Component(at), message }));
    }
    let deals = graph.sharing().count();
    for (count, most, what) in [
        (all.len(), limits::LABELS, "labels"),
        (
            deals,
            limits::SHARING_COMPONENTS,
            "components that publish, subscribe, discover, refine or downgrade",
        ),
    ] {
        let message = format!("the topology has {count} {what}; the limit is {most}");
        problems.extend((count > most).then_some(Problem { place: Place::Topology, message }));
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DEAD_LETTERS, Grouping, Input, Stream};

    #[test]
    fn outputs_inherit_every_label_and_a_downgraders_dead_letters_keep_them() {
        let labels = |names: &str| Labels::from_iter(names.split_whitespace().map(str::to_owned));
        let component = |name: &str, own: &str, inputs: &[(&str, &str)]| Component {
            labels: labels(own),
            streams: ["default", DEAD_LETTERS]
                .map(|name| Stream { name: name.to_owned(), fields: Vec::new(), direct: false })
                .into(),
            inputs: inputs
                .iter()
                .map(|&(from, stream)| Input::new(from, stream, Grouping::Shuffle))
                .collect(),
            sharing: (name == "blur").then(|| Sharing::Downgrades(labels("pii"))),
            ..Component::new(name, Kind::Bolt)
        };
        let mut graph = Graph::new("t");
        graph.components = vec![
            component("clean", "", &[("blur", "default")]),
            component("dead", "", &[("blur", DEAD_LETTERS)]),
            component("mixed", "own", &[("blur", "default"), ("gps", "default")]),
            component("blur", "", &[("gps", "default"), ("feed", "default")]),
            component("gps", "pii", &[]),
            component("feed", "", &[]),
        ];
        let taken = graph.labels(|it| labels(if it.name == "feed" { "paid" } else { "" }));
        assert_eq!(taken, ["paid", "paid pii", "own paid pii", "paid pii", "pii", "paid"].map(labels));
    }
}
