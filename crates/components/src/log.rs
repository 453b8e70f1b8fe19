use crate::write::AsJson;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Result, Tuple};
use serde::Deserialize;

/// The settings of `log`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogSettings {
    #[serde(default)]
    level: Level,
}

/// The level that [`Log`] logs at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Level {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
}

/// The `log` bolt: writes each tuple to the worker's log, as JSON.
#[derive(Default)]
pub struct Log {
    level: Level,
    component: String,
}

impl Log {
    pub fn at(level: Level) -> Self {
        Self { level, component: String::new() }
    }
}

impl From<LogSettings> for Log {
    fn from(settings: LogSettings) -> Self {
        Self::at(settings.level)
    }
}

impl BasicBolt for Log {
    fn open(&mut self, context: &Context) -> Result<()> {
        context.component().clone_into(&mut self.component);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        let (component, tuple) = (self.component.as_str(), serde_json::to_string(&AsJson(input))?);
        match self.level {
            Level::Debug => tracing::debug!(component, "{tuple}"),
            Level::Info => tracing::info!(component, "{tuple}"),
            Level::Warn => tracing::warn!(component, "{tuple}"),
            Level::Error => tracing::error!(component, "{tuple}"),
        }
        Ok(())
    }
}
