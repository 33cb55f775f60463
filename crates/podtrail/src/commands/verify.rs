//! `podtrail verify`.

use std::process::ExitCode;

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, _: Pipeline) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`podtrail verify` is not built yet")
}
