//! What some commits found: their violations, and where the worst of them are.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arcstr::ArcStr;
use chrono::{DateTime, Utc};
use foldhash::HashMap;
use podtrail_checks::Severity;
use podtrail_core::Table;
use podtrail_lake::{Position, Snapshot};
use strum::VariantArray;

use crate::error::Result;
use crate::row::Row;
use crate::scan::each_row;
use crate::scope::Scope;
use crate::view::View;
use crate::violation::{Status, Violation};

/// How many namespaces and workloads are named.
const WORST: usize = 5;

/// A count for each severity, the worst first.
pub type BySeverity = [u64; Severity::VARIANTS.len()];

/// The violations, open or resolved, that had a finding in the time which some commits cover. Those that an exception
/// covers are left out.
#[derive(Clone, Debug)]
pub struct Summary {
    snapshot: Snapshot,
    after: Position,
    /// How many there are of each check and severity.
    pub checks: BTreeMap<(ArcStr, Severity), u64>,
    /// The namespaces with the worst of them, worst first.
    pub namespaces: Vec<Ranked>,
    /// The workloads with the worst of them, worst first.
    pub workloads: Vec<Ranked>,
}

/// A namespace or a workload, with its violations above `info` that no pod has disproved.
#[derive(Clone, Debug, Default)]
pub struct Ranked {
    /// Its cluster and namespace, and for a workload its kind and name.
    pub name: [ArcStr; 4],
    /// Its violations.
    pub violations: BySeverity,
    /// Who introduced the oldest of its worst violations, if the log shows that. An open one goes before any other.
    pub introduced_by: Option<ArcStr>,
    /// What makes that violation the one to name.
    named: Option<(bool, Severity, Reverse<DateTime<Utc>>, ArcStr)>,
    /// Its findings in those commits, once [`Summary::count_findings`] has read them.
    pub findings: BySeverity,
    /// The `origin_user` of the latest of those findings that has one.
    pub origin_user: Option<ArcStr>,
}

fn place(severity: Severity) -> usize {
    Severity::Critical as usize - severity as usize
}

impl Ranked {
    fn add(&mut self, violation: &Violation) {
        let Violation { severity, first_seen, violation_id, .. } = violation;
        self.violations[place(*severity)] += 1;
        let rank = Some((violation.is_open(), *severity, Reverse(*first_seen), violation_id.clone()));
        if rank > self.named {
            (self.named, self.introduced_by) = (rank, violation.introduced_by.clone());
        }
    }
}

impl View<'_> {
    /// Sums up the commits after `position`.
    pub async fn summary(self, position: &Position) -> Result<Summary> {
        let (snapshot, table) = (self.snapshot(), Table::Revisions);
        let mut periods = HashMap::<ArcStr, (DateTime<Utc>, DateTime<Utc>)>::default();
        let extend = |row: Row<'_>| match (periods.get_mut(row.text("cluster")), row.time("time")) {
            (Some((first, last)), time) => (*first, *last) = (time.min(*first), time.max(*last)),
            (None, time) => _ = periods.insert(row.text("cluster").into(), (time, time)),
        };
        each_row(snapshot, (table, snapshot.files_after(table.name(), position)), &["cluster", "time"], extend).await?;
        let since = periods.values().map(|(first, _)| *first).min().unwrap_or(DateTime::<Utc>::MAX_UTC);

        let (mut checks, mut ranked) = (BTreeMap::new(), HashMap::<_, Ranked>::default());
        let mut add = |it: Violation| {
            let is_found = |&(first, last): &(_, _)| it.last_seen >= first && it.first_seen <= last;
            if it.exception_id.is_some() || !periods.get(&it.cluster).is_some_and(is_found) {
                return;
            }
            *checks.entry((it.check_id.clone(), it.severity)).or_default() += 1;
            if it.severity > Severity::Info && !it.disproved {
                let named = |kind: &ArcStr, name: &ArcStr| [&it.cluster, &it.namespace, kind, name].map(ArcStr::clone);
                ranked.entry(named(&ArcStr::new(), &ArcStr::new())).or_default().add(&it);
                if !it.workload_name.is_empty() {
                    ranked.entry(named(&it.workload_kind, &it.workload_name)).or_default().add(&it);
                }
            }
        };
        self.each_in_state(&Scope::default(), Status::Open, |row| add(row.violation))?;
        self.each_resolved(&Scope::default(), Some(since), None, add).await?;

        let [mut namespaces, mut workloads] = [Vec::new(), Vec::new()];
        for (name, ranked) in ranked {
            let worst: &mut Vec<Ranked> = if name[3].is_empty() { &mut namespaces } else { &mut workloads };
            let place =
                worst.partition_point(|it| (Reverse(it.violations), &it.name) < (Reverse(ranked.violations), &name));
            worst.insert(place, Ranked { name, ..ranked });
            worst.truncate(WORST);
        }
        Ok(Summary { snapshot: snapshot.clone(), after: position.clone(), checks, namespaces, workloads })
    }
}

impl Summary {
    /// Reads the commits' findings, to count those of its namespaces and workloads.
    pub async fn count_findings(&mut self) -> Result<()> {
        const NAME: [&str; 4] = ["cluster", "namespace", "workload_kind", "workload_name"];
        let (snapshot, table) = (&self.snapshot, Table::Findings);
        let count = |row: Row<'_>| {
            let is_own = |ranked: &&mut Ranked| {
                ranked.name.iter().zip(NAME).all(|(it, column)| it.is_empty() || it == row.text(column))
            };
            for ranked in self.namespaces.iter_mut().chain(&mut self.workloads).filter(is_own) {
                let severity = row.cell("severity").severity();
                if severity > Severity::Info && row.text("exception_id").is_empty() {
                    ranked.findings[place(severity)] += 1;
                    ranked.origin_user = row.cell("origin_user").optional_text().or(ranked.origin_user.take());
                }
            }
        };
        let columns = [&NAME[..], &["severity", "exception_id", "origin_user"]].concat();
        each_row(snapshot, (table, snapshot.files_after(table.name(), &self.after)), &columns, count).await
    }
}
