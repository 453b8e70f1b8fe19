//! `pampero tap`.

use anyhow::Result;
use futures_util::future::OptionFuture;
use pampero_client::terminal::{note, printable, say, warn};
use pampero_client::{Client, NoSuchTopology};
use pampero_local::parse_duration;
use pampero_proto::v1::{Sample, TapRequest};
use pampero_topology::limits;
use pampero_topology::status::Status;
use pampero_worker::nobody_reads;
use serde_json::json;
use std::time::{Duration, UNIX_EPOCH};
use tokio::time::sleep;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLLS_BEFORE_A_HINT: u64 = 20;

#[derive(clap::Args)]
pub struct TapArgs {
    /// The topology's name
    name: String,
    /// One of its spouts or bolts
    component: String,
    /// Only this stream
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
    /// Sample what it reads, and not what it emits. That is the default for a component that emits nothing
    #[arg(long)]
    input: bool,
    /// About how many tuples a second, for each stream
    #[arg(long, value_name = "N", default_value = "10", value_parser = parse_rate)]
    rate: f64,
    /// Stop after this many tuples
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Stop after this long
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Print a JSON object for each tuple
    #[arg(long)]
    json: bool,
}

fn parse_rate(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|&rate: &f64| rate > 0.0 && rate <= limits::TAP_RATE);
    rate.ok_or(format!("expected a number above 0 and up to {}", limits::TAP_RATE))
}

fn line(Sample { at_us, component, stream, task, tuple }: Sample, as_json: bool) -> String {
    // The formatter fails beyond the year 9999.
    let at = humantime::format_rfc3339_millis(
        UNIX_EPOCH + Duration::from_micros(at_us.min(253_402_300_799_000_000)),
    );
    if !as_json {
        return printable(&format!("{at}  {component}:{stream}  task {task}  {tuple}"));
    }
    // Parsing the tuple would put its fields in another order.
    let tuple = if serde_json::from_str::<serde::de::IgnoredAny>(&tuple).is_ok() {
        tuple
    } else {
        json!(tuple).to_string()
    };
    let (component, stream) = (json!(component), json!(stream));
    format!(r#"{{"time":"{at}","component":{component},"stream":{stream},"task":{task},"tuple":{tuple}}}"#)
}

pub async fn run(client: Client, args: TapArgs) -> Result<()> {
    tokio::select! {
        Some(()) = OptionFuture::from(args.duration.map(sleep)) => Ok(()),
        ended = follow(client, &args) => ended,
    }
}

async fn follow(mut client: Client, args: &TapArgs) -> Result<()> {
    let TapArgs { name, component, stream, input, rate, .. } = args;
    let (name, component, stream) = (name.clone(), component.clone(), stream.clone());
    let mut request =
        TapRequest { name, component, stream, input: *input, rate: *rate, ..TapRequest::default() };
    let (mut left, mut silent, mut polls, mut has_seen_any) =
        (args.count.unwrap_or(u64::MAX), Vec::new(), 0, false);
    while !nobody_reads(std::io::stdout()) {
        let answer = match client.tap(request.clone()).await {
            Err(_) if polls > 0 && has_ended(&mut client, &args.name).await => {
                note(format_args!("`{}` has ended", args.name));
                break;
            }
            answer => answer?,
        };
        for worker in answer.silent_workers.iter().filter(|worker| !silent.contains(*worker)) {
            warn(format_args!("worker {worker} is not answering, so its tuples are missing"));
        }
        (request.cursor, silent, polls) = (answer.cursor, answer.silent_workers, polls + 1);
        for sample in answer.samples {
            say(line(sample, args.json))?;
            (left, has_seen_any) = (left - 1, true);
            if left == 0 {
                return Ok(());
            }
        }
        if polls == POLLS_BEFORE_A_HINT && !has_seen_any {
            note(format_args!("no tuple has come yet; `pampero why {}` may say why", args.name));
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

async fn has_ended(client: &mut Client, name: &str) -> bool {
    client
        .describe(name)
        .await
        .map_or_else(|error| error.is::<NoSuchTopology>(), |it| it.status == Status::Finished)
}
