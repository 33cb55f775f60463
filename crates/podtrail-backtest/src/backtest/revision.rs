//! A row of `revisions` or `namespace_revisions`, as the write that it records.

use anyhow::Context;
use chrono::{DateTime, Utc};
use podtrail_checks::mark_unkept;
use podtrail_kube::names::template_path;
use podtrail_kube::{Labels, Tree, Version};
use podtrail_policy::admission::{UNKNOWN, partial_user};
use podtrail_violations::Row;

/// The kinds in `namespace_revisions`, which has no column for their resource.
pub(super) const NAMESPACE_KINDS: [(&str, &str); 3] =
    [("Namespace", "namespaces"), ("LimitRange", "limitranges"), ("ResourceQuota", "resourcequotas")];

/// What workloads have beside their template. A row of format 1 does not say which of them it had.
#[rustfmt::skip]
const WORKLOAD_FIELDS: [&str; 32] = [
    "activeDeadlineSeconds", "backoffLimit", "backoffLimitPerIndex", "completionMode", "completions",
    "concurrencyPolicy", "failedJobsHistoryLimit", "managedBy", "manualSelector", "maxFailedIndexes", "minReadySeconds",
    "ordinals", "parallelism", "paused", "persistentVolumeClaimRetentionPolicy", "podFailurePolicy",
    "podManagementPolicy", "podReplacementPolicy", "progressDeadlineSeconds", "replicas", "revisionHistoryLimit",
    "schedule", "selector", "serviceName", "strategy", "successfulJobsHistoryLimit", "suspend", "timeZone",
    "ttlSecondsAfterFinished", "updateStrategy", "volumeClaimTemplates", "metadata",
];

/// A namespace of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub(super) cluster: String,
    pub(super) namespace: String,
}

/// What a row says that happened to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// A request created it.
    Created,
    /// A request changed it.
    Updated,
    /// The log shows what it is, and not the request that made it so.
    Observed,
    /// It was judged again, or scheduled, or started.
    Unchanged,
    Finished,
    Deleted,
}

pub(super) struct Revision {
    pub(super) time: DateTime<Utc>,
    /// See [`object_key`].
    pub(super) key: String,
    pub(super) sequence: Option<i64>,
    pub(super) change: Change,
    pub(super) place: Place,
    /// The kind and name at the top of its owner chain.
    pub(super) workload: (String, String),
    /// That workload's. Empty for a row that is read only for its object.
    pub(super) team: String,
    pub(super) api_group: String,
    pub(super) resource: String,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) template_id: String,
    /// Who wrote it, or the template that it came from. Empty if the log does not show that.
    pub(super) author: String,
    /// For a pod whose creation the log shows, `request.userInfo` of that.
    pub(super) creator: Option<Tree<'static>>,
    pub(super) version: Option<Version>,
    pub(super) workload_labels: Option<Labels>,
    pub(super) namespace_labels: Option<Labels>,
    pub(super) certain: bool,
    labels: Option<Labels>,
    /// The columns of those names; empty for null.
    object: String,
    pub(super) spec: String,
}

impl Place {
    pub(super) fn of(row: Row<'_>) -> Self {
        Self { cluster: row.text("cluster").to_owned(), namespace: row.text("namespace").to_owned() }
    }
}

impl Change {
    pub(super) fn of(row: Row<'_>) -> Self {
        // A change with a reason was not made by the row's event, and a status update only shows an earlier one.
        let is_by_request = row.text("reason").is_empty() && row.text("subresource") != "status";
        match row.text("change") {
            "created" if is_by_request => Self::Created,
            "updated" if is_by_request => Self::Updated,
            "created" | "updated" | "observed" => Self::Observed,
            "finished" => Self::Finished,
            "deleted" => Self::Deleted,
            _ => Self::Unchanged,
        }
    }

    pub(super) fn is_request(self) -> bool {
        matches!(self, Self::Created | Self::Updated)
    }
}

/// The same for all rows of one life of an object.
pub(super) fn object_key(row: Row<'_>) -> String {
    match row.text("object_id") {
        "" => ["cluster", "kind", "namespace", "name"].map(|column| row.text(column)).join("/"),
        id => [row.text("cluster"), id].join("/"),
    }
}

/// `request.userInfo`, as far as a row has it.
pub(super) fn user_info(row: Row<'_>) -> Tree<'_> {
    let name = Some(row.text("user")).filter(|name| !name.is_empty()).unwrap_or(UNKNOWN);
    let groups = Some(Tree::of(&row.json("user_groups"))).filter(|groups| !groups.items().is_empty());
    partial_user(name.into(), groups.unwrap_or(UNKNOWN.into()))
}

impl Revision {
    pub(super) fn read(row: Row<'_>, team: String) -> Self {
        let text = |column| row.text(column).to_owned();
        let either = |first, second| if row.text(first).is_empty() { text(second) } else { text(first) };
        let (kind, name, change, labels) = (text("kind"), text("name"), Change::of(row), row.labels("labels"));
        let listed = NAMESPACE_KINDS.iter().find(|(listed, _)| *listed == kind);
        let workload = (either("workload_kind", "kind"), either("workload_name", "name"));
        // The user who writes an owned object is its controller, who is no author.
        let is_own_writer = change.is_request() && workload.0 == kind;
        Self {
            time: row.time("time"),
            key: object_key(row),
            sequence: row.json("sequence").as_i64(),
            change,
            place: Place::of(row),
            api_group: text("api_group"),
            resource: listed.map_or(row.text("resource"), |(_, resource)| resource).to_owned(),
            template_id: text("template_id"),
            author: if is_own_writer { either("origin_user", "user") } else { text("origin_user") },
            creator: (kind == "Pod" && change == Change::Created).then(|| user_info(row).to_static()),
            version: row.text("kubernetes_version").parse().ok(),
            workload_labels: row.labels("workload_labels"),
            namespace_labels: if kind == "Namespace" { labels.clone() } else { row.labels("namespace_labels") },
            certain: row.text("certainty") != "possible",
            object: text("object"),
            spec: text("spec"),
            labels,
            workload,
            team,
            kind,
            name,
        }
    }

    /// Where it has a pod's `metadata` and `spec`. None if it is neither a pod nor a workload.
    pub(super) fn template_path(&self) -> Option<&'static [&'static str]> {
        template_path(&self.api_group, &self.kind)
    }

    pub(super) fn has_body(&self) -> bool {
        !if self.template_path().is_some() { &self.spec } else { &self.object }.is_empty()
    }

    /// Its PodSpec, or its template's.
    pub(super) fn pod_spec(&self) -> anyhow::Result<Tree<'_>> {
        self.parse(&self.spec)
    }

    /// The whole object, with what the lake lacks marked as unknown. None if the log had no body.
    pub(super) fn object(&self) -> anyhow::Result<Option<Tree<'_>>> {
        let mut object = match self.template_path() {
            _ if !self.has_body() => return Ok(None),
            Some(path) if self.object.is_empty() => self.outline(path),
            _ => self.parse(&self.object)?,
        };
        if let Some(path) = self.template_path() {
            *object.entry(path.iter().copied().chain(["spec"])) = self.pod_spec()?;
        }
        mark_unkept(&mut object);
        Ok(Some(object))
    }

    /// Whether it is a Deployment's ReplicaSet or a CronJob's Job, whose template is judged in its owner.
    pub(super) fn repeats_owner(&self, object: &Tree<'_>) -> bool {
        let owner = match &*self.kind {
            "ReplicaSet" => "Deployment",
            "Job" => "CronJob",
            _ => return false,
        };
        let controls = |listed: &Tree<'_>| listed["kind"] == owner.into() && listed["controller"] == true.into();
        self.workload.0 == owner || object["metadata"]["ownerReferences"].items().iter().any(controls)
    }

    fn parse<'a>(&self, text: &'a str) -> anyhow::Result<Tree<'a>> {
        let Self { kind, place, name, time, .. } = self;
        Tree::parse(text).with_context(|| format!("the lake's revision of {kind} {}/{name} at {time}", place.namespace))
    }

    /// What a row of format 1 tells of the object around its spec.
    fn outline(&self, template_path: &[&'static str]) -> Tree<'_> {
        let mut object = template_path.iter().rfold(Tree::object([("metadata", UNKNOWN.into())]), |inner, key| {
            WORKLOAD_FIELDS.iter().map(|field| (*field, UNKNOWN.into())).chain([(*key, inner)]).collect()
        });
        object.set("apiVersion", format!("{}/v1", self.api_group).trim_start_matches('/').to_owned());
        object.set("kind", &*self.kind);
        object.set("metadata", partial_metadata(&self.name, self.labels.as_ref()));
        *object.entry(["metadata", "namespace"]) = (*self.place.namespace).into();
        object
    }
}

/// The metadata of an object of which only the name and the labels are known.
pub(super) fn partial_metadata<'a>(name: &'a str, labels: Option<&Labels>) -> Tree<'a> {
    let unknown = ["annotations", "finalizers", "generateName", "ownerReferences"].map(|key| (key, UNKNOWN.into()));
    unknown.into_iter().chain([("name", name.into()), ("labels", labels.map_or(UNKNOWN.into(), Tree::of))]).collect()
}
