//! Inference and consistency, with the OWL 2 RL reasoner `reasonable`.
//!
//! It is shown only the axioms that are listed here. Its rules for disjoint classes and functional properties take
//! quadratic time, so those are checked on its output; the one for inverse-functional properties is unsound;
//! and the rest would let a change reach beyond its neighbours.

use super::vocabulary::*;
use anyhow::{Result, bail};
use oxigraph::model::vocab::{rdf, rdfs};
use oxigraph::model::{NamedNode, NamedNodeRef, NamedOrBlankNode, Term, TermRef, Triple};
use reasonable::reasoner::Reasoner;
use std::collections::{BTreeSet, HashMap, HashSet};

pub type Facts = HashSet<Triple>;

type Names = &'static [NamedNodeRef<'static>];

const BETWEEN_PROPERTIES: Names = &[rdfs::SUB_PROPERTY_OF, EQUIVALENT_PROPERTY, INVERSE_OF];
const OTHER_AXIOMS: Names =
    &[rdfs::SUB_CLASS_OF, EQUIVALENT_CLASS, rdfs::DOMAIN, rdfs::RANGE, PROPERTY_DISJOINT_WITH];
const BETWEEN_DISJOINT_CLASSES: Names = &[DISJOINT_WITH, COMPLEMENT_OF];
const KINDS_OF_PROPERTY: Names = &[TRANSITIVE, SYMMETRIC, ASYMMETRIC, IRREFLEXIVE, FUNCTIONAL];
const CONFLICTS_SHOWN: usize = 5;

pub struct Ontology {
    axioms: Vec<Triple>,
    /// The properties that can say what an axiom does.
    terminological: HashSet<NamedNode>,
    /// The transitive properties, and all that are tied to them.
    pub chained: HashSet<NamedNode>,
    pub transitive: HashSet<NamedNode>,
    /// Whether a fact far along a chain can conflict with another.
    pub constrains_chains: bool,
}

fn is_a(triple: &Triple, classes: &[NamedNodeRef<'_>]) -> bool {
    triple.predicate == rdf::TYPE
        && classes.iter().any(|class| triple.object.as_ref() == TermRef::from(*class))
}

fn is_ignored(triple: &Triple) -> bool {
    let is_listed = [BETWEEN_PROPERTIES, OTHER_AXIOMS, BETWEEN_DISJOINT_CLASSES]
        .iter()
        .any(|it| it.contains(&triple.predicate.as_ref()));
    (triple.predicate.as_str().starts_with(OWL) && !is_listed) || is_a(triple, &[INVERSE_FUNCTIONAL])
}

/// Names what is stored but not reasoned with.
pub fn warnings(added: &Facts) -> Vec<String> {
    let term = |it: &Triple| {
        if it.predicate == rdf::TYPE { it.object.to_string() } else { it.predicate.to_string() }
    };
    let ignored = BTreeSet::from_iter(added.iter().filter(|it| is_ignored(it)).map(term));
    let is_a_remark =
        |term: &String| ["#version", "#prior", "#deprecated"].iter().any(|it| term.contains(it));
    ignored
        .into_iter()
        .filter(|it| !is_a_remark(it))
        .map(|term| format!("{term} is stored, but nothing is inferred from it"))
        .collect()
}

/// Those, and every property that axioms between properties lead to, in either direction.
fn family(stated: &Facts, mut members: HashSet<NamedNode>) -> HashSet<NamedNode> {
    let ties = stated.iter().filter(|it| BETWEEN_PROPERTIES.contains(&it.predicate.as_ref()));
    let ties = Vec::from_iter(ties.map(|it| [Term::from(it.subject.clone()), it.object.clone()]));
    let mut reached = HashSet::<Term>::from_iter(members.drain().map(Into::into));
    loop {
        let before = reached.len();
        ties.iter().for_each(|pair| {
            _ = pair.iter().any(|it| reached.contains(it)).then(|| reached.extend(pair.clone()))
        });
        if reached.len() == before {
            return reached.into_iter().filter_map(|it| it.try_into().ok()).collect();
        }
    }
}

impl Ontology {
    pub fn of(stated: &Facts) -> Self {
        let listed = [BETWEEN_PROPERTIES, OTHER_AXIOMS, BETWEEN_DISJOINT_CLASSES].concat();
        let terminological = family(stated, listed.into_iter().map(Into::into).collect());
        let own = [Triple::new(CONNECTOR, rdfs::DOMAIN, SOURCE), Triple::new(SETTINGS, rdfs::DOMAIN, SOURCE)];
        let mut ontology = Self {
            axioms: own.into(),
            terminological,
            chained: HashSet::new(),
            transitive: HashSet::new(),
            constrains_chains: false,
        };
        ontology.axioms.extend(Vec::from_iter(stated.iter().filter(|it| ontology.is_axiom(it)).cloned()));
        let transitive = ontology.reason([]).0.into_iter().filter(|it| is_a(it, &[TRANSITIVE]));
        ontology.transitive = transitive.filter_map(|it| Term::from(it.subject).try_into().ok()).collect();
        ontology.chained = family(stated, ontology.transitive.clone());
        let is_chained =
            |term: Term| NamedNode::try_from(term).is_ok_and(|it| ontology.chained.contains(&it));
        let constraints = ontology.axioms.iter().filter(|it| {
            it.predicate == PROPERTY_DISJOINT_WITH || is_a(it, &[FUNCTIONAL, ASYMMETRIC, IRREFLEXIVE])
        });
        ontology.constrains_chains =
            constraints.flat_map(|it| [it.subject.clone().into(), it.object.clone()]).any(is_chained);
        ontology
    }

    pub fn is_axiom(&self, triple: &Triple) -> bool {
        self.terminological.contains(&triple.predicate) || is_a(triple, KINDS_OF_PROPERTY)
    }

    /// All that follows from these and the axioms, and the conflicts that the reasoner has found.
    pub fn reason(&self, statements: impl IntoIterator<Item = Triple>) -> (Facts, Vec<String>) {
        let is_withheld = |it: &Triple| {
            is_ignored(it)
                || BETWEEN_DISJOINT_CLASSES.contains(&it.predicate.as_ref())
                || is_a(it, &[FUNCTIONAL])
        };
        let (mut facts, mut reasoner) =
            (Facts::from_iter(statements.into_iter().chain(self.axioms.iter().cloned())), Reasoner::new());
        reasoner.load_triples(facts.iter().filter(|it| !is_withheld(it)).cloned().collect());
        reasoner.reason();
        // That everything is a thing goes without saying.
        let is_trivial = |it: &&Triple| {
            is_a(it, &[THING]) || [THING, NOTHING].iter().any(|class| it.subject.as_ref() == (*class).into())
        };
        facts.extend(reasoner.view_output().iter().filter(|it| !is_trivial(it)).cloned());
        // Its check of ranges takes every class for a datatype.
        let conflicts = reasoner.errors().iter().filter(|it| it.rule() != "rdfs-datatype-range");
        (facts, conflicts.map(|it| it.message().to_owned()).collect())
    }

    /// It is an error if there are `conflicts`, or others among the facts.
    pub fn check(&self, facts: &Facts, conflicts: Vec<String>) -> Result<()> {
        let (mut conflicts, mut rivals) =
            (BTreeSet::from_iter(conflicts), HashMap::<Term, Vec<&Term>>::new());
        for axiom in self.axioms.iter().filter(|it| BETWEEN_DISJOINT_CLASSES.contains(&it.predicate.as_ref()))
        {
            rivals.entry(axiom.subject.clone().into()).or_default().push(&axiom.object);
        }
        let functional = self.axioms.iter().filter(|it| is_a(it, &[FUNCTIONAL])).map(|it| it.subject.clone());
        let functional =
            HashSet::<NamedOrBlankNode>::from_iter(functional.chain(SINGLE_VALUED.map(Into::into)));
        let mut values = HashMap::new();
        for Triple { subject, predicate, object } in facts {
            for &rival in rivals.get(object).into_iter().flatten().filter(|_| *predicate == rdf::TYPE) {
                if facts.contains(&Triple::new(subject.clone(), rdf::TYPE, rival.clone())) {
                    conflicts.insert(format!(
                        "{subject} would be both a {object} and a {rival}, which are disjoint"
                    ));
                }
            }
            if functional.contains(&predicate.clone().into())
                && let Some(other) = values.insert((subject, predicate), object)
            {
                conflicts.insert(format!(
                    "{subject} would have both {other} and {object} as its {predicate}, which has one value"
                ));
            }
        }
        match conflicts.len() {
            0 => Ok(()),
            count => {
                let more =
                    count.checked_sub(CONFLICTS_SHOWN + 1).map(|rest| format!("and {} more", rest + 1));
                let shown = conflicts
                    .into_iter()
                    .take(CONFLICTS_SHOWN)
                    .chain(more)
                    .map(|it| format!("\n  {it:.1000}"));
                bail!("it would make the catalogue inconsistent:{}", String::from_iter(shown))
            }
        }
    }
}
