//! Where nimbus serves HTTP: by itself, in `dev`, and in a `run` that has functions.

use anyhow::Result;
use pampero_client::terminal::note;
use pampero_proto::net::{self, Site};
use pampero_topology::{Graph, InvalidInput};
use std::io::ErrorKind;

const DEFAULT_HTTP: &str = "127.0.0.1:8080";
const HTTP_VARIABLE: &str = "PAMPERO_HTTP";

#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct HttpArgs {
    /// Where to serve the web UI, the REST API, metrics and DRPC, or `off`. Beyond loopback it needs --tls [default: 127.0.0.1:8080, or a
    /// free port if that is taken]
    #[arg(long, env = HTTP_VARIABLE, value_name = "ADDR")]
    http: Option<String>,
    /// More names that a request's Host header may have, such as a load balancer's
    #[arg(long, env = "PAMPERO_HTTP_HOSTS", value_name = "HOST[,HOST]", value_delimiter = ',', value_parser = parse_name)]
    http_hosts: Vec<String>,
}

fn parse_name(text: &str) -> Result<String, String> {
    let name = text.trim().trim_matches(['[', ']']);
    match name.is_empty()
        || (name.contains([':', '/', ' ', '*']) && name.parse::<std::net::IpAddr>().is_err())
    {
        true => Err("expected a host's name or address, with no port".to_owned()),
        false => Ok(name.to_owned()),
    }
}

impl HttpArgs {
    /// `None` if it is off.
    pub async fn listen(&self) -> Result<Option<Site>> {
        let address = self.http.as_deref().unwrap_or(DEFAULT_HTTP);
        if address == "off" {
            return Ok(None);
        }
        let listener = match net::listen(address).await {
            // Many programs take that port, and a cluster can run without it.
            Err(why) if why.kind() == ErrorKind::AddrInUse && self.http.is_none() => {
                let free = net::listen("127.0.0.1:0").await?;
                tracing::warn!("{DEFAULT_HTTP} is taken, so HTTP is at {}", free.local_addr()?);
                free
            }
            bound => {
                bound.map_err(|why| InvalidInput::new(format!("{why} (see --http and {HTTP_VARIABLE})")))?
            }
        };
        let typed = address.rsplit_once(':').map(|(host, _)| host.to_owned());
        Ok(Some(Site::new(listener, self.http_hosts.iter().cloned().chain(typed).collect())?))
    }
}

/// Binds an address if the topology has functions, and says how to call them.
pub(crate) async fn for_run(graph: &Graph, nimbus: std::net::SocketAddr) -> Result<Option<Site>> {
    if graph.functions().next().is_none() {
        return Ok(None);
    }
    let site = HttpArgs { http: std::env::var(HTTP_VARIABLE).ok(), http_hosts: Vec::new() }.listen().await?;
    if let Some(open) = site.as_ref().filter(|site| !site.address.ip().to_canonical().is_loopback()) {
        let why = format!(
            "`run` has no TLS, so it does not serve {}; set {HTTP_VARIABLE} to loopback",
            open.address
        );
        return Err(InvalidInput::new(why).into());
    }
    for name in graph.functions().map(|function| &function.name) {
        let url = site.as_ref().map(|site| format!(", or at http://{}/drpc/{name}/ARGS", site.address));
        note(format_args!(
            "call it with `pampero call --nimbus {nimbus} {name} ARGS`{}",
            url.unwrap_or_default()
        ));
    }
    Ok(site)
}
