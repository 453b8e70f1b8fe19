//! What an edit adds to the statements and removes from them, and how that is stored.

use super::base::{SAID, find, node, touching};
use super::reason::Facts;
use super::source::text;
use super::vocabulary::{BASE, LATITUDE, LONGITUDE, MEASURED, OWN, PAMPERO, SINGLE_VALUED};
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{BlankNode, NamedNode, NamedOrBlankNode, Quad, Term, Triple};
use oxigraph::store::Store;
use pampero_proto::v1::EditRequest;
use pampero_topology::unknown;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{Read, Write};
use xxhash_rust::xxh3::xxh3_64;

/// An entry is gzipped N-Triples: those that are removed, this line, and those that are added.
const DIVIDER: &str = "\n# added\n";

#[derive(Default)]
pub struct Delta {
    pub removed: Facts,
    pub added: Facts,
}

impl Delta {
    pub fn apply_to(&self, facts: &mut Facts) {
        self.removed.iter().for_each(|it| _ = facts.remove(it));
        facts.extend(self.added.iter().cloned());
    }

    pub fn write(&self) -> Result<Vec<u8>> {
        let lines = |facts: &Facts| {
            String::from_iter(BTreeSet::from_iter(facts.iter().map(|it| format!("{it} .\n"))))
        };
        let mut entry = GzEncoder::new(Vec::new(), Compression::default());
        entry.write_all([lines(&self.removed), lines(&self.added)].join(DIVIDER).as_bytes())?;
        Ok(entry.finish()?)
    }

    pub fn read(entry: &[u8]) -> Result<Self> {
        let mut text = String::new();
        GzDecoder::new(entry).read_to_string(&mut text)?;
        let (removed, added) = text.split_once(DIVIDER).context("an entry is damaged")?;
        let parse = |text: &str| {
            RdfParser::from_format(RdfFormat::NTriples)
                .for_slice(text)
                .map(|it| Ok(it?.into()))
                .collect::<Result<_>>()
        };
        Ok(Self { removed: parse(removed)?, added: parse(added)? })
    }
}

/// Blank nodes are named after the text, so that loading it again changes nothing.
fn parse(turtle: &str) -> Result<Facts> {
    let (text_hash, mut names, scratch) = (xxh3_64(turtle.as_bytes()), HashMap::new(), Store::new()?);
    let mut rename = |blank: &mut BlankNode| {
        let fresh = BlankNode::new_unchecked(format!("n{text_hash:016x}x{}", names.len()));
        *blank = names.entry(blank.clone()).or_insert(fresh).clone();
    };
    let mut quads = Vec::<Quad>::new();
    for quad in RdfParser::from_format(RdfFormat::Turtle).with_base_iri(BASE)?.for_slice(turtle) {
        let mut quad = quad.map_err(|why| anyhow!("it is not Turtle: {:.500}", why.to_string()))?;
        if let NamedOrBlankNode::BlankNode(blank) = &mut quad.subject {
            rename(blank);
        }
        if let Term::BlankNode(blank) = &mut quad.object {
            rename(blank);
        }
        quads.push(quad);
    }
    // A store writes `1.50` as `1.5`, and they have to compare as it has them.
    scratch.extend(quads)?;
    scratch.iter().map(|quad| Ok(quad?.into())).collect()
}

/// The thing that an IRI names, or the only one whose IRI ends so.
fn resolve(store: &Store, typed: &str) -> Result<NamedOrBlankNode> {
    let typed = typed.trim_start_matches('<').trim_end_matches('>');
    if let Ok(iri) = NamedNode::new(typed).map(Into::into)
        && !touching(store, SAID, &iri, None)?.is_empty()
    {
        return Ok(iri);
    }
    let ends_so = |it: &NamedNode| {
        it.as_str()
            .strip_suffix(typed)
            .is_some_and(|rest| !typed.is_empty() && rest.ends_with(['/', '#', ':']))
    };
    let terms =
        find(store, SAID, None, None, None)?.into_iter().flat_map(|it| [it.subject.into(), it.object]);
    let found = BTreeSet::from_iter(terms.filter_map(|it| NamedNode::try_from(it).ok()).filter(ends_so));
    match Vec::from_iter(found).as_slice() {
        [only] => Ok(only.clone().into()),
        [] => bail!("the catalogue says nothing of `{typed:.200}`"),
        [one, other, ..] => bail!("`{typed}` could be {one} or {other}; give the whole IRI"),
    }
}

/// Adds what is said of the blank nodes that nothing else will lead to.
fn add_orphans(store: &Store, removed: &mut Facts, kept: &Facts) -> Result<()> {
    let mut unvisited = Vec::from_iter(removed.iter().map(|it| it.object.clone()));
    while let Some(object) = unvisited.pop() {
        let Some(blank) = node(&object).filter(NamedOrBlankNode::is_blank_node) else { continue };
        if find(store, SAID, None, None, Some(object.as_ref()))?
            .iter()
            .all(|it| removed.contains(it) && !kept.contains(it))
        {
            let said = find(store, SAID, Some(blank.as_ref()), None, None)?;
            unvisited.extend(said.into_iter().filter(|it| removed.insert(it.clone())).map(|it| it.object));
        }
    }
    Ok(())
}

/// A misspelt `pampero:label` would leave a source open to all.
fn check(Triple { predicate, object, .. }: &Triple) -> Result<()> {
    let class = (*predicate == rdf::TYPE).then(|| text(object));
    let local = |iri: &'static str| iri.trim_start_matches(PAMPERO);
    for iri in
        class.into_iter().chain([predicate.as_str()]).filter(|iri| OWN.iter().all(|it| it.as_str() != *iri))
    {
        iri.strip_prefix(PAMPERO)
            .map_or(Ok(()), |term| Err(anyhow!(unknown("term", term, OWN.map(|it| local(it.as_str()))))))?;
    }
    ensure!(!MEASURED.contains(&predicate.as_ref()), "it is measured, and cannot be stated");
    for (_, most) in [(LATITUDE, 90.0), (LONGITUDE, 180.0)].into_iter().filter(|(name, _)| predicate == name)
    {
        ensure!(
            text(object).parse().is_ok_and(|it: f64| it.abs() <= most),
            "{object} is not a number from -{most} to {most}"
        );
    }
    Ok(())
}

pub fn delta(store: &Store, EditRequest { load, replace, retract, remove }: &EditRequest) -> Result<Delta> {
    let (loaded, mut removed) = (parse(load)?, parse(retract)?);
    loaded
        .iter()
        .try_for_each(|it| check(it).with_context(|| format!("{} of {}", it.predicate, it.subject)))?;
    // A blank node has no name by which a later file could correct it.
    for Triple { subject, predicate, .. } in loaded.iter().filter(|it| it.object.is_blank_node()) {
        let earlier = find(store, SAID, Some(subject.as_ref()), Some(predicate.as_ref()), None)?;
        removed.extend(earlier.into_iter().filter(|it| it.object.is_blank_node()));
    }
    let outdated = loaded.iter().filter(|it| *replace || SINGLE_VALUED.contains(&it.predicate.as_ref()));
    for (subject, predicate) in HashSet::<_>::from_iter(
        outdated.map(|it| (it.subject.as_ref(), (!replace).then(|| it.predicate.as_ref()))),
    ) {
        removed.extend(find(store, SAID, Some(subject), predicate, None)?);
    }
    for typed in remove {
        removed.extend(touching(store, SAID, &resolve(store, typed)?, None)?);
    }
    add_orphans(store, &mut removed, &loaded)?;
    let is_stated = |it: &Triple| store.contains(it.as_ref().in_graph(SAID)).unwrap_or(false);
    removed.retain(|it| is_stated(it) && !loaded.contains(it));
    let added = Facts::from_iter(loaded.into_iter().filter(|it| !is_stated(it)));
    ensure!(retract.is_empty() || !removed.is_empty(), "the catalogue has none of its statements");
    Ok(Delta { removed, added })
}
