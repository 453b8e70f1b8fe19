//! The records of what topologies share: their dealings, `archives/STREAM` and `clearances/USER`.

use pampero_topology::Labels;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Whose clearance counts where there is no TLS.
pub const ANONYMOUS: &str = "anonymous";

/// What one version of a topology shares. Its labels are fixed when it is admitted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dealings {
    pub publications: Vec<Publication>,
    pub readers: Vec<Reader>,
    /// The labels that components remove.
    pub downgrades: BTreeMap<String, Labels>,
    /// All that any component takes in.
    pub labels: Labels,
}

impl Dealings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    pub stream: String,
    pub component: String,
    /// The component's, in the graph.
    pub position: usize,
    pub offer: Offer,
}

/// What a stream's readers depend on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub fields: Vec<String>,
    pub labels: Labels,
    /// Its archive's location.
    pub archive: Option<String>,
}

/// A `subscribe` spout, or with no stream a `discover` spout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reader {
    pub component: String,
    pub stream: Option<String>,
    pub fields: Vec<String>,
    /// Those that its outputs have inherited. It reads nothing that has others.
    pub labels: Labels,
    pub exactly_once: bool,
    pub admitted_ms: u64,
}

impl Reader {
    /// Why it cannot read a stream, if it cannot.
    pub fn misfit(&self, stream: &str, offer: &Offer) -> Option<String> {
        let component = &self.component;
        if let Some(label) = offer.labels.difference(&self.labels).next() {
            Some(format!("`{stream}` has the label `{label}`, which `{component}` was not submitted with"))
        } else if let Some(field) = self.fields.iter().find(|field| !offer.fields.contains(field)) {
            Some(format!(
                "`{component}` reads `{stream}`: {}",
                pampero_topology::unknown("field", field, &offer.fields)
            ))
        } else {
            (self.exactly_once && offer.archive.is_none())
                .then(|| format!("`{stream}` has no archive, so `{component}` cannot read it exactly once"))
        }
    }
}

/// It outlasts the publisher, so that the stream can still be replayed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchiveRecord {
    /// The last publisher's.
    pub topology_id: String,
    pub owner: Option<String>,
    pub offer: Offer,
    /// Whether that reached the end of its input.
    pub finished: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clearance {
    pub labels: Labels,
    /// The labels that the user's components may remove, by `TOPOLOGY.COMPONENT`.
    pub downgraders: BTreeMap<String, Labels>,
}

/// By user.
pub struct Clearances<'a>(pub &'a BTreeMap<String, Clearance>);

impl Clearances<'_> {
    pub fn check(&self, user: Option<&str>, labels: &Labels) -> Result<(), String> {
        let user = user.unwrap_or(ANONYMOUS);
        let held = self.0.get(user).map(|it| &it.labels);
        match labels.iter().find(|label| held.is_none_or(|held| !held.contains(*label))) {
            Some(label) => Err(format!(
                "{user} is not cleared for the label `{label}`; an admin can run `pampero labels grant {user} {label}`"
            )),
            None => Ok(()),
        }
    }

    /// Whether an owner's topology may have these dealings.
    pub fn check_dealings(
        &self,
        owner: Option<&str>,
        topology: &str,
        dealings: &Dealings,
    ) -> Result<(), String> {
        self.check(owner, &dealings.labels)?;
        let user = owner.unwrap_or(ANONYMOUS);
        for (component, removed) in &dealings.downgrades {
            let downgrader = format!("{topology}.{component}");
            let allowed = self.0.get(user).and_then(|it| it.downgraders.get(&downgrader));
            if let Some(label) = removed.iter().find(|label| allowed.is_none_or(|it| !it.contains(*label))) {
                return Err(format!(
                    "`{component}` is not authorised to remove the label `{label}`; an admin can run `pampero labels grant {user} {label} --downgrader {downgrader}`"
                ));
            }
        }
        Ok(())
    }
}
