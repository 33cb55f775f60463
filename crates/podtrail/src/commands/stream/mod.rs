//! `podtrail stream`.

mod bookmarks;
mod consumer;
mod decoding;
mod metrics;
mod worker;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow};
use podtrail_kafka::{Connection, Status};
use podtrail_lake::Lake;
use prometheus_client::registry::Registry;

use crate::pipeline::kafka::{ShardBy, TopicArgs};
use crate::pipeline::{Pipeline, Run, RunArgs, Span};
use crate::sink::runtime;
use crate::threads::Threads;
use decoding::Decoding;
use metrics::Metrics;
use worker::Worker;

/// How long after the signal to stop the process is gone, whatever the store and the brokers do.
const DEADLINE: Duration = Duration::from_secs(9);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    topic: TopicArgs,
    /// The consumer group, whose members share the work [default: podtrail]
    #[arg(long)]
    group: Option<String>,
    #[command(flatten)]
    run: RunArgs,
    /// Which partitions share a state [default: topic]
    #[arg(long, value_name = "KIND")]
    shard_by: Option<ShardBy>,
    /// How often rows, state and offsets are committed [default: 60s]
    #[arg(long, value_name = "DURATION")]
    commit_interval: Option<Span>,
    /// Read every partition to its present end, commit and stop, without joining the group
    #[arg(long)]
    until_caught_up: bool,
    /// Take the cluster from the message's key, where `podtrail collect` has not named it
    #[arg(long)]
    cluster_from_key: bool,
    /// Go on past messages that Kafka deleted before they were read, and record the gap in `coverage`
    #[arg(long)]
    skip_expired: bool,
    /// The most threads that decode, and that apply different clusters [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, alias = "listen", value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
}

/// What the flags and the pipeline file come to.
struct Plan {
    connection: Connection,
    group: String,
    run: Run,
    lake: Lake,
    decoding: Decoding,
    threads: Threads,
    shard_by: ShardBy,
    commit_interval: Duration,
    until_caught_up: bool,
    cluster_from_key: bool,
    skip_expired: bool,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let section = &pipeline.stream;
    let (connection, run) = (args.topic.resolve(&pipeline)?, args.run.resolve(&pipeline)?);
    let mut registry = Registry::with_prefix("podtrail");
    let metrics = Metrics::new(&mut registry);
    let status = Status::new(registry);
    if let Some(address) = args.metrics_listen.or(section.metrics_listen) {
        runtime().block_on(async { status.serve(address) })?;
    }

    // Outages are waited out from here on, so a mistake in naming the topic or the lake has to show now.
    let partitions = connection.partitions()?;
    let lake =
        runtime().block_on(Lake::create(&run.lake)).with_context(|| format!("cannot open the lake {}", run.lake))?;
    connection.warn_if_compacted();

    let threads = Threads::up_to(args.threads.or(pipeline.decoding.threads))?;
    let plan = Plan {
        connection,
        group: args.group.or_else(|| section.group.clone()).unwrap_or_else(|| "podtrail".into()),
        decoding: Decoding { options: pipeline.decoding.options(&run.settings), threads: threads.clone() },
        threads,
        run,
        lake,
        shard_by: args.shard_by.or(section.shard_by).unwrap_or_default(),
        commit_interval: args
            .commit_interval
            .or(section.commit_interval)
            .map_or(Duration::from_secs(60), |span| span.0),
        until_caught_up: args.until_caught_up,
        cluster_from_key: args.cluster_from_key || section.cluster_from_key,
        skip_expired: args.skip_expired || section.skip_expired,
    };
    let stop = stop_on_signal()?;
    Worker::start(&plan, partitions, &metrics, &status)?.run(&stop)?;
    metrics.log_totals();
    Ok(())
}

/// A flag that SIGTERM or SIGINT sets, which also starts the [`DEADLINE`].
fn stop_on_signal() -> anyhow::Result<Arc<AtomicBool>> {
    let _inside = runtime().enter();
    let signal = podtrail_kafka::terminated()?;
    let stop = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&stop);
    runtime().spawn(async move {
        signal.await;
        flag.store(true, Ordering::Relaxed);
        tokio::time::sleep(DEADLINE).await;
        crate::logging::fatal(&anyhow!(
            "stopping without the last commit, which did not finish in time; the next start reads its events again"
        ));
        std::process::exit(2);
    });
    Ok(stop)
}
