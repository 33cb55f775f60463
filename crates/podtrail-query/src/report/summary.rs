//! The report's totals and rankings. They count the very rows that its tables list, and so agree with them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use podtrail_checks::{Check, Severity};

use super::charts::Ranking;
use super::facts::{Facts, Violation};

/// Its violations are on every meshed workload, and one setting of the cluster's injector ends them all.
const CLUSTER_WIDE: &str = "sidecar.not-native";

const WORST_CHECKS: usize = 4;

pub(super) struct Summary<'a> {
    facts: &'a Facts,
    /// Those that are not excepted, worst first.
    pub(super) open: Vec<&'a Violation>,
}

/// Open violations of one check, worst first. There is at least one.
pub(super) struct Group<'a>(pub(super) Vec<&'a Violation>);

impl<'a> Summary<'a> {
    pub(super) fn of(facts: &'a Facts) -> Self {
        Self { facts, open: facts.violations.iter().filter(|violation| violation.status() == "open").collect() }
    }

    pub(super) fn urgent(&self) -> usize {
        self.open.iter().filter(|violation| violation.severity >= Severity::High).count()
    }

    pub(super) fn possible(&self) -> usize {
        self.open.iter().filter(|violation| !violation.is_certain()).count()
    }

    pub(super) fn anonymous(&self) -> usize {
        self.open.iter().filter(|violation| violation.introduced_by.is_empty()).count()
    }

    pub(super) fn excepted(&self) -> usize {
        self.facts.violations.iter().filter(|violation| violation.status() == "excepted").count()
    }

    pub(super) fn workloads(&self) -> usize {
        distinct(&self.open, Violation::workload)
    }

    /// The high and critical incidents that the server admitted.
    pub(super) fn grave_incidents(&self) -> u64 {
        let grave = self.facts.incidents.iter().filter(|row| row.severity >= Severity::High);
        grave.filter(|row| &*row.outcome == "admitted").map(|row| row.incidents).sum()
    }

    /// The severest checks, then the certain, then those that reached the most pods.
    pub(super) fn worst_checks(&self) -> Vec<Group<'a>> {
        let mut groups = self.grouped(|violation| Some(&*violation.check_id).filter(|&id| id != CLUSTER_WIDE));
        groups.sort_by_cached_key(|group| {
            Reverse((group.worst().severity, group.worst().is_certain(), group.pods(), group.0.len()))
        });
        groups.truncate(WORST_CHECKS);
        groups
    }

    /// For each cluster and sidecar, the violations that one setting ends. The largest first.
    pub(super) fn cluster_wide(&self) -> Vec<Group<'a>> {
        self.grouped(|v| (&*v.check_id == CLUSTER_WIDE).then_some((&v.cluster, &v.container)))
    }

    /// Each control of Pod Security and each policy, the most violated first.
    pub(super) fn rules(&self) -> Vec<Group<'a>> {
        self.grouped(|v| Some(&*v.check_id).filter(|id| id.starts_with("security.") || id.starts_with("policy.")))
    }

    /// Each with its title. One that would only repeat another, or have one bar, is left out.
    pub(super) fn rankings(&self) -> Vec<(&'static str, Ranking)> {
        let by = |name: fn(&Violation) -> &str| Ranking::of(self.open.iter().map(|v| (name(v), v.severity, 1)));
        let mut rankings = vec![("Checks", by(|v| &v.check_id)), ("Namespaces", by(|v| &v.namespace))];
        if self.open.iter().any(|violation| violation.team != violation.namespace) {
            rankings.push(("Teams", by(|v| &v.team)));
        }
        if self.facts.clusters.len() > 1 {
            rankings.push(("Clusters", by(|v| &v.cluster)));
        }
        rankings
    }

    /// The largest group first.
    fn grouped<K: Ord>(&self, key: impl Fn(&'a Violation) -> Option<K>) -> Vec<Group<'a>> {
        let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
        for (key, violation) in self.open.iter().filter_map(|&violation| Some((key(violation)?, violation))) {
            groups.entry(key).or_default().push(violation);
        }
        let mut groups: Vec<_> = groups.into_values().map(Group).collect();
        groups.sort_by_key(|group| Reverse(group.0.len()));
        groups
    }
}

impl<'a> Group<'a> {
    pub(super) fn worst(&self) -> &'a Violation {
        self.0[0]
    }

    pub(super) fn check(&self) -> Option<&'static Check> {
        check(&self.worst().check_id)
    }

    /// The worst violation of each of the three worst workloads.
    pub(super) fn examples(&self) -> Vec<&'a Violation> {
        let mut seen = HashSet::new();
        self.0.iter().copied().filter(|violation| seen.insert(violation.workload())).take(3).collect()
    }

    pub(super) fn workloads(&self) -> usize {
        distinct(&self.0, Violation::workload)
    }

    pub(super) fn namespaces(&self) -> usize {
        distinct(&self.0, |violation| (&violation.cluster, &violation.namespace))
    }

    fn pods(&self) -> u64 {
        self.0.iter().map(|violation| violation.pods).sum()
    }
}

/// None for a policy, and for a check of a later release.
pub(super) fn check(id: &str) -> Option<&'static Check> {
    Check::all().find(|check| check.id == id)
}

fn distinct<'a, K: Eq + std::hash::Hash>(violations: &[&'a Violation], key: impl Fn(&'a Violation) -> K) -> usize {
    violations.iter().copied().map(key).collect::<HashSet<_>>().len()
}
