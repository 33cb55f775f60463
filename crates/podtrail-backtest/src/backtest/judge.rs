//! Applies Pod Security and policies to a revision.

use std::cell::OnceCell;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use podtrail_checks::{Finding, SecuredPod};
use podtrail_core::Shard;
use podtrail_kube::admission::Context;
use podtrail_kube::{Labels, Tree, names};
use podtrail_policy::admission::{Details, Known, Operation, Request, Scope, UNKNOWN, WORKLOADS};
use podtrail_policy::security::rechecks_update;
use podtrail_violations::Row;
use serde::Deserialize;

use super::namespaces::{Namespaces, TODAY};
use super::proposal::Proposal;
use super::reader::Reader;
use super::revision::{Change, Revision, partial_metadata, user_info};

pub(super) type Findings = Vec<Arc<Finding>>;

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) proposal: &'a Proposal,
    pub(super) namespaces: &'a Namespaces,
    pub(super) state: &'a Shard,
    pub(super) reader: &'a Reader<'a>,
}

impl Judge<'_> {
    /// What the rules about objects say of it at a time, as if it were created then.
    pub(super) fn object(self, revision: &Revision, time: DateTime<Utc>) -> anyhow::Result<Findings> {
        let Some(object) = revision.object()? else { return Ok(Vec::new()) };
        let write = Write::new(self, revision, &object, time);
        let mut found = write.check_object(true);
        // A pod is created anew at each restart, so a rule on creates alone also refuses what runs.
        if time == TODAY && revision.kind == "Pod" {
            let write = Write { user: revision.creator.clone().unwrap_or(UNKNOWN.into()), ..write };
            // Where a pod's creator is not known, a template that was judged as its controller's speaks for it.
            let owner = names::plural(&revision.workload.0);
            let has_template = revision.creator.is_none() && WORKLOADS[1..].iter().any(|(_, it)| *it == owner);
            found.extend(write.check_policies(Scope::Request).into_iter().filter(|it| it.certain || !has_template));
        }
        Ok(certain_if(found, revision.certain))
    }

    /// What all rules say of the request that a row records. `previous` is the revision that it replaced.
    pub(super) fn request(
        self,
        row: Row<'_>,
        revision: &Revision,
        previous: Option<&Revision>,
    ) -> anyhow::Result<Findings> {
        let Some(mut object) = revision.object()? else { return Ok(Vec::new()) };
        let is_update = revision.change == Change::Updated;
        let mut old = previous.filter(|old| is_update && old.certain).map(Revision::object).transpose()?.flatten();
        let is_pod_update = is_update && revision.kind == "Pod";
        let subresource = match (row.text("subresource"), &old) {
            ("", Some(old)) if is_pod_update => implied_subresource(&old["spec"], &object["spec"]),
            (recorded, _) => recorded,
        };
        // None if it is not known whether Pod Security looks at this request.
        let is_secured = match (subresource, &old) {
            ("scale" | "resize", _) => Some(false),
            ("", old) if is_pod_update => old.as_ref().map(|old| rechecks_update(&old["spec"], &object["spec"])),
            _ => Some(true),
        };
        if subresource == "scale" {
            (object, old) = (scale(&object), old.as_ref().map(scale));
        }
        let write = Write {
            operation: if is_update { Operation::Update } else { Operation::Create },
            subresource,
            old: if is_update { old.as_ref().map_or(Known::Nothing, Known::Partly) } else { Known::Absent },
            user: user_info(row),
            ..Write::new(self, revision, &object, revision.time)
        };
        let mut found = write.check_object(is_secured != Some(false));
        if is_secured.is_none() {
            let is_security = |finding: &Finding| finding.check.starts_with("security.");
            found = found.into_iter().map(|finding| finding.clone().certain_if(!is_security(&finding))).collect();
        }
        found.extend(write.check_policies(Scope::Request));
        Ok(certain_if(found, revision.certain))
    }
}

fn certain_if(findings: Findings, certain: bool) -> Findings {
    findings.into_iter().map(|finding| finding.certain_if(certain)).collect()
}

/// Rows from before the column `subresource` show it only by what changed: each of these fields has its own.
fn implied_subresource(old: &Tree<'_>, new: &Tree<'_>) -> &'static str {
    let mut containers = old["containers"].items().iter().zip(new["containers"].items());
    if old["ephemeralContainers"] != new["ephemeralContainers"] {
        "ephemeralcontainers"
    } else if containers.any(|(old, new)| old["resources"] != new["resources"]) {
        "resize"
    } else {
        ""
    }
}

/// The object that admission is shown for a write to a workload's `scale`.
fn scale<'a>(workload: &Tree<'a>) -> Tree<'a> {
    let shared = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"];
    let replicas = workload["spec"].get("replicas").filter(|replicas| **replicas != 0.into());
    Tree::object([
        ("apiVersion", "autoscaling/v1".into()),
        ("kind", "Scale".into()),
        ("metadata", shared.into_iter().map(|key| (key, workload["metadata"][key].clone())).collect()),
        ("spec", replicas.map(|replicas| ("replicas", replicas.clone())).into_iter().collect()),
        ("status", UNKNOWN.into()),
    ])
}

/// A revision as admission sees it.
struct Write<'a> {
    judge: Judge<'a>,
    revision: &'a Revision,
    time: DateTime<Utc>,
    operation: Operation,
    subresource: &'a str,
    object: &'a Tree<'a>,
    old: Known<'a>,
    user: Tree<'a>,
    namespace: Option<&'a Tree<'a>>,
    namespace_labels: Option<Labels>,
    /// The namespace, where the lake has only its labels.
    partial_namespace: OnceCell<Tree<'a>>,
    admission: OnceCell<Option<Context<'a>>>,
}

impl<'a> Write<'a> {
    /// A create by an unknown user.
    fn new(judge: Judge<'a>, revision: &'a Revision, object: &'a Tree<'a>, time: DateTime<Utc>) -> Self {
        let namespace = judge.namespaces.get(&revision.place).object(time);
        let todays =
            namespace.filter(|_| time == TODAY).and_then(|it| Labels::deserialize(&it["metadata"]["labels"]).ok());
        Self {
            judge,
            revision,
            time,
            operation: Operation::Create,
            subresource: "",
            object,
            old: Known::Absent,
            user: UNKNOWN.into(),
            namespace,
            namespace_labels: todays.or_else(|| revision.namespace_labels.clone()),
            partial_namespace: OnceCell::new(),
            admission: OnceCell::new(),
        }
    }

    /// Applies the rules about what a pod or workload is.
    fn check_object(&self, with_pod_security: bool) -> Findings {
        let Self { revision, object, .. } = *self;
        let Some(path) = revision.template_path().filter(|_| !revision.repeats_owner(object)) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        if with_pod_security {
            found.extend_from_slice(&self.judge.proposal.checks.catalogue().check_security(&SecuredPod {
                spec: &revision.spec,
                spec_id: None,
                annotations: &Labels::deserialize(&object.at(path)["metadata"]["annotations"]).unwrap_or_default(),
                namespace_labels: self.namespace_labels.as_ref(),
                server: revision.version.as_ref(),
            }));
        }
        found.extend(self.check_policies(Scope::Object));
        found
    }

    fn check_policies(&self, scope: Scope) -> Findings {
        let Self { revision, operation, subresource, .. } = *self;
        let request = Request {
            operation,
            group: &revision.api_group,
            version: "",
            resource: &revision.resource,
            subresource,
            namespace: &revision.place.namespace,
            name: Some(revision.name.as_str()).filter(|name| !name.is_empty()),
            namespace_labels: self.namespace_labels.as_ref(),
            server: revision.version.as_ref(),
        };
        self.judge.proposal.checks.catalogue().check_policies(scope, &request, self, self.time == TODAY)
    }
}

impl Details for Write<'_> {
    fn object(&self) -> Known<'_> {
        Known::Partly(self.object)
    }

    fn old_object(&self) -> Known<'_> {
        self.old
    }

    fn namespace_object(&self) -> Known<'_> {
        // A policy's message could quote a Namespace that is another team's.
        if !self.judge.reader.sees_namespace(&self.revision.place) {
            return Known::Nothing;
        }
        let metadata = || partial_metadata(&self.revision.place.namespace, self.namespace_labels.as_ref());
        let partial = || self.partial_namespace.get_or_init(|| Tree::object([("metadata", metadata())]));
        Known::Partly(self.namespace.unwrap_or_else(partial))
    }

    fn user_info(&self) -> Tree<'_> {
        self.user.clone()
    }

    fn admission(&self) -> Option<&Context<'_>> {
        let (Judge { proposal, namespaces, state, .. }, place) = (self.judge, &self.revision.place);
        let build = || {
            let (context, is_complete) = state.state(&place.cluster)?.admission_context(&place.namespace);
            let then = namespaces.get(place).limit_ranges(self.time);
            let limit_ranges = match proposal.limits.get(&place.namespace) {
                Some(limits) => limits.limit_ranges_with(then),
                None => then.collect(),
            };
            (is_complete && self.namespace.is_some()).then_some(Context { limit_ranges, ..context })
        };
        self.admission.get_or_init(build).as_ref()
    }
}
