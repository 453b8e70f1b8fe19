//! The facts that describe a source.

use super::base::{ALL, find};
use super::reason::Facts;
use super::vocabulary::*;
use crate::messages::{Measures, stream_iri};
use anyhow::{Context as _, Result, anyhow, ensure};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Term, Triple};
use oxigraph::store::Store;
use pampero_proto::v1::{SharedStream, Source};
use pampero_topology::{check_name, unknown};
use std::collections::{BTreeMap, HashSet};

/// The others run programs, or belong to one topology.
const CONNECTORS: [&str; 7] = ["file", "generate", "http", "kafka", "mqtt", "redis", "tcp"];

pub fn text(term: &Term) -> &str {
    match term {
        Term::NamedNode(iri) => iri.as_str(),
        Term::BlankNode(blank) => blank.as_str(),
        Term::Literal(literal) => literal.value(),
    }
}

fn note(source: &mut Source, Triple { predicate, object, .. }: &Triple) {
    let (text, number) = (text(object), || text(object).parse().ok());
    match predicate.as_ref() {
        CONNECTOR => text.clone_into(&mut source.connector),
        SETTINGS => text.clone_into(&mut source.settings),
        LABEL => source.labels.push(text.to_owned()),
        LATITUDE => source.latitude = number(),
        LONGITUDE => source.longitude = number(),
        RATE => source.rate = number(),
        LOSS => source.loss = number(),
        AVAILABILITY => source.availability = number(),
        READERS => source.readers = text.parse().unwrap_or(0),
        _ => {}
    }
}

/// Without its types.
pub fn describe(store: &Store, iri: &NamedNode) -> Result<Source> {
    let mut source = Source { iri: iri.as_str().to_owned(), ..Source::default() };
    find(store, ALL, Some(iri.into()), None, None)?.iter().for_each(|fact| note(&mut source, fact));
    source.labels.sort();
    Ok(source)
}

/// It is an error if one of the nodes is a source that no spout could start.
pub fn check(facts: &Facts, nodes: &HashSet<NamedOrBlankNode>) -> Result<()> {
    let (mut sources, mut checked) = (BTreeMap::<String, Source>::new(), HashSet::new());
    for fact in facts.iter().filter(|it| {
        [CONNECTOR, SETTINGS, LABEL].contains(&it.predicate.as_ref()) && nodes.contains(&it.subject)
    }) {
        note(sources.entry(fact.subject.to_string()).or_default(), fact);
    }
    for (name, Source { connector, settings, labels, .. }) in &sources {
        let mut check = || {
            labels.iter().try_for_each(|label| check_name("label", label)).map_err(|why| anyhow!(why))?;
            if connector.is_empty() && settings.is_empty() {
                return Ok(());
            }
            ensure!(name.starts_with('<'), "it needs an IRI");
            ensure!(!name[1..].starts_with(&stream_iri("")), "a published stream has its own connector");
            ensure!(
                !connector.is_empty() && !settings.is_empty(),
                "it needs both pampero:connector and pampero:settings"
            );
            ensure!(CONNECTORS.contains(&connector.as_str()), unknown("connector", connector, CONNECTORS));
            if checked.insert((connector, settings)) {
                pampero_spec::single::check_source(connector, settings)?;
            }
            Ok(())
        };
        check().with_context(|| format!("the source {name}"))?;
    }
    Ok(())
}

/// It is a source while it has a publisher.
pub fn facts_of_stream(
    SharedStream { name, fields, labels, publisher, state, .. }: &SharedStream,
) -> Vec<Triple> {
    let settings = serde_json::json!({"stream": name, "fields": fields, "follow": true}).to_string();
    let mut said = vec![(NAME, name.as_str())];
    said.extend(
        fields.iter().map(|it| (FIELD, it.as_str())).chain(labels.iter().map(|it| (LABEL, it.as_str()))),
    );
    said.extend(publisher.iter().map(|it| (PUBLISHER, it.as_str())));
    said.extend([(CONNECTOR, "subscribe"), (SETTINGS, &settings)].into_iter().filter(|_| state == "live"));
    let iri = NamedNode::new_unchecked(stream_iri(name));
    let said =
        said.into_iter().map(|(predicate, text)| Triple::new(iri.clone(), predicate, Literal::from(text)));
    said.chain([Triple::new(iri.clone(), rdf::TYPE, STREAM)]).collect()
}

pub fn facts_of_measures(
    iri: &str,
    &Measures { rate, loss, availability, readers }: &Measures,
) -> Vec<Triple> {
    let shares = [(RATE, rate), (LOSS, loss), (AVAILABILITY, availability)]
        .map(|(name, value)| (name, value.map(Literal::from)));
    let fact = |(name, value): (NamedNodeRef<'_>, Option<Literal>)| {
        Some(Triple::new(NamedNode::new_unchecked(iri), name, value?))
    };
    shares.into_iter().chain([(READERS, Some(i64::from(readers).into()))]).filter_map(fact).collect()
}
