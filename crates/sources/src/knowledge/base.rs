//! The facts. The default graph has all that is stated, inferred and observed, and `pampero:stated` the first.

use super::edit::{self, Delta};
use super::reason::{Facts, Ontology};
use super::source;
use super::vocabulary::{SETTINGS, STATED};
use crate::messages::{Answer, Change, Observed};
use anyhow::{Context as _, Result, ensure};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{
    GraphNameRef, NamedNode, NamedNodeRef, NamedOrBlankNode, NamedOrBlankNodeRef, Term, TermRef, Triple,
};
use oxigraph::store::Store;
use pampero_proto::v1::{EditRequest, EditResponse};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;

const MOST_STATEMENTS: usize = 1_000_000;
/// A store never frees what is removed from it, so after this many removals it is copied.
const MOST_GARBAGE: usize = 200_000;
pub const ALL: GraphNameRef<'static> = GraphNameRef::DefaultGraph;
pub const SAID: GraphNameRef<'static> = GraphNameRef::NamedNode(STATED);

pub fn find(
    store: &Store,
    graph: GraphNameRef<'_>,
    subject: Option<NamedOrBlankNodeRef<'_>>,
    predicate: Option<NamedNodeRef<'_>>,
    object: Option<TermRef<'_>>,
) -> Result<Vec<Triple>> {
    store.quads_for_pattern(subject, predicate, object, Some(graph)).map(|quad| Ok(quad?.into())).collect()
}

/// Those that have a node at either end.
pub fn touching(
    store: &Store,
    graph: GraphNameRef<'_>,
    node: &NamedOrBlankNode,
    predicate: Option<NamedNodeRef<'_>>,
) -> Result<Vec<Triple>> {
    Ok([
        find(store, graph, Some(node.as_ref()), predicate, None)?,
        find(store, graph, None, predicate, Some(node.as_ref().into()))?,
    ]
    .concat())
}

pub fn node(term: &Term) -> Option<NamedOrBlankNode> {
    term.clone().try_into().ok()
}

type Nodes = HashSet<NamedOrBlankNode>;

fn ends(triple: &Triple) -> impl Iterator<Item = NamedOrBlankNode> + use<> {
    [triple.subject.clone()].into_iter().chain(node(&triple.object))
}

pub struct Base {
    /// What queries read.
    pub shown: Arc<Mutex<Store>>,
    ontology: Ontology,
    statements: usize,
    observed: Observed,
    /// The facts that were made of that.
    observations: Facts,
    garbage: usize,
    prepared: Option<(Prepared, usize)>,
}

enum Prepared {
    Standby(Store, Ontology),
    Increment { stated: Delta, facts: Delta },
}

fn standby(stated: &Facts, facts: &Facts) -> Result<Store> {
    let store = Store::new()?;
    store.extend(
        stated
            .iter()
            .map(|it| it.as_ref().in_graph(SAID))
            .chain(facts.iter().map(|it| it.as_ref().in_graph(ALL))),
    )?;
    Ok(store)
}

/// In one transaction.
fn apply<'a>(store: &Store, deltas: impl IntoIterator<Item = (GraphNameRef<'a>, &'a Delta)>) -> Result<()> {
    let mut transaction = store.start_transaction()?;
    for (graph, Delta { removed, added }) in deltas {
        removed.iter().for_each(|it| transaction.remove(it.as_ref().in_graph(graph)));
        added.iter().for_each(|it| transaction.insert(it.as_ref().in_graph(graph)));
    }
    Ok(transaction.commit()?)
}

impl Base {
    pub fn new() -> Result<Self> {
        let (shown, ontology) = (Arc::new(Mutex::new(Store::new()?)), Ontology::of(&Facts::new()));
        Ok(Self {
            shown,
            ontology,
            statements: 0,
            observed: Observed::default(),
            observations: Facts::new(),
            garbage: 0,
            prepared: None,
        })
    }

    pub fn change(&mut self, change: Change) -> Result<Answer> {
        let store = self.shown.lock().clone();
        match change {
            Change::Restore(entries) => {
                let mut stated = Facts::new();
                entries
                    .iter()
                    .try_for_each(|entry| Delta::read(entry).map(|delta| delta.apply_to(&mut stated)))?;
                let ontology = Ontology::of(&stated);
                let (facts, _) = ontology.reason(stated.iter().cloned());
                self.statements = stated.len();
                self.swap_in(standby(&stated, &facts)?, ontology)?;
            }
            Change::Prepare { edit, whole } => return self.prepare(&store, &edit, whole),
            Change::Commit => {
                let prepared;
                (prepared, self.statements) = self.prepared.take().context("nothing is prepared")?;
                match prepared {
                    Prepared::Standby(store, ontology) => self.swap_in(store, ontology)?,
                    Prepared::Increment { stated, mut facts } => {
                        facts.removed.retain(|it| !self.observations.contains(it));
                        self.garbage += stated.removed.len() + facts.removed.len();
                        apply(&store, [(SAID, &stated), (ALL, &facts)])?;
                    }
                }
            }
            Change::Observe(observed) => {
                self.observed = observed;
                self.observe(&store)?;
            }
        }
        if self.garbage > MOST_GARBAGE {
            let copy = Store::new()?;
            copy.extend(store.iter().collect::<Result<Vec<_>, _>>()?)?;
            (*self.shown.lock(), self.garbage) = (copy, 0);
        }
        Ok(Answer::Done)
    }

    /// What was observed while it was being reasoned goes in first.
    fn swap_in(&mut self, store: Store, ontology: Ontology) -> Result<()> {
        (self.ontology, self.observations, self.garbage) = (ontology, Facts::new(), 0);
        self.observe(&store)?;
        *self.shown.lock() = store;
        Ok(())
    }

    fn observe(&mut self, store: &Store) -> Result<()> {
        let streams = Vec::from_iter(self.observed.streams.iter().flat_map(source::facts_of_stream));
        let subjects = HashSet::<_>::from_iter(streams.iter().map(|it| it.subject.clone()));
        let (mut latest, _) = self.ontology.reason(streams);
        latest.retain(|it| subjects.contains(&it.subject));
        latest.extend(
            self.observed
                .measures
                .iter()
                .flat_map(|(iri, measures)| source::facts_of_measures(iri, measures)),
        );
        let mut delta = Delta { removed: &self.observations - &latest, added: &latest - &self.observations };
        // Some of it may also follow from what is stated.
        let unsure =
            delta.removed.iter().filter(|it| !super::vocabulary::MEASURED.contains(&it.predicate.as_ref()));
        let stated = self
            .facts_about(
                store,
                &unsure.map(|it| it.subject.clone()).collect(),
                &Nodes::new(),
                &Delta::default(),
            )?
            .0;
        delta.removed.retain(|it| !stated.contains(it));
        (self.observations, self.garbage) = (latest, self.garbage + delta.removed.len());
        apply(store, [(ALL, &delta)])
    }

    /// After a change: all the facts about some nodes, with every new fact about others; and the reasoner's conflicts.
    ///
    /// Each rule goes from one statement to its two ends, but for transitivity. That has been applied already, so a
    /// new chain is made of new statements and of facts that touch them. The chains of `loosened` nodes are
    /// not trusted, and are found again from their neighbours, which have to be among the nodes.
    fn facts_about(
        &self,
        store: &Store,
        nodes: &Nodes,
        loosened: &Nodes,
        change: &Delta,
    ) -> Result<(Facts, Vec<String>)> {
        let mut evidence = Facts::new();
        for node in nodes {
            evidence.extend(touching(store, SAID, node, None)?);
            let holds = |it: &Triple| !ends(it).any(|end| loosened.contains(&end));
            evidence.extend(self.chained(store, ALL, node)?.into_iter().filter(holds));
        }
        change.apply_to(&mut evidence);
        Ok(self.ontology.reason(evidence))
    }

    /// What is said of a node, or to it, with the properties that chain.
    fn chained(
        &self,
        store: &Store,
        graph: GraphNameRef<'_>,
        node: &NamedOrBlankNode,
    ) -> Result<Vec<Triple>> {
        let found = self
            .ontology
            .chained
            .iter()
            .map(|property| touching(store, graph, node, Some(property.as_ref())));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    /// For each link that is removed, an end that no chain passes through, so that only its own facts can be lost.
    /// `None` if a link has no such end.
    fn loose_ends(&self, store: &Store, removed: &Facts) -> Option<Nodes> {
        let mut loosened = Nodes::new();
        'links: for link in removed.iter().filter(|it| self.ontology.chained.contains(&it.predicate)) {
            for end in ends(link) {
                let has = |subject, property: &NamedNode, object| {
                    store
                        .quads_for_pattern(subject, Some(property.as_ref()), object, Some(ALL))
                        .next()
                        .is_some()
                };
                if !self
                    .ontology
                    .transitive
                    .iter()
                    .any(|it| has(Some(end.as_ref()), it, None) && has(None, it, Some(end.as_ref().into())))
                {
                    loosened.insert(end);
                    continue 'links;
                }
            }
            return None;
        }
        Some(loosened)
    }

    /// The facts that come and go with some statements about these nodes.
    fn increment(&self, store: &Store, mut nodes: Nodes, loosened: &Nodes, stated: &Delta) -> Result<Delta> {
        let mut removed = Facts::new();
        for end in loosened {
            nodes.extend(self.chained(store, SAID, end)?.iter().flat_map(ends));
            removed.extend(self.chained(store, ALL, end)?);
        }
        let (added, conflicts) = self.facts_about(store, &nodes, loosened, stated)?;
        self.ontology.check(&added, conflicts).and_then(|()| source::check(&added, &nodes))?;
        for node in &nodes {
            removed.extend(find(store, ALL, Some(node.as_ref()), None, None)?);
        }
        Ok(Delta { removed: &removed - &added, added })
    }

    fn prepare(&mut self, store: &Store, edit: &EditRequest, whole: bool) -> Result<Answer> {
        self.prepared = None;
        let stated = edit::delta(store, edit)?;
        let (added, removed) = (stated.added.len(), stated.removed.len());
        let statements = self.statements + added - removed;
        ensure!(
            statements <= MOST_STATEMENTS,
            "the catalogue would have {statements} statements, and the limit is {MOST_STATEMENTS}"
        );
        let changed = || stated.added.iter().chain(&stated.removed);
        let is_far_reaching = |it: &Triple| {
            self.ontology.is_axiom(it)
                || (self.ontology.constrains_chains && self.ontology.chained.contains(&it.predicate))
        };
        let loosened = self.loose_ends(store, &stated.removed).filter(|_| !changed().any(is_far_reaching));
        let rebuilt = loosened.is_none();
        let outdated = stated.removed.iter().filter(|it| it.predicate == SETTINGS);
        let outdated = outdated.map(|it| source::text(&it.subject.clone().into()).to_owned()).collect();
        let response = EditResponse {
            added: added as u64,
            removed: removed as u64,
            rebuilt,
            warnings: super::reason::warnings(&stated.added),
        };
        if added + removed == 0 {
            return Ok(Answer::Prepared { response, entry: None, outdated });
        }
        let mut all = if rebuilt || whole {
            Facts::from_iter(find(store, SAID, None, None, None)?)
        } else {
            Facts::new()
        };
        stated.apply_to(&mut all);
        let entry =
            if whole { Delta { added: all.clone(), ..Delta::default() }.write() } else { stated.write() }?;
        let objects = changed().filter(|it| it.predicate != rdf::TYPE).filter_map(|it| node(&it.object));
        let nodes = HashSet::from_iter(changed().map(|it| it.subject.clone()).chain(objects));

        let prepared = match loosened {
            Some(loosened) => {
                Prepared::Increment { facts: self.increment(store, nodes, &loosened, &stated)?, stated }
            }
            None => {
                let ontology = Ontology::of(&all);
                let (facts, conflicts) = ontology.reason(all.iter().cloned());
                ontology.check(&facts, conflicts).and_then(|()| source::check(&facts, &nodes))?;
                Prepared::Standby(standby(&all, &facts)?, ontology)
            }
        };
        self.prepared = Some((prepared, statements));
        Ok(Answer::Prepared { response, entry: Some(entry.into()), outdated })
    }
}
