//! Reads a Kafka topic into a lake until it is told to stop.

mod alerting;
mod bookmarks;
mod checkpoints;
mod consumer;
mod decode;
mod identity;
mod lake_watch;
mod metrics;
mod partition;
mod plan;
mod waits;
mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::channel;

use podtrail_http::Status;
use podtrail_lake::Lake;
use prometheus_client::registry::Registry;

use crate::run::Run;
use crate::runtime::runtime;
use crate::threads::Threads;
use lake_watch::LakeWatch;
use metrics::Metrics;
pub use plan::Options;
use plan::Plan;
use worker::Worker;

/// Works until it is told to stop, or until it has caught up if that was asked for. Then it commits what it has.
///
/// Outages are waited out once the stream runs, so a mistake in naming the topic or the lake has to show at its start.
/// When both have been found, `started` gives the flag that stops it.
pub fn run(run: Run, options: Options, started: fn() -> anyhow::Result<Arc<AtomicBool>>) -> anyhow::Result<()> {
    let mut registry = Registry::with_prefix("podtrail");
    let metrics = Metrics::new(&mut registry);
    let status = Status::new(registry);
    if let Some(address) = options.metrics_listen {
        runtime().block_on(async { status.serve(address) })?;
    }
    let partitions = options.connection.partitions()?;
    let lake = run.opening(Lake::create(&run.lake))?;
    run.store_rules(&lake)?;
    options.connection.warn_if_compacted();
    let threads = Threads::up_to(options.decoding.threads)?;
    let watch = LakeWatch::start(&lake, run)?;
    let (stop, (committed, commits)) = (started()?, channel());
    std::thread::scope(|scope| {
        // The plan is dropped with this closure, which lets the last checkpoint be saved.
        let plan = Plan { options, lake: lake.clone(), threads, committed };
        scope.spawn(move || checkpoints::save_checkpoints(&lake, &commits));
        Worker::start(&plan, watch, partitions, &metrics, &status)?.run(&stop)
    })?;
    metrics.log_totals();
    Ok(())
}
