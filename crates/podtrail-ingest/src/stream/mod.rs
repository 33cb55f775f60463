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

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, channel};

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

/// A stream that has found its topic and its lake.
pub struct Stream {
    plan: Plan,
    commits: Receiver<()>,
    watch: LakeWatch,
    partitions: usize,
    metrics: Metrics,
    status: Status,
}

impl Stream {
    /// Outages are waited out once the stream runs, so a mistake in naming the topic or the lake has to show here.
    pub fn connect(run: Run, options: Options) -> anyhow::Result<Self> {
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
        let (committed, commits) = channel();
        Ok(Self { plan: Plan { options, lake, threads, committed }, commits, watch, partitions, metrics, status })
    }

    /// Works until `stop` is set, or until it has caught up if that was asked for. Then it commits what it has.
    pub fn run(self, stop: &AtomicBool) -> anyhow::Result<()> {
        let Self { plan, commits, watch, partitions, metrics, status } = self;
        let lake = plan.lake.clone();
        std::thread::scope(|scope| {
            scope.spawn(move || checkpoints::save_checkpoints(&lake, &commits));
            // The plan is dropped with this closure, which lets the last checkpoint be saved.
            let plan = plan;
            Worker::start(&plan, watch, partitions, &metrics, &status).and_then(|worker| worker.run(stop))
        })?;
        metrics.log_totals();
        Ok(())
    }
}
