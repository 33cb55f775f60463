//! `podtrail compact`.

use std::io::Write;

use anyhow::anyhow;

use super::query::{ago, open};
use crate::pipeline::{LakeArgs, Pipeline, Span};
use crate::sink::runtime;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Drop the days that ended longer ago than this, such as 90d. Live objects keep their latest revision and findings
    #[arg(long, value_name = "DURATION")]
    retain: Option<Span>,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let keep_from = args.retain.map(ago).transpose().map_err(|error| anyhow!("--retain: {error}"))?;
    let analyst = open(&args.lake, pipeline)?;
    let mut out = std::io::stdout().lock();
    for (table, done) in runtime().block_on(analyst.compact(keep_from.map(|time| time.date_naive())))? {
        write!(out, "{}: files {} -> {}", table.name(), done.files_before, done.files_after)?;
        if let Some(time) = keep_from {
            write!(out, ", rows dropped from before {}: {}", time.date_naive(), done.rows_dropped)?;
        }
        writeln!(out)?;
    }
    Ok(())
}
