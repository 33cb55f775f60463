//! `podtrail replay`.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::ensure;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podtrail_checks::Severity;
use podtrail_core::Source;
use tracing::warn;

use crate::input::Logs;
use crate::pipeline::reading::Input;
use crate::pipeline::{Pipeline, RunArgs};
use crate::sink::{Role, Sink};
use crate::summary::Summary;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, s3:// prefixes, or - for standard input. They replace the pipeline file's inputs
    #[arg(value_name = "INPUT")]
    inputs: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Exit 1 if a certain finding that no exception covers is at least this severe: info, low, medium, high or critical
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// The most threads that decode and decompress [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let run = args.run.resolve(&pipeline)?;
    let inputs = inputs(&args.inputs, &pipeline);
    ensure!(
        !inputs.is_empty(),
        "nothing to replay: name a file, a folder, an s3:// prefix or -, or list `inputs` in the pipeline file"
    );
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let threads = args.threads.or(pipeline.decoding.threads).map_or(cores, |most| most.min(cores));
    let mut logs = Logs::open(&inputs, pipeline.decoding.options(), threads, run.settings.max_disorder)?;
    // Freeing a large cluster's state piece by piece would only delay the exit.
    let mut sink = ManuallyDrop::new(Sink::open(&run, Role::Replay)?);
    feed(&mut logs, &mut sink)?;

    let (counts, tally) = (sink.shard.counts(), sink.shard.tally());
    ensure!(counts.events > 0, "found no audit event in {}", logs.all.first().map_or("the input", |log| log.name()));
    if counts.rejected > 0 {
        warn!("rejected records: {}; the lake's rejects table says where and why", counts.rejected);
    }
    let summary = Summary { counts, tally, lake: &run.lake };
    let printed = match args.format {
        Format::Text => write!(std::io::stdout(), "{summary}"),
        Format::Json => writeln!(std::io::stdout(), "{}", summary.to_json()),
    };
    // A closed pipe must not hide that the gate was met.
    if args.fail_on.is_some_and(|least| tally.worst >= Some(least)) {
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

/// Gives the shard each log's entries as it asks for them, and commits.
fn feed(logs: &mut Logs, sink: &mut Sink) -> anyhow::Result<()> {
    for log in &logs.all {
        let cluster = log.cluster().map(str::to_owned);
        sink.source(Source { name: log.name().into(), cluster, start: log.start, ..Source::default() });
    }
    // It draws itself only on a terminal.
    let (bar, template) = match logs.size() {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear);
    while let Some(source) = sink.shard.wanted() {
        match logs.next(source.index())? {
            Some(entries) => sink.push(source, None, entries)?,
            None => sink.shard.end(source),
        }
        sink.checkpoint()?;
        bar.set_position(logs.bytes_read());
    }
    sink.finish()
}
