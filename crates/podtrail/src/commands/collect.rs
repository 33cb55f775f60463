//! `podtrail collect`.

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _pipeline: Pipeline) -> anyhow::Result<()> {
    anyhow::bail!("collect is not built yet")
}
