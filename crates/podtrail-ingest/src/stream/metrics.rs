//! What `/metrics` shows of a consumer. The only text from events in a label is a cluster's name.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use podtrail_audit::SECOND;
use podtrail_checks::{CHECKS, Severity};
use podtrail_core::Counts;
use podtrail_http::{Gauges, register};
use podtrail_lake::Outcome;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::consumer::Consumer;
use crate::warnings::warn_of_skipped;

type Count = fn(&Counts) -> u64;

const COUNTS: [(&str, &str, Count); 8] = [
    ("events", "Audit events read, used or not", |counts| counts.events),
    ("rejects", "Records that could not be read", |counts| counts.rejected),
    ("late_events", "Events applied after later ones of their cluster", |counts| counts.late),
    ("duplicate_events", "Events dropped as repeats", |counts| counts.duplicates),
    ("covered_events", "Events skipped because a lake of format 1 covers their time", |counts| counts.covered),
    ("events_before_retention", "Events skipped because retention has dropped their day", |counts| {
        counts.before_retention
    }),
    ("truncated_events", "Needed events whose bodies had been removed", |counts| counts.truncated),
    ("foreign_records", "Records known not to be audit events", |counts| counts.foreign),
];

/// How much of one consumer's work the counters already have.
#[derive(Default)]
pub(super) struct Counted {
    counts: Counts,
    findings: BTreeMap<(&'static str, Severity), u64>,
    expired: u64,
}

pub(super) struct Metrics {
    /// In the order of [`COUNTS`].
    counts: [Counter; COUNTS.len()],
    findings: Family<[(&'static str, &'static str); 2], Counter>,
    /// The sum of `findings`, for the last message.
    all_findings: Counter,
    expired: Counter,
    commits: Family<[(&'static str, &'static str); 1], Counter>,
    commit_age: Age,
    lag: Gauges<1>,
    /// In seconds since 1970.
    last_events: Gauges<1>,
    shards: Gauge,
    objects: Gauge,
    held: Gauge,
}

impl Metrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            counts: COUNTS.map(|(name, help, _)| register(registry, name, help)),
            findings: register(registry, "findings", "Findings, by check and severity"),
            all_findings: Counter::default(),
            expired: register(registry, "expired_messages", "Offsets that Kafka deleted before they were read"),
            commits: register(registry, "commits", "Commits to the lake, by outcome"),
            commit_age: register(registry, "commit_age_seconds", "Time since every shard here was last committed"),
            lag: register(registry, "lag_messages", "Messages not yet read, by partition"),
            last_events: register(
                registry,
                "cluster_last_event_timestamp_seconds",
                "Time of each cluster's last event",
            ),
            shards: register(registry, "shards", "Shards placed on this member"),
            objects: register(registry, "state_objects", "Kubernetes objects in state"),
            held: register(registry, "held_events", "Events held back for ordering"),
        };
        // A series that starts at zero shows its first increase.
        for check in CHECKS {
            metrics.findings.get_or_create(&[("check", check.id), ("severity", check.severity.into())]).inc_by(0);
        }
        for outcome in ["committed", "lost", "failed"] {
            metrics.commits.get_or_create(&[("outcome", outcome)]).inc_by(0);
        }
        metrics
    }

    /// Adds what the consumer has done since it was last counted.
    pub(super) fn count(&self, consumer: &Consumer<'_>, counted: &mut Counted) {
        let before = std::mem::replace(&mut counted.counts, consumer.shard().counts());
        for ((_, _, count), counter) in COUNTS.iter().zip(&self.counts) {
            counter.inc_by(count(&counted.counts) - count(&before));
        }
        for (&(check, severity), &now) in &consumer.shard().tally().findings {
            let new = now - counted.findings.insert((check, severity), now).unwrap_or(0);
            self.findings.get_or_create(&[("check", check), ("severity", severity.into())]).inc_by(new);
            self.all_findings.inc_by(new);
        }
        self.expired.inc_by(consumer.expired - std::mem::replace(&mut counted.expired, consumer.expired));
    }

    /// Counts an event that was rejected outside any consumer.
    pub(super) fn count_reject(&self) {
        let [_, rejects, ..] = &self.counts;
        rejects.inc();
    }

    /// `None` is a commit that failed.
    pub(super) fn count_commit(&self, outcome: Option<&Outcome>) {
        let outcome = match outcome {
            Some(Outcome::Committed) => "committed",
            Some(Outcome::Lost) => "lost",
            Some(Outcome::Unchanged) => return,
            None => "failed",
        };
        self.commits.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// `saved` is when the shard that has gone longest without a commit had its last.
    pub(super) fn gauge(&self, shards: usize, saved: Option<Instant>, open: &[&Consumer<'_>], ranges: &[Range<u64>]) {
        self.shards.set(shards as i64);
        self.objects.set(open.iter().map(|consumer| consumer.shard().objects() as i64).sum());
        self.held.set(open.iter().map(|consumer| consumer.shard().held() as i64).sum());
        let lag = open.iter().flat_map(|consumer| consumer.lag(ranges));
        self.lag.set(lag.map(|(partition, messages)| ([("partition", partition.to_string())], messages as i64)));
        let clusters = open.iter().flat_map(|consumer| consumer.shard().clusters());
        self.last_events.set(clusters.filter_map(|it| Some(([("cluster", it.name.to_owned())], it.latest? / SECOND))));
        if let Ok(mut since) = self.commit_age.0.lock() {
            *since = saved;
        }
    }

    pub(super) fn log_totals(&self) {
        let [events, rejected, late, duplicates, covered, before_retention, ..] =
            self.counts.each_ref().map(Counter::get);
        tracing::info!(events, findings = self.all_findings.get(), rejected, late, duplicates, covered, "stopped");
        warn_of_skipped(&Counts { rejected, covered, before_retention, ..Counts::default() });
    }
}

/// The time since an instant, taken when it is scraped, so that it grows even while the worker is stuck.
#[derive(Clone, Debug, Default)]
struct Age(Arc<Mutex<Option<Instant>>>);

impl EncodeMetric for Age {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> std::fmt::Result {
        let since = self.0.lock().ok().and_then(|since| *since);
        encoder.encode_gauge(&since.map_or(0.0, |since| since.elapsed().as_secs_f64()))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}
