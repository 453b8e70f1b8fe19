//! Completions and man pages, made from the command line's own definition.

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use pampero_client::terminal::say;
use std::path::Path;

pub fn completions(command: &Command, shell: Shell) -> Result<()> {
    // The generators would offer the hidden subcommands too.
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = Command::new("pampero").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "pampero", &mut script);
    Ok(say(String::from_utf8_lossy(&script).trim_end())?)
}

pub fn man_pages(command: Command, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
