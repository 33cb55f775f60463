//! `podtrail stream`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use podtrail_ingest::runtime;
use podtrail_ingest::stream::{self, Options};

use crate::pipeline::kafka::{ShardBy, TopicArgs};
use crate::pipeline::{Pipeline, RunArgs, Span};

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
    /// How the copies of the stream divide the partitions [default: topic]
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
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let (connection, run) = (args.topic.resolve(&pipeline)?, args.run.resolve(&pipeline)?);
    let Pipeline { stream: section, mut decoding, alerts, .. } = pipeline;
    decoding.threads = args.threads.or(decoding.threads);
    let commit_interval = args.commit_interval.or(section.commit_interval);
    let options = Options {
        connection,
        group: args.group.or(section.group).unwrap_or_else(|| "podtrail".into()),
        decoding,
        shard_by_partition: args.shard_by.or(section.shard_by) == Some(ShardBy::Partition),
        commit_interval: commit_interval.map_or(Duration::from_secs(60), |span| span.0),
        until_caught_up: args.until_caught_up,
        cluster_from_key: args.cluster_from_key || section.cluster_from_key,
        skip_expired: args.skip_expired || section.skip_expired,
        alerted_actions: alerts.into_iter().map(|route| (route.actions, route.matcher)).collect(),
        metrics_listen: args.metrics_listen.or(section.metrics_listen),
    };
    stream::run(run, options, stop_on_signal)
}

/// A flag that SIGTERM or SIGINT sets, which also starts the [`DEADLINE`].
fn stop_on_signal() -> anyhow::Result<Arc<AtomicBool>> {
    let _inside = runtime().enter();
    let signal = podtrail_http::terminated()?;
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
