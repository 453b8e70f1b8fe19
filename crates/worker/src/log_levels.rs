//! A log filter that the orders can override while the worker runs.

use pampero_topology::{LogLevel, ROOT_LOGGER};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::{EnvFilter, Layer};

/// The field by which a line says whose it is.
const COMPONENT: &str = "component";
/// They log every frame, so the root's level does not reach them.
const NETWORK_CRATES: [&str; 6] = ["h2", "hyper", "hyper_util", "rustls", "tonic", "tower"];

static LEVELS: RwLock<BTreeMap<String, LevelFilter>> = RwLock::new(BTreeMap::new());

/// Puts these levels in the place of the last.
pub fn follow(ordered: &BTreeMap<String, String>) {
    let levels =
        ordered.iter().filter_map(|(logger, level)| Some((logger.clone(), filter(level.parse().ok()?))));
    let levels = BTreeMap::from_iter(levels);
    if *LEVELS.read() != levels {
        *LEVELS.write() = levels;
        tracing::callsite::rebuild_interest_cache();
        tracing::info!(levels = ?ordered, "log levels changed");
    }
}

fn filter(level: LogLevel) -> LevelFilter {
    match level {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Trace => LevelFilter::TRACE,
    }
}

/// That of the nearest module that has one, or else the root's.
fn level_of(target: &str) -> Option<LevelFilter> {
    let modules = || std::iter::successors(Some(target), |module| Some(module.rsplit_once("::")?.0));
    let root = Some(ROOT_LOGGER).filter(|_| !modules().any(|module| NETWORK_CRATES.contains(&module)));
    let levels = LEVELS.read();
    modules().chain(root).find_map(|logger| levels.get(logger).copied())
}

#[derive(Default)]
struct ComponentLevel(Option<LevelFilter>);

impl Visit for ComponentLevel {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == COMPONENT {
            self.0 = LEVELS.read().get(value).copied();
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        if field.name() == COMPONENT {
            self.record_str(field, format!("{value:?}").trim_matches('"'));
        }
    }
}

/// The filter that a process starts with, which decides where no level has been ordered.
pub struct LogFilter(pub EnvFilter);

impl LogFilter {
    fn passes<S: Subscriber>(&self, metadata: &Metadata<'_>, context: Context<'_, S>) -> bool {
        level_of(metadata.target())
            .map_or_else(|| self.0.enabled(metadata, context), |it| it >= *metadata.level())
    }
}

fn goes_by_component(metadata: &Metadata<'_>) -> bool {
    metadata.is_event() && metadata.fields().field(COMPONENT).is_some() && !LEVELS.read().is_empty()
}

impl<S: Subscriber> Layer<S> for LogFilter {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        let usual = Layer::<S>::register_callsite(&self.0, metadata);
        if LEVELS.read().is_empty() { usual } else { Interest::sometimes() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let usual = self.0.max_level_hint()?;
        Some(LEVELS.read().values().copied().fold(usual, LevelFilter::max))
    }

    fn enabled(&self, metadata: &Metadata<'_>, context: Context<'_, S>) -> bool {
        goes_by_component(metadata) || self.passes(metadata, context)
    }

    fn event_enabled(&self, event: &Event<'_>, context: Context<'_, S>) -> bool {
        if !goes_by_component(event.metadata()) {
            return true;
        }
        let mut own = ComponentLevel::default();
        event.record(&mut own);
        own.0.map_or_else(|| self.passes(event.metadata(), context), |it| it >= *event.metadata().level())
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.0.on_new_span(attributes, id, context);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        self.0.on_record(id, values, context);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.0.on_enter(id, context);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        self.0.on_exit(id, context);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.0.on_close(id, context);
    }
}
