//! `log-level`, which is Storm's `set_log_level`.

use crate::inspect::Format;
use anyhow::Result;
use pampero_client::Client;
use pampero_client::terminal::{duration, table};
use pampero_local::parse_duration;
use pampero_proto::v1::LogLevelSetting;
use pampero_topology::{LogLevel, ROOT_LOGGER, check_logger};
use serde_json::json;

#[derive(clap::Args)]
pub struct LogLevelArgs {
    /// The topology's name
    name: String,
    /// Set a level, for good or for that long. A logger is ROOT, a component or a Rust module
    #[arg(short, long, value_name = "[LOGGER=]LEVEL[:SECS]", value_parser = parse_setting)]
    level: Vec<LogLevelSetting>,
    /// Put a logger back as the worker started
    #[arg(short, long, alias = "remove", value_name = "LOGGER", value_parser = parse_logger)]
    reset: Vec<String>,
    #[command(flatten)]
    format: Format,
}

fn parse_logger(text: &str) -> Result<String, String> {
    check_logger(text).map(|()| if text == "root" { ROOT_LOGGER } else { text }.to_owned())
}

fn parse_setting(text: &str) -> Result<LogLevelSetting, String> {
    let (logger, rest) = text.split_once('=').unwrap_or((ROOT_LOGGER, text));
    // As in Storm, no time at all means for good.
    let (level, time) = rest.split_once(':').unwrap_or((rest, "0"));
    Ok(LogLevelSetting {
        logger: parse_logger(logger)?,
        level: level.parse::<LogLevel>()?.to_string(),
        for_ms: Some(parse_duration(time)?.as_millis() as u64).filter(|&ms| ms > 0),
    })
}

pub async fn run(
    mut client: Client,
    LogLevelArgs { name, level, reset, format }: LogLevelArgs,
) -> Result<()> {
    if !level.is_empty() {
        let components = client.describe(&name).await?.components;
        let names = Vec::from_iter(components.iter().map(|it| it.name.as_str()));
        for logger in
            level.iter().map(|it| it.logger.as_str()).filter(|it| *it != ROOT_LOGGER && !names.contains(it))
        {
            if let Some(meant) = pampero_topology::closest(logger, &names) {
                pampero_client::terminal::warn(format_args!(
                    "no component is called `{logger}`; did you mean `{meant}`?"
                ));
            }
        }
    }
    let levels = client.set_log_levels(&name, level, reset).await?;
    let plain = |it: &LogLevelSetting| json!({"logger": it.logger, "level": it.level, "for_ms": it.for_ms});
    let row = |it: &LogLevelSetting| {
        vec![it.logger.clone(), it.level.clone(), it.for_ms.map_or("-".to_owned(), duration)]
    };
    format.show(&Vec::from_iter(levels.iter().map(plain)), |_| match levels.is_empty() {
        true => format!("the workers of `{name}` log as they did when they started"),
        false => table(&["LOGGER", "LEVEL", "TIME LEFT"], 2, levels.iter().map(row)),
    })
}
