//! Reads archived logs and snapshots into a lake.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use chrono::{DateTime, Utc};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podtrail_audit::moment;
use podtrail_checks::Severity;
use podtrail_core::{Counts, PanickedEvent, Shard, Source, Tally};
use podtrail_lake::{Lake, Position, Snapshot};
use podtrail_violations::{Summary, Violations};
use tracing::warn;

use crate::decoding::Decoding;
use crate::gate::Gate;
use crate::input::{Input, Logs};
use crate::run::Run;
use crate::runtime::runtime;
use crate::sink::Sink;
use crate::threads::Threads;
use crate::warnings::{warn_of_skipped, warn_of_unusable_snapshot};

/// The most work that a killed replay loses.
const COMMIT_INTERVAL: Duration = Duration::from_secs(60);
/// How much Parquet and how many deletions may wait for a commit. It grows with the state, which each commit has to
/// save.
const LEAST_ROOM: usize = 6 << 20;
const ROOM_PER_OBJECT: usize = 256;

/// A replay that has been committed.
pub struct Replayed {
    /// What became of the records that it read.
    pub counts: Counts,
    /// The counts of what it found.
    pub tally: Tally,
    /// The gaps in the logs of the clusters that it read: each one's cluster, start and end, the longest first.
    pub gaps: Vec<(String, [DateTime<Utc>; 2])>,
    /// How many objects its snapshots have.
    pub snapshot_objects: usize,
    /// The violations that it found.
    pub found: Summary,
    /// Whether the input has a certain finding that is as severe as `fail_on`, and that no exception covers.
    pub fails: bool,
}

/// Applies the `inputs`, or only the run's snapshots if there are none, and commits them to the run's lake.
pub fn replay(run: &Run, inputs: &[Input], decoding: &Decoding, fail_on: Option<Severity>) -> anyhow::Result<Replayed> {
    let clusters = run.settings.clusters.values().chain([&run.settings.every_cluster]);
    let snapshot_objects = clusters.filter_map(|cluster| Some(cluster.snapshot.as_ref()?.objects())).sum();
    ensure!(
        !inputs.is_empty() || snapshot_objects > 0,
        "nothing to replay: name a file, a folder, a bucket's prefix or -, list `inputs` in the pipeline file, or pass \
         --snapshot"
    );
    let threads = Threads::up_to(decoding.threads)?;
    loop {
        let open = || Logs::open(inputs, decoding.options(&run.settings), threads.clone(), run.settings.max_disorder);
        let logs = (!inputs.is_empty()).then(open).transpose()?;
        let has_pipe = logs.as_ref().is_some_and(|logs| logs.size().is_none());
        let lake = run.opening(Lake::create(&run.lake))?;
        let sink = Sink::open_all(&lake, run)?;
        run.store_rules(&lake)?;
        let before = run.opening(Snapshot::load(&lake))?.position().clone();
        let event: PanickedEvent = match attempt(sink, logs, run, fail_on) {
            Ok((shard, fails)) => {
                let (counts, tally, gaps) = (shard.counts(), shard.tally(), gaps(&shard));
                // The violations can then have the state's memory.
                drop(shard);
                let found = runtime().block_on(save_violations(&lake, &before, run));
                let found =
                    found.context("the events are committed, but the lake's violations cannot be worked out")?;
                return Ok(Replayed { counts, tally, gaps, snapshot_objects, found, fails });
            }
            Err(error) => error.downcast()?,
        };
        Sink::open_all(&lake, run)?.reject(&event)?;
        ensure!(!has_pipe, "a pipe cannot be read twice: run this command again, and it will skip that event");
    }
}

fn gaps(shard: &Shard) -> Vec<(String, [DateTime<Utc>; 2])> {
    let mut gaps = Vec::new();
    for cluster in shard.clusters().filter(|cluster| cluster.events > 0) {
        gaps.extend(cluster.spans.windows(2).map(|pair| (cluster.name.to_owned(), [pair[0].1, pair[1].0].map(moment))));
    }
    gaps.sort_by_key(|(_, [start, end])| *start - *end);
    gaps
}

/// Saves a checkpoint, and sums up the commits after `before`.
async fn save_violations(lake: &Lake, before: &Position, run: &Run) -> Result<Summary, podtrail_violations::Error> {
    Snapshot::read(lake, async |snapshot| {
        let violations = Violations::load(snapshot).await?;
        let summary = violations.view(&run.settings, Utc::now()).summary(before).await?;
        violations.save().await.map(|()| summary)
    })
    .await
}

/// Reads the logs from their start. What the lake already has of them is skipped. Also tells whether they fail `fail_on`.
fn attempt(
    mut sink: Sink,
    mut logs: Option<Logs>,
    run: &Run,
    fail_on: Option<Severity>,
) -> anyhow::Result<(Shard, bool)> {
    let mut gate = fail_on.map(|least| Gate::new(least, run, &mut sink.shard, logs.is_some()));
    let own = gate.as_mut().and_then(|gate| gate.own.as_mut());
    match &mut logs {
        Some(logs) => feed(logs, run, &mut sink, own)?,
        None => {
            let (cluster, now) = (snapshot_cluster(run, &sink.shard)?, Utc::now().timestamp_micros());
            [&mut sink.shard].into_iter().chain(own).for_each(|shard| shard.apply_snapshots(cluster.as_deref(), now));
        }
    }
    sink.shard.release_clusters(|_| true);
    sink.commit_or_fail()?;

    let (counts, shard) = (sink.shard.counts(), sink.shard);
    if let Some(first) = logs.as_ref().and_then(|logs| logs.all.first()) {
        ensure!(counts.events > 0, "found no audit event in {}", first.found.name);
    }
    warn_of_skipped(&counts);
    warn_of_clusters(run, &shard, logs.is_some());
    let fails = gate.map_or(Ok(false), |gate| gate.fails(&shard, run))?;
    Ok((shard, fails))
}

/// Gives the shard each log's entries as it asks for them. The gate's `own` shard gets them too.
fn feed(logs: &mut Logs, run: &Run, sink: &mut Sink, mut own: Option<&mut Shard>) -> anyhow::Result<()> {
    for log in &logs.all {
        let cluster = run.cluster(log.found.cluster.clone());
        let source = Source { name: log.found.name.clone(), cluster, start: log.start, is_file: true, bookmark: None };
        own.iter_mut().for_each(|own| _ = own.open(source.clone()));
        sink.source(source);
    }
    // It draws itself only on a terminal.
    let (bar, template) = match logs.size() {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear);
    let mut schedule = CommitSchedule::new();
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
            Some(entries) => sink.shard.order(source, None, entries),
            None => sink.shard.end(source),
        }
        // The other threads are kept busy with decoding.
        sink.apply(&Threads::default())?;
        schedule.commit_if_due(sink)?;
        bar.set_position(logs.bytes_read());
    }
    Ok(())
}

/// Decides when a replay commits before its end.
pub(crate) struct CommitSchedule {
    committed: Instant,
    /// The room for Parquet when it was last worked out, which takes counting the objects.
    room: usize,
}

impl CommitSchedule {
    pub(crate) fn new() -> Self {
        Self { committed: Instant::now(), room: LEAST_ROOM }
    }

    pub(crate) fn commit_if_due(&mut self, sink: &mut Sink) -> anyhow::Result<()> {
        let waiting = sink.waiting_bytes();
        if waiting > self.room {
            self.room = LEAST_ROOM + ROOM_PER_OBJECT * sink.shard.objects();
        }
        if waiting > self.room || sink.is_full() || self.committed.elapsed() >= COMMIT_INTERVAL {
            sink.commit_or_fail()?;
            *self = Self::new();
        }
        Ok(())
    }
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
    let read: Vec<_> = shard.clusters().filter(|cluster| cluster.events > 0 || !has_logs).collect();
    for (name, own) in run.settings.clusters.iter().filter(|_| has_logs && run.has_pipeline_file) {
        if read.iter().all(|cluster| cluster.name != name) {
            let unused = if own.snapshot.is_some() { "settings and its snapshot" } else { "settings" };
            let names = Vec::from_iter(read.iter().map(|it| it.name));
            warn!(
                "no event is of the pipeline file's cluster {name:?}, so its {unused} did nothing; the events are of {names:?}"
            );
        }
    }
    for cluster in &read {
        warn_of_unusable_snapshot(cluster);
        if cluster.has_other_rules {
            warn!(
                "the live objects of the cluster {:?} were last judged by other rules than this replay's: `podtrail recheck` judges them by these",
                cluster.name
            );
        }
    }
}
