//! An observation, and what the checks make of it, as rows.

use std::fmt;
use std::sync::Arc;

use podtrail_checks::{Checker, Finding};
use podtrail_state::{Change, Gap, Object, Observation, Observer, Revision};
use xxhash_rust::xxh3::xxh3_128;

use super::exceptions::Subject;
use super::settings::Settings;
use super::tally::Tally;
use crate::tables::{
    ClientColumns, EventColumns, FindingRow, Formatted, Id, ObservedColumns, RevisionRow, Rows, Texts, Time,
};

/// What one cluster's rows are made with.
pub(super) struct Scribe {
    pub(super) cluster: String,
    pub(super) checker: Checker,
    pub(super) settings: Arc<Settings>,
}

pub(super) struct Recorder<'a> {
    pub(super) scribe: &'a Scribe,
    pub(super) output: &'a mut Output,
}

/// The rows that have not been taken yet, and a tally of all so far.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) rows: Rows,
    pub(crate) tally: Tally,
}

/// IDs and fingerprints are published and saved, so what goes into them must never change.
fn hash(seed: u128, parts: &[&str]) -> u128 {
    let mut bytes = Vec::with_capacity(256);
    bytes.extend(seed.to_le_bytes());
    for part in parts {
        bytes.extend((part.len() as u32).to_le_bytes());
        bytes.extend(part.as_bytes());
    }
    xxh3_128(&bytes)
}

impl Observer for Recorder<'_> {
    fn observe(&mut self, seen: &Observation<'_>, known: &[u64]) -> Vec<u64> {
        let findings = self.scribe.checker.check(seen);
        let fingerprint = |finding: &Finding| {
            let Finding { check, container, field, value, .. } = finding;
            let standing = [finding.severity.as_str(), certainty(finding.certain), seen.cause.outcome.as_str()];
            hash(0, &[check, container, field, value, standing[0], standing[1], standing[2]]) as u64
        };
        let mut found: Vec<_> = findings.iter().map(|finding| fingerprint(finding)).collect();
        found.sort_unstable();
        let change = seen.revision.as_ref().map(|revision| revision.change);
        if (change.is_none() && found.is_empty()) || (change == Some(Change::Reevaluated) && found == known) {
            return found;
        }
        let Object { resource, namespace, name, .. } = seen.object;
        let id = hash(seen.cause.key, &[resource, namespace, name, change.map_or("", Change::as_str)]);
        if let Some(revision) = &seen.revision {
            self.revision(seen, revision, id);
        }
        for finding in
            findings.iter().filter(|finding| change.is_some() || known.binary_search(&fingerprint(finding)).is_err())
        {
            self.finding(seen, finding, id);
        }
        found
    }

    fn miss(&mut self, gap: Gap) {
        *self.output.tally.gaps.entry(gap).or_default() += 1;
    }
}

fn certainty(certain: bool) -> &'static str {
    if certain { "certain" } else { "possible" }
}

fn observed<'a>(cluster: &'a str, seen: &'a Observation<'_>, id: u128) -> ObservedColumns<'a> {
    let (cause, object) = (seen.cause, &seen.object);
    ObservedColumns {
        event: EventColumns { time: Time(cause.time), cluster, audit_id: &cause.audit_id, verb: &cause.verb },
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
        evidence: seen.evidence.as_str(),
        labels: object.labels,
        namespace_labels: seen.namespace_labels,
        kubernetes_version: Formatted::of(seen.version),
        podtrail_version: env!("CARGO_PKG_VERSION"),
        revision_id: Id(seen.revision.as_ref().map(|_| id)),
        template_id: Id(object.template_id),
        object_id: Id(object.id),
        sequence: seen.revision.as_ref().map(|revision| revision.sequence.into()),
    }
}

const NO_CLIENT: ClientColumns<'_> = ClientColumns { user_groups: Texts(None), source_ip: "", user_agent: "" };

impl Recorder<'_> {
    fn revision(&mut self, seen: &Observation<'_>, revision: &Revision<'_>, id: u128) {
        let (text, forecast) = revision.spec.unzip();
        let [cpu_request_millis, cpu_limit_millis, memory_request_bytes, memory_limit_bytes] =
            forecast.map_or([None; 4], |forecast| forecast.totals);
        let images = forecast.map(|forecast| &forecast.outline.images);
        let row = RevisionRow {
            observed: observed(&self.scribe.cluster, seen, id),
            change: revision.change.as_str(),
            spec: Formatted::of(text.as_ref()),
            qos_class: revision.qos.map_or("", |qos| qos.as_str()),
            cpu_request_millis,
            cpu_limit_millis,
            memory_request_bytes,
            memory_limit_bytes,
            images: Texts::of(images.as_ref()),
            node: revision.node,
            // Admission does nothing to a template, whatever it will do to the pods.
            mutations: forecast.map(|forecast| match seen.object.resource {
                "pods" => &forecast.candidates[0].mutations,
                _ => revision.mutations,
            }),
            certainty: certainty(revision.certain),
            annotations: None,
            workload_labels: None,
            client: NO_CLIENT,
            object: Formatted::of(None::<&u8>),
            replicas: None,
            generation: None,
            reason: "",
            added_checks: Texts(None),
            disabled_checks: Texts(None),
        };
        self.output.rows.append(&row, text.map_or(0, |text| text.size()));
    }

    fn finding(&mut self, seen: &Observation<'_>, finding: &Finding, id: u128) {
        let (scribe, cause, object) = (self.scribe, seen.cause, &seen.object);
        let Finding { check, container, field, value, .. } = finding;
        let (cluster, namespace, workload) = (&*scribe.cluster, object.namespace, object.workload_name);
        let subject = Subject { check, cluster, namespace, workload, container, field };
        let exception = scribe.settings.exceptions.iter().find(|exception| exception.covers(&subject, cause.time));
        self.output.tally.count(cluster, object, finding, exception.is_some());
        let message = format_args!("{}: {}.", Title(object), finding.cause);
        let row = FindingRow {
            observed: observed(cluster, seen, id),
            finding_id: Id(Some(hash(id, &[check, container, field]))),
            check_id: check,
            severity: finding.severity.as_str(),
            certainty: certainty(finding.certain),
            outcome: cause.outcome.as_str(),
            status_code: Some(cause.code.into()).filter(|code| *code != 0),
            container,
            field,
            value,
            message: Formatted::of(Some(&message)),
            exception_id: exception.map_or("", |exception| &exception.id),
            annotations: None,
            workload_labels: None,
            client: NO_CLIENT,
            pass: None,
        };
        self.output.rows.append(&row, finding.cause.len());
    }
}

/// Such as `Deployment shop/checkout`, or `A Pod of Deployment shop/checkout` for one without a name.
struct Title<'a>(&'a Object<'a>);

impl fmt::Display for Title<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Object { kind, resource, namespace, name, workload_kind, workload_name, .. } = *self.0;
        let what = if kind.is_empty() { resource } else { kind };
        match (name, namespace) {
            ("", _) if !workload_name.is_empty() => {
                write!(f, "A {what} of {workload_kind} {namespace}/{workload_name}")
            }
            ("", "") => write!(f, "Unnamed {what}"),
            ("", _) => write!(f, "Unnamed {what} in {namespace}"),
            _ if namespace.is_empty() || kind == "Namespace" => write!(f, "{what} {name}"),
            _ => write!(f, "{what} {namespace}/{name}"),
        }
    }
}
