//! `podtrail report`.

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _pipeline: Pipeline) -> anyhow::Result<()> {
    anyhow::bail!("report is not built yet")
}
