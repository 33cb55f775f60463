//! Counts of what a run has found, for its summary and its metrics.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use podtrail_checks::{Finding, Severity};
use podtrail_state::{Gap, Object, digest};

/// What a run has found so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// Findings by check and severity, excepted ones too.
    pub findings: BTreeMap<(&'static str, Severity), u64>,
    /// How many of them are only possible.
    pub possible: u64,
    /// How many of them an exception covers.
    pub excepted: u64,
    /// The worst severity of a certain finding that no exception covers.
    pub worst: Option<Severity>,
    /// Namespaces, by their unexcepted findings above `info`.
    pub namespaces: Ranking,
    /// Workloads and pods without an owner, likewise.
    pub workloads: Ranking,
    /// How often the log kept something from being known.
    pub gaps: BTreeMap<Gap, u64>,
}

impl Tally {
    pub(super) fn count(&mut self, cluster: &str, object: &Object<'_>, finding: &Finding, excepted: bool) {
        *self.findings.entry((finding.check, finding.severity)).or_default() += 1;
        self.possible += u64::from(!finding.certain);
        self.excepted += u64::from(excepted);
        if excepted {
            return;
        }
        self.worst = self.worst.max(finding.certain.then_some(finding.severity));
        if finding.severity == Severity::Info || object.namespace.is_empty() {
            return;
        }
        self.namespaces.count([cluster, object.namespace, "", ""], finding.severity, "");
        if !object.workload_name.is_empty() && (object.resource == "pods" || object.template_id.is_some()) {
            let key = [cluster, object.namespace, object.workload_kind, object.workload_name];
            self.workloads.count(key, finding.severity, object.origin_user);
        }
    }
}

/// One namespace's or workload's findings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Standing {
    /// Its cluster.
    pub cluster: String,
    /// Its namespace.
    pub namespace: String,
    /// A workload's kind.
    pub kind: String,
    /// A workload's name.
    pub name: String,
    /// Who wrote the template that gave a workload's latest finding; empty if that is unknown.
    pub author: String,
    /// Its findings by severity, worst first.
    pub findings: [u64; 5],
}

/// Those with the worst findings. Memory is bounded by forgetting the mildest, so past 16,384 it is an estimate.
#[derive(Clone, Debug, Default)]
pub struct Ranking(HashMap<u128, Box<Standing>>);

impl Ranking {
    const CAPACITY: usize = 16_384;

    fn count(&mut self, key: [&str; 4], severity: Severity, author: &str) {
        if self.0.len() == Self::CAPACITY {
            let mut entries: Vec<_> = self.0.drain().collect();
            entries.select_nth_unstable_by(Self::CAPACITY / 2, |a, b| a.1.rank().cmp(&b.1.rank()));
            self.0.extend(entries.into_iter().take(Self::CAPACITY / 2));
        }
        let standing = self.0.entry(digest(key)).or_insert_with(|| {
            let [cluster, namespace, kind, name] = key.map(str::to_owned);
            Box::new(Standing { cluster, namespace, kind, name, ..Standing::default() })
        });
        standing.findings[Severity::Critical as usize - severity as usize] += 1;
        if !author.is_empty() {
            author.clone_into(&mut standing.author);
        }
    }

    /// The worst `count`, worst first.
    pub fn worst(&self, count: usize) -> Vec<&Standing> {
        let mut all: Vec<_> = self.0.values().map(Box::as_ref).collect();
        if count < all.len() {
            all.select_nth_unstable_by_key(count, |standing| standing.rank());
            all.truncate(count);
        }
        all.sort_by_key(|standing| standing.rank());
        all
    }
}

impl Standing {
    fn rank(&self) -> impl Ord + use<'_> {
        (Reverse(self.findings), &self.cluster, &self.namespace, &self.name, &self.kind)
    }
}
