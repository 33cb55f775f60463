//! `podtrail recheck`.

use std::io::Write;

use indicatif::HumanCount;
use podtrail_ingest::Rechecked;
use podtrail_kube::Version;
use podtrail_rules::Choice;

use super::scope::warn;
use super::unjudged::about_requests;
use crate::pipeline::rules::RuleArgs;
use crate::pipeline::{LakeArgs, Pipeline, resolve};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    lake: LakeArgs,
    #[command(flatten)]
    rules: RuleArgs,
    /// The API server's version, such as 1.31 [default: the one that the lake was last given, else learnt from the log]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let choice = Choice { kubernetes_version: args.kubernetes_version, ..args.rules.choice(&pipeline)? };
    let run = resolve(&choice, Some(&args.lake), &pipeline)?;
    let Rechecked { clusters, revisions } = podtrail_ingest::recheck(&run)?;
    warn(about_requests(&run.settings, &["*".to_owned()]));
    let [clusters, revisions] = [clusters, revisions].map(HumanCount);
    Ok(writeln!(std::io::stdout(), "Clusters judged: {clusters}. Objects with a new revision: {revisions}.")?)
}
