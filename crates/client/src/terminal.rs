//! Printing that cannot panic on a closed pipe, and the tables that several commands show.

use comfy_table::{CellAlignment, Table, presets};
use pampero_monitor::words;
pub use pampero_monitor::words::number;
use pampero_topology::Kind;
use pampero_topology::status::{ComponentStatus, Fault, Figures, Metric, WorkerStatus};
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

/// A result, on standard output. That its reader has gone is no error.
pub fn say(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(why) if why.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A remark, on standard error.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", printable(&text.to_string())).ok();
}

pub fn warn(warning: impl Display) {
    note(format_args!("warning: {warning}"));
}

/// Plain columns. Those from `numbers_from` on are aligned to the right.
pub fn table(header: &[&str], numbers_from: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if at >= numbers_from {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// "1 worker", "2 workers".
pub fn plural(count: usize, thing: &str) -> String {
    words::plural(count as u64, thing)
}

/// Text from a topology, with escapes for what a terminal would act on, other than tabs and new lines.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
    }
    shown
}

/// "0.42s", "3m 5s".
pub fn duration(ms: u64) -> String {
    match ms {
        ..10_000 => format!("{:.2}s", ms as f64 / 1000.0),
        _ => humantime::format_duration(Duration::from_secs(ms / 1000)).to_string(),
    }
}

pub fn figures(components: &[ComponentStatus]) -> String {
    let row = |ComponentStatus { name, kind, executors, tasks, figures, .. }: &ComponentStatus| {
        let only_for = |wanted, count| if *kind == wanted { number(count) } else { "-".to_owned() };
        let (executed, pending) =
            (only_for(Kind::Bolt, figures.executed), only_for(Kind::Spout, figures.pending));
        let [emitted, acked, failed, errors] =
            [figures.emitted, figures.acked, figures.failed, figures.errors].map(number);
        vec![
            name.clone(),
            kind.to_string(),
            executors.to_string(),
            tasks.to_string(),
            executed,
            emitted,
            acked,
            failed,
            pending,
            errors,
        ]
    };
    let header = [
        "COMPONENT",
        "KIND",
        "EXECUTORS",
        "TASKS",
        "EXECUTED",
        "EMITTED",
        "ACKED",
        "FAILED",
        "PENDING",
        "ERRORS",
    ];
    let aside = |what: &'static str, count: fn(&Figures) -> u64| {
        let some = components.iter().filter(move |component| count(&component.figures) > 0);
        some.map(move |component| {
            format!("\n{what} `{}`: {}", component.name, number(count(&component.figures)))
        })
    };
    let asides = aside("Dead letters from", |it| it.dead_lettered)
        .chain(aside("Records set aside by", |it| it.set_aside))
        .chain(aside("Late tuples at", |it| it.late))
        .chain(aside("Records not yet read by", |it| it.lag));
    let metrics = components.iter().flat_map(|component| &component.metrics).map(|it| {
        let Metric { component, name, reports, sum, last } = it;
        match reports {
            0 => format!("\nCounter `{name}` of `{component}`: {}", number(*sum as u64)),
            _ => format!(
                "\nMetric `{name}` of `{component}`: last {last}, sum {sum}, reports {}",
                number(*reports)
            ),
        }
    });
    table(&header, 2, components.iter().map(row)) + &asides.chain(metrics).collect::<String>()
}

/// Closes a run, on standard error.
pub fn summary(name: &str, ended: &str, after_ms: u64, components: &[ComponentStatus]) {
    note(format_args!("`{name}` {ended} after {}\n{}", duration(after_ms), figures(components)));
}

pub fn fault(worker: &WorkerStatus, fault: &Fault, with_log: bool) -> String {
    let WorkerStatus { index, host, port, supervisor, .. } = worker;
    let mut text = format!("worker {index} on {host}:{port} (supervisor {supervisor}): {}", fault.message);
    if with_log && !fault.log_tail.is_empty() {
        text += "; its last log lines:";
        text.extend(fault.log_tail.lines().flat_map(|line| ["\n  | ", line]));
    }
    text
}

/// Says why it is taking long, if it is.
pub async fn explaining<T>(why: String, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(std::time::Duration::from_secs(3), &mut work).await {
        return done;
    }
    note(why);
    work.await
}
