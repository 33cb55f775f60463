//! `podtrail completions` and `podtrail man`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use crate::Cli;

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct Man {
    /// Write podtrail.1 and a page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

pub(crate) fn completions(args: Completions) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "podtrail", &mut script);
    Ok(stdout().write_all(&script)?)
}

pub(crate) fn man(args: Man) -> anyhow::Result<()> {
    let Some(folder) = args.output else {
        return Ok(clap_mangen::Man::new(Cli::command()).render(&mut stdout())?);
    };
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
        .with_context(|| format!("cannot write man pages to {}", folder.display()))
}
