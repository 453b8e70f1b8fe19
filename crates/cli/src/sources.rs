//! `sources`: the source manager's catalogue.

use crate::inspect::Format;
use crate::streams::listed;
use anyhow::{Context as _, Result};
use pampero_client::Client;
use pampero_client::terminal::{explaining, plural, printable, say, table, warn};
use pampero_monitor::words;
use pampero_proto::v1::{EditRequest, Source};
use pampero_topology::{InvalidInput, limits};
use serde_json::Value;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum SourcesCommand {
    /// Add the statements of a Turtle file: all of them, or none
    Load {
        file: PathBuf,
        /// First forget all that was said of the file's subjects
        #[arg(long)]
        replace: bool,
    },
    /// List the sources, with what has been measured of them
    List(Format),
    /// Forget things, with every statement that names them
    Remove {
        /// An IRI, or its last part
        #[arg(value_name = "IRI", required_unless_present = "file")]
        things: Vec<String>,
        /// Take away the statements of this Turtle file instead
        #[arg(long, conflicts_with = "things")]
        file: Option<PathBuf>,
    },
    /// Answer a SPARQL SELECT or ASK, with inference
    Query {
        sparql: String,
        #[command(flatten)]
        format: Format,
    },
}

fn read(file: &Path) -> Result<String, InvalidInput> {
    let (refuse, mut bytes) =
        (|why: String| InvalidInput::new(format!("cannot read {}: {why}", file.display())), Vec::new());
    let read = std::fs::File::open(file)
        .and_then(|it| it.take(limits::CATALOGUE_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|why| refuse(why.to_string()))? > limits::CATALOGUE_TEXT_BYTES {
        return Err(refuse(format!(
            "it is larger than the limit of {} MiB; load it in parts",
            limits::CATALOGUE_TEXT_BYTES >> 20
        )));
    }
    let text = std::str::from_utf8(&bytes).map_err(|why| {
        refuse(format!(
            "line {} is not UTF-8, as Turtle has to be",
            1 + memchr::memchr_iter(b'\n', &bytes[..why.valid_up_to()]).count()
        ))
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

async fn edit(mut client: Client, edit: EditRequest, file: Option<PathBuf>) -> Result<()> {
    let edited =
        explaining("reasoning; that goes on if this is interrupted".to_owned(), client.edit_sources(edit))
            .await;
    let response = edited.map_err(|why| match file.filter(|_| why.is::<InvalidInput>()) {
        Some(file) => {
            InvalidInput::new(format!("{} is refused, and nothing has changed: {why}", file.display())).into()
        }
        None => why,
    })?;
    response.warnings.iter().for_each(warn);
    Ok(say(format!(
        "added {} and removed {}",
        plural(response.added as usize, "statement"),
        response.removed
    ))?)
}

fn list(sources: &[Source]) -> String {
    if sources.is_empty() {
        return "the catalogue has no sources; add some with `pampero sources load FILE.ttl`".to_owned();
    }
    let row = |it: &Source| {
        let types = Vec::from_iter(
            it.types.iter().filter_map(|iri| iri.rsplit(['/', '#', ':']).next()).map(str::to_owned),
        );
        let place = it
            .latitude
            .zip(it.longitude)
            .map_or("-".to_owned(), |(latitude, longitude)| format!("{latitude},{longitude}"));
        let [loss, availability] = [it.loss, it.availability]
            .map(|share| share.map_or("-".to_owned(), |it| format!("{:.1}%", it * 100.0)));
        let rate = it.rate.map_or("-".to_owned(), words::amount);
        vec![
            it.iri.clone(),
            listed(&types),
            it.connector.clone(),
            place,
            listed(&it.labels),
            it.readers.to_string(),
            rate,
            loss,
            availability,
        ]
    };
    table(
        &["SOURCE", "TYPE", "CONNECTOR", "LOCATION", "LABELS", "READERS", "TUPLES/S", "LOSS", "AVAILABLE"],
        5,
        sources.iter().map(row),
    )
}

fn results(json: &Value) -> String {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let (variables, rows) = (list(&json["head"]["vars"]), list(&json["results"]["bindings"]));
    let variables = Vec::from_iter(variables.iter().filter_map(Value::as_str));
    let row = |row: &Value| {
        variables.iter().map(|name| printable(row[name]["value"].as_str().unwrap_or("-"))).collect()
    };
    json["boolean"]
        .as_bool()
        .map_or_else(|| table(&variables, variables.len(), rows.iter().map(row)), |it| it.to_string())
}

pub async fn run(mut client: Client, command: SourcesCommand) -> Result<()> {
    match command {
        SourcesCommand::Load { file, replace } => {
            edit(client, EditRequest { load: read(&file)?, replace, ..EditRequest::default() }, Some(file))
                .await
        }
        SourcesCommand::Remove { things, file } => {
            let retract = file.as_deref().map(read).transpose()?.unwrap_or_default();
            edit(client, EditRequest { retract, remove: things, ..EditRequest::default() }, file).await
        }
        SourcesCommand::List(format) => format.show(&client.sources().await?, |it| list(it)),
        SourcesCommand::Query { sparql, format } => format.show(
            &serde_json::from_str(&client.query_sources(&sparql).await?)
                .context("nimbus's answer is not JSON")?,
            results,
        ),
    }
}
