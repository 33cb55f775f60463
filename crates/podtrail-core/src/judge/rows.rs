//! An observation as the rows of each table.

use std::fmt;

use podtrail_checks::{Checker, Finding};
use podtrail_state::{Action, Cause, Change, Object, Observation, Refusal, Request, Revision};
use xxhash_rust::xxh3::xxh3_128;

use super::exceptions::Exception;
use crate::tables::{
    ActionRow, ClientColumns, EventColumns, FindingRow, Formatted, Id, NamespaceRevisionRow, ObservedColumns,
    RefusalRow, RevisionRow, Rows, Time,
};

/// IDs and fingerprints are published and saved, so what goes into them must never change.
pub(super) fn hash(seed: u128, parts: &[&str]) -> u128 {
    let mut bytes = Vec::with_capacity(256);
    bytes.extend(seed.to_le_bytes());
    for part in parts {
        bytes.extend((part.len() as u32).to_le_bytes());
        bytes.extend(part.as_bytes());
    }
    xxh3_128(&bytes)
}

/// The `finding_id` of a finding on the revision with that `revision_id`.
pub fn finding_id(revision_id: u128, finding: &Finding) -> u128 {
    hash(revision_id, &[finding.check, &finding.container, &finding.field])
}

/// The `message` of a finding on an object. It first names the object, as in `Deployment shop/checkout`, or in
/// `A Pod of Deployment shop/checkout` for one without a name.
pub fn finding_message<'a>(object: &'a Object<'_>, finding: &'a Finding) -> impl fmt::Display + 'a {
    fmt::from_fn(move |f| {
        let Object { kind, resource, namespace, name, workload_kind, workload_name, .. } = *object;
        let what = if kind.is_empty() { resource } else { kind };
        match (name, namespace) {
            ("", _) if !workload_name.is_empty() => {
                write!(f, "A {what} of {workload_kind} {namespace}/{workload_name}")
            }
            ("", "") => write!(f, "Unnamed {what}"),
            ("", _) => write!(f, "Unnamed {what} in {namespace}"),
            _ if namespace.is_empty() || kind == "Namespace" => write!(f, "{what} {name}"),
            _ => write!(f, "{what} {namespace}/{name}"),
        }?;
        write!(f, ": {}.", finding.cause)
    })
}

/// Whether a finding is of a rule on the request itself, so that it belongs to no revision and is news on every write.
pub(super) fn is_of_request(finding: &Finding) -> bool {
    finding.is_incident() && finding.check.starts_with("policy.")
}

pub(super) fn certainty(certain: bool) -> &'static str {
    if certain { "certain" } else { "possible" }
}

/// An empty list is null.
fn non_empty(list: &[String]) -> Option<&[String]> {
    Some(list).filter(|list| !list.is_empty())
}

fn event<'a>(cluster: &'a str, cause: &'a Cause<'_>) -> EventColumns<'a> {
    EventColumns { time: Time(cause.time), cluster, audit_id: &cause.audit_id, verb: &cause.verb }
}

fn client<'a>(cause: &'a Cause<'_>) -> ClientColumns<'a> {
    ClientColumns { user_groups: non_empty(&cause.groups), source_ip: &cause.source_ip, user_agent: &cause.user_agent }
}

pub(super) fn action_row<'a>(cluster: &'a str, action: &'a Action<'_>) -> ActionRow<'a> {
    let (cause, object) = (action.cause, &action.object);
    // The only read that is an action is a connection over WebSocket.
    let verb = if cause.verb.is_empty() { "get" } else { &cause.verb };
    ActionRow {
        event: EventColumns { verb, ..event(cluster, cause) },
        action_id: Id(Some(hash(cause.key, &["action"]))),
        action: action.kind.into(),
        api_group: object.api_group,
        resource: object.resource,
        subresource: action.subresource,
        kind: object.kind,
        namespace: object.namespace,
        name: object.name,
        uid: object.uid,
        workload_kind: object.workload_kind,
        workload_name: object.workload_name,
        user: &cause.user,
        impersonator: &cause.impersonator,
        client: client(cause),
        labels: object.labels,
        workload_labels: object.workload_labels,
        namespace_labels: action.namespace_labels,
        outcome: if cause.code == 0 { "" } else { cause.outcome.into() },
        status_code: Some(cause.code.into()).filter(|code| *code != 0),
        container: &action.container,
        command: non_empty(&action.command),
        changes: non_empty(&action.changes),
    }
}

pub(super) struct RowWriter<'a> {
    pub(super) cluster: &'a str,
    pub(super) seen: &'a Observation<'a>,
    pub(super) rows: &'a mut Rows,
}

impl<'a> RowWriter<'a> {
    /// `revision` is the step in the object's life that the row belongs to, and its ID.
    fn observed(&self, revision: Option<(&Revision<'_>, u128)>) -> ObservedColumns<'a> {
        let (seen, cause, object) = (self.seen, self.seen.cause, &self.seen.object);
        ObservedColumns {
            event: event(self.cluster, self.seen.cause),
            api_group: object.api_group,
            resource: object.resource,
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            uid: object.uid,
            workload_kind: object.workload_kind,
            workload_name: object.workload_name,
            user: &cause.user,
            impersonator: &cause.impersonator,
            origin_user: object.origin_user,
            evidence: seen.evidence.into(),
            labels: object.labels,
            namespace_labels: seen.namespace_labels,
            kubernetes_version: Formatted::of(seen.version),
            podtrail_version: env!("CARGO_PKG_VERSION"),
            revision_id: Id(revision.map(|(_, id)| id)),
            template_id: Id(object.template_id),
            object_id: Id(object.id),
            sequence: revision.map(|(revision, _)| revision.sequence.into()),
        }
    }

    pub(super) fn revision(&mut self, revision: &Revision<'_>, id: u128, checker: &Checker) {
        let (seen, (text, forecast)) = (self.seen, revision.spec.unzip());
        let [cpu_request_millis, cpu_limit_millis, memory_request_bytes, memory_limit_bytes] =
            forecast.map_or([None; 4], |forecast| forecast.totals);
        let failed = seen.request.filter(|_| text.is_some()).map(Request::failed_open).unwrap_or_default();
        let failed_webhooks = Vec::from_iter(failed.into_iter().map(str::to_owned));
        let row = RevisionRow {
            observed: self.observed(Some((revision, id))),
            change: revision.change.into(),
            spec: Formatted::of(text.as_ref()),
            qos_class: revision.qos.map_or("", Into::into),
            cpu_request_millis,
            cpu_limit_millis,
            memory_request_bytes,
            memory_limit_bytes,
            images: forecast.map(|forecast| &forecast.outline.images[..]),
            node: revision.node,
            // Admission does nothing to a template, whatever it will do to the pods.
            mutations: forecast.map(|forecast| match seen.object.resource {
                "pods" => &forecast.candidates[0].mutations,
                _ => revision.mutations,
            }),
            certainty: certainty(revision.certain),
            annotations: seen.object.annotations,
            workload_labels: seen.object.workload_labels,
            client: client(self.seen.cause),
            // What format 1 kept of an object is not the whole of it.
            object: Formatted::of(seen.written.as_ref().filter(|_| seen.object.annotations.is_some())),
            replicas: revision.replicas,
            generation: revision.generation,
            reason: revision.reason.map_or("", Into::into),
            added_checks: text.and(non_empty(checker.added_checks())),
            disabled_checks: text.and(non_empty(checker.disabled_checks())),
            subresource: seen.request.and(seen.cause.event).map_or("", |event| &event.object.subresource),
            image_digests: revision.image_digests,
            failed_webhooks: non_empty(&failed_webhooks),
        };
        self.rows.append(&row);
    }

    pub(super) fn finding(
        &mut self,
        finding: &Finding,
        id: u128,
        origin_user: &str,
        exception: Option<&Exception>,
        pass: i64,
    ) {
        let (seen, cause) = (self.seen, self.seen.cause);
        let Finding { check, container, field, value, .. } = finding;
        let revision = seen.revision.as_ref().filter(|_| !is_of_request(finding)).zip(Some(id));
        let message = finding_message(&seen.object, finding);
        let row = FindingRow {
            observed: ObservedColumns { origin_user, ..self.observed(revision) },
            finding_id: Id(Some(finding_id(id, finding))),
            check_id: check,
            severity: finding.severity.into(),
            certainty: certainty(finding.certain),
            outcome: cause.outcome.into(),
            status_code: Some(cause.code.into()).filter(|code| *code != 0),
            container,
            field,
            value,
            message: Formatted::of(Some(&message)),
            exception_id: exception.map_or("", |exception| &exception.id),
            annotations: seen.object.annotations,
            workload_labels: seen.object.workload_labels,
            client: client(self.seen.cause),
            pass: Some(pass),
        };
        self.rows.append(&row);
    }

    pub(super) fn namespace_revision(&mut self, change: Change) {
        let (seen, cause, object) = (self.seen, self.seen.cause, &self.seen.object);
        let row = NamespaceRevisionRow {
            event: event(self.cluster, self.seen.cause),
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            uid: object.uid,
            user: &cause.user,
            impersonator: &cause.impersonator,
            client: client(self.seen.cause),
            change: change.into(),
            evidence: seen.evidence.into(),
            labels: seen.written.and(object.labels),
            annotations: seen.written.and(object.annotations),
            object: Formatted::of(seen.written.as_ref()),
        };
        self.rows.append(&row);
    }

    pub(super) fn refusal(&mut self, refusal: &Refusal) {
        let (seen, cause, object) = (self.seen, self.seen.cause, &self.seen.object);
        let row = RefusalRow {
            event: event(self.cluster, self.seen.cause),
            api_group: object.api_group,
            resource: object.resource,
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            workload_kind: object.workload_kind,
            workload_name: object.workload_name,
            user: &cause.user,
            impersonator: &cause.impersonator,
            origin_user: object.origin_user,
            client: client(self.seen.cause),
            labels: object.labels,
            workload_labels: object.workload_labels,
            namespace_labels: seen.namespace_labels,
            status_code: Some(cause.code.into()),
            dry_run: refusal.dry_run,
            refused_by: refusal.by,
            refuser: &refusal.refuser,
            reason: &refusal.reason,
        };
        self.rows.append(&row);
    }
}
