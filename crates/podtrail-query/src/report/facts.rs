//! What the report says, as read from the lake.

use std::fmt;

use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, col, lit};
use serde::Deserialize;

use super::{Scope, clip};
use crate::error::{Error, Result};
use crate::session::{Engine, Session};

/// The most bars that the plot over time may have, and the lengths in seconds that a bar may stand for.
const BARS: i64 = 100;
const BAR_LENGTHS: [(i64, &str); 9] = [
    (1, "second"),
    (10, "10 seconds"),
    (60, "minute"),
    (600, "10 minutes"),
    (3600, "hour"),
    (6 * 3600, "6 hours"),
    (86_400, "day"),
    (7 * 86_400, "week"),
    (365 * 86_400, "year"),
];

/// Text from a log, which is shown cut to a length that cannot swell the page.
#[derive(Deserialize)]
pub(super) struct Text(Option<String>);

impl Text {
    pub(super) fn is_known(&self) -> bool {
        self.0.is_some()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&clip(self.0.as_deref().unwrap_or_default(), 600))
    }
}

pub(super) struct Facts {
    pub(super) totals: Totals,
    pub(super) coverage: Coverage,
    /// The worst few violations of each of the worst few checks.
    pub(super) first: Vec<Violation>,
    pub(super) violations: Vec<Violation>,
    pub(super) incidents: Vec<Incident>,
    pub(super) rejects: Vec<Rejects>,
    pub(super) timeline: Timeline,
    pub(super) by_check: Vec<Share>,
    pub(super) by_namespace: Vec<Share>,
}

#[derive(Deserialize)]
pub(super) struct Totals {
    pub(super) violations: u64,
    pub(super) open: u64,
    pub(super) urgent: u64,
    pub(super) workloads: u64,
    pub(super) resolved: u64,
    pub(super) excepted: u64,
    pub(super) possible: u64,
    pub(super) anonymous: u64,
}

/// How much the log showed.
#[derive(Deserialize)]
pub(super) struct Coverage {
    pub(super) findings: u64,
    pub(super) incidents: u64,
    pub(super) grave_incidents: u64,
    pub(super) clusters: u64,
    pub(super) first: Option<DateTime<Utc>>,
    pub(super) last: Option<DateTime<Utc>>,
    pub(super) days: i64,
    pub(super) bodiless: u64,
    pub(super) nameless: u64,
    pub(super) rebuilt: u64,
    pub(super) observed: u64,
    pub(super) unversioned: u64,
}

impl Coverage {
    /// The days between the first row and the last that have none.
    pub(super) fn silent_days(&self) -> i64 {
        let span = self.first.zip(self.last).map(|(first, last)| (last.date_naive() - first.date_naive()).num_days());
        span.map_or(0, |span| span + 1 - self.days)
    }
}

#[derive(Deserialize)]
pub(super) struct Violation {
    /// `open`, `excepted` or `resolved`.
    pub(super) state: String,
    pub(super) severity: String,
    pub(super) rank: Option<u8>,
    pub(super) certainty: String,
    pub(super) check_id: String,
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) workload_kind: Text,
    pub(super) workload_name: Text,
    pub(super) field: Text,
    pub(super) value: Text,
    pub(super) message: Text,
    pub(super) introduced_by: Text,
    pub(super) pods: u64,
    pub(super) first_seen: DateTime<Utc>,
    pub(super) last_seen: DateTime<Utc>,
    pub(super) resolved_at: Option<DateTime<Utc>>,
    pub(super) disproved: bool,
    pub(super) exception_id: Option<String>,
    /// The violations of this check in this state.
    pub(super) alike: u64,
}

#[derive(Deserialize)]
pub(super) struct Incident {
    pub(super) severity: String,
    pub(super) check_id: String,
    pub(super) outcome: String,
    pub(super) cluster: Text,
    pub(super) namespace: Text,
    pub(super) author: Text,
    pub(super) message: Text,
    pub(super) findings: u64,
    pub(super) latest: DateTime<Utc>,
}

#[derive(Deserialize)]
pub(super) struct Rejects {
    pub(super) source: Text,
    pub(super) reason: Text,
    pub(super) records: u64,
    /// From all sources.
    pub(super) total: u64,
}

/// One severity's part of a bar.
#[derive(Deserialize)]
pub(super) struct Share<Bar = String> {
    pub(super) bar: Bar,
    pub(super) rank: usize,
    pub(super) count: u64,
}

pub(super) struct Timeline {
    pub(super) seconds: i64,
    pub(super) unit: &'static str,
    /// Bars are numbered from 1970.
    pub(super) shares: Vec<Share<i64>>,
}

impl Facts {
    pub(super) async fn gather(session: &Session, scope: &Scope) -> Result<Self> {
        let engine = &session.engine;
        narrow(engine, scope).await?;
        engine.define("listed", include_str!("../../sql/report/listed.sql")).await?;
        let coverage = engine.select_one(include_str!("../../sql/report/coverage.sql")).await?;
        Ok(Self {
            totals: engine.select_one(include_str!("../../sql/report/totals.sql")).await?,
            first: engine.select(include_str!("../../sql/report/first.sql")).await?,
            violations: engine.select(include_str!("../../sql/report/violations.sql")).await?,
            incidents: engine.select(include_str!("../../sql/report/incidents.sql")).await?,
            rejects: engine.select(include_str!("../../sql/report/rejects.sql")).await?,
            timeline: timeline(engine, &coverage).await?,
            by_check: open_by(engine, "check_id").await?,
            by_namespace: open_by(engine, "namespace").await?,
            coverage,
        })
    }

    pub(super) fn worst_checks(&self) -> impl Iterator<Item = &[Violation]> {
        self.first.chunk_by(|a, b| a.check_id == b.check_id)
    }

    pub(super) fn incidents_shown(&self) -> u64 {
        self.incidents.iter().map(|incident| incident.findings).sum()
    }
}

/// Defines `scoped_TABLE` for each table.
async fn narrow(engine: &Engine, scope: &Scope) -> Result<()> {
    let mut place = Vec::new();
    for (column, wanted) in [("cluster", &scope.cluster), ("namespace", &scope.namespace)] {
        let Some(wanted) = wanted else { continue };
        let sql = format!("SELECT {column} AS name FROM revisions UNION SELECT {column} FROM findings");
        let known = engine.names(&sql).await?;
        if !known.contains(wanted) {
            return Err(Error::absent(column, wanted, known));
        }
        place.push(col(column).eq(lit(wanted)));
    }
    let since =
        scope.since.map(|time| ScalarValue::TimestampMicrosecond(Some(time.timestamp_micros()), Some("UTC".into())));
    let recent = since.clone().map(|since| col("time").gt_eq(lit(since)));
    let unfinished = since.map(|since| col("resolved_at").is_null().or(col("resolved_at").gt_eq(lit(since))));
    let and = |filters: &[Expr], period: &Option<Expr>| filters.iter().chain(period).cloned().collect();
    engine.narrow("scoped_findings", "findings", and(&place, &recent)).await?;
    engine.narrow("scoped_revisions", "revisions", and(&place, &recent)).await?;
    engine.narrow("scoped_violations", "violations", and(&place, &unfinished)).await?;
    // A record that could not be read may have been about any namespace.
    let cluster = &place[..usize::from(scope.cluster.is_some())];
    engine.narrow("scoped_rejects", "rejects", and(cluster, &recent)).await
}

async fn timeline(engine: &Engine, coverage: &Coverage) -> Result<Timeline> {
    let span = coverage.first.zip(coverage.last).map_or(0, |(first, last)| (last - first).num_seconds());
    let [.., longest] = BAR_LENGTHS;
    let (seconds, unit) = BAR_LENGTHS.into_iter().find(|(seconds, _)| span / seconds < BARS).unwrap_or(longest);
    let sql = format!(
        "SELECT bar, coalesce(severity_rank(severity), 0) AS rank, count FROM (
           SELECT to_unixtime(time) / {seconds} AS bar, severity, count(*) AS count FROM scoped_findings GROUP BY 1, 2
         ) ORDER BY bar, rank DESC"
    );
    Ok(Timeline { seconds, unit, shares: engine.select(&sql).await? })
}

/// The ten values of a column with the most open violations, most first.
async fn open_by(engine: &Engine, column: &str) -> Result<Vec<Share>> {
    let sql = format!(
        "SELECT bar, rank, count FROM (
           SELECT *, dense_rank() OVER (ORDER BY total DESC, bar) AS place FROM (
             SELECT *, sum(count) OVER (PARTITION BY bar) AS total FROM (
               SELECT coalesce({column}, '') AS bar, coalesce(severity_rank(severity), 0) AS rank, count(*) AS count
               FROM scoped_violations WHERE status = 'open' AND exception_id IS NULL GROUP BY 1, 2
             )
           )
         ) WHERE place <= 10 ORDER BY place, rank DESC"
    );
    engine.select(&sql).await
}
