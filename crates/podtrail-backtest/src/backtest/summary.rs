//! Gathers findings by workload and by namespace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use podtrail_checks::Finding;

use super::judge::Judge;
use super::outcome::{Changes, CheckResult, Counts, Doubt, Namespace, NewDefault, QuotaUse, Status, Verdict, Workload};
use super::revision::{Place, Revision};

/// A finding, and the person who brought it about. The name is empty if the log does not show one.
pub(super) type Attributed = (Arc<Finding>, String);

#[derive(Default)]
pub(super) struct Summary {
    pub(super) changes: Counts,
    /// How many changes had no body to judge.
    pub(super) bodiless: u64,
    pub(super) namespaces: BTreeMap<Place, NamespaceSummary>,
}

#[derive(Default)]
pub(super) struct NamespaceSummary {
    /// Whether something that is in it today has no body to judge.
    pub(super) lacks_bodies: bool,
    pub(super) quotas: Vec<QuotaUse>,
    /// By kind and name.
    workloads: BTreeMap<(String, String), WorkloadSummary>,
}

#[derive(Default)]
struct WorkloadSummary {
    team: String,
    refused: Option<Changes>,
    checks: BTreeMap<&'static str, CheckResult>,
    new_defaults: BTreeSet<NewDefault>,
    /// The checks that refused a request for a reason that no change to the workload removes.
    incidents: BTreeSet<&'static str>,
    /// Whether it or one of its pods is still there.
    is_present: bool,
}

impl Summary {
    /// Counts a request of the period.
    pub(super) fn add_change(&mut self, revision: &Revision, findings: &[Attributed]) {
        let certain = findings.iter().any(|(finding, _)| finding.certain);
        self.changes.judged += 1;
        self.changes.refused += u64::from(certain);
        self.changes.possibly_refused += u64::from(!certain && !findings.is_empty());
        if !findings.is_empty() {
            self.workload(revision).add(revision.time, findings, true);
        }
    }

    /// Notes an object that is still there. Call it after the last change.
    pub(super) fn add_present(&mut self, revision: &Revision, findings: &[Attributed], new_defaults: Vec<NewDefault>) {
        if !findings.is_empty() || !new_defaults.is_empty() {
            let workload = self.workload(revision);
            workload.add(revision.time, findings, false);
            workload.new_defaults.extend(new_defaults);
        }
        let namespace = self.namespaces.get_mut(&revision.place);
        if let Some(workload) = namespace.and_then(|namespace| namespace.workloads.get_mut(&revision.workload)) {
            workload.is_present = true;
        }
    }

    fn workload(&mut self, revision: &Revision) -> &mut WorkloadSummary {
        let namespace = self.namespaces.entry(revision.place.clone()).or_default();
        let workload = namespace.workloads.entry(revision.workload.clone()).or_default();
        workload.team.clone_from(&revision.team);
        workload
    }
}

impl NamespaceSummary {
    /// `doubt` says why it cannot be cleared, if it is not blocked.
    pub(super) fn finish(self, judge: Judge<'_>, place: Place, doubt: Option<Doubt>) -> Namespace {
        let blocking = self.workloads.values().flat_map(|workload| {
            workload.checks.iter().filter(|(id, check)| check.fails_today || workload.incidents.contains(*id))
        });
        let blocking: Vec<_> = blocking.map(|(_, check)| &check.refused.authors).collect();
        let verdict = match doubt {
            _ if judge.namespaces.get(&place).is_deleted() => Verdict::Deleted,
            _ if !blocking.is_empty() => Verdict::Blocked,
            Some(doubt) => Verdict::Unknown(doubt),
            None if self.workloads.values().any(|workload| !workload.checks.is_empty()) => Verdict::ClearNow,
            None => Verdict::Clear,
        };
        let people = blocking.into_iter().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect();
        let mut workloads: Vec<_> = self.workloads.into_iter().map(|(name, workload)| workload.finish(name)).collect();
        workloads.sort_by_key(|workload| (workload.status != Status::Fails, Reverse(workload.refused.count)));
        let (team, quotas) = (judge.reader.team(&place, None), self.quotas);
        Namespace { cluster: place.cluster, name: place.namespace, team, verdict, people, workloads, quotas }
    }
}

impl WorkloadSummary {
    fn add(&mut self, time: DateTime<Utc>, findings: &[Attributed], is_change: bool) {
        let none_yet = || Changes { first: time, last: time, ..Changes::default() };
        self.refused.get_or_insert_with(none_yet).add(time, findings.iter(), is_change);
        for id in findings.iter().map(|(finding, _)| finding.check).collect::<BTreeSet<_>>() {
            let own = || findings.iter().filter(|(finding, _)| finding.check == id);
            let Some((shown, _)) = own().min_by_key(|(finding, _)| !finding.certain) else { continue };
            let check = self.checks.entry(id).or_insert_with(|| CheckResult {
                id: id.to_owned(),
                severity: shown.severity,
                certain: false,
                message: String::new(),
                refused: none_yet(),
                fails_today: false,
            });
            check.refused.add(time, own(), is_change);
            check.message.clone_from(&shown.cause);
            check.certain |= shown.certain;
            check.fails_today |= !is_change;
            self.incidents.extend(Some(id).filter(|_| is_change && own().any(|(finding, _)| finding.is_incident())));
        }
    }

    fn finish(self, (kind, name): (String, String)) -> Workload {
        let status = match self.is_present {
            _ if self.checks.values().any(|check| check.fails_today) => Status::Fails,
            true if self.checks.is_empty() || !self.incidents.is_empty() => Status::Runs,
            true => Status::Fixed,
            false => Status::Gone,
        };
        Workload {
            kind,
            name,
            team: self.team,
            status,
            refused: self.refused.unwrap_or_default(),
            checks: self.checks.into_values().collect(),
            new_defaults: self.new_defaults.into_iter().collect(),
        }
    }
}

impl Changes {
    /// An object that only exists gives its authors, and gives its time only if no change was refused.
    fn add<'a>(&mut self, time: DateTime<Utc>, findings: impl Iterator<Item = &'a Attributed>, is_change: bool) {
        if is_change || self.count == 0 {
            (self.first, self.last) = (self.first.min(time), self.last.max(time));
        }
        self.count += u64::from(is_change);
        self.authors.extend(findings.map(|(_, author)| author).filter(|author| !author.is_empty()).cloned());
    }
}
