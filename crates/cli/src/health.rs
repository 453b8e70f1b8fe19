//! `pampero health`, for the probes of container platforms, whose own cannot present a certificate.

use anyhow::{Result, anyhow, ensure};
use pampero_client::terminal::say;
use pampero_proto::net::health;
use pampero_tls::Security;

#[derive(clap::Args)]
pub struct HealthArgs {
    /// A nimbus, or a supervisor's --advertise and --health-port [default: the first --nimbus]
    #[arg(value_name = "HOST:PORT", value_parser = crate::parse_nimbus)]
    address: Option<String>,
    /// Ask only whether it runs, not whether it can reach etcd or nimbus
    #[arg(long)]
    live: bool,
}

pub async fn run(args: HealthArgs, nimbus: Vec<String>, security: &Security) -> Result<()> {
    let address = args.address.into_iter().chain(nimbus).next().unwrap_or_default();
    let (service, state) = if args.live { (health::LIVE, "live") } else { (health::READY, "ready") };
    let answer = health::check(&address, service, security)
        .await
        .map_err(|why| anyhow!("cannot ask {address}: {why}"))?;
    ensure!(answer == Some(true), "{address} is not {state}; its log says why");
    Ok(say(format!("{address} is {state}"))?)
}
