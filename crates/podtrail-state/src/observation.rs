//! What state tells its observer.

use podtrail_kube::admission::Mutation;
use podtrail_kube::quota::Quota;
use podtrail_kube::{CsiSource, Labels, LimitRange, Outline, Qos, Version};

use crate::action::ActionKind;
use crate::deletions::{Deletion, Deletions};
use crate::forecast::Forecast;
use crate::manifest::Manifest;
use crate::metadata::Metadata;
use crate::object::Stored;
use crate::redaction::Redaction;
use crate::reported::Reported;
use crate::request::{Cause, Request};
use crate::resources::{Fleet, Namespace, NodeInfo, Service, Storage};
use crate::spec::SpecText;

/// Judges and records observations.
pub trait Observer {
    /// Takes in an observation, and brings what has been `reported` of its object up to date. Returns whether it has
    /// recorded the revision: only the observer can tell whether a [`Change::Reevaluated`] is news.
    fn observe(&mut self, observation: &Observation<'_>, reported: &mut Reported) -> bool;

    /// The same for an object with which state keeps nothing.
    fn observe_once(&mut self, observation: &Observation<'_>) {
        self.observe(observation, &mut Reported::default());
    }

    /// Notes something that the log could not show.
    fn uncertain(&mut self, uncertainty: Uncertainty);

    /// Notes a deletion. State forgets it after ten minutes, and needs it back to apply an older event rightly.
    fn deleted(&mut self, _deletion: &Deletion) {}

    /// Notes what somebody did.
    fn acted(&mut self, _action: &Action<'_>) {}
}

/// Tells the observer of a deletion, and keeps it for the events that come after their turn.
pub(crate) fn record_deletion(deletions: &mut Deletions, observer: &mut dyn Observer, deletion: Deletion) {
    observer.deleted(&deletion);
    deletions.record(deletion);
}

/// A write or a connection, by anyone but Kubernetes' own components.
#[derive(Debug)]
pub struct Action<'a> {
    /// What it was.
    pub kind: ActionKind,
    /// The request.
    pub cause: &'a Cause<'a>,
    /// The object that it named, with its workload if that is known.
    pub object: Object<'a>,
    /// Such as `scale`, or empty.
    pub subresource: &'a str,
    /// The labels of the object's namespace.
    pub namespace_labels: Option<&'a Labels>,
    /// The container of a connection or a debug, if the log names it.
    pub container: String,
    /// Their command, redacted.
    pub command: Vec<String>,
    /// A line for each field that it changed or tried to, if the log has a body.
    pub changes: Vec<String>,
}

/// A reason why a pod or template is not known exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncertainty {
    /// A write was logged without its body.
    NoBody,
    /// A write's body was removed for its size.
    Truncated,
    /// A pod was created with `generateName`, and the response that has its name was not logged.
    Nameless,
    /// A patch did not fit the last known spec, or could be read in two ways.
    Patch,
    /// A patch changed an object whose spec the log has not shown.
    Unknown,
    /// The namespace is older than the log, so its LimitRanges are not all known.
    LimitRanges,
    /// A write was logged without its response, and a MutatingAdmissionPolicy may have changed the object.
    MutatingPolicy,
    /// A body showed a change whose write is not in the log.
    Missed,
    /// A pod was bound in a log that has no status updates, so there is no telling whether it ran or has finished.
    NoStatus,
}

/// One object, as one event touched it.
#[derive(Debug)]
pub struct Observation<'a> {
    /// The event.
    pub cause: &'a Cause<'a>,
    /// The request, if this is the object that it named. Each write has exactly one such observation, except
    /// an accepted one whose bodies were left unread.
    pub request: Option<&'a Request<'a>>,
    /// The object.
    pub object: Object<'a>,
    /// How the object is known.
    pub evidence: Evidence,
    /// The labels of the object's namespace, as last seen.
    pub namespace_labels: Option<&'a Labels>,
    /// The server's version.
    pub version: Option<&'a Version>,
    /// The step in the object's life, if this is one.
    pub revision: Option<Revision<'a>>,
    /// Whether it shows all of a stored object, and so takes the place of the earlier observations of that.
    pub is_whole: bool,
    /// Who has edited the pod itself, if that is what happened. Empty if the log lacks that write.
    pub pod_editor: Option<&'a str>,
    /// Whether it shows a pod again just before an edit, and neither the pod nor its namespace has changed since the
    /// pod was last judged. That judgement had the values that are now redacted.
    pub is_unchanged: bool,
    /// The pod or template, if it is to be judged.
    pub pod: Option<Pod<'a>>,
    /// The object's own metadata, if it is to be judged.
    pub metadata: Option<&'a Metadata>,
    /// What else is to be judged.
    pub fact: Fact<'a>,
    /// The whole pod, workload, Namespace or LimitRange, if it is to be judged or has changed.
    pub written: Option<Manifest<'a>>,
    /// The same before the request, if the request edited an object that was known. Of a delete, only if its
    /// response does not have the object.
    pub previous: Option<Manifest<'a>>,
    /// The step in the life of a Namespace or LimitRange, if this is one.
    pub namespace_change: Option<Change>,
    /// What is kept of the values that may be secret.
    pub redaction: &'a Redaction,
    pub(crate) namespace: Option<&'a Stored<Namespace>>,
}

impl Observation<'_> {
    /// The object's Namespace as it is now, if the log has shown the whole of it.
    pub fn namespace_manifest(&self) -> Option<Manifest<'_>> {
        let stored = self.namespace.filter(|stored| stored.whole)?;
        Some(Manifest::of_stored("Namespace", self.object.namespace, self.object.namespace, stored))
    }
}

/// An object's identity and descent. What is unknown is empty.
#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    /// Empty for the core group.
    pub api_group: &'a str,
    /// The plural, such as `pods`.
    pub resource: &'a str,
    /// Such as `Pod`.
    pub kind: &'a str,
    /// For a Namespace, its own name.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its UID.
    pub uid: &'a str,
    /// Its labels.
    pub labels: Option<&'a Labels>,
    /// Its annotations, without credentials.
    pub annotations: Option<&'a Labels>,
    /// The labels of the top of its owner chain. If that is a custom resource, also those of the highest object below.
    pub workload_labels: Option<&'a Labels>,
    /// The kind at the top of its owner chain.
    pub workload_kind: &'a str,
    /// The name at the top of its owner chain.
    pub workload_name: &'a str,
    /// Who last changed its spec: the template that it came from, or a pod itself.
    pub origin_user: &'a str,
    /// For a pod, who wrote the spec that it was created with.
    pub first_author: Option<&'a str>,
    /// Shared by a template and its pods.
    pub template_id: Option<u128>,
    /// Identifies this life of a pod or workload, also where the log has no UID.
    pub id: Option<u128>,
}

/// How an object is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Evidence {
    /// From the response.
    Stored,
    /// From the request and state.
    Reconstructed,
    /// As the pod that a template would give.
    Template,
    /// From a snapshot.
    Snapshot,
    /// Without a body.
    Metadata,
}

/// A kind of step in the life of a pod or workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// It was created.
    Created,
    /// It was first met mid-life.
    Observed,
    /// Its spec, labels or annotations changed.
    Updated,
    /// It was judged again, because the cluster or the rules changed.
    Reevaluated,
    /// It was bound to a node.
    Scheduled,
    /// Its status showed the digest of an image for the first time.
    Started,
    /// It succeeded or failed.
    Finished,
    /// It was removed for good.
    Deleted,
}

impl Change {
    /// Whether a revision of this kind has the object's spec, if the log shows one.
    pub fn has_spec(self) -> bool {
        matches!(self, Self::Created | Self::Observed | Self::Updated | Self::Reevaluated)
    }

    /// Whether the object no longer runs after a revision of this kind.
    pub fn is_end(self) -> bool {
        matches!(self, Self::Finished | Self::Deleted)
    }
}

/// Why there is a revision that no request made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// A body or a snapshot showed a change, or an end, whose write is not in the log.
    Missed,
    /// The log has shown more of its owner chain, or its owner has been replaced by a newer one.
    OwnerChanged,
    /// The log has no status updates, so the pod may have finished.
    NoStatus,
    /// The log has shown the object unchanged after a gap, so its findings are known to stand.
    SeenAgain,
    /// The object was judged again by other rules.
    RulesChanged,
    /// Its cluster was retired.
    Retired,
}

/// A step in the life of a pod or workload.
#[derive(Debug)]
pub struct Revision<'a> {
    /// Which step.
    pub change: Change,
    /// Counts the object's steps from 1. A late event's step, which the object has already left behind, has 0.
    pub sequence: u32,
    /// The pod's node; empty if it has none, or the log lacks it.
    pub node: &'a str,
    /// The spec, and the pod that it gives.
    pub spec: Option<(SpecText<'a>, &'a Forecast)>,
    /// The QoS class, if there is a spec.
    pub qos: Option<Qos>,
    /// What webhooks changed in a workload itself. What admission does to a pod is in the forecast.
    pub mutations: &'a [Mutation],
    /// Whether the log leaves no doubt of the spec.
    pub certain: bool,
    /// Why it came about, if not by its request.
    pub reason: Option<Reason>,
    /// For [`Change::Started`], the digest of each image that has newly been started, by its name in the spec.
    pub image_digests: Option<&'a Labels>,
    /// A workload's `spec.replicas`, if there is a spec.
    pub replicas: Option<i64>,
    /// `metadata.generation`, if there is a spec.
    pub generation: Option<i64>,
}

/// A pod, or the pod that a template would give, and what surrounds it.
#[derive(Debug)]
pub struct Pod<'a> {
    /// Its spec after admission.
    pub forecast: &'a Forecast,
    /// The same, if its last patch was a JSON merge patch and not the likelier strategic one.
    pub as_merge_patch: Option<&'a Forecast>,
    /// Whether a change to it, or its end, may have been missed.
    pub doubtful: bool,
    /// Whether it is a pod that the server accepted, which webhooks have seen; not a template, nor a refused pod.
    pub accepted: bool,
    /// Whether it runs to completion, for a Job.
    pub in_job: bool,
    /// Its labels.
    pub labels: &'a Labels,
    /// Its annotations, without credentials.
    pub annotations: &'a Labels,
    /// The containers that its author wrote, as opposed to a webhook. Empty if that is unknown.
    pub supplied: &'a [String],
    /// Whether the server dropped the `spec.resources` that the request had.
    pub dropped_resources: bool,
    /// Its volumes that a CSI driver serves, inline or through a claim that is known to be bound.
    pub volumes: Vec<(&'a str, &'a CsiSource)>,
    /// Its namespace's metadata, if known. For a pod, as it was when the pod was admitted.
    pub namespace: Option<&'a Metadata>,
    /// The cluster's nodes.
    pub fleet: &'a Fleet,
}

/// Something to judge that is not a pod spec.
#[derive(Clone, Debug, Default)]
pub enum Fact<'a> {
    /// Nothing.
    #[default]
    None,
    /// A Namespace was written. Either side is none if the log does not show it.
    Namespace {
        /// Before the write.
        before: Option<(&'a Metadata, &'a Namespace)>,
        /// After it.
        after: Option<(&'a Metadata, &'a Namespace)>,
    },
    /// A Namespace has been terminating for ten minutes.
    Stuck {
        /// What its conditions say holds it up.
        blocking: Option<&'a str>,
        /// False if its delete may have been a dry run.
        certain: bool,
    },
    /// A LimitRange was written.
    LimitRange {
        /// Its spec, defaulted.
        range: &'a LimitRange,
        /// The others in its namespace.
        others: Vec<(&'a str, &'a LimitRange)>,
    },
    /// A ResourceQuota was written.
    Quota(&'a Quota),
    /// A LimitRange or ResourceQuota was deleted, in a namespace that is not terminating.
    PolicyDeleted {
        /// False if the request may have selected none, or if the namespace may be terminating after all.
        certain: bool,
    },
    /// A PersistentVolume or a claim was written.
    Storage(&'a Storage),
    /// A Service was written.
    Service(&'a Service),
    /// A pod is on a known node.
    Placed {
        /// The node's name.
        node: &'a str,
        /// What the node runs.
        info: &'a NodeInfo,
        /// The pod's spec.
        outline: &'a Outline,
        /// The pod's annotations.
        annotations: &'a Labels,
    },
    /// A pod was marked as failed.
    Failed {
        /// `status.reason`.
        reason: &'a str,
        /// `status.message`.
        message: &'a str,
    },
}
