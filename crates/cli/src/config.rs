//! `--config FILE`: a YAML map with a daemon's flags as its keys.

use clap::error::ErrorKind;
use clap::{Command, Error};
use pampero_topology::unknown;
use serde_yaml::Value;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Makes the file's values the flags' defaults, so that the environment and the line beat them.
pub fn with_defaults_from_file(command: Command, words: &[OsString]) -> Result<Command, Error> {
    let Ok(line) = command.clone().ignore_errors(true).try_get_matches_from(words) else {
        return Ok(command);
    };
    let Some((daemon, Ok(Some(path)))) =
        line.subcommand().map(|(name, flags)| (name, flags.try_get_one::<PathBuf>("config")))
    else {
        return Ok(command);
    };
    // The doctor reads either daemon's file, and takes the flags that it shares with them.
    let owners = if daemon == "doctor" { vec!["nimbus", "supervisor"] } else { vec![daemon] };
    let flags =
        owners.iter().filter_map(|owner| command.find_subcommand(owner)).flat_map(Command::get_arguments);
    let known: Vec<&str> =
        flags.filter_map(|flag| flag.get_long()).filter(|flag| *flag != "config").collect();
    let values = read(path, &known).map_err(|why| Error::raw(ErrorKind::InvalidValue, format!("{why}\n")))?;
    Ok(command.mut_subcommand(daemon, |daemon| {
        daemon.mut_args(|flag| match values.iter().find(|(key, _)| Some(key.as_str()) == flag.get_long()) {
            Some((_, value)) => flag.default_value(value.clone()).required(false),
            None => flag,
        })
    }))
}

fn read(path: &Path, known: &[&str]) -> Result<Vec<(String, String)>, String> {
    let text = pampero_spec::read_text(path).map_err(|why| why.to_string())?;
    let in_file = |why: String| format!("{}: {why}", path.display());
    let entries: Option<serde_yaml::Mapping> =
        serde_yaml::from_str(&text).map_err(|why| in_file(why.to_string()))?;
    let entry = |(key, value): (Value, Value)| {
        let key = flag_value(&key).unwrap_or_default().replace('_', "-");
        if !known.contains(&key.as_str()) {
            return Err(unknown("key", &key, known));
        }
        let value = flag_value(&value).ok_or_else(|| format!("`{key}` needs a value or a list of values"))?;
        Ok((key, value))
    };
    entries.into_iter().flatten().map(entry).collect::<Result<_, _>>().map_err(in_file)
}

/// A value as it would be typed after its flag.
fn flag_value(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Sequence(items) => Some(items.iter().map(flag_value).collect::<Option<Vec<_>>>()?.join(",")),
        _ => None,
    }
}
