//! `podtrail replay`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use podtrail_checks::Severity;
use podtrail_ingest::{Input, runtime};

use crate::pipeline::{Pipeline, RunArgs};
use crate::summary::Summary;
use crate::terminal::Format;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, s3://, gs:// or az:// prefixes, or - for standard input. They replace the pipeline file's inputs
    #[arg(value_name = "INPUT")]
    inputs: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
    /// Exit with 1 if a finding is at least this severe, unless it is only possible or an exception accepts it. The
    /// severities are info, low, medium, high and critical
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// The most threads that decode and decompress [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub(crate) fn run(args: Args, mut pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let run = args.run.resolve(&pipeline)?;
    pipeline.decoding.threads = args.threads.or(pipeline.decoding.threads);
    let inputs = inputs(&args.inputs, &pipeline);
    let mut replayed = podtrail_ingest::replay(&run, &inputs, &pipeline.decoding, args.fail_on)?;
    if matches!(args.format, Format::Json) {
        runtime().block_on(replayed.found.count_findings())?;
    }
    let summary = Summary { replayed: &replayed, lake: &run.lake };
    let printed = match args.format {
        Format::Text => write!(std::io::stdout(), "{summary}"),
        Format::Json => writeln!(std::io::stdout(), "{}", summary.to_json()),
    };
    // A closed pipe must not hide that the gate was met.
    if replayed.fails {
        return Ok(ExitCode::from(1));
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// The inputs on the command line, or else the pipeline file's. One that is in both keeps its cluster.
fn inputs(named: &[String], pipeline: &Pipeline) -> Vec<Input> {
    let locate = |input: &Input| Input { path: pipeline.location(&input.path), cluster: input.cluster.clone() };
    let listed: Vec<_> = pipeline.inputs.iter().map(locate).collect();
    if named.is_empty() {
        return listed;
    }
    let cluster = |path: &str| listed.iter().find(|input| input.path == path)?.cluster.clone();
    named.iter().map(|path| Input { path: path.clone(), cluster: cluster(path) }).collect()
}
