//! `podtrail replay`.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use chrono::Utc;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podtrail_checks::Severity;
use podtrail_core::{Shard, Source};
use tracing::warn;

use crate::gate::Gate;
use crate::input::Logs;
use crate::pipeline::reading::Input;
use crate::pipeline::{Pipeline, Run, RunArgs};
use crate::sink::{Role, Sink};
use crate::summary::Summary;
use crate::threads::Threads;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, s3://, gs:// or az:// prefixes, or - for standard input. They replace the pipeline file's inputs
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
    let has_snapshot =
        run.settings.clusters.values().chain([&run.settings.every_cluster]).any(|it| it.snapshot.is_some());
    ensure!(
        !inputs.is_empty() || has_snapshot,
        "nothing to replay: name a file, a folder, a bucket's prefix or -, list `inputs` in the pipeline file, or pass \
         --snapshot"
    );
    let threads = Threads::up_to(args.threads.or(pipeline.decoding.threads))?;
    let open = || Logs::open(&inputs, pipeline.decoding.options(&run.settings), threads, run.settings.max_disorder);
    let mut logs = (!inputs.is_empty()).then(open).transpose()?;
    // Freeing a large cluster's state piece by piece would only delay the exit.
    let mut sink = ManuallyDrop::new(Sink::open(&run, Role::Replay)?);
    let mut gate = args.fail_on.map(|least| Gate::new(least, &run, &mut sink.shard, logs.is_some()));
    match &mut logs {
        Some(logs) => feed(logs, &run, &mut sink, &mut gate)?,
        None => {
            let (cluster, now) = (snapshot_cluster(&run, &sink.shard)?, Utc::now().timestamp_micros());
            let shards = [&mut sink.shard].into_iter().chain(gate.as_mut().and_then(Gate::own_shard));
            shards.for_each(|shard| shard.apply_snapshots(cluster.as_deref(), now));
        }
    }
    sink.finish()?;

    let (shard, counts) = (&sink.shard, sink.shard.counts());
    let first = logs.iter().flat_map(|logs| &logs.all).next();
    ensure!(
        counts.events > 0 || logs.is_none(),
        "found no audit event in {}",
        first.map_or("the input", |log| log.name())
    );
    if counts.rejected > 0 {
        warn!("rejected records: {}; the lake's rejects table says where and why", counts.rejected);
    }
    warn_of_clusters(&run, shard, logs.is_some());
    let summary = Summary::of(shard, &run.lake);
    let printed = match args.format {
        Format::Text => write!(std::io::stdout(), "{summary}"),
        Format::Json => writeln!(std::io::stdout(), "{}", summary.to_json()),
    };
    // A closed pipe must not hide that the gate was met.
    if gate.map_or(Ok(false), |gate| gate.fails(shard, &run))? {
        return Ok(ExitCode::from(1));
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// The cluster that a snapshot without a log is of, unless only named clusters have one.
fn snapshot_cluster(run: &Run, shard: &Shard) -> anyhow::Result<Option<String>> {
    let known: Vec<_> = shard.clusters().map(|cluster| cluster.name).collect();
    Ok(match (run.cluster(None), &known[..]) {
        _ if run.settings.every_cluster.snapshot.is_none() => None,
        (Some(name), _) => Some(name),
        (None, []) => Some("default".to_owned()),
        (None, [only]) => Some((*only).to_owned()),
        (None, _) => bail!("the lake has the clusters {known:?}: say with --cluster which one the snapshot is of"),
    })
}

/// Tells of the settings that did nothing, and of the rules that are not the lake's.
fn warn_of_clusters(run: &Run, shard: &Shard, has_logs: bool) {
    let read: Vec<_> = shard.clusters().filter(|cluster| cluster.has_events || !has_logs).collect();
    for (name, own) in run.settings.clusters.iter().filter(|_| has_logs) {
        if read.iter().all(|cluster| cluster.name != name) {
            let (unused, names) = (
                if own.snapshot.is_some() { "settings and its snapshot" } else { "settings" },
                Vec::from_iter(read.iter().map(|it| it.name)),
            );
            warn!(
                "no event is of the pipeline file's cluster {name:?}, so its {unused} did nothing; the events are of {names:?}"
            );
        }
    }
    for cluster in &read {
        if cluster.has_unusable_snapshot {
            warn!(
                "the snapshot of the cluster {:?} was not applied, since it is older than the lake's upgrade from format 1: take a new one",
                cluster.name
            );
        }
        if cluster.has_other_rules {
            warn!(
                "the live objects of the cluster {:?} were last judged by other rules than this replay's: `podtrail recheck` judges them by these",
                cluster.name
            );
        }
    }
    if shard.counts().covered > 0 {
        warn!(
            "{} events were skipped unseen, since a replay into format 1 had covered their time",
            shard.counts().covered
        );
    }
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

/// Gives the shard each log's entries as it asks for them.
fn feed(logs: &mut Logs, run: &Run, sink: &mut Sink, gate: &mut Option<Gate>) -> anyhow::Result<()> {
    let mut own = gate.as_mut().and_then(Gate::own_shard);
    for log in &logs.all {
        let cluster = run.cluster(log.cluster().map(str::to_owned));
        let source = Source { name: log.name().into(), cluster, start: log.start, ..Source::default() };
        own.iter_mut().for_each(|own| _ = own.open(source.clone()));
        sink.source(source);
    }
    // It draws itself only on a terminal.
    let (bar, template) = match logs.size() {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear);
    while let Some(source) = sink.shard.wanted() {
        let entries = logs.next(source.index())?;
        if let Some(own) = &mut own {
            match &entries {
                Some(entries) => own.push(source, None, entries.clone()),
                None => own.end(source),
            }
            own.take_rows();
        }
        match entries {
            Some(entries) => sink.push(source, None, entries)?,
            None => sink.shard.end(source),
        }
        sink.checkpoint()?;
        bar.set_position(logs.bytes_read());
    }
    Ok(())
}
