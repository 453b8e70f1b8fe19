//! Errors that the engine treats apart, and words for a user's mistakes.

/// An error that only the user can put right, such as a missing file.
///
/// A component that returns one is shown as failing, and `run` and `submit --wait` exit with
/// status 2.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(String);

impl InvalidInput {
    /// The message is shown to the user as it is.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

/// An error that is no fault of the tuple: something that the bolt needs, such as a database, is down.
///
/// When `execute` returns one, the tuple is tried again with back-off and its spouts pause. That
/// never counts as one of the tuple's tries.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

impl Unavailable {
    /// The message is shown to the user as it is.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, candidates: &[&'a str]) -> Option<&'a str> {
    if typed.len() > 200 {
        return None;
    }
    let typed = typed.to_lowercase();
    let allowed = match typed.chars().count() {
        ..=1 => 0,
        letters => (letters / 3).max(1),
    };
    let near = |candidate: &&'a str| {
        let lower = candidate.to_lowercase();
        let edits = strsim::osa_distance(&typed, &lower);
        let shares_start =
            typed.len().min(lower.len()) >= 3 && (lower.starts_with(&typed) || typed.starts_with(&lower));
        (edits <= allowed || shares_start).then_some((edits, *candidate))
    };
    candidates.iter().filter_map(near).min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// "`a`, `b` or `c`", cut short when there are many.
pub fn choices(names: &[&str]) -> String {
    const SHOWN: usize = 12;
    let mut quoted: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    let last = match names.len() {
        0 | 1 => return quoted.concat(),
        2..=SHOWN => quoted.pop().unwrap_or_default(),
        all => format!("{} more", all - SHOWN),
    };
    format!("{} or {last}", quoted.join(", "))
}

/// "unknown field `wrod`; did you mean `word`?", or else what there is to choose from.
pub fn unknown<S: AsRef<str>>(what: &str, typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(S::as_ref).collect();
    let advice = match closest(typed, &known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("expected {}", choices(&known)),
    };
    format!("unknown {what} `{typed}`; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_is_a_near_name_or_the_choices() {
        let known = ["word", "count", "parallelism"];
        assert_eq!(unknown("key", "wrod", known), "unknown key `wrod`; did you mean `word`?");
        assert_eq!(unknown("key", "parallel", known), "unknown key `parallel`; did you mean `parallelism`?");
        assert_eq!(unknown("key", "x", known), "unknown key `x`; expected `word`, `count` or `parallelism`");
        assert_eq!(unknown("key", "x", [""; 0]), "unknown key `x`; there are none");
    }
}
