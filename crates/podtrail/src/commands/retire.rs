//! `podtrail retire`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use indicatif::HumanCount;

use crate::pipeline::{LakeArgs, Pipeline, without_input};
use crate::sink::Sink;
use crate::terminal::plain;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name in the lake
    cluster: String,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let (run, name) = (without_input(&args.lake, None, None, &pipeline)?, &args.cluster);
    let mut ended = None;
    Sink::change_each(&run, |shard| {
        if shard.retire(name) {
            *ended.get_or_insert(0) += shard.tally().revisions;
        }
    })?;
    let Some(ended) = ended else {
        let shards = Sink::restored(&run)?;
        let mut known: Vec<_> = shards.iter().flat_map(|shard| shard.clusters()).map(|cluster| cluster.name).collect();
        known.sort_unstable();
        known.dedup();
        ensure!(known.contains(&&**name), "the lake {} has no cluster {name:?}; it has {known:?}", run.lake);
        bail!("the cluster {name:?} was last written before the lake was sharded by partition, so no shard can end it");
    };
    writeln!(std::io::stdout(), "Retired {}. Pods and workloads ended: {}.", plain(name), HumanCount(ended))?;
    Ok(ExitCode::SUCCESS)
}
