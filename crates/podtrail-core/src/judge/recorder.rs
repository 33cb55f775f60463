//! An observation, and what the checks make of it, as rows.

use std::fmt;
use std::sync::Arc;

use podtrail_checks::{Checker, Finding};
use podtrail_kube::admission::Mutation;
use podtrail_state::{Change, Gap, Object, Observation, Observer, Revision};
use xxhash_rust::xxh3::xxh3_128;

use super::exceptions::Subject;
use super::rows::Rows;
use super::schema::Table;
use super::settings::Settings;
use super::sheet::Row;

/// What one cluster's rows are made with.
pub(super) struct Scribe {
    pub(super) cluster: String,
    pub(super) checker: Checker,
    pub(super) settings: Arc<Settings>,
}

pub(super) struct Recorder<'a> {
    pub(super) scribe: &'a Scribe,
    pub(super) rows: &'a mut Rows,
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
        *self.rows.tally.gaps.entry(gap).or_default() += 1;
    }
}

fn certainty(certain: bool) -> &'static str {
    if certain { "certain" } else { "possible" }
}

impl Recorder<'_> {
    /// Fills the columns that findings and revisions share.
    fn start(&mut self, table: Table, seen: &Observation<'_>, id: u128, long: usize) -> Row<'_> {
        let (cause, object) = (seen.cause, &seen.object);
        let mut row = self.rows.start(table, cause.time, long);
        row.texts([&self.scribe.cluster, &cause.audit_id, &cause.verb])
            .texts([object.api_group, object.resource, object.kind, object.namespace, object.name, object.uid])
            .texts([object.workload_kind, object.workload_name, &cause.user, &cause.impersonator, object.origin_user])
            .texts([seen.evidence.as_str()])
            .map(object.labels)
            .map(seen.namespace_labels)
            .shown(seen.version)
            .texts([env!("CARGO_PKG_VERSION")])
            .id(seen.revision.as_ref().map(|_| id))
            .id(object.template_id)
            .id(object.id)
            .number(seen.revision.as_ref().map(|revision| revision.sequence.into()));
        row
    }

    fn revision(&mut self, seen: &Observation<'_>, revision: &Revision<'_>, id: u128) {
        let (text, forecast) = revision.spec.unzip();
        let mut row = self.start(Table::Revisions, seen, id, text.map_or(0, |text| text.size()));
        row.texts([revision.change.as_str()]).shown(text).texts([revision.qos.map_or("", |qos| qos.as_str())]);
        for total in forecast.map_or([None; 4], |forecast| forecast.totals) {
            row.number(total);
        }
        // Admission does nothing to a template, whatever it will do to the pods.
        let mutations = forecast.map(|forecast| match seen.object.resource {
            "pods" => &forecast.candidates[0].mutations,
            _ => revision.mutations,
        });
        row.list(forecast.map(|forecast| &forecast.outline.images[..]))
            .texts([revision.node])
            .records(mutations.map(|mutations| mutations.iter().map(mutation)))
            .texts([certainty(revision.certain)]);
    }

    fn finding(&mut self, seen: &Observation<'_>, finding: &Finding, id: u128) {
        let (scribe, cause, object) = (self.scribe, seen.cause, &seen.object);
        let Finding { check, container, field, value, .. } = finding;
        let (cluster, namespace, workload) = (&*scribe.cluster, object.namespace, object.workload_name);
        let subject = Subject { check, cluster, namespace, workload, container, field };
        let exception = scribe.settings.exceptions.iter().find(|exception| exception.covers(&subject, cause.time));
        self.rows.tally.count(cluster, object, finding, exception.is_some());
        self.start(Table::Findings, seen, id, finding.cause.len())
            .id(Some(hash(id, &[check, container, field])))
            .texts([check, finding.severity.as_str(), certainty(finding.certain), cause.outcome.as_str()])
            .number(Some(cause.code.into()).filter(|code| *code != 0))
            .texts([container, field, value])
            .shown(Some(format_args!("{}: {}.", Title(object), finding.cause)))
            .texts([exception.map_or("", |exception| &exception.id)]);
    }
}

fn mutation(mutation: &Mutation) -> [&str; 4] {
    let [name, container] = [&mutation.name, &mutation.container].map(|text| text.as_deref().unwrap_or_default());
    [mutation.source.as_str(), name, container, &mutation.field]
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
