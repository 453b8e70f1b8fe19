//! A whole cluster inside an application's own executable, for one that is several topologies which share streams.
//! It is `pampero dev` with the topologies submitted: on loopback, and with nothing kept once it stops.
//!
//! The executable's command line needs a [`ClusterCall`], and the `EngineCall` of `pampero::cli`.

use anyhow::{Context, Result, bail};
use pampero_client::terminal::{self, say};
use pampero_client::{Client, Submission};
use pampero_local::process::{self, Interrupts};
use pampero_local::{HttpArgs, LocalCluster, Logging, clearances};
use pampero_proto::net;
use pampero_proto::v1::EditRequest;
use pampero_runtime::TopologyBuilder;
use pampero_store::{ClusterState, MemoryStore};
use pampero_tls::Security;
use pampero_topology::{Definition, InvalidInput, Params, Program, Resources};
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

/// For topologies that are submitted to it later.
const SPARE_SLOTS: usize = 8;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Its flags, for a parser made with clap 4, and what it is to run.
#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct Cluster {
    /// The port at which nimbus serves the `pampero` command [default: a free one]
    #[arg(long, value_name = "PORT")]
    nimbus_port: Option<u16>,
    #[command(flatten)]
    http: HttpArgs,
    #[arg(skip)]
    catalogues: Vec<(String, String)>,
    #[arg(skip)]
    topologies: Vec<Vec<(String, String)>>,
}

impl Cluster {
    /// Has the source manager load some Turtle. An error names it by `name`.
    #[must_use]
    pub fn sources(mut self, name: impl Into<String>, turtle: impl Into<String>) -> Self {
        self.catalogues.push((name.into(), turtle.into()));
        self
    }

    /// Adds the topology that these parameters make. It is cleared for its labels, and its downgraders are authorised.
    #[must_use]
    pub fn topology<K: Into<String>, V: Into<String>>(
        mut self,
        params: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.topologies.push(params.into_iter().map(|(key, value)| (key.into(), value.into())).collect());
        self
    }

    /// Runs until it is interrupted, and prints any error. Once every topology has started, it prints
    /// `PAMPERO_NIMBUS=ADDRESS` and calls `ready`.
    pub fn start(
        self,
        topology: impl Fn(&Params) -> Result<TopologyBuilder>,
        ready: impl FnOnce(),
    ) -> ExitCode {
        process::main(Logging::Command, async {
            let mut interrupts = Interrupts::listen()?;
            let here = std::env::current_dir().context("cannot tell the current folder")?;
            let mut definitions = Vec::new();
            for params in self.topologies.iter().map(|params| Params::new(params.clone(), here.clone())) {
                let graph = topology(&params)?.build()?.graph().clone();
                definitions.push(Definition::new(graph, Program::Embedded, params));
            }
            let dir = tempfile::Builder::new()
                .prefix("pampero-")
                .tempdir()
                .context("cannot make a temporary folder")?;
            let workers = definitions.iter().map(|it| it.graph.workers as usize).sum::<usize>();
            let cluster = self.bind(dir.path(), workers + SPARE_SLOTS).await?;
            let (address, ui) =
                (cluster.listener.local_addr()?, cluster.site.as_ref().map(|site| site.address));
            let work = async {
                self.fill(Client::new(vec![address.to_string()], Security::default()), definitions).await?;
                say(format_args!("PAMPERO_NIMBUS={address}"))?;
                ui.iter()
                    .for_each(|ui| terminal::note(format_args!("the cluster's web UI is at http://{ui}/")));
                ready();
                std::future::pending().await
            };
            let until_interrupted = async {
                tokio::select! {
                    failed = work => failed,
                    () = interrupts.next() => Ok(()),
                }
            };
            cluster.run_while(until_interrupted).await
        })
    }

    async fn bind(&self, dir: &std::path::Path, slots: usize) -> Result<LocalCluster> {
        let address = format!("{}:{}", Ipv4Addr::LOCALHOST, self.nimbus_port.unwrap_or(0));
        let listener = net::listen(&address)
            .await
            .map_err(|why| InvalidInput::new(format!("{why} (see --nimbus-port)")))?;
        let mut site = self.http.listen().await?;
        if let Some(site) = &mut site {
            if !site.address.ip().to_canonical().is_loopback() {
                bail!(InvalidInput::new(format!(
                    "this cluster has no TLS, so it does not serve {} (see --http)",
                    site.address
                )));
            }
            site.mount = Some(pampero_ui::routes);
        }
        Ok(LocalCluster {
            state: ClusterState::open(Arc::new(MemoryStore::default()), "", Duration::ZERO).await?,
            listener,
            site,
            mount: Some(pampero_sources::mount),
            supervisors: 1,
            slots_each: slots,
            capacity_each: Resources { millicores: u64::MAX, memory_mib: u64::MAX },
            dir: dir.to_owned(),
            variables: Vec::new(),
        })
    }

    async fn fill(&self, mut client: Client, definitions: Vec<Definition>) -> Result<()> {
        for (name, turtle) in &self.catalogues {
            let edit = EditRequest { load: turtle.clone(), ..EditRequest::default() };
            client.edit_sources(edit).await.with_context(|| format!("cannot load {name}"))?;
        }
        let mut names = Vec::new();
        for definition in definitions {
            for clearance in clearances(&definition.graph) {
                client.grant(clearance).await?;
            }
            names.push(client.submit(&Submission::new(definition)).await?.name);
        }
        for name in names {
            while let status = client.describe(&name).await?
                && !status.started
            {
                let faults =
                    status.workers.iter().filter_map(|worker| Some((worker, worker.fault.as_ref()?)));
                if let Some((worker, fault)) = faults.into_iter().find(|(_, fault)| fault.invalid_input) {
                    bail!(InvalidInput::new(terminal::fault(worker, fault, false)));
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        Ok(())
    }
}

/// The hidden subcommand with which a [`Cluster`] starts its executable as the source manager's helper.
#[derive(clap::Subcommand)]
#[non_exhaustive]
pub enum ClusterCall {
    #[doc(hidden)]
    #[command(hide = true, name = pampero_sources::HELPER_COMMAND)]
    SourceKnowledge,
}

impl ClusterCall {
    /// Does what the cluster asks.
    pub fn start(self) -> ExitCode {
        process::main(Logging::Command, async { pampero_sources::serve_knowledge() })
    }
}
