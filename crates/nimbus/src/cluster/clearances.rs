//! What admins have granted, and what that lets a person see.

use super::{Cluster, Refusal};
use pampero_proto::v1;
use pampero_store::{Change, Clearance, Clearances, topology_name};
use pampero_topology::{Labels, check_name};

/// In one user's record.
const MOST_GRANTS: usize = 1000;

#[derive(Debug, Clone)]
pub struct Grant {
    pub clearance: v1::Clearance,
    pub revoke: bool,
}

impl Cluster {
    pub fn clearances(&self) -> Clearances<'_> {
        Clearances(&self.clearances)
    }

    pub(super) fn grant(&self, Grant { clearance, revoke }: &Grant) -> Result<Option<Change>, Refusal> {
        let v1::Clearance { user, downgrader, labels } = clearance;
        pampero_tls::check_name(user)
            .and(labels.iter().try_for_each(|label| check_name("label", label)))
            .map_err(Refusal::Invalid)?;
        let mut next = self.clearances.get(user).cloned().unwrap_or_default();
        let held = match downgrader {
            Some(name)
                if name.split_once('.').is_some_and(|(topology, component)| {
                    check_name("", topology).and(check_name("", component)).is_ok()
                }) =>
            {
                next.downgraders.entry(name.clone()).or_default()
            }
            Some(name) => {
                return Err(Refusal::Invalid(format!(
                    "`{name:.80}` does not name a downgrader; expected TOPOLOGY.COMPONENT"
                )));
            }
            None => &mut next.labels,
        };
        match revoke {
            true => held.retain(|label| !labels.contains(label)),
            false => held.extend(labels.iter().cloned()),
        }
        next.downgraders.retain(|_, labels| !labels.is_empty());
        if next.downgraders.values().chain([&next.labels]).map(Labels::len).sum::<usize>() > MOST_GRANTS {
            return Err(Refusal::Invalid(format!("one user can have {MOST_GRANTS} grants at most")));
        }
        let next = (next != Clearance::default()).then_some(next);
        Ok((next.as_ref() != self.clearances.get(user))
            .then(|| Change::Clearance { user: user.clone(), clearance: next }))
    }

    pub fn list_clearances(&self) -> Vec<v1::Clearance> {
        let mut all = Vec::new();
        for (user, Clearance { labels, downgraders }) in &self.clearances {
            let grants = [(None, labels)]
                .into_iter()
                .chain(downgraders.iter().map(|(name, labels)| (Some(name.clone()), labels)));
            let grants = grants.filter(|(_, labels)| !labels.is_empty());
            all.extend(grants.map(|(downgrader, labels)| v1::Clearance {
                user: user.clone(),
                downgrader,
                labels: labels.iter().cloned().collect(),
            }));
        }
        all
    }

    /// The labels of what a submission's logs and errors may quote. `None` if it is long gone.
    pub fn labels_of(&self, topology_id: &str) -> Option<Labels> {
        let mut known = self.topologies.get(topology_name(topology_id)).into_iter().chain(&self.forgotten);
        known.find(|it| it.record.id == topology_id).map(|it| it.record.labels.clone())
    }
}
