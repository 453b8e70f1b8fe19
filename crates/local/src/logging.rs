//! Logs, on standard error, with no secret in them.

use anyhow::Result;
use pampero_client::terminal::note;
use pampero_runtime::mask_secrets;
use pampero_topology::InvalidInput;
use pampero_worker::LogFilter;
use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// How a supervisor's format reaches its workers.
pub const LOG_FORMAT_VARIABLE: &str = "PAMPERO_LOG_FORMAT";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// What is logged unless `PAMPERO_LOG` or `RUST_LOG` says otherwise.
#[derive(Debug, Clone, Copy)]
pub enum Logging {
    Daemon(LogFormat),
    /// Leaves out the routine of the cluster that `run --workers` has inside it.
    Command,
}

impl Logging {
    fn is_json(self) -> bool {
        match self {
            Self::Daemon(format) => format == LogFormat::Json,
            Self::Command => std::env::var(LOG_FORMAT_VARIABLE).is_ok_and(|format| format == "json"),
        }
    }

    pub(crate) fn start(self) -> Result<()> {
        self.report_panics();
        let chosen = std::env::var("PAMPERO_LOG").or_else(|_| std::env::var("RUST_LOG")).ok();
        let filter = match self {
            Self::Daemon(_) => chosen.unwrap_or_else(|| "info".to_owned()),
            Self::Command => chosen
                .unwrap_or_else(|| "info,audit=off,pampero_nimbus=warn,pampero_supervisor=error".to_owned()),
        };
        let mut filter = EnvFilter::try_new(&filter)
            .map_err(|why| InvalidInput::new(format!("`{filter}` is not a log filter: {why}")))?;
        if let Self::Daemon(_) = self {
            filter = filter.add_directive("audit=info".parse()?);
        }
        let logger = tracing_subscriber::registry().with(LogFilter(filter));
        let lines = tracing_subscriber::fmt::layer().with_writer(|| MaskedStderr).log_internal_errors(false);
        // A Rust topology may have set up logging of its own, which then stays.
        match self.is_json() {
            true => logger.with(lines.json().flatten_event(true)).try_init().ok(),
            false => {
                logger.with(lines.with_target(false).with_ansi(io::stderr().is_terminal())).try_init().ok()
            }
        };
        Ok(())
    }

    fn report_panics(self) {
        let (usual, is_json) = (std::panic::take_hook(), self.is_json());
        std::panic::set_hook(Box::new(move |panic| match mask_secrets(&panic.to_string()) {
            text if is_json && tracing::enabled!(tracing::Level::ERROR) => tracing::error!("{text}"),
            Cow::Owned(masked) => note(masked),
            Cow::Borrowed(_) => usual(panic),
        }));
    }

    pub(crate) fn last_words(self, error: &anyhow::Error) {
        if self.is_json() && tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{error:#}");
        } else {
            note(mask_secrets(&format!("error: {error:#}")));
        }
    }
}

/// The logger writes each line whole, so no secret is split.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(mask_secrets(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
