//! `podtrail compact`.

use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _pipeline: Pipeline) -> anyhow::Result<()> {
    anyhow::bail!("compact is not built yet")
}
