//! Log levels are in the assignment, which is how they reach every worker and outlast its restarts.

use super::{Cluster, Refusal};
use pampero_store::{LogSetting, Stored};
use pampero_topology::{LogLevel, check_logger, limits};
use std::collections::BTreeMap;

#[derive(Debug, Clone)]
pub struct SetLogLevels {
    pub name: String,
    /// Each logger's level, and for how many milliseconds.
    pub set: BTreeMap<String, (LogLevel, Option<u64>)>,
    pub reset: Vec<String>,
}

impl Cluster {
    pub(super) fn set_log_levels(&self, now_ms: u64, request: &SetLogLevels) -> Result<Stored, Refusal> {
        let (stored, assignment) = self.find_running(&request.name)?;
        let mut assignment = assignment.clone();
        request
            .set
            .keys()
            .chain(&request.reset)
            .try_for_each(|it| check_logger(it))
            .map_err(Refusal::Invalid)?;
        assignment.log_levels.retain(|logger, _| !request.reset.contains(logger));
        for (logger, &(level, for_ms)) in &request.set {
            let until_ms = for_ms.map(|for_ms| now_ms.saturating_add(for_ms));
            assignment.log_levels.insert(logger.clone(), LogSetting { level, until_ms });
        }
        if assignment.log_levels.len() > limits::LOGGERS {
            let most = limits::LOGGERS;
            return Err(Refusal::Invalid(format!(
                "{most} loggers at most can have a level; reset some with -r"
            )));
        }
        Ok(Stored { assignment: Some(assignment), ..stored.clone() })
    }
}

/// `None` unless some level's time is up.
pub fn without_lapsed_levels(now_ms: u64, stored: &Stored) -> Option<Stored> {
    let has_lapsed = |setting: &LogSetting| setting.until_ms.is_some_and(|until_ms| until_ms <= now_ms);
    stored.assignment.as_ref()?.log_levels.values().find(|setting| has_lapsed(setting))?;
    let mut next = stored.clone();
    next.assignment.as_mut()?.log_levels.retain(|_, setting| !has_lapsed(setting));
    Some(next)
}
