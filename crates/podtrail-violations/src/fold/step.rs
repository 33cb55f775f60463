//! What the fold reads: a row of `revisions` with its rows of `findings`.

use std::sync::LazyLock;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use podtrail_audit::Micros;
use podtrail_checks::{About, Check, Severity};
use podtrail_state::{Change, Reason};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::row::{Cell, cells};
use crate::violation::{Certainty, Resolution};

/// The `evidence` of a revision whose request was logged without a body.
pub(super) const NO_BODY: &str = "metadata";

/// A hash that stands for an ID or a name within one namespace. Checkpoints hold them, so it must never change.
pub(crate) type Key = u64;

pub(crate) fn key(seed: Key, parts: &[&str]) -> Key {
    parts.iter().fold(seed, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
}

/// One step in the life of a pod or workload.
pub(crate) struct Step<'a> {
    pub(crate) time: Micros,
    pub(crate) cluster: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) namespace_labels: Cell<'a>,
    pub(crate) revision_id: &'a str,
    /// None for a pod whose name the log lacks, so that its life cannot be followed.
    pub(crate) object: Option<Key>,
    /// 0 for a revision that was loaded after a later one.
    pub(crate) sequence: i64,
    pub(crate) change: Change,
    pub(crate) reason: Option<Reason>,
    pub(crate) kind: &'a str,
    pub(crate) name: &'a str,
    pub(crate) is_pod: bool,
    pub(crate) workload: Key,
    pub(crate) workload_kind: &'a str,
    pub(crate) workload_name: &'a str,
    pub(crate) workload_labels: Cell<'a>,
    pub(crate) template: Option<Key>,
    pub(crate) spec: &'a str,
    pub(crate) annotations: Cell<'a>,
    pub(crate) user: &'a str,
    pub(crate) origin_user: &'a str,
    pub(crate) generation: Option<i64>,
    /// Whether its request was an update or a patch of the object itself, and not of a subresource.
    pub(crate) is_edit: bool,
    pub(super) has_body: bool,
    is_in_doubt: bool,
    /// Whether a mutating webhook could not be called, and let the object pass.
    pub(super) missed_webhook: bool,
    pub(super) added_checks: Cell<'a>,
    pub(super) disabled_checks: Cell<'a>,
    pub(crate) findings: Vec<Finding<'a>>,
    /// For a revision that was loaded late: whether the lake has a later step of its object that takes its place.
    pub(crate) has_successor: bool,
}

impl<'a> Step<'a> {
    #[rustfmt::skip]
    pub(crate) const COLUMNS: [&'static str; 28] = [
        "time", "cluster", "namespace", "namespace_labels", "revision_id", "object_id", "sequence", "change", "reason",
        "kind", "name", "resource", "workload_kind", "workload_name", "workload_labels", "template_id", "spec",
        "annotations", "user", "origin_user", "evidence", "certainty", "added_checks", "disabled_checks", "verb",
        "subresource", "generation", "failed_webhooks",
    ];

    /// The steps of a batch of `revisions`, as yet without their findings.
    pub(crate) fn all(revisions: &'a RecordBatch) -> impl Iterator<Item = Self> {
        cells(revisions, Self::COLUMNS).map(|cells| {
            #[rustfmt::skip]
            let [
                time, cluster, namespace, namespace_labels, revision_id, object_id, sequence, change, reason,
                kind, name, resource, workload_kind, workload_name, workload_labels, template_id, spec,
                annotations, user, origin_user, evidence, certainty, added_checks, disabled_checks, verb,
                subresource, generation, failed_webhooks,
            ] = cells;
            Self {
                time: time.micros().unwrap_or_default(),
                cluster: cluster.text(),
                namespace: namespace.text(),
                namespace_labels,
                revision_id: revision_id.text(),
                object: id(object_id),
                sequence: sequence.number().unwrap_or_default(),
                change: change.change(),
                reason: reason.text().parse().ok(),
                kind: kind.text(),
                name: name.text(),
                is_pod: resource.text() == "pods",
                workload: key(0, &[workload_kind.text(), workload_name.text()]),
                workload_kind: workload_kind.text(),
                workload_name: workload_name.text(),
                workload_labels,
                template: id(template_id),
                spec: spec.text(),
                annotations,
                user: user.text(),
                origin_user: origin_user.text(),
                generation: generation.number(),
                is_edit: matches!(verb.text(), "update" | "patch") && subresource.text().is_empty(),
                has_body: evidence.text() != NO_BODY,
                is_in_doubt: evidence.text() == "reconstructed" && certainty.text() != "certain",
                missed_webhook: failed_webhooks.texts().next().is_some(),
                added_checks,
                disabled_checks,
                findings: Vec::new(),
                has_successor: false,
            }
        })
    }

    /// Whether the object is the workload itself, and not something that it owns.
    pub(crate) fn is_workload(&self) -> bool {
        (self.kind, self.name) == (self.workload_kind, self.workload_name)
    }

    /// Whether this is a pod whose spec is known for certain, so that a finding which it lacks is really absent.
    pub(crate) fn is_known_pod(&self) -> bool {
        self.is_pod && self.change.has_spec() && self.has_body && !self.is_in_doubt
    }

    /// For a pod without a template, the run that it is a step of. A run is named after its workload and a time, and its
    /// pods after the run.
    pub(super) fn run(&self) -> Option<Key> {
        let rest = self.name.strip_prefix(self.workload_name)?.strip_prefix('-').filter(|_| self.template.is_none())?;
        rest.split('-').next()?.parse().ok()
    }

    /// Whether the object's state may be older than this revision, because no request in the log brought it about.
    pub(crate) fn has_unknown_cause(&self) -> bool {
        self.change == Change::Observed || (self.reason.is_some() && self.change != Change::Created)
    }

    pub(crate) fn has(&self, subject: Key) -> bool {
        self.findings.binary_search_by_key(&subject, |finding| finding.subject).is_ok()
    }

    /// How the object ends at this step, if it does. A pod without a name is never heard of again.
    pub(crate) fn ending(&self) -> Option<Resolution> {
        match self.change {
            Change::Deleted if self.reason == Some(Reason::Retired) => Some(Resolution::Retired),
            Change::Deleted => Some(Resolution::Deleted),
            Change::Finished => Some(Resolution::Finished),
            _ => self.object.is_none().then_some(Resolution::Finished),
        }
    }
}

pub(crate) fn id(cell: Cell<'_>) -> Option<Key> {
    cell.optional_text().map(|id| key(0, &[id]))
}

/// One finding of a step.
pub(crate) struct Finding<'a> {
    /// What its violations are about: the workload, the check, the container and the field.
    pub(crate) subject: Key,
    pub(crate) id: &'a str,
    pub(crate) check: &'a str,
    pub(crate) container: &'a str,
    pub(crate) field: &'a str,
    pub(crate) severity: Severity,
    pub(crate) certainty: Certainty,
    pub(crate) value: &'a str,
    pub(crate) message: &'a str,
    /// Who edited the pod, if an edit brought the finding, and otherwise the same as the step's.
    pub(crate) origin_user: &'a str,
    /// Rises each time that a cluster's findings go back in time, so it orders them as they were written.
    pub(crate) pass: i64,
}

impl<'a> Finding<'a> {
    pub(crate) const COLUMNS: [&'static str; 11] = [
        "revision_id",
        "finding_id",
        "check_id",
        "container",
        "field",
        "severity",
        "certainty",
        "value",
        "message",
        "origin_user",
        "pass",
    ];

    pub(crate) fn read(workload: Key, cells: [Cell<'a>; 11]) -> Self {
        let [_, id, check, container, field, severity, certainty, value, message, origin_user, pass] = cells;
        let [id, check, container, field] = [id, check, container, field].map(Cell::text);
        Self {
            subject: key(workload, &[check, container, field]),
            id,
            check,
            container,
            field,
            severity: severity.severity(),
            certainty: Certainty::of(certainty.text()),
            value: value.text(),
            message: message.text(),
            origin_user: origin_user.text(),
            pass: pass.number().unwrap_or_default(),
        }
    }
}

/// The columns of `findings` that [`is_incident`] reads.
pub(crate) const INCIDENT_COLUMNS: [&str; 3] = ["outcome", "revision_id", "check_id"];

/// Whether a finding is about a request, and so is no part of a violation.
pub(crate) fn is_incident([outcome, revision_id, check_id]: [Cell<'_>; 3]) -> bool {
    outcome.text() != "admitted" || revision_id.text().is_empty() || about(check_id.text()) == About::Event
}

fn built_in(check: &str) -> Option<&'static Check> {
    static BY_ID: LazyLock<HashMap<&str, &Check>> = LazyLock::new(|| Check::all().map(|it| (it.id, it)).collect());
    BY_ID.get(check).copied()
}

/// What a check's findings are about. One that is not built in is a policy, and so about the object.
pub(crate) fn about(check: &str) -> About {
    built_in(check).map_or(About::Object, |check| check.about)
}

/// Whether nothing but a change to a pod's spec can give it a new finding of this check.
pub(crate) fn depends_on_spec_alone(check: &str) -> bool {
    check.starts_with("security.") || built_in(check).is_some_and(Check::reads_only_spec)
}
