//! The `pampero` command: its flags, and which crate each subcommand calls.

mod authoring;
mod call;
mod certs;
mod config;
mod connection;
mod daemons;
mod doctor;
mod executable;
mod health;
mod inspect;
mod log_level;
mod logs;
mod new;
mod operate;
mod shell;
mod sources;
mod storm;
mod streams;
mod tap;
mod top;
mod topologies;
mod ui;
mod why;
mod workers;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use daemons::{DevArgs, NimbusArgs, SupervisorArgs};
use inspect::Format;
use operate::{DrainArgs, KillArgs, RebalanceArgs};
use pampero_client::Client;
use pampero_client::terminal::{say, warn};
use pampero_local::{
    DEFAULT_NIMBUS, Logging, RunArgs, SubmitArgs, TopologyArgs, parse_conf, parse_nimbus, process,
};
use pampero_sources::HELPER_COMMAND;
use pampero_supervisor::LOG_WRITER_COMMAND;
use pampero_worker::WorkerArgs;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use topologies::Source;

/// A distributed stream processor with Apache Storm's model
#[derive(Parser)]
#[command(name = "pampero", version)]
struct Arguments {
    /// Where nimbus listens; give every nimbus if there are several
    #[arg(long, global = true, env = "PAMPERO_NIMBUS", value_name = "ADDR[,ADDR]", value_delimiter = ',')]
    #[arg(default_value = DEFAULT_NIMBUS, value_parser = parse_nimbus, hide = true)]
    nimbus: Vec<String>,
    /// The folder of your certificate, from `pampero certs issue`
    #[arg(long, global = true, env = "PAMPERO_TLS", value_name = "DIR", hide = true)]
    tls: Option<PathBuf>,
    /// Where nimbus is, in Storm's words: nimbus.seeds=HOST or nimbus.thrift.port=PORT
    #[arg(short = 'c', long, global = true, value_name = "KEY=VALUE", value_parser = parse_conf, hide = true)]
    conf: Vec<(String, serde_json::Value)>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a project to start from: in YAML, in Rust, or with Python
    New(new::NewArgs),
    /// Find the mistakes in a topology, without running it
    Check {
        #[command(flatten)]
        topology: TopologyArgs,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        source: Source,
    },
    /// Run a topology on this machine: in one process, or with --workers in that many
    Run {
        #[command(flatten)]
        run: RunArgs,
        #[command(flatten)]
        source: Source,
    },
    /// Print a Flux file or a streamparse project as Pampero's own YAML
    Convert(storm::ConvertArgs),
    /// Run a topology's test cases, with its connectors replaced and time simulated
    Test(authoring::TestArgs),
    /// List the built-in spouts and bolts, or show one's settings
    Components(authoring::ComponentsArgs),
    /// Run a whole cluster on this machine
    Dev(DevArgs),
    /// Run the daemon that admits and schedules topologies
    Nimbus(NimbusArgs),
    /// Run the daemon that starts this host's workers
    Supervisor(SupervisorArgs),
    #[command(flatten)]
    Client(ClientCommand),
    /// Make a CA, and issue and revoke certificates
    Certs(certs::CertsArgs),
    /// Say what is wrong with a set-up: certificates, etcd, addresses and versions
    Doctor(doctor::DoctorArgs),
    /// Exit 0 if a daemon is ready
    Health(health::HealthArgs),
    /// Print a shell's completions for this command
    Completions {
        /// The shell that is to load them
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(hide = true)]
    Worker(WorkerArgs),
    #[command(hide = true, name = LOG_WRITER_COMMAND)]
    WriteLogs { limit: u64, log: PathBuf, output: PathBuf },
    #[command(hide = true, name = HELPER_COMMAND)]
    SourceKnowledge,
}

#[derive(Subcommand)]
enum ClientCommand {
    /// Send a topology to a cluster
    Submit {
        #[command(flatten)]
        args: Box<SubmitArgs>,
        #[command(flatten)]
        source: Box<Source>,
    },
    /// List a cluster's topologies
    List(Format),
    /// Show a topology's status, workers, figures and errors
    Describe {
        /// The topology's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Show a cluster's nimbus, supervisors and slots
    Cluster(Format),
    /// Show the logs and output of a topology's workers
    Logs(logs::LogsArgs),
    /// Show live rates, latencies and load: of every topology, or of one's components
    Top(top::TopArgs),
    /// Say what holds a topology back, and why its tuples fail
    Why {
        /// The topology's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Print a sample of the tuples that a component emits
    Tap(tap::TapArgs),
    /// Print a link that opens the web UI, signed in as you
    Ui(ui::UiArgs),
    /// Change what a running topology's workers log, or show what has been changed
    #[command(alias = "set_log_level", alias = "set-log-level")]
    LogLevel(log_level::LogLevelArgs),
    /// Show a topology's faults and latest errors
    GetErrors {
        /// The topology's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Call a function that a topology serves, and print its answer
    Call(call::CallArgs),
    /// List the streams that topologies share, with their publishers, readers and rates
    Streams(streams::StreamsArgs),
    /// List who is cleared for which labels, or change that
    Labels(streams::LabelsArgs),
    /// Fill and search the catalogue of sources
    #[command(subcommand)]
    Sources(sources::SourcesCommand),
    /// Let a topology's spouts emit
    Activate {
        /// The topology's name
        name: String,
    },
    /// Stop a topology's spouts; what is in flight carries on
    Deactivate {
        /// The topology's name
        name: String,
    },
    /// Drain a topology, stop its workers and forget all but its last checkpoint
    Kill(KillArgs),
    /// Copy a running topology's state to a folder of its own, and print where that is
    Savepoint {
        /// The topology's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Drain a topology, change its workers or executors, and resume it
    Rebalance(RebalanceArgs),
    /// Move a supervisor's workers away and give it no more, for maintenance
    Drain(DrainArgs),
}

impl Command {
    fn reads_a_topology(&self) -> bool {
        matches!(
            self,
            Self::Check { .. }
                | Self::Run { .. }
                | Self::Convert(_)
                | Self::Client(ClientCommand::Submit { .. })
        )
    }
}

/// `role` is the subcommand that the executable stands for, if it has one.
pub fn main(role: Option<&str>) -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    // In a package the daemons are links to `pampero`.
    let called =
        words.first().and_then(|path| Path::new(path).file_name()?.to_str()?.strip_prefix("pampero-"));
    let role = role.or(["nimbus", "supervisor"].into_iter().find(|role| called == Some(role)));
    // A daemon starts its own executable as a worker, a log writer or a helper, whatever that is called.
    let is_own = |word: &OsString| {
        ["worker", LOG_WRITER_COMMAND, HELPER_COMMAND, "--version", "-V"].iter().any(|own| word == own)
    };
    if let Some(role) = role.filter(|_| !words.get(1).is_some_and(is_own)) {
        words.splice(..words.len().min(1), ["pampero".into(), role.into()]);
    }
    let parsed = config::with_defaults_from_file(command_line(), &words)
        .and_then(|command| Arguments::from_arg_matches(&command.try_get_matches_from(&words)?));
    let arguments = parsed.unwrap_or_else(|error| error.exit());
    let logging = match &arguments.command {
        Command::Dev(DevArgs { common, .. })
        | Command::Nimbus(NimbusArgs { common, .. })
        | Command::Supervisor(SupervisorArgs { common, .. }) => Logging::Daemon(common.log_format),
        _ => Logging::Command,
    };
    process::main(logging, dispatch(arguments))
}

/// `--nimbus`, `--tls` and `-c` are taken anywhere on the line, and shown in the help of the commands that use them.
fn command_line() -> clap::Command {
    let command = Arguments::command();
    let shown = Vec::from_iter(
        command
            .get_arguments()
            .filter(|arg| arg.is_global_set())
            .map(|arg| arg.clone().hide(false).display_order(100)),
    );
    let is_client = |name: &str| ClientCommand::has_subcommand(name) || ["doctor", "health"].contains(&name);
    command.mut_subcommands(|subcommand| match is_client(subcommand.get_name()) {
        true => {
            let has = |arg: &&clap::Arg| subcommand.get_arguments().any(|own| own.get_id() == arg.get_id());
            let lacking = Vec::from_iter(shown.iter().filter(|arg| !has(arg)).cloned());
            subcommand.args(lacking)
        }
        false => subcommand,
    })
}

async fn dispatch(Arguments { nimbus, tls, conf, command }: Arguments) -> Result<()> {
    let nimbus = pampero_local::nimbus_in(&conf)?.unwrap_or(nimbus);
    if !command.reads_a_topology() {
        for (key, _) in conf.iter().filter(|(key, _)| !pampero_local::NIMBUS_KEYS.contains(&key.as_str())) {
            warn(format_args!("-c {key} means nothing to this command"));
        }
    }
    let security = || connection::security(tls.as_deref());
    match command {
        Command::New(args) => new::run(args),
        Command::Check { source, topology, format } => topologies::check(source, topology, format).await,
        Command::Run { source, run } => topologies::run(source, run).await,
        Command::Convert(args) => storm::convert(args),
        Command::Test(args) => authoring::test(args),
        Command::Components(args) => authoring::components(args),
        Command::Dev(args) => daemons::dev(args).await,
        Command::Nimbus(args) => daemons::nimbus(args).await,
        Command::Supervisor(args) => daemons::supervisor(args).await,
        Command::Client(command) => ask(Client::new(nimbus, security()?), command).await,
        Command::Certs(args) => certs::run(args),
        Command::Doctor(args) => doctor::run(args, nimbus, tls.as_deref()).await,
        Command::Health(args) => health::run(args, nimbus, &security()?).await,
        Command::Completions { shell } => shell::completions(&command_line(), shell),
        Command::ManPages { folder } => shell::man_pages(command_line(), &folder),
        Command::WriteLogs { limit, log, output } => Ok(pampero_supervisor::write_logs(limit, log, output)?),
        Command::SourceKnowledge => pampero_sources::serve_knowledge(),
        Command::Worker(args) => pampero_worker::run(args, pampero_spec::rebuild).await,
    }
}

async fn ask(mut client: Client, command: ClientCommand) -> Result<()> {
    match command {
        ClientCommand::Submit { source, args } => topologies::submit(client, *source, *args).await,
        ClientCommand::List(format) => format.show(&client.list().await?, |list| inspect::list(list)),
        ClientCommand::Describe { name, format } => {
            format.show(&client.describe(&name).await?, inspect::describe)
        }
        ClientCommand::Cluster(format) => format.show(&client.cluster().await?, inspect::cluster),
        ClientCommand::Logs(args) => logs::run(client, args).await,
        ClientCommand::Top(args) => top::run(client, args).await,
        ClientCommand::Why { name, format } => why::run(client, &name, format).await,
        ClientCommand::Tap(args) => tap::run(client, args).await,
        ClientCommand::Ui(args) => ui::run(client, args).await,
        ClientCommand::LogLevel(args) => log_level::run(client, args).await,
        ClientCommand::GetErrors { name, format } => inspect::errors(&client.describe(&name).await?, format),
        ClientCommand::Call(args) => call::run(client, args).await,
        ClientCommand::Activate { name } => {
            Ok(say(format!("activated `{}`", client.set_active(&name, true).await?.name))?)
        }
        ClientCommand::Deactivate { name } => {
            Ok(say(format!("deactivated `{}`", client.set_active(&name, false).await?.name))?)
        }
        ClientCommand::Streams(args) => streams::streams(client, args).await,
        ClientCommand::Labels(args) => streams::labels(client, args).await,
        ClientCommand::Sources(command) => sources::run(client, command).await,
        ClientCommand::Kill(args) => operate::kill(client, args).await,
        ClientCommand::Savepoint { name, format } => operate::savepoint(client, &name, format).await,
        ClientCommand::Rebalance(args) => operate::rebalance(client, args).await,
        ClientCommand::Drain(args) => operate::drain(client, args).await,
    }
}
