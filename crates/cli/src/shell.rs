//! Completions and man pages, made from the command line's own definition.

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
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
    let manual = "The manual is share/pampero/README.md, where the package is installed.";
    let mut command = command.after_long_help(manual).disable_help_subcommand(true);
    command.build();
    std::fs::create_dir_all(folder)
        .and_then(|()| write_pages(&command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

/// `clap_mangen::generate_to` would give a subcommand's own name as the page's source.
fn write_pages(command: &Command, folder: &Path) -> std::io::Result<()> {
    Man::new(command.clone()).source(concat!("pampero ", env!("CARGO_PKG_VERSION"))).generate_to(folder)?;
    command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| write_pages(it, folder))
}
