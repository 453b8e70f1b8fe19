//! The paper's Corridor Generation.

use super::{Errand, Method, PART_FIELDS, Part, Query};
use crate::atlas::Atlas;
use crate::streams::{pack, unpack};
use pampero::{BasicBolt, BasicOutput, Bytes, Context, Declarer, Result, TaskId, Tuple};
use pampero_roads::{Link, Router, Step};
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Corridors {
    atlas: Arc<Atlas>,
    method: pampero_roads::Method,
    count: usize,
    /// Made when it is first needed, since building a topology makes an instance too.
    router: Option<Router>,
    deciders: Vec<TaskId>,
}

impl Corridors {
    pub fn new(atlas: &Arc<Atlas>, method: Method, count: usize) -> Self {
        let method = match method {
            Method::Exact => pampero_roads::Method::Exact,
            Method::Coarse => pampero_roads::Method::Coarse,
            Method::Central => pampero_roads::Method::Central,
        };
        Self { atlas: atlas.clone(), method, count, router: None, deciders: Vec::new() }
    }
}

impl BasicBolt for Corridors {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(PART_FIELDS).direct_stream("errands", ["attempt", "errand"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.deciders = context.tasks_of("deciders").into_iter().flatten().collect();
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let router = self.router.get_or_insert_with(|| Router::new(self.atlas.network.clone(), self.method));
        match input.fields().last().map(String::as_str) {
            Some("table") => return unpack(input, "table").map(|table| router.set_table(table)),
            Some("slowdowns") => return unpack(input, "slowdowns").map(|all| router.set_slowdowns(&all)),
            _ => {}
        }
        let query: Query = unpack(input, "query")?;
        // The coarse method does not know which of its corridors is the best.
        let count =
            if query.is_urgent && self.method != pampero_roads::Method::Coarse { 1 } else { self.count };
        let corridors = router.corridors(self.atlas.vehicle_type(&query.kind)?, query.from, query.to, count);
        let links = corridors.iter().flatten().filter_map(|step| match step {
            Step::Virtual(link) => Some(*link),
            Step::Known(_) => None,
        });
        let mut by_region = BTreeMap::<u16, Vec<(usize, Link)>>::new();
        links
            .enumerate()
            .for_each(|(place, link)| by_region.entry(link.region).or_default().push((place, link)));
        // A replay may find other corridors, so its parts must not meet those of the first try.
        let attempt = fastrand::i64(..);
        for (region, links) in by_region {
            let errand =
                Errand { kind: query.kind.clone(), slowdowns: router.slowdowns_in(region).clone(), links };
            out.emit_to(("errands", self.deciders[usize::from(region)]), (attempt, Bytes(&pack(&errand)?)))?;
        }
        out.emit((
            attempt,
            Bytes(&pack(&Part::Outline { vehicle: input.get("vehicle")?, query, corridors })?),
        ))
    }
}
