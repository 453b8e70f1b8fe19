use crate::tree::{NodeId, locate};
use std::cell::RefCell;
use std::fmt::Write;

/// Placing a mistake costs a reading of the file, and nobody reads more than these.
const MOST_SHOWN: usize = 25;
const LONGEST_LINE_SHOWN: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

enum Where {
    Node(NodeId),
    Position(Option<Position>),
}

#[derive(Default)]
pub struct Mistakes(RefCell<Vec<(Where, String)>>);

impl Mistakes {
    pub fn at(&self, node: NodeId, message: impl Into<String>) {
        self.0.borrow_mut().push((Where::Node(node), message.into()));
    }

    pub fn at_position(&self, position: Option<Position>, message: String) {
        self.0.borrow_mut().push((Where::Position(position), message));
    }

    pub fn anywhere(&self, message: String) {
        self.at_position(None, message);
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn messages(&self) -> Vec<String> {
        self.0.borrow().iter().map(|(_, message)| message.clone()).collect()
    }

    /// Whether more are known than will be shown, so that costly advice can be skipped.
    pub fn overflow(&self) -> bool {
        self.0.borrow().len() > MOST_SHOWN
    }

    /// Each mistake as `origin:line:column: message` over its line, in the file's order.
    pub fn render(self, text: &str, origin: &str) -> String {
        let (more, mistakes) = (self.overflow(), self.0.into_inner());
        let place = |(at, message)| match at {
            Where::Node(node) => (locate(text, node), message),
            Where::Position(position) => (position, message),
        };
        let mut placed: Vec<(Option<Position>, String)> =
            mistakes.into_iter().take(MOST_SHOWN).map(place).collect();
        placed.sort();
        placed.dedup();
        let mut report = match placed.len() {
            1 => format!("{origin} has a mistake"),
            count => format!("{origin} has {}{count} mistakes", if more { "more than " } else { "" }),
        };
        for (position, message) in placed {
            let Some(Position { line, column }) = position else {
                write!(report, "\n\n{origin}: {message}").ok();
                continue;
            };
            write!(report, "\n\n{origin}:{line}:{column}: {message}").ok();
            if let Some(source) =
                text.lines().nth(line - 1).filter(|source| source.len() <= LONGEST_LINE_SHOWN)
            {
                let source = without_password(source).replace(char::is_control, " ");
                write!(report, "\n{line:>5} | {source}\n      | {:>column$}", "^").ok();
            }
        }
        report
    }
}

/// A refusal of a URL's password must not put that in a log.
fn without_password(line: &str) -> String {
    let hidden = || {
        let login = line.find("://")? + 3;
        let end = login + line[login..].split(char::is_whitespace).next()?.rfind('@')?;
        let start = login + line[login..end].find(':')? + 1;
        Some(format!("{}***{}", &line[..start], &line[end..]))
    };
    hidden().unwrap_or_else(|| line.to_owned())
}
