//! What happened to each workload, in brief. It tells a page on which days to look for the details.

use std::collections::{BTreeMap, BTreeSet};

use arcstr::ArcStr;
use chrono::{DateTime, NaiveDate, Utc};
use podtrail_core::Table;
use podtrail_kube::Labels;
use podtrail_state::Change::{self, Created, Deleted, Observed, Updated};

use super::evidence::Evidence;
use super::repeats::Repeats;
use super::scan::{Scan, Scanned};
use super::workload::Workload;
use crate::error::Result;

/// How many of a workload's latest connections are kept.
const MOST_ACCESSES: usize = 50;

const REVISION_TEXTS: [&str; 7] = ["change", "kind", "user", "name", "evidence", "kubernetes_version", "template_id"];
const ACCESS_TEXTS: [&str; 5] = ["action", "user", "impersonator", "name", "outcome"];

pub(super) type Activities = BTreeMap<Workload, Activity>;

#[derive(Clone, Default)]
pub(crate) struct Activity {
    /// Its own revisions and its pods'.
    pub(crate) revisions: Repeats,
    /// The latest labels, with their time.
    labels: Option<(DateTime<Utc>, Option<Labels>)>,
    pub(crate) evidence: Evidence,
    /// The revisions that tell the most, oldest first.
    pub(crate) steps: Vec<Step>,
    source: StepSource,
    /// The time and name of its latest pod.
    pub(crate) last_pod: Option<(DateTime<Utc>, ArcStr)>,
    /// When the server last admitted a write of each kind of object by each controller.
    admitted: BTreeMap<(ArcStr, ArcStr), DateTime<Utc>>,
    /// The oldest first.
    pub(crate) accesses: Vec<Access>,
}

/// Whose revisions stand for a workload. The lake has none of a custom resource itself, and templates say more than
/// the pods that were made from them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum StepSource {
    #[default]
    Pods,
    Templates,
    Itself,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) time: DateTime<Utc>,
    pub(crate) change: Change,
    pub(crate) user: ArcStr,
    /// A step that changes this begins a rollout.
    pub(crate) template_id: ArcStr,
}

/// An exec, attach, port-forward or debug container.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) time: DateTime<Utc>,
    pub(crate) user: String,
    pub(crate) impersonator: String,
    pub(crate) action: String,
    pub(crate) pod: String,
    pub(crate) command: Vec<String>,
    pub(crate) outcome: String,
}

impl Activity {
    pub(super) fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()?.1.as_ref()
    }

    pub(super) fn has_own_steps(&self) -> bool {
        self.source == StepSource::Itself
    }

    /// Whether the log shows it being made. If not, it was there before.
    pub(crate) fn began_in_log(&self) -> bool {
        self.steps.first().is_some_and(|step| step.change == Created)
    }

    pub(crate) fn is_there(&self) -> bool {
        self.steps.last().is_some_and(|step| step.change != Deleted)
    }

    /// Whether a controller's write that was refused at a time has succeeded since, or is no longer needed.
    pub(super) fn has_recovered(&self, kind: &ArcStr, user: &ArcStr, refused: DateTime<Utc>) -> bool {
        let is_deleted = |step: &Step| step.change == Deleted && step.time >= refused;
        self.admitted.get(&(kind.clone(), user.clone())).is_some_and(|&admitted| admitted > refused)
            || self.has_own_steps() && self.steps.iter().any(is_deleted)
    }

    /// The days that hold the last `count` steps up to a time. A deletion has no manifest, so it does not count.
    pub(crate) fn days_before(&self, time: DateTime<Utc>, count: usize) -> BTreeSet<NaiveDate> {
        let steps = &self.steps[..self.steps.partition_point(|step| step.time <= time)];
        let mut with_manifest = steps.iter().enumerate().rev().filter(|(_, step)| step.change != Deleted);
        let first = with_manifest.nth(count - 1).map_or(0, |(index, _)| index);
        steps[first..].iter().map(|step| step.time.date_naive()).collect()
    }

    fn add_revisions(&mut self, workload: &Workload, rows: &[Scanned<'_, 7>]) {
        let (mut with_spec, mut pod, mut admitted) = (None, None, BTreeMap::new());
        for &Scanned { row, time, texts: [change, kind, user, name, evidence, version, template] } in rows {
            self.revisions.add(time);
            let Ok(change @ (Created | Observed | Updated | Deleted)) = change.parse() else { continue };
            if change != Deleted {
                self.evidence = self.evidence.and(Evidence::of(change, name, evidence, version));
                with_spec = with_spec.filter(|(later, _)| *later > time).or(Some((time, row)));
                pod = pod.max((kind == "Pod" && change != Updated).then_some((time, name)));
            }
            if matches!(change, Created | Updated) && user.starts_with("system:") {
                let latest = admitted.entry((kind, user)).or_insert(time);
                *latest = time.max(*latest);
            }
            let source = match kind {
                kind if workload.kind == kind => StepSource::Itself,
                "Pod" => StepSource::Pods,
                _ => StepSource::Templates,
            };
            if source > self.source {
                (self.source, self.steps) = (source, Vec::new());
            }
            if source == self.source {
                self.steps.push(Step { time, change, user: user.into(), template_id: template.into() });
            }
        }
        self.steps.sort_by_key(|step| step.time);
        if let Some((time, row)) =
            with_spec.filter(|(time, _)| self.labels.as_ref().is_none_or(|(known, _)| known <= time))
        {
            self.labels = Some((time, row.labels("workload_labels")));
        }
        self.last_pod = self.last_pod.take().max(pod.map(|(time, name)| (time, name.into())));
        for ((kind, user), time) in admitted {
            let latest = self.admitted.entry((kind.into(), user.into())).or_insert(time);
            *latest = time.max(*latest);
        }
    }

    fn add_accesses(&mut self, rows: &[Scanned<'_, 5>]) {
        let accesses = rows.iter().filter(|it| matches!(it.texts[0], "exec" | "attach" | "port-forward" | "debug"));
        self.accesses.extend(accesses.map(|&Scanned { row, time, texts }| {
            let [action, user, impersonator, pod, outcome] = texts.map(str::to_owned);
            let command = serde_json::from_value(row.json("command")).unwrap_or_default();
            Access { time, user, impersonator, action, pod, command, outcome }
        }));
        self.accesses.sort_by_key(|access| access.time);
        self.accesses.drain(..self.accesses.len().saturating_sub(MOST_ACCESSES));
    }
}

/// Adds the revisions of pods and workloads, and the connections to their pods.
pub(super) fn add_workloads(all: &mut Activities, scan: Scan<'_>) -> Result<()> {
    add_revisions(all, scan, Table::Revisions)?;
    scan.rows((Table::Actions, scan.files(Table::Actions)), ACCESS_TEXTS, &["command"], |workload, rows| {
        all.get_mut(&workload).into_iter().for_each(|activity| activity.add_accesses(rows));
    })
}

/// Adds the rows of `revisions` or of `namespace_revisions`.
pub(super) fn add_revisions(all: &mut Activities, scan: Scan<'_>, table: Table) -> Result<()> {
    scan.rows((table, scan.files(table)), REVISION_TEXTS, &["workload_labels"], |workload, rows| {
        all.entry(workload.clone()).or_default().add_revisions(&workload, rows);
    })
}
