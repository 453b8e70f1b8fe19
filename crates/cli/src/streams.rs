//! `streams`, and `labels`.

use crate::inspect::Format;
use anyhow::Result;
use pampero_client::Client;
use pampero_client::terminal::{number, say, table};
use pampero_monitor::words;
use pampero_proto::v1::{Clearance, SharedStream, StreamReader};
use pampero_topology::InvalidInput;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct StreamsArgs {
    #[command(subcommand)]
    command: Option<StreamsCommand>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum StreamsCommand {
    /// Free the name of a stream that has only its archive left. The files stay
    Forget { name: String },
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct LabelsArgs {
    #[command(subcommand)]
    command: Option<LabelsCommand>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum LabelsCommand {
    /// Clear a user for labels, or authorise one of their downgraders. Only an admin can
    Grant(GrantArgs),
    /// Take that back, also from what is running
    Revoke(GrantArgs),
}

#[derive(clap::Args)]
struct GrantArgs {
    /// The name in their certificate; without TLS, `anonymous`
    user: String,
    #[arg(value_name = "LABEL", required = true, value_delimiter = ',')]
    labels: Vec<String>,
    /// This is about removing the labels, in the user's component of that name
    #[arg(long, value_name = "TOPOLOGY.COMPONENT")]
    downgrader: Option<String>,
}

pub fn listed(items: &[String]) -> String {
    if items.is_empty() { "-".to_owned() } else { items.join(",") }
}

fn show(streams: &[SharedStream]) -> String {
    if streams.is_empty() {
        return "no topology publishes a stream".to_owned();
    }
    let row = |it: &SharedStream| {
        let mut readers = Vec::from_iter(it.readers.iter().map(|reader| reader.topology.clone()));
        readers.dedup();
        let rate = it.rate.map_or("-".to_owned(), words::amount);
        let archive = if it.archive.is_some() { "yes" } else { "no" }.to_owned();
        vec![
            it.name.clone(),
            it.state.clone(),
            listed(it.publisher.as_slice()),
            listed(&readers),
            listed(&it.labels),
            archive,
            listed(&it.fields),
            rate,
        ]
    };
    let remarks = streams
        .iter()
        .flat_map(|it| it.readers.iter().map(move |reader| (&it.name, reader)))
        .filter_map(|(stream, reader)| {
            let StreamReader { topology, missed, refusal, .. } = reader;
            let missed = (*missed > 0)
                .then(|| format!("\n`{topology}` has missed {} tuples of `{stream}`", number(*missed)));
            refusal.as_ref().map(|why| format!("\n`{topology}` is refused: {why}")).or(missed)
        });
    table(
        &["STREAM", "STATE", "PUBLISHER", "READERS", "LABELS", "ARCHIVE", "FIELDS", "TUPLES/S"],
        7,
        streams.iter().map(row),
    ) + &String::from_iter(remarks)
}

pub async fn streams(mut client: Client, StreamsArgs { command, format }: StreamsArgs) -> Result<()> {
    let streams = client.streams().await?;
    let Some(StreamsCommand::Forget { name }) = command else { return format.show(&streams, |it| show(it)) };
    client.forget_stream(&name).await?;
    let archive = streams.into_iter().find(|it| it.name == name).and_then(|it| it.archive);
    Ok(say(format!(
        "forgot `{name}`{}",
        archive.map(|it| format!("; its files are still in {it}")).unwrap_or_default()
    ))?)
}

/// A slip of the keyboard must not pass for a revocation.
async fn revoke(client: &mut Client, clearance: Clearance) -> Result<()> {
    let mut held = client.clearances().await?;
    held.retain(|it| (&it.user, &it.downgrader) == (&clearance.user, &clearance.downgrader));
    match clearance.labels.iter().find(|label| !held.iter().any(|it| it.labels.contains(label))) {
        Some(label) => Err(InvalidInput::new(format!(
            "{} has no such grant of `{label}`, so nothing is revoked; see `pampero labels`",
            clearance.user
        ))
        .into()),
        None => client.revoke(clearance).await,
    }
}

pub async fn labels(mut client: Client, LabelsArgs { command, format }: LabelsArgs) -> Result<()> {
    let wire = |GrantArgs { user, labels, downgrader }| Clearance { user, labels, downgrader };
    let user =
        command.as_ref().map(|(LabelsCommand::Grant(args) | LabelsCommand::Revoke(args))| args.user.clone());
    match command {
        Some(LabelsCommand::Grant(args)) => client.grant(wire(args)).await?,
        Some(LabelsCommand::Revoke(args)) => revoke(&mut client, wire(args)).await?,
        None => {}
    }
    let mut all = client.clearances().await?;
    all.retain(|it| user.as_ref().is_none_or(|user| it.user == *user));
    let row = |it: &Clearance| {
        vec![
            it.user.clone(),
            it.downgrader.as_ref().map_or("read".to_owned(), |name| format!("remove in {name}")),
            listed(&it.labels),
        ]
    };
    format.show(&all, |all| match (all.is_empty(), &user) {
        (true, Some(user)) => format!("{user} is not cleared for any label"),
        (true, None) => "nobody is cleared for any label".to_owned(),
        (false, _) => table(&["USER", "MAY", "LABELS"], 3, all.iter().map(row)),
    })
}
