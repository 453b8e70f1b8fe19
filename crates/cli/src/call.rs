//! `call`: one DRPC request.

use anyhow::{Context, Result, anyhow};
use pampero_client::Client;
use pampero_client::terminal::say;
use pampero_topology::{InvalidInput, Reply, Trouble, limits};
use std::io::{ErrorKind, Read, Write};

#[derive(clap::Args)]
pub struct CallArgs {
    /// The name that its `drpc` spout gives it
    function: String,
    /// One string, or - for standard input
    #[arg(default_value = "", hide_default_value = true, allow_negative_numbers = true)]
    args: String,
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(limits::ARGS_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() > limits::ARGS_BYTES {
        let why = format!("standard input is larger than the limit of {} MiB", limits::ARGS_BYTES >> 20);
        return Err(InvalidInput::new(why).into());
    }
    Ok(String::from_utf8(bytes)
        .map_err(|why| InvalidInput::new(format!("standard input is not UTF-8: {why}")))?)
}

pub async fn run(mut client: Client, CallArgs { function, args }: CallArgs) -> Result<()> {
    let args = if args == "-" { standard_input()? } else { args };
    match client.call_function(function, args).await? {
        Reply::Text(text) | Reply::Json(text) => Ok(say(text.strip_suffix('\n').unwrap_or(&text))?),
        Reply::Bytes(bytes) => match std::io::stdout().write_all(&bytes) {
            Err(why) if why.kind() != ErrorKind::BrokenPipe => Err(why.into()),
            _ => Ok(()),
        },
        Reply::Trouble(Trouble::UnknownFunction | Trouble::TooLarge, why) => {
            Err(InvalidInput::new(why).into())
        }
        Reply::Trouble(_, why) => Err(anyhow!(why)),
    }
}
