//! Many supervisors that start no process, for a real nimbus and etcd. `scripts/bench-growth` drives it.
//!
//! It prints a line of JSON when one of them learns of a new worker, or has been lost. It reads lines:
//! `lose SUPERVISOR` ends that one's lease and stream, and after `read` the spouts' positions keep moving.

mod assignments;
mod supervisor;
mod worker;

use anyhow::{Context, Result, bail};
use clap::Parser;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

#[derive(Parser)]
#[command(name = "pampero-crowd", about = "Simulated supervisors, without TLS")]
struct Args {
    /// etcd's URL
    #[arg(long)]
    etcd: String,
    /// The leader's HOST:PORT
    #[arg(long)]
    nimbus: String,
    #[arg(long)]
    supervisors: u32,
    /// The slots of each
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1000))]
    slots: u16,
}

struct Crowd {
    args: Args,
    assignments: assignments::Decoded,
    is_reading: AtomicBool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let crowd =
        Arc::new(Crowd { args: Args::parse(), assignments: Default::default(), is_reading: false.into() });
    let (mut running, mut losses) = (JoinSet::new(), HashMap::new());
    for number in 0..crowd.args.supervisors {
        let (id, lost) = (format!("host-{number}"), CancellationToken::new());
        losses.insert(id.clone(), lost.clone());
        // Real hosts do not report in step.
        let delay = Duration::from_secs(3) * number / crowd.args.supervisors;
        running.spawn(supervisor::run(crowd.clone(), id, delay, lost));
    }
    let mut commands = BufReader::new(tokio::io::stdin()).lines();
    loop {
        tokio::select! {
            Some(ended) = running.join_next() => if let Err(why) = ended? {
                // Returning would wait for the read of standard input.
                eprintln!("error: {why:#}");
                std::process::exit(1);
            },
            command = commands.next_line() => match command? {
                None => return Ok(()),
                Some(command) => match command.split_once(' ') {
                    None if command == "read" => crowd.is_reading.store(true, Ordering::Relaxed),
                    Some(("lose", id)) => losses.get(id).context("there is no such supervisor")?.cancel(),
                    _ => bail!("unknown command `{command}`; there are `read` and `lose SUPERVISOR`"),
                },
            },
        }
    }
}
