//! `pampero ui`.

use anyhow::{Result, bail};
use pampero_client::Client;
use pampero_client::terminal::{note, say, warn};
use pampero_proto::net;
use std::net::{IpAddr, SocketAddr};

#[derive(clap::Args)]
pub struct UiArgs {
    /// Where your browser reaches a nimbus's --http [default: the leader's]
    #[arg(long, env = "PAMPERO_UI_URL", value_name = "URL", value_parser = parse_url)]
    url: Option<String>,
}

fn parse_url(text: &str) -> Result<String, String> {
    let url = text.trim_end_matches('/');
    let site = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let is_plain = |site: &&str| !site.is_empty() && !site.contains(['/', '#', '?', '@', ' ']);
    site.filter(is_plain).map(|_| url.to_owned()).ok_or("expected https://HOST:PORT".to_owned())
}

pub async fn run(mut client: Client, args: UiArgs) -> Result<()> {
    let (leader, ticket) = client.issue_ticket().await?;
    let scheme = if ticket.secret.is_empty() { "http" } else { "https" };
    let url = match (args.url, ticket.http.parse::<SocketAddr>()) {
        (Some(url), _) => url,
        (None, Err(_)) => bail!("the nimbus at {leader} has no web UI, since its --http is off"),
        (None, Ok(bound)) => {
            let host =
                leader.rsplit_once(':').map_or(leader.as_str(), |(host, _)| host).trim_matches(['[', ']']);
            let is_near = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
            if bound.ip().is_loopback() && !is_near {
                warn(format_args!(
                    "nimbus serves it on its own loopback only; forward that port from {host}, or change its --http"
                ));
            }
            let site = if bound.ip().is_unspecified() {
                net::address(host, bound.port())
            } else {
                bound.to_string()
            };
            format!("{scheme}://{site}")
        }
    };
    if ticket.secret.is_empty() {
        return Ok(say(format_args!("{url}/"))?);
    }
    say(format_args!("{url}/#/sign-in/{}", ticket.secret))?;
    note(
        "The link signs one browser in as you, and lasts five minutes. The browser has to trust the cluster's ca.crt.",
    );
    Ok(())
}
