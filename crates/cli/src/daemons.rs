//! `nimbus`, `supervisor` and `dev`.

use crate::DEFAULT_NIMBUS;
use crate::connection::{EtcdArgs, Insecure, daemon_security, how_to_get_tls};
use crate::workers::WorkersArgs;
use anyhow::{Context, Result};
use pampero_client::Client;
use pampero_client::terminal::say;
use pampero_local::process::Interrupts;
use pampero_local::{HttpArgs, LOG_FORMAT_VARIABLE, LocalCluster, LogFormat, parse_duration};
use pampero_proto::net;
use pampero_store::{ClusterState, MemoryStore};
use pampero_supervisor::Stop;
use pampero_tls::{Role, Security};
use pampero_topology::{InvalidInput, Resources, check_location};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

const MOST_SLOTS: usize = 1000;

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    etcd: EtcdArgs,
    /// How long to wait for etcd at start; later outages are waited out
    #[arg(long, env = "PAMPERO_ETCD_WAIT", value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
    etcd_wait: Duration,
    #[command(flatten)]
    insecure: Insecure,
    /// How it and its workers write their logs
    #[arg(long, env = LOG_FORMAT_VARIABLE, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// A YAML file with these flags as its keys; flags and the environment beat it
    #[arg(long, env = "PAMPERO_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct NimbusArgs {
    /// The members of the etcd cluster
    #[arg(long, env = "PAMPERO_ETCD", value_name = "URL[,URL]", value_delimiter = ',', required = true)]
    etcd: Vec<String>,
    /// Where to serve clients and supervisors. Beyond loopback it needs --tls
    #[arg(long, env = "PAMPERO_LISTEN", value_name = "ADDR", default_value = DEFAULT_NIMBUS)]
    listen: String,
    /// The name or address at which supervisors reach this host [default: that of --listen]
    #[arg(long, env = "PAMPERO_ADVERTISE", value_name = "HOST", value_parser = parse_host)]
    advertise: Option<String>,
    #[command(flatten)]
    http: HttpArgs,
    /// The folder for uploads
    #[arg(long, env = "PAMPERO_DIR")]
    dir: PathBuf,
    /// Where topologies that name no store keep their checkpoints. Every supervisor's host has to reach it
    /// [default: in --dir, while they are all on this host]
    #[arg(long, env = "PAMPERO_CHECKPOINTS", value_name = "DIR|URL", value_parser = |text: &str| check_location(text).map(|()| text.to_owned()))]
    checkpoints: Option<String>,
    /// The folder of this nimbus's certificate, from `pampero certs issue`
    #[arg(long, env = "PAMPERO_TLS", value_name = "DIR")]
    tls: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct SupervisorArgs {
    /// The members of the etcd cluster
    #[arg(long, env = "PAMPERO_ETCD", value_name = "URL[,URL]", value_delimiter = ',', required = true)]
    etcd: Vec<String>,
    /// One port for each worker this host may run, such as 6700-6703 or 6700,6710
    #[arg(long, env = "PAMPERO_SLOTS", value_name = "PORTS", default_value = "6700-6703", value_parser = parse_slots)]
    slots: BTreeSet<u16>,
    /// The name or address at which other workers reach this host; its workers listen on it. Beyond loopback it needs --tls
    #[arg(long, env = "PAMPERO_ADVERTISE", value_name = "HOST", default_value = "127.0.0.1", value_parser = parse_host)]
    advertise: String,
    /// The cores that the scheduler may give out [default: all that this process may use]
    #[arg(long, env = "PAMPERO_CPU", value_name = "CORES", value_parser = Resources::parse_cpu)]
    cpu: Option<u64>,
    /// The memory that the scheduler may give out, such as 16GiB [default: all that this process may use]
    #[arg(long, env = "PAMPERO_MEMORY", value_name = "SIZE", value_parser = Resources::parse_memory)]
    memory: Option<u64>,
    /// The folder for cached uploads and workers' logs
    #[arg(long, env = "PAMPERO_DIR")]
    dir: PathBuf,
    /// The port of its gRPC health service, on the advertised address [default: a free one]
    #[arg(long, env = "PAMPERO_HEALTH_PORT", value_name = "PORT")]
    health_port: Option<u16>,
    /// The folder of this supervisor's certificate, from `pampero certs issue`
    #[arg(long, env = "PAMPERO_TLS", value_name = "DIR")]
    tls: Option<PathBuf>,
    #[command(flatten)]
    workers: WorkersArgs,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct DevArgs {
    /// How many supervisors to run
    #[arg(long, env = "PAMPERO_SUPERVISORS", value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=100))]
    supervisors: u16,
    /// Keep the cluster's state in etcd instead of in memory
    #[arg(long, env = "PAMPERO_ETCD", value_name = "URL[,URL]", value_delimiter = ',')]
    etcd: Vec<String>,
    /// Where nimbus serves clients; port 0 takes a free one
    #[arg(long, env = "PAMPERO_LISTEN", value_name = "ADDR", default_value = DEFAULT_NIMBUS)]
    listen: String,
    #[command(flatten)]
    http: HttpArgs,
    /// The folder for uploads and logs [default: a temporary one]
    #[arg(long, env = "PAMPERO_DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

fn parse_host(text: &str) -> Result<String, String> {
    let host = text.trim_start_matches('[').trim_end_matches(']');
    match host.parse::<std::net::IpAddr>() {
        Ok(address) if address.is_unspecified() => {
            Err("other hosts cannot dial that; give this host's own name or address".to_owned())
        }
        Err(_) if host.is_empty() || host.contains([':', '/', ' ']) => {
            Err("expected a host's name or address, with no port".to_owned())
        }
        _ => Ok(host.to_owned()),
    }
}

fn parse_slots(text: &str) -> Result<BTreeSet<u16>, String> {
    let mut slots = BTreeSet::new();
    for range in text.split(',') {
        let port = |text: &str| text.trim().parse().ok().filter(|&port: &u16| port > 0);
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let ports = port(first).zip(port(last)).filter(|(first, last)| first <= last);
        slots.extend(
            ports.map(|(first, last)| first..=last).ok_or("expected ports such as 6700-6703 or 6700,6710")?,
        );
    }
    if slots.len() > MOST_SLOTS {
        Err(format!("a supervisor has {MOST_SLOTS} slots at most"))
    } else {
        Ok(slots)
    }
}

impl Common {
    /// `None` if the daemon is told to stop while it waits for etcd.
    async fn open(
        &self,
        etcd: &[String],
        tls: Option<&Path>,
        interrupts: &mut Interrupts,
    ) -> Result<Option<ClusterState>> {
        let store = self.etcd.store(etcd, tls)?;
        for url in store.unprotected() {
            tracing::warn!(
                "etcd at {url} has no TLS, and whoever can write to it can run code on the cluster"
            );
        }
        tokio::select! {
            state = ClusterState::open(Arc::new(store), &self.etcd.etcd_prefix, self.etcd_wait) => Ok(Some(state?)),
            () = interrupts.next() => Ok(None),
        }
    }

    fn worker_variables(&self) -> Vec<(String, String)> {
        let format = if self.log_format == LogFormat::Json { "json" } else { "text" };
        vec![(LOG_FORMAT_VARIABLE.to_owned(), format.to_owned())]
    }
}

async fn listen(address: &str, flag: &str) -> Result<TcpListener> {
    Ok(net::listen(address).await.map_err(|why| InvalidInput::new(format!("{why} (see {flag})")))?)
}

async fn site(args: &HttpArgs) -> Result<Option<net::Site>> {
    let mut site = args.listen().await?;
    site.iter_mut().for_each(|site| site.mount = Some(pampero_ui::routes));
    Ok(site)
}

pub async fn nimbus(args: NimbusArgs) -> Result<()> {
    let (mut interrupts, tls) = (Interrupts::listen()?, args.tls.as_deref());
    let (security, listener) = (daemon_security(tls, Role::Nimbus)?, listen(&args.listen, "--listen").await?);
    let bound = listener.local_addr()?;
    let mut site = site(&args.http).await?;
    let http = site.as_ref().map(|site| site.address);
    for address in [bound].into_iter().chain(http).filter(|_| tls.is_none()) {
        args.common.insecure.allow(address, &how_to_get_tls(Role::Nimbus))?;
    }
    let host = args.advertise.unwrap_or_else(|| match bound.ip() {
        any if any.is_unspecified() => rustix::system::uname().nodename().to_string_lossy().into_owned(),
        address => address.to_string(),
    });
    site.iter_mut().for_each(|site| site.names.push(host.clone()));
    let Some(state) = args.common.open(&args.etcd, tls, &mut interrupts).await? else { return Ok(()) };
    tracing::info!(listen = %bound, http = http.map(tracing::field::display), "nimbus started");
    let config = pampero_nimbus::Config {
        listener,
        site,
        mount: Some(pampero_sources::mount),
        advertise: net::address(&host, bound.port()),
        dir: args.dir,
        checkpoints: args.checkpoints,
        security,
    };
    pampero_nimbus::run(state, config, interrupts.next()).await.inspect(|()| tracing::info!("nimbus stopped"))
}

pub async fn supervisor(args: SupervisorArgs) -> Result<()> {
    let (mut interrupts, mut restarts) = (Interrupts::listen()?, signal(SignalKind::user_defined2())?);
    let tls = args.tls.as_deref();
    let security = daemon_security(tls, Role::Supervisor)?;
    if tls.is_none() {
        let trial = listen(&net::address(&args.advertise, 0), "--advertise").await?;
        args.common.insecure.allow(trial.local_addr()?, &how_to_get_tls(Role::Supervisor))?;
    }
    let workers =
        args.workers.settings(args.common.etcd.private_files(tls), args.common.worker_variables())?;
    let is_confining = workers.confinement.user.is_some() && !args.common.insecure.insecure;
    let opened = tokio::select! {
        opened = args.common.open(&args.etcd, tls, &mut interrupts) => opened?,
        _ = restarts.recv() => return Ok(()),
    };
    let Some(state) = opened else { return pampero_supervisor::stop_left_workers(&args.dir).await };
    if let Some(tls) = tls.filter(|_| is_confining) {
        args.common.etcd.check_closed(&args.etcd, tls).await?;
    }
    let found = pampero_supervisor::capacity();
    let config = pampero_supervisor::Config {
        capacity: Resources {
            millicores: args.cpu.unwrap_or(found.millicores),
            memory_mib: args.memory.unwrap_or(found.memory_mib),
        },
        host: args.advertise,
        slots: args.slots.into_iter().collect(),
        health_port: args.health_port.unwrap_or(0),
        dir: args.dir,
        security,
        workers,
    };
    let stop = async {
        tokio::select! {
            () = interrupts.next() => Stop::WithWorkers,
            _ = restarts.recv() => Stop::Alone,
        }
    };
    pampero_supervisor::run(state, config, stop).await.inspect(|()| tracing::info!("supervisor stopped"))
}

pub async fn dev(args: DevArgs) -> Result<()> {
    const SLOTS_EACH: usize = 4;
    let (mut interrupts, listener) = (Interrupts::listen()?, listen(&args.listen, "--listen").await?);
    let remedy = "`dev` has none: use `pampero nimbus` and `pampero supervisor` with --tls.";
    let site = site(&args.http).await?;
    let http = site.as_ref().map(|site| site.address);
    for address in [listener.local_addr()?].into_iter().chain(http) {
        args.common.insecure.allow(address, remedy)?;
    }
    let address = listener.local_addr()?.to_string();
    let state = match args.etcd.as_slice() {
        [] => Some(ClusterState::open(Arc::new(MemoryStore::default()), "", Duration::ZERO).await?),
        etcd => args.common.open(etcd, None, &mut interrupts).await?,
    };
    let Some(state) = state else { return Ok(()) };
    let scratch = tempfile::Builder::new()
        .prefix("pampero-dev-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let (supervisors, dir) =
        (usize::from(args.supervisors), args.dir.unwrap_or_else(|| scratch.path().to_owned()));
    let announce = async {
        let mut client = Client::new(vec![address.clone()], Security::default());
        while client.cluster().await?.supervisors.iter().filter(|supervisor| supervisor.connected).count()
            < supervisors
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        say(format_args!("PAMPERO_NIMBUS={address}"))?;
        tracing::info!(
            http = http.map(tracing::field::display),
            "the cluster is ready: submit to it from another terminal, and stop it with Ctrl-C"
        );
        http.iter().for_each(|address| tracing::info!("the web UI is at http://{address}/"));
        std::future::pending().await
    };
    let until_interrupted = async {
        tokio::select! {
            failed = announce => failed,
            () = interrupts.next() => Ok(()),
        }
    };
    LocalCluster {
        state,
        listener,
        site,
        mount: Some(pampero_sources::mount),
        supervisors,
        slots_each: SLOTS_EACH,
        capacity_each: pampero_supervisor::capacity(),
        dir,
        variables: args.common.worker_variables(),
    }
    .run_while(until_interrupted)
    .await
}
