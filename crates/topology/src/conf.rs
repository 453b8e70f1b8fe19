//! Storm's `topology.*` settings: which of ours each stands for, and which only shell components read.

use crate::{Guarantee, Overrides, limits};
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

/// What a shell component is given in its handshake.
pub type Conf = BTreeMap<String, Value>;

pub const ENVIRONMENT: &str = "topology.environment";
pub const MAX_SPOUT_PENDING: &str = "topology.max.spout.pending";
pub const MESSAGE_TIMEOUT: &str = "topology.message.timeout.secs";
pub const NAME: &str = "topology.name";
pub const SUBPROCESS_TIMEOUT: &str = "topology.subprocess.timeout.secs";
pub const TICK: &str = "topology.tick.tuple.freq.secs";
pub const WORKERS: &str = "topology.workers";
pub const WRITE_AHEAD: &str = "topology.shellbolt.max.pending";

/// Storm's default. There the lower is served first.
const USUAL_PRIORITY: i32 = 29;
const TAKEN: [&str; 7] =
    [ENVIRONMENT, MAX_SPOUT_PENDING, MESSAGE_TIMEOUT, SUBPROCESS_TIMEOUT, TICK, WORKERS, WRITE_AHEAD];
const STORMS_OWN: [&str; 7] = ["topology.", "storm.", "nimbus.", "supervisor.", "worker.", "drpc.", "java."];

/// Storm takes a number in quotes too.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// A string without its quotes, and anything else as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn whole(key: &str, value: &Value, least: u32) -> Result<u32, String> {
    let fits = |it: &f64| it.fract() == 0.0 && (f64::from(least)..=f64::from(limits::PENDING)).contains(it);
    number(value).filter(fits).map(|it| it as u32).ok_or_else(|| {
        format!("{key} has to be a whole number from {least} to {}, not {value}", limits::PENDING)
    })
}

pub fn count(key: &str, value: &Value) -> Result<u32, String> {
    whole(key, value, 1)
}

pub fn seconds(key: &str, value: &Value) -> Result<Duration, String> {
    let time = number(value).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| (Duration::from_millis(1)..=limits::DURATION).contains(time))
        .ok_or_else(|| format!("{key} has to be a number of seconds, from 0.001 to a year's, not {value}"))
}

pub fn variables(key: &str, value: &Value) -> Result<Vec<(String, String)>, String> {
    let all = value.as_object().ok_or_else(|| format!("{key} has to be a map of names to values"))?;
    Ok(all.iter().map(|(name, value)| (name.clone(), text(value))).collect())
}

/// Checks a key that is left to shell components. Returns a warning if it was meant for Storm itself.
pub fn check(key: &str, value: &Value) -> Result<Option<String>, String> {
    match key {
        _ if value.is_null() => {}
        TICK | SUBPROCESS_TIMEOUT => _ = seconds(key, value)?,
        WRITE_AHEAD => _ = count(key, value)?,
        ENVIRONMENT => _ = variables(key, value)?,
        "topology.debug" => {}
        "topology.multilang.serializer"
            if value.as_str().is_some_and(|it| it.ends_with(".JsonSerializer")) => {}
        "topology.multilang.serializer" => {
            return Err(format!("{key} is {value}, and Pampero has only JSON"));
        }
        "drpc.request.timeout.secs" => {
            return Ok(Some(format!("{key} is not used; set the `drpc` spout's `timeout`")));
        }
        "topology.tasks" => return Ok(Some(format!("{key} is not used; set a component's `tasks`"))),
        _ if STORMS_OWN.iter().any(|prefix| key.starts_with(prefix)) => return Ok(Some(meaningless(key))),
        _ => {}
    }
    Ok(None)
}

fn meaningless(key: &str) -> String {
    let is_a_slip =
        |known: &&str| key.starts_with("topology.") && (1..=2).contains(&strsim::osa_distance(key, known));
    match TAKEN.into_iter().find(is_a_slip) {
        Some(meant) => format!("{key} means nothing to Pampero; did you mean {meant}?"),
        None => format!("{key} means nothing to Pampero, and is only passed to shell components"),
    }
}

impl Overrides {
    /// Takes one of Storm's settings. Returns a warning if it means nothing here.
    pub fn take_conf(&mut self, key: &str, value: &Value) -> Result<Option<String>, String> {
        let unless_null = Some(value).filter(|value| !value.is_null());
        match (key, unless_null) {
            (WORKERS, Some(value)) => self.workers = Some(count(key, value)?),
            (NAME, Some(Value::String(name))) => self.name = Some(name.clone()),
            (MAX_SPOUT_PENDING, Some(value)) => self.max_pending = Some(count(key, value)?),
            (MESSAGE_TIMEOUT, Some(value)) => {
                let timeout = seconds(key, value)?;
                self.timeout = Some(self.timeout.unwrap_or(Some(timeout)).and(Some(timeout)));
            }
            ("topology.enable.message.timeouts", Some(value)) => match value.as_bool() {
                Some(true) => {}
                Some(false) => self.timeout = Some(None),
                None => return Err(format!("{key} has to be true or false, not {value}")),
            },
            ("topology.acker.executors", Some(value)) => {
                let has_ackers = whole(key, value, 0)? > 0;
                self.guarantee =
                    Some(if has_ackers { Guarantee::AtLeastOnce } else { Guarantee::AtMostOnce });
            }
            ("topology.priority", Some(value)) => {
                self.priority = Some(USUAL_PRIORITY - whole(key, value, 0)? as i32)
            }
            _ => {
                self.conf.insert(key.to_owned(), value.clone());
                return check(key, value);
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_key_that_is_not_taken_says_what_to_do() {
        let advice = |key| check(key, &json!(2)).unwrap().unwrap();
        assert!(advice("topology.wrokers").ends_with("did you mean topology.workers?"));
        assert!(advice("drpc.request.timeout.secs").contains("`timeout`"));
        assert!(check("topology.multilang.serializer", &json!("com.example.MessagePackSerializer")).is_err());
    }

    #[test]
    fn timeouts_that_are_off_stay_off_in_either_order() {
        let pairs = [("topology.enable.message.timeouts", json!(false)), (MESSAGE_TIMEOUT, json!("60"))];
        for order in [[0, 1], [1, 0]] {
            let mut overrides = Overrides::default();
            order.iter().for_each(|&at| _ = overrides.take_conf(pairs[at].0, &pairs[at].1).unwrap());
            assert_eq!(overrides.timeout, Some(None));
        }
    }
}
