//! Telling the observer of a pod or workload.

use std::sync::Arc;

use podtrail_kube::Labels;
use podtrail_kube::admission::{Mutation, Operation};

use super::context::ObjectContext;
use super::draft::Draft;
use super::lineage::workload_labels;
use crate::environment::Environment;
use crate::forecast::{Forecast, Submission};
use crate::kind::Kind;
use crate::manifest::Manifest;
use crate::object::{Completeness, Content, Doubt, Place, Template, Tracked};
use crate::observation::{Change, Evidence, Fact, Object, Observation, Pod, Reason, Revision, Uncertainty};
use crate::request::{Cause, Outcome, Request};
use crate::spec::{Spec, SpecText};

/// How much of an object the observer is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    Identity,
    Metadata,
    Whole,
}

/// What an event did to an object.
pub(super) struct Report<'a> {
    pub(super) cause: &'a Cause<'a>,
    /// The request, if the object is the one that it named.
    pub(super) request: Option<&'a Request<'a>>,
    pub(super) change: Option<Change>,
    pub(super) reason: Option<Reason>,
    pub(super) evidence: Evidence,
    pub(super) shown: Shown,
    pub(super) draft: Option<&'a Draft>,
    /// The object before the write.
    pub(super) previous: Option<&'a Content>,
    pub(super) pod_editor: Option<&'a str>,
    pub(super) is_unchanged: bool,
    pub(super) image_digests: Option<&'a Labels>,
    pub(super) fact: Fact<'a>,
}

impl<'a> Report<'a> {
    /// Of a step in an object's life.
    pub(super) fn new(cause: &'a Cause<'a>, change: Change, evidence: Evidence) -> Self {
        let shown = if change.has_spec() { Shown::Whole } else { Shown::Identity };
        let (change, fact) = (Some(change), Fact::None);
        Self {
            cause,
            request: None,
            change,
            reason: None,
            evidence,
            shown,
            draft: None,
            previous: None,
            pod_editor: None,
            is_unchanged: false,
            image_digests: None,
            fact,
        }
    }

    /// Of an object that is judged again as it is.
    pub(super) fn again(cause: &'a Cause<'a>, kind: Kind, content: &Content) -> Self {
        let evidence = match (kind, content.completeness) {
            (Kind::Pod, Completeness::Stored) => Evidence::Stored,
            (Kind::Pod, _) => Evidence::Reconstructed,
            _ => Evidence::Template,
        };
        Self::new(cause, Change::Reevaluated, evidence)
    }

    /// Of a write. Without a change, only its metadata is shown.
    pub(super) fn of_write(cause: &'a Cause<'a>, draft: &'a Draft, change: Option<Change>) -> Self {
        let shown = if change.is_some() { Shown::Whole } else { Shown::Metadata };
        Self { change, shown, draft: Some(draft), ..Self::new(cause, Change::Updated, draft.evidence) }
    }

    /// Tells the observer of `object`, and returns whether the observer recorded a revision of it.
    pub(super) fn send(self, cx: &mut ObjectContext<'_>, place: Place<'_>, object: &mut Tracked) -> bool {
        if place.kind == Kind::Pod {
            note_nodes(cx.env, object);
        }
        let mut reported = std::mem::take(&mut object.reported);
        let sequence = object.sequence + u32::from(object.superseded.is_none());
        let template = object.content.template.as_ref().filter(|_| self.shown == Shown::Whole);
        let forecast_of = |template, spec| forecast(cx.env, place, &object.content, template, spec, self.cause.outcome);
        let made = self.draft.and_then(|draft| draft.forecast.clone());
        let likely = template.and_then(|template| made.or_else(|| forecast_of(template, &template.spec)));
        let as_merge_patch = template.and_then(|template| forecast_of(template, template.as_merge_patch()?));
        let judged = template.zip(likely.as_deref());

        let (content, is_pod) = (&object.content, place.kind == Kind::Pod);
        let node = content.node.as_deref().unwrap_or_default();
        let is_placed = self.change == Some(Change::Scheduled) || self.shown == Shown::Whole;
        let host = object.host.as_deref().zip(content.template.as_ref().filter(|_| is_placed));
        let host = host.map(|(info, template)| (info, template.spec.outline()));
        let is_stale = self.draft.is_none() && cx.env.has_gap_after(object.written);
        let previous = self.previous.filter(|old| old.template.is_some() && self.request.is_some_and(Request::edits));
        let workload_labels = workload_labels(cx.objects, place.namespace, content);
        let mut seen = Observation {
            evidence: match self.evidence {
                Evidence::Stored | Evidence::Reconstructed if !is_pod && self.shown == Shown::Whole => {
                    Evidence::Template
                }
                evidence => evidence,
            },
            fact: host.as_ref().map_or(self.fact, |(info, outline)| Fact::Placed {
                node,
                info,
                outline,
                annotations: &content.metadata.annotations,
            }),
            revision: self.change.map(|change| Revision {
                change,
                sequence,
                node,
                spec: judged.map(|(it, forecast)| (SpecText { spec: &it.spec, token: &it.token, node }, forecast)),
                qos: judged.map(|(template, forecast)| template.qos.unwrap_or(forecast.qos)),
                mutations: self.draft.map_or(&[] as &[Mutation], |draft| &draft.mutations),
                certain: judged.is_none_or(|(template, _)| template.doubt.is_none() && !template.guessed && !is_stale),
                reason: self.reason,
                image_digests: self.image_digests,
                replicas: judged.and(content.replicas),
                generation: judged.and(content.generation),
            }),
            is_whole: self.change.is_some_and(Change::has_spec),
            pod_editor: self.pod_editor,
            is_unchanged: self.is_unchanged,
            written: judged.map(|_| Manifest::of_tracked(place, content).only_if(!is_stale)),
            previous: previous.map(|old| Manifest::of_tracked(place, old)),
            ..cx.env.observation(self.cause, self.request, identity(place, object, workload_labels.as_deref()))
        };
        if object.is_judged(place.kind) {
            seen.metadata = Some(&content.metadata).filter(|_| self.shown != Shown::Identity);
            let admitted_at = if is_pod && object.id.is_some() { object.born } else { i64::MAX };
            seen.pod = judged.map(|(template, forecast)| Pod {
                forecast,
                as_merge_patch: as_merge_patch.as_deref(),
                doubtful: is_stale || object.lacks_status || matches!(template.doubt, Some(Doubt::Unseen(_))),
                accepted: is_pod && self.cause.outcome != Outcome::Denied,
                in_job: matches!(place.kind, Kind::Job | Kind::CronJob)
                    || content.metadata.controller().is_some_and(|owner| is_pod && owner.kind == "Job"),
                labels: if is_pod { &content.metadata.labels } else { &template.labels },
                annotations: if is_pod { &content.metadata.annotations } else { &template.annotations },
                supplied: if is_pod { &template.supplied } else { &forecast.supplied },
                dropped_resources: template.asked_pod_level && !template.spec.has_pod_level_resources(),
                volumes: cx.env.csi_volumes(place.namespace, &forecast.outline),
                namespace: cx.env.namespaces.metadata_at(place.namespace, admitted_at),
                fleet: object.fleet.as_ref().unwrap_or(&cx.env.nodes.fleet),
            });
            if judged.is_some_and(|(_, forecast)| !forecast.complete) && self.change != Some(Change::Reevaluated) {
                cx.observer.uncertain(Uncertainty::LimitRanges);
            }
        }
        let is_recorded = cx.observer.observe(&seen, &mut reported);
        object.reported = reported;
        if is_recorded {
            object.sequence = sequence;
        }
        is_recorded
    }
}

/// Keeps with a pod what it is judged by of the nodes, so that judging it again gives the same result.
fn note_nodes(env: &Environment, pod: &mut Tracked) {
    // What was known of only some nodes gives way to what is known of all.
    if pod.fleet.as_ref().is_none_or(|then| !then.complete && env.nodes.fleet.complete) {
        pod.fleet = Some(env.nodes.fleet.clone());
    }
    if let Some(host) = pod.content.node.as_ref().and_then(|node| env.node_info(node)) {
        pod.host = Some(host.clone());
    }
}

/// The pod that a template would give, or a pod that is past admission.
fn forecast(
    env: &Environment,
    place: Place<'_>,
    content: &Content,
    template: &Template,
    spec: &Arc<Spec>,
    outcome: Outcome,
) -> Option<Arc<Forecast>> {
    let is_pod = place.kind == Kind::Pod;
    if is_pod && content.completeness == Completeness::Stored {
        return Some(Forecast::stored(spec, env.rules()));
    }
    let operation = if is_pod { Operation::Update } else { Operation::Template };
    let (accepted, settled) = (is_pod && outcome != Outcome::Denied, !template.guessed);
    let submission = Submission { spec, operation, calls: &[], metadata: None, accepted, settled };
    env.admission(place.namespace).predict(submission).ok()
}

fn identity<'a>(place: Place<'a>, object: &'a Tracked, workload_labels: Option<&'a Labels>) -> Object<'a> {
    let ((api_group, resource, kind), content) = (place.kind.names(), &object.content);
    let metadata = Some(&content.metadata).filter(|it| content.template.is_some() || !it.labels.is_empty());
    Object {
        api_group,
        resource,
        kind,
        namespace: place.namespace,
        name: place.name,
        uid: &content.uid,
        labels: metadata.map(|metadata| &metadata.labels),
        annotations: metadata.filter(|_| content.completeness != Completeness::Partial).map(|it| &it.annotations),
        workload_labels,
        workload_kind: &object.lineage.workload_kind,
        workload_name: &object.lineage.workload_name,
        origin_user: object.lineage.editor.as_ref().unwrap_or(&object.lineage.author),
        first_author: (place.kind == Kind::Pod).then_some(&object.lineage.author),
        template_id: object.lineage.template_id,
        id: object.id,
    }
}
