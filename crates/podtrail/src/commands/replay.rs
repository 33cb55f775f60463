//! `podtrail replay`.

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _pipeline: Pipeline) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("replay is not built yet")
}
