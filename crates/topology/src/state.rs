//! What components keep, and whether another version of them can take it over.

use crate::{Component, Graph, Grouping, InvalidInput, Kind, Shape, unknown};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How a state is divided among a bolt's tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Keyed,
    PerTask,
    Replicated,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredState {
    pub pieces: BTreeMap<String, (Scope, Shape)>,
    /// What the pieces mean, such as a window's size.
    pub settings: BTreeMap<String, String>,
}

/// What a checkpoint records of a component beside its state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub name: String,
    pub kind: Kind,
    /// Whether anything would be lost with it.
    pub keeps: bool,
    pub key: Vec<String>,
    pub state: DeclaredState,
    /// Those of what it took in, which its state may hold.
    #[serde(default)]
    pub labels: crate::Labels,
}

impl Component {
    /// The fields whose values begin every key of its state.
    pub fn key(&self) -> &[String] {
        let grouped = || {
            self.inputs.iter().find_map(|input| match &input.grouping {
                Grouping::Fields(fields) => Some(fields.as_slice()),
                _ => None,
            })
        };
        let of_an_input = || self.inputs.iter().find_map(|input| input.key.as_deref());
        self.keyed_by.as_deref().or_else(of_an_input).or_else(grouped).unwrap_or_default()
    }

    pub fn has_keyed_state(&self) -> bool {
        self.state.pieces.values().any(|(scope, _)| *scope == Scope::Keyed)
    }

    pub fn is_stateful(&self) -> bool {
        self.keyed_by.is_some() || self.ordered || !self.state.pieces.is_empty()
    }

    fn outline(&self, labels: crate::Labels) -> Outline {
        Outline {
            name: self.name.clone(),
            kind: self.kind,
            keeps: self.kind == Kind::Spout || self.ordered || !self.state.pieces.is_empty(),
            key: self.key().to_vec(),
            state: self.state.clone(),
            labels,
        }
    }
}

impl Outline {
    fn obstacles(&self, new: &Self) -> Vec<String> {
        if self.kind != new.kind {
            return vec![format!("it was a {}, and is a {}", self.kind, new.kind)];
        }
        let mut obstacles = Vec::new();
        for label in self.labels.difference(&new.labels).filter(|_| self.kind == Kind::Bolt) {
            obstacles.push(format!("its state has the label `{label}`, and it does not"));
        }
        if self.key != new.key && self.state.pieces.values().any(|(scope, _)| *scope == Scope::Keyed) {
            obstacles.push(format!("its key was [{}], and is [{}]", self.key.join(", "), new.key.join(", ")));
        }
        for (name, old) in &self.state.settings {
            if let Some(new) = new.state.settings.get(name).filter(|new| *new != old) {
                obstacles.push(format!("its {name} was {old}, and is {new}"));
            }
        }
        for (name, (scope, shape)) in &self.state.pieces {
            obstacles.extend(match new.state.pieces.get(name) {
                None => Some(format!("its state `{name}` is gone")),
                Some((new, _)) if new != scope => {
                    Some(format!("its state `{name}` is divided in another way"))
                }
                Some((_, new)) => shape.mismatch(new).map(|why| format!("in its state `{name}`, {why}")),
            });
        }
        obstacles
    }

    fn news(&self, new: &Self) -> Vec<String> {
        let (old, new) = (&self.state, &new.state);
        let pieces = new.pieces.keys().filter(|name| !old.pieces.contains_key(*name));
        let added = new.settings.keys().filter(|name| !old.settings.contains_key(*name));
        let removed = old.settings.keys().filter(|name| !new.settings.contains_key(*name));
        let pieces = pieces.map(|name| format!("its state `{name}` is new"));
        let added = added.map(|name| format!("its {name} is new"));
        pieces.chain(added).chain(removed.map(|name| format!("its {name} is gone"))).collect()
    }
}

impl Graph {
    /// One for each component.
    pub fn outlines(&self) -> Vec<Outline> {
        self.components
            .iter()
            .zip(self.labels(|_| Default::default()))
            .map(|(it, labels)| it.outline(labels))
            .collect()
    }

    /// Says what becomes of each component's state if this graph follows `old`, or refuses.
    /// The components in `discard` start with none.
    pub fn take_over(&self, old: &[Outline], discard: &[String]) -> Result<Vec<String>, InvalidInput> {
        let (mut notes, mut refusals) = (Vec::new(), Vec::new());
        for name in discard.iter().filter(|name| old.iter().all(|it| it.name != **name)) {
            refusals.push(format!(
                "--discard-state: {}",
                unknown("component", name, old.iter().map(|it| &it.name))
            ));
        }
        let (mut blocked, outlines) = (Vec::new(), self.outlines());
        for old in old.iter().filter(|old| old.keeps) {
            let (name, what) = (&old.name, if old.kind == Kind::Spout { "positions" } else { "state" });
            let new = self.position(name).map(|at| &outlines[at]);
            let gone = || vec![format!("it is gone, and its {what} would be lost")];
            let obstacles = new.map_or_else(gone, |new| old.obstacles(new));
            if discard.contains(name) {
                notes.push(format!("`{name}` discards its {what}"));
            } else if obstacles.is_empty() {
                let news = new.iter().flat_map(|new| old.news(new)).map(|news| format!("; {news}"));
                notes.push(format!("`{name}` keeps its {what}{}", String::from_iter(news)));
            } else {
                refusals.extend(obstacles.into_iter().map(|why| format!("`{name}`: {why}")));
                blocked.push(format!("--discard-state {name}"));
            }
        }
        let is_new = |it: &&Outline| it.keeps && old.iter().all(|old| old.name != it.name || !old.keeps);
        let new = outlines.iter().filter(is_new);
        notes.extend(new.map(|new| format!("`{}` starts from nothing", new.name)));
        if !blocked.is_empty() {
            refusals.insert(0, "the saved state does not fit this version:".to_owned());
            refusals.push(format!("Undo that, or start without that state: {}", blocked.join(" ")));
        }
        if refusals.is_empty() { Ok(notes) } else { Err(InvalidInput::new(refusals.join("\n"))) }
    }
}
