//! Questions, each answered from one moment's facts and within the limits.

use super::base::{ALL, SAID, find};
use super::source::{describe, text};
use super::vocabulary::{BASE, PREFIXES, SOURCE, STREAM};
use crate::messages::{Answer, QUERY_TIME, Question, stream_iri};
use anyhow::{Result, anyhow, bail, ensure};
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{NamedNode, Term};
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer};
use oxigraph::sparql::{
    CancellationToken, QueryEvaluationError, QueryResults, QuerySolution, SparqlEvaluator,
};
use oxigraph::store::Store;
use pampero_proto::v1::{Candidate, Source};
use pampero_topology::{Labels, limits};
use spargebra::algebra::GraphPattern;
use spargebra::{Query, SparqlParser};
use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};

/// A spout gets spares for all that it can run.
const MOST_CANDIDATES: usize = 2 * limits::DISCOVERED_SOURCES;

pub fn answer(store: &Store, question: Question) -> Result<Answer> {
    let (token, (_working, done)) = (CancellationToken::new(), mpsc::channel::<()>());
    let alarm = token.clone();
    std::thread::Builder::new().spawn(move || {
        (done.recv_timeout(QUERY_TIME) == Err(RecvTimeoutError::Timeout)).then(|| alarm.cancel())
    })?;
    let run = |query: Query| {
        SparqlEvaluator::new()
            .with_cancellation_token(token.clone())
            .for_query(query)
            .on_store(store)
            .execute()
    };
    let answered = match question {
        Question::Query(sparql) => parse(&sparql).and_then(|query| json(run(query)?, &token)),
        Question::Select(sparql, labels) => parse(&sparql).and_then(|query| {
            let ordered = matches!(&query, Query::Select { pattern, .. } if is_ordered(pattern));
            select(store, run(query)?, ordered, &labels, &token)
        }),
        Question::List => list(store),
    };
    answered.map_err(|why| match why.downcast_ref() {
        Some(QueryEvaluationError::Cancelled) => {
            anyhow!("the query is past the limit of time, which is {QUERY_TIME:?}")
        }
        Some(QueryEvaluationError::UnsupportedService(_)) => {
            anyhow!("a query cannot reach the network, so SERVICE is refused")
        }
        _ => why,
    })
}

fn parse(sparql: &str) -> Result<Query> {
    ensure!(
        sparql.len() <= limits::SPARQL_BYTES,
        "the query is longer than the limit of {} MiB",
        limits::SPARQL_BYTES >> 20
    );
    let parser = PREFIXES
        .iter()
        .try_fold(SparqlParser::new().with_base_iri(BASE)?, |it, (name, iri)| it.with_prefix(*name, *iri))?;
    parser.parse_query(sparql).map_err(|why| {
        // A long list of what it expected is mostly ranges of Unicode.
        let why = why.to_string();
        let brief =
            why.split_once(": expected").filter(|_| why.len() > 200).map_or(why.as_str(), |(place, _)| place);
        anyhow!(
            "it is not a SPARQL query: {brief:.300}; check its syntax there, and that each prefix is declared"
        )
    })
}

fn is_ordered(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Slice { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner }
        | GraphPattern::Project { inner, .. } => is_ordered(inner),
        other => matches!(other, GraphPattern::OrderBy { .. }),
    }
}

/// The evaluator looks at the token only when it reads the store.
fn in_time(
    row: Result<QuerySolution, QueryEvaluationError>,
    token: &CancellationToken,
) -> Result<QuerySolution> {
    Ok(if token.is_cancelled() { Err(QueryEvaluationError::Cancelled) } else { row }?)
}

fn too_large() -> anyhow::Error {
    anyhow!("the answer is larger than the limit of {} MiB; add a LIMIT", limits::CATALOGUE_TEXT_BYTES >> 20)
}

fn json(results: QueryResults<'_>, token: &CancellationToken) -> Result<Answer> {
    let (serializer, mut room) = (
        QueryResultsSerializer::from_format(QueryResultsFormat::Json),
        vec![0; limits::CATALOGUE_TEXT_BYTES],
    );
    let unused = match results {
        QueryResults::Boolean(value) => serializer.serialize_boolean_to_writer(&mut room[..], value)?.len(),
        QueryResults::Solutions(rows) => {
            let mut writer =
                serializer.serialize_solutions_to_writer(&mut room[..], rows.variables().to_vec())?;
            for row in rows {
                writer.serialize(&in_time(row, token)?).map_err(|_| too_large())?;
            }
            writer.finish().map_err(|_| too_large())?.len()
        }
        QueryResults::Graph(_) => bail!("only SELECT and ASK are answered"),
    };
    room.truncate(room.len() - unused);
    Ok(Answer::Json(String::from_utf8(room)?))
}

fn as_json(term: &Term) -> String {
    let is_plain = matches!(term, Term::Literal(it) if [xsd::INTEGER, xsd::DECIMAL, xsd::DOUBLE, xsd::FLOAT, xsd::BOOLEAN].contains(&it.datatype()));
    let plain = serde_json::from_str::<serde_json::Value>(text(term)).ok().filter(|_| is_plain);
    plain.unwrap_or_else(|| text(term).into()).to_string()
}

/// The least is the best. A source that has not been measured is taken to work, and comes after those that do.
fn rank(source: &Source) -> [f64; 3] {
    [-source.availability.unwrap_or(1.0), source.loss.unwrap_or(0.0), -source.rate.unwrap_or(0.0)]
}

fn select(
    store: &Store,
    results: QueryResults<'_>,
    ordered: bool,
    labels: &Labels,
    token: &CancellationToken,
) -> Result<Answer> {
    let QueryResults::Solutions(rows) = results else { bail!("the query has to be a SELECT") };
    ensure!(rows.variables().iter().any(|it| it.as_str() == "source"), "the query has to select `?source`");
    let (mut found, mut seen, mut left_out) = (Vec::new(), HashSet::new(), BTreeSet::new());
    for row in rows {
        let row = in_time(row, token)?;
        let Some(Term::NamedNode(iri)) = row.get("source").filter(|it| seen.insert((*it).clone())) else {
            continue;
        };
        let source = describe(store, iri)?;
        match source.labels.iter().find(|label| !labels.contains(*label)) {
            Some(label) => {
                _ = left_out.insert(format!(
                    "sources with the label `{label}` are left out; to use them, give the spout that label"
                ))
            }
            None if source.connector.is_empty() && source.iri.starts_with(&stream_iri("")) => {}
            None if source.connector.is_empty() => {
                _ = left_out.insert("some of what its query finds has no pampero:connector".to_owned())
            }
            None => found.push((source, row)),
        }
    }
    if !ordered {
        found.sort_by(|(one, _), (other, _)| {
            rank(one)
                .partial_cmp(&rank(other))
                .unwrap_or(std::cmp::Ordering::Equal)
                .then_with(|| one.iri.cmp(&other.iri))
        });
    }
    let candidate = |(Source { iri, connector, settings, .. }, row): (_, QuerySolution)| {
        let others = row.iter().filter(|(variable, _)| variable.as_str() != "source");
        Candidate {
            iri,
            connector,
            settings,
            bindings: others.map(|(variable, term)| (variable.as_str().to_owned(), as_json(term))).collect(),
        }
    };
    let candidates = Vec::from_iter(found.into_iter().take(MOST_CANDIDATES).map(candidate));
    let bytes =
        candidates.iter().flat_map(|it| it.bindings.values().chain([&it.iri, &it.settings])).map(String::len);
    ensure!(bytes.sum::<usize>() <= limits::CATALOGUE_TEXT_BYTES, too_large());
    Ok(Answer::Selected { candidates, ordered, warnings: left_out.into_iter().collect() })
}

fn list(store: &Store) -> Result<Answer> {
    let mut sources = Vec::new();
    for fact in find(store, ALL, None, Some(rdf::TYPE), Some(SOURCE.into()))? {
        let Ok(iri) = NamedNode::try_from(Term::from(fact.subject)) else { continue };
        let mut types = Vec::from_iter(
            find(store, SAID, Some((&iri).into()), Some(rdf::TYPE), None)?
                .iter()
                .map(|it| text(&it.object).to_owned()),
        );
        types.extend(iri.as_str().starts_with(&stream_iri("")).then(|| STREAM.as_str().to_owned()));
        types.sort();
        sources.push(Source { types, ..describe(store, &iri)? });
    }
    sources.sort_by(|one, other| one.iri.cmp(&other.iri));
    Ok(Answer::Sources(sources))
}
