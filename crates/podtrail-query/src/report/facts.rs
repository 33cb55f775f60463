//! What the report says, as read from the lake.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use podtrail_checks::Severity;
use serde::{Deserialize, Deserializer};

use super::Scope;
use super::text::Text;
use crate::NamedQuery;
use crate::error::Result;
use crate::session::Engine;

pub(super) struct Facts {
    pub(super) clusters: BTreeSet<Text>,
    /// From the first thing that is known to the last.
    pub(super) period: Option<(DateTime<Utc>, DateTime<Utc>)>,
    pub(super) violations: Vec<Violation>,
    pub(super) refusals: Vec<Refusals>,
    pub(super) outages: Vec<Outage>,
    pub(super) incidents: Vec<Incidents>,
    /// The longest first.
    pub(super) coverage: Vec<Span>,
    pub(super) evidence: Evidence,
    pub(super) rejects: Vec<Rejects>,
}

#[derive(Deserialize)]
pub(super) struct Violation {
    pub(super) violation_id: Text,
    #[serde(deserialize_with = "severity")]
    pub(super) severity: Severity,
    certainty: Text,
    pub(super) check_id: Text,
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) team: Text,
    pub(super) workload_kind: Text,
    pub(super) workload_name: Text,
    pub(super) container: Text,
    pub(super) field: Text,
    pub(super) value: Text,
    pub(super) message: Text,
    pub(super) introduced_by: Text,
    pub(super) pods: u64,
    pub(super) first_seen: DateTime<Utc>,
    pub(super) last_seen: DateTime<Utc>,
    pub(super) resolved_at: Option<DateTime<Utc>>,
    pub(super) resolution: Text,
    pub(super) exception_id: Option<String>,
}

impl Violation {
    /// `open`, `excepted` or `resolved`.
    pub(super) fn status(&self) -> &'static str {
        match (self.resolved_at, &self.exception_id) {
            (Some(_), _) => "resolved",
            (None, Some(_)) => "excepted",
            (None, None) => "open",
        }
    }

    pub(super) fn is_certain(&self) -> bool {
        &*self.certainty != "possible"
    }

    pub(super) fn workload(&self) -> [&str; 4] {
        [&self.cluster, &self.namespace, &self.workload_kind, &self.workload_name]
    }
}

/// Requests that were refused alike.
#[derive(Deserialize)]
pub(super) struct Refusals {
    pub(super) audit_id: Text,
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) team: Text,
    pub(super) workload_kind: Text,
    pub(super) workload_name: Text,
    pub(super) kind: Text,
    pub(super) verb: Text,
    pub(super) user: Text,
    pub(super) refused_by: Text,
    pub(super) refuser: Text,
    pub(super) reason: Text,
    pub(super) status_code: Option<i32>,
    pub(super) dry_run: bool,
    pub(super) requests: u64,
    pub(super) first: DateTime<Utc>,
    pub(super) latest: DateTime<Utc>,
    /// The requests of all rows, listed or not.
    pub(super) total: u64,
}

/// A workload whose controller is still being refused.
#[derive(Deserialize)]
pub(super) struct Outage {
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) workload_kind: Text,
    pub(super) workload_name: Text,
    pub(super) reason: Text,
    pub(super) requests: u64,
    pub(super) first: DateTime<Utc>,
    pub(super) latest: DateTime<Utc>,
}

/// Incidents that are alike.
#[derive(Deserialize)]
pub(super) struct Incidents {
    pub(super) finding_id: Text,
    #[serde(deserialize_with = "severity")]
    pub(super) severity: Severity,
    pub(super) certainty: Text,
    pub(super) check_id: Text,
    pub(super) outcome: Text,
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) team: Text,
    pub(super) kind: Text,
    pub(super) name: Text,
    pub(super) author: Text,
    pub(super) message: Text,
    pub(super) incidents: u64,
    pub(super) first: DateTime<Utc>,
    pub(super) latest: DateTime<Utc>,
    /// The incidents of all rows, listed or not.
    pub(super) total: u64,
}

/// A row of `coverage`.
#[derive(Deserialize)]
pub(super) struct Span {
    pub(super) cluster: Text,
    pub(super) is_gap: bool,
    pub(super) start: DateTime<Utc>,
    pub(super) end: DateTime<Utc>,
}

#[derive(Deserialize)]
pub(super) struct Evidence {
    pub(super) bodiless: u64,
    pub(super) nameless: u64,
    pub(super) rebuilt: u64,
    pub(super) observed: u64,
    pub(super) unversioned: u64,
    /// Those with a revision.
    days: i64,
    pub(super) resolved: u64,
}

#[derive(Deserialize)]
pub(super) struct Rejects {
    pub(super) source: Text,
    pub(super) reason: Text,
    pub(super) records: u64,
    /// From all sources.
    pub(super) total: u64,
}

#[derive(Deserialize)]
struct Cluster {
    name: Text,
    first: Option<DateTime<Utc>>,
    last: Option<DateTime<Utc>>,
}

/// One that a later release added counts as the least.
fn severity<'de, D: Deserializer<'de>>(input: D) -> Result<Severity, D::Error> {
    Ok(Text::deserialize(input)?.parse().unwrap_or(Severity::Info))
}

impl Facts {
    /// `scope` must have been defined in `engine`.
    pub(super) async fn gather(engine: &Engine, scope: &Scope) -> Result<Self> {
        let with_rows: Vec<Cluster> = engine.select(include_str!("../../sql/report/clusters.sql")).await?;
        let mut clusters: BTreeSet<_> = with_rows.iter().map(|cluster| cluster.name.clone()).collect();
        let mut coverage: Vec<Span> = engine.select("SELECT *, kind = 'gap' AS is_gap FROM scoped_coverage").await?;
        coverage.retain(|span| scope.has_whole_clusters() || clusters.contains(&span.cluster));
        coverage.sort_by_key(|span| (span.start - span.end, span.start, span.cluster.clone()));
        clusters.extend(coverage.iter().map(|span| span.cluster.clone()));

        let of_rows = with_rows.iter().flat_map(|cluster| [cluster.first, cluster.last]).flatten();
        let times = of_rows.chain(coverage.iter().flat_map(|span| [span.start, span.end]));
        engine.define("refused_controllers", NamedQuery::find("refused-controllers")?.sql).await?;
        Ok(Self {
            clusters,
            period: times.clone().min().map(|first| first.max(scope.since.unwrap_or(first))).zip(times.max()),
            violations: engine.select(include_str!("../../sql/report/violations.sql")).await?,
            refusals: engine.select(include_str!("../../sql/report/refusals.sql")).await?,
            outages: engine.select(include_str!("../../sql/report/outages.sql")).await?,
            incidents: engine.select(include_str!("../../sql/report/incidents.sql")).await?,
            evidence: engine.select_one(include_str!("../../sql/report/evidence.sql")).await?,
            rejects: engine.select(include_str!("../../sql/report/rejects.sql")).await?,
            coverage,
        })
    }

    pub(super) fn gaps(&self) -> Vec<&Span> {
        self.coverage.iter().filter(|span| span.is_gap).collect()
    }

    /// The days of the period without a revision, which is all that a lake without `spans` can say of gaps.
    pub(super) fn silent_days(&self) -> i64 {
        let period = self.period.filter(|_| self.coverage.is_empty());
        period.map_or(0, |(first, last)| (last.date_naive() - first.date_naive()).num_days() + 1 - self.evidence.days)
    }
}
