//! A backtest's result, as a page for the teams concerned.

use std::collections::{BTreeMap, HashSet};

use askama::Template;
use chrono::{DateTime, Utc};
use podtrail_checks::Severity;

use super::charts::Ranking;
use super::table::Place::{Cell, Detail, Hidden, Minor};
use super::table::{Column, Kind, Table, link, place_columns};
use super::tables::{certainty, fix, name, time};
use super::text::{LONGEST, clip, counted, minute, number};
use crate::error::{Error, Result};

/// What some rules would have refused in a lake's past. Start from [`Backtest::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Backtest {
    /// The rules in a few words, such as "Pod Security restricted, 3 policies".
    pub rules: String,
    /// The part of the lake in a few words. Empty for all of it.
    pub scope: String,
    /// How many changes were judged.
    pub changes_judged: u64,
    /// How many of those at least one rule would have refused.
    pub changes_refused: u64,
    /// One for each workload and check.
    pub rows: Vec<BacktestRow>,
    /// Each policy that could not be judged, and why.
    pub unjudged: Vec<(String, String)>,
    /// The cluster and name of each namespace that could enforce the judged rules today without refusing anything.
    pub clear: Vec<(String, String)>,
}

/// What one check would have refused of one workload. Start from [`BacktestRow::default`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "those without a comment are columns of `findings`")]
pub struct BacktestRow {
    pub cluster: String,
    pub namespace: String,
    pub workload_kind: String,
    pub workload_name: String,
    pub workload_labels: BTreeMap<String, String>,
    pub namespace_labels: BTreeMap<String, String>,
    pub check_id: String,
    pub severity: Severity,
    /// Whether any of its findings is certain.
    pub certain: bool,
    /// That of its latest finding.
    pub message: String,
    /// How many changes it would have refused.
    pub changes: u64,
    /// Who made them.
    pub users: Vec<String>,
    /// When the latest was made.
    pub last: DateTime<Utc>,
    /// Whether what it would have refused still runs.
    pub running: bool,
}

impl Default for BacktestRow {
    fn default() -> Self {
        Self {
            cluster: String::new(),
            namespace: String::new(),
            workload_kind: String::new(),
            workload_name: String::new(),
            workload_labels: BTreeMap::new(),
            namespace_labels: BTreeMap::new(),
            check_id: String::new(),
            severity: Severity::Info,
            certain: false,
            message: String::new(),
            changes: 0,
            users: Vec::new(),
            last: DateTime::UNIX_EPOCH,
            running: false,
        }
    }
}

impl BacktestRow {
    fn team(&self, label: &str) -> &str {
        self.workload_labels.get(label).or(self.namespace_labels.get(label)).unwrap_or(&self.namespace)
    }
}

#[derive(Template)]
#[template(path = "backtest.html", whitespace = "minimize")]
struct Page<'a> {
    backtest: &'a Backtest,
    now: DateTime<Utc>,
    workloads: usize,
    running: usize,
    rankings: [(&'static str, Ranking); 2],
    table: Table,
}

impl Backtest {
    /// One HTML page that needs no network. `team_label` is as in [`super::Scope`], and `now` is when it was written.
    pub fn page(&self, team_label: &str, now: DateTime<Utc>) -> Result<String> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.running, row.severity, row.certain, row.changes, row.last)));
        let workloads = |running_only: bool| {
            let rows = self.rows.iter().filter(|row| row.running || !running_only);
            rows.map(|r| [&r.cluster, &r.namespace, &r.workload_kind, &r.workload_name]).collect::<HashSet<_>>().len()
        };
        let by_team = Ranking::of(rows.iter().map(|row| (row.team(team_label), row.severity, 1)));
        let by_rule = Ranking::of(rows.iter().map(|row| (&*row.check_id, row.severity, 1)));
        let page = Page {
            backtest: self,
            now,
            workloads: workloads(false),
            running: workloads(true),
            rankings: [("Teams", by_team), ("Rules", by_rule)],
            table: table(&rows, team_label),
        };
        page.render().map_err(Error::failed)
    }

    /// The namespaces that are clear, by cluster.
    fn clear_by_cluster(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.clear.iter().for_each(|(cluster, name)| clusters.entry(&**cluster).or_default().push(&**name));
        clusters
    }
}

fn table(rows: &[&BacktestRow], team_label: &str) -> Table {
    let all = || rows.iter().copied();
    let today = all().map(|row| if row.running { "still runs" } else { "gone or fixed" });
    let mut columns = vec![Column::new("workload", "Workload", Cell, all().map(|r| name(&r.workload_name))).searched()];
    columns.extend(place_columns([], all().map(|r| [&*r.cluster, &r.namespace, r.team(team_label)])));
    columns.extend([
        Column::new("check", "Rule", Cell, all().map(|r| &r.check_id)).kind(Kind::Long).chosen().searched(),
        Column::severity(all().map(|r| r.severity)),
        certainty(all().map(|r| r.certain)),
        Column::among(["still runs", "gone or fixed"], "today", "Today", Cell, today).chosen(),
        Column::new("message", "Why", Detail, all().map(|r| clip(&r.message, LONGEST))).searched(),
        Column::new("kind", "Kind", Detail, all().map(|r| &r.workload_kind)),
        fix(all().map(|r| &*r.check_id)),
        Column::new("changes", "Changes", Minor, all().map(|r| r.changes)).kind(Kind::Number),
        time("last", "Latest", Minor, all().map(|r| r.last)),
        Column::new("users", "Made by", Minor, all().map(|r| clip(&r.users.join(", "), LONGEST))).searched(),
        Column::new("id", "", Hidden, 0..rows.len()),
    ]);
    Table::new("violations", "violation", rows.len() as u64, columns)
}
