use pampero_formats::{Encoder, Format};
use pampero_runtime::{BasicBolt, BasicOutput, Context, Result, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Writes each tuple to the worker's log, as JSON.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogSettings {
    /// The level to log at.
    #[serde(default)]
    level: Level,
}

/// The level that the `log` bolt logs at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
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
    /// Logs each tuple at that level.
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
        let mut json = Vec::new();
        Encoder { format: Format::Jsonl, field: None }.encode(input.fields(), input.values(), &mut json)?;
        let (component, tuple) = (self.component.as_str(), String::from_utf8_lossy(&json));
        match self.level {
            Level::Debug => tracing::debug!(component, "{tuple}"),
            Level::Info => tracing::info!(component, "{tuple}"),
            Level::Warn => tracing::warn!(component, "{tuple}"),
            Level::Error => tracing::error!(component, "{tuple}"),
        }
        Ok(())
    }
}
