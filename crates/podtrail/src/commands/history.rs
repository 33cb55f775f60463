//! `podtrail history`.

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _pipeline: Pipeline) -> anyhow::Result<()> {
    anyhow::bail!("history is not built yet")
}
