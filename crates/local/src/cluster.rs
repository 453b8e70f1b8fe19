use anyhow::{Context, Result};
use futures_util::future::{FutureExt, try_join_all};
use pampero_proto::net::Site;
use pampero_store::ClusterState;
use pampero_supervisor::{Stop, WorkerSettings};
use pampero_tls::Security;
use pampero_topology::Resources;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

/// A nimbus and its supervisors inside this process. The workers are real processes, on loopback.
pub struct LocalCluster {
    pub state: ClusterState,
    pub listener: TcpListener,
    pub site: Option<Site>,
    pub mount: Option<pampero_nimbus::Mount>,
    pub supervisors: usize,
    pub slots_each: usize,
    pub capacity_each: Resources,
    pub dir: PathBuf,
    /// Added to the workers' environment.
    pub variables: Vec<(String, String)>,
}

impl LocalCluster {
    /// Runs the cluster for as long as `work` takes, and then stops every worker.
    pub async fn run_while<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Self { state, listener, site, mount, supervisors, slots_each, capacity_each, dir, variables } =
            self;
        let workers = WorkerSettings { attached: true, variables, ..WorkerSettings::default() };
        let (mut held, mut configs) = (Vec::new(), Vec::new());
        for number in 1..=supervisors {
            let slots = (0..slots_each)
                .map(|_| reserve_port(&mut held))
                .collect::<std::io::Result<_>>()
                .context("cannot find free ports")?;
            let dir = dir.join(format!("supervisor-{number}"));
            configs.push(pampero_supervisor::Config {
                host: Ipv4Addr::LOCALHOST.to_string(),
                slots,
                capacity: capacity_each,
                dir,
                health_port: 0,
                security: Security::default(),
                workers: workers.clone(),
            });
        }
        let config = pampero_nimbus::Config {
            advertise: listener.local_addr()?.to_string(),
            listener,
            site,
            mount,
            dir: dir.join("nimbus"),
            checkpoints: None,
            security: Security::default(),
        };

        let stop = CancellationToken::new();
        let supervisors = configs.into_iter().map(|config| {
            pampero_supervisor::run(state.clone(), config, stop.cancelled().map(|()| Stop::WithWorkers))
        });
        let daemons = async {
            tokio::try_join!(
                pampero_nimbus::run(state.clone(), config, stop.cancelled()),
                try_join_all(supervisors)
            )
        };
        let work = async {
            let outcome = work.await;
            stop.cancel();
            Ok(outcome)
        };
        tokio::try_join!(daemons, work)?.1
    }
}

/// On Linux a socket that is bound but not listening keeps its port from being handed out, while a
/// worker can still listen on it. Elsewhere the port has to be let go.
fn reserve_port(held: &mut Vec<TcpSocket>) -> std::io::Result<u16> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    let port = socket.local_addr()?.port();
    held.extend(cfg!(target_os = "linux").then_some(socket));
    Ok(port)
}
