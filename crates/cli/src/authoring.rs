//! The commands that help to write a topology: `components` and `test`.

use crate::inspect::Format;
use crate::topologies::topology_path;
use anyhow::{Result, ensure};
use pampero_client::terminal::{plural, say};
use pampero_spec::reference::{self, Description};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ComponentsArgs {
    /// The one whose settings to show
    name: Option<String>,
    /// Print a JSON Schema of topology files, for editors
    #[arg(long, conflicts_with_all = ["name", "markdown", "json"])]
    schema: bool,
    /// Print the reference page
    #[arg(long, conflicts_with_all = ["name", "json"])]
    markdown: bool,
    #[command(flatten)]
    format: Format,
}

pub fn components(ComponentsArgs { name, schema, markdown, format }: ComponentsArgs) -> Result<()> {
    match name {
        Some(name) => format.show(&reference::describe(&name)?, |all| {
            Vec::from_iter(all.iter().map(Description::text)).join("\n\n")
        }),
        None if schema => Ok(say(serde_json::to_string_pretty(&pampero_spec::json_schema())?)?),
        None if markdown => Ok(say(reference::markdown(&reference::descriptions()))?),
        None => format.show(&reference::descriptions(), |all| reference::overview(all)),
    }
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// A file of cases, a topology NAME.yaml that has them in NAME.test.yaml, or a project's folder
    #[arg(value_parser = topology_path())]
    file: PathBuf,
    /// Run only the cases whose names have this in them
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn test(TestArgs { file, only, format }: TestArgs) -> Result<()> {
    // A case says what it expects to be set aside, so that is no news.
    let quiet = tracing::subscriber::NoSubscriber::new();
    let verdicts =
        tracing::subscriber::with_default(quiet, || pampero_spec::test(&file, &only.unwrap_or_default()))?;
    format.show(&verdicts, |verdicts| {
        let lines = verdicts.iter().flat_map(|verdict| {
            let heading =
                format!("{:8}{}", if verdict.faults.is_empty() { "ok" } else { "FAILED" }, verdict.name);
            [heading]
                .into_iter()
                .chain(verdict.faults.iter().flat_map(|it| it.lines()).map(|line| format!("{:8}{line}", "")))
        });
        Vec::from_iter(lines).join("\n")
    })?;
    let failed = verdicts.iter().filter(|verdict| !verdict.faults.is_empty()).count();
    ensure!(failed == 0, "{failed} of {} failed", plural(verdicts.len(), "case"));
    Ok(())
}
