//! A function belongs to one topology, so that no other can take its calls.

use super::{Cluster, Refusal};
use pampero_topology::{Function, Graph};

impl Cluster {
    /// A version that is about to come, or may come back, holds its functions too.
    pub(super) fn check_functions_are_free(&self, graph: &Graph) -> Result<(), Refusal> {
        let is_wanted = |held: &&Function| graph.functions().any(|wanted| wanted.name == held.name);
        for (other, stored) in self.topologies.iter().filter(|(name, _)| **name != graph.name) {
            let Some(assignment) = &stored.assignment else { continue };
            let reserved = stored.record.other_edition().into_iter().flat_map(|edition| &edition.functions);
            if let Some(Function { name, .. }) = assignment.functions.iter().chain(reserved).find(is_wanted) {
                return Err(Refusal::Invalid(format!(
                    "`{other}` already serves the function `{name}`; kill it first, or name the function otherwise"
                )));
            }
        }
        Ok(())
    }
}
