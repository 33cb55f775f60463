//! Telling the observer of a pod or workload.

use std::sync::Arc;

use podtrail_kube::admission::{Mutation, Operation};
use podtrail_kube::{CsiSource, Outline, Volume};

use super::draft::Draft;
use super::store::extend;
use super::{Doubt, Form, Place, Tracked};
use crate::cluster::Turn;
use crate::forecast::Submission;
use crate::kind::Kind;
use crate::spec::Spec;
use crate::table::CLUSTER_WIDE;
use crate::{
    Cause, Change, Cluster, Evidence, Fact, Forecast, Gap, Object, Observer, Outcome, Pod, Request, Revision, SpecText,
};

/// What there is to tell.
pub(super) struct Report<'a> {
    pub(super) change: Option<Change>,
    pub(super) evidence: Evidence,
    pub(super) judge_spec: bool,
    pub(super) judge_metadata: bool,
    pub(super) draft: Option<&'a Draft>,
    pub(super) fact: Fact<'a>,
}

impl<'a> Report<'a> {
    /// Of a write. Without a change, only its metadata is judged.
    pub(super) fn of(draft: &'a Draft, change: Option<Change>) -> Self {
        Self {
            change,
            evidence: draft.evidence,
            judge_spec: change.is_some(),
            judge_metadata: true,
            draft: Some(draft),
            fact: Fact::None,
        }
    }

    /// Of a step that has no spec.
    pub(super) fn bare(change: Change, evidence: Evidence) -> Self {
        Self { change: Some(change), evidence, judge_spec: false, judge_metadata: false, draft: None, fact: Fact::None }
    }
}

impl Cluster {
    /// Tells of an object that is in state, or about to be, on behalf of the turn's request.
    pub(super) fn step(&self, turn: &mut Turn<'_>, place: Place<'_>, object: &mut Tracked, report: Report<'_>) {
        let request = turn.request;
        let named = if is_named(request, place) { turn.claim() } else { None };
        self.step_for(&request.cause, named, turn.observer, place, object, report);
    }

    /// Returns whether anything was told.
    pub(super) fn step_for(
        &self,
        cause: &Cause<'_>,
        request: Option<&Request<'_>>,
        observer: &mut dyn Observer,
        place: Place<'_>,
        object: &mut Tracked,
        report: Report<'_>,
    ) -> bool {
        let (change, judged) = (report.change, report.judge_spec);
        object.sequence += u32::from(change.is_some());
        let found = self.tell(cause, request, observer, place, object, report);
        if change == Some(Change::Reevaluated) && found == object.reported {
            object.sequence -= 1;
            return false;
        }
        if judged {
            object.reported.clear();
        }
        extend(&mut object.reported, found);
        true
    }

    /// Tells of an object that stays out of state.
    pub(super) fn report(
        &self,
        turn: &mut Turn<'_>,
        place: Place<'_>,
        object: &Tracked,
        report: Report<'_>,
    ) -> Vec<u64> {
        let request = turn.request;
        self.tell(&request.cause, turn.claim(), turn.observer, place, object, report)
    }

    fn tell(
        &self,
        cause: &Cause<'_>,
        request: Option<&Request<'_>>,
        observer: &mut dyn Observer,
        place: Place<'_>,
        object: &Tracked,
        report: Report<'_>,
    ) -> Vec<u64> {
        let (content, is_pod) = (&object.content, place.kind == Kind::Pod);
        let form = content.form.as_ref().filter(|_| report.judge_spec);
        let forecast = form.and_then(|form| {
            let made = report.draft.and_then(|draft| draft.forecast.clone());
            made.or_else(|| self.forecast(place, form, &form.spec, cause.outcome, report.evidence))
        });
        let rival = form.and_then(|form| match &form.doubt {
            Some(Doubt::Rival(spec)) => self.forecast(place, form, spec, cause.outcome, report.evidence),
            _ => None,
        });
        let judged = form.zip(forecast.as_deref());
        let node = content.node.as_deref().unwrap_or_default();
        let placed = matches!(report.change, Some(Change::Scheduled)) || report.judge_spec;
        let placement = content.form.as_ref().filter(|_| placed).zip(self.node_info(node));
        let placement = placement.map(|(form, info)| (self.specs.outline(&form.spec), info));

        let mut observation = self.observation(cause, request, object.identity(place));
        observation.evidence = match report.evidence {
            Evidence::Stored | Evidence::Reconstructed if !is_pod && report.judge_spec => Evidence::Template,
            evidence => evidence,
        };
        observation.fact = match &placement {
            Some((outline, info)) => Fact::Placed { node, info, outline, annotations: &content.metadata.annotations },
            None => report.fact,
        };
        observation.revision = report.change.map(|change| Revision {
            change,
            sequence: object.sequence,
            node,
            spec: judged.map(|(form, forecast)| (SpecText { spec: &form.spec, token: &form.token, node }, forecast)),
            qos: judged.map(|(form, forecast)| form.qos.unwrap_or(forecast.qos)),
            mutations: report.draft.map_or(&[] as &[Mutation], |draft| &draft.mutations),
            certain: judged.is_none_or(|(form, _)| form.doubt.is_none() && !form.guessed),
        });
        if !content.is_derived(place.kind) {
            let asked_pod_level = report.draft.is_some_and(|draft| draft.asked_pod_level);
            observation.metadata = Some(&content.metadata).filter(|_| report.judge_metadata);
            observation.pod = judged.map(|(form, forecast)| Pod {
                forecast,
                rival: rival.as_deref(),
                doubtful: matches!(form.doubt, Some(Doubt::Unseen(_))),
                accepted: is_pod && cause.outcome != Outcome::Denied,
                in_job: matches!(place.kind, Kind::Job | Kind::CronJob)
                    || content.metadata.controller().is_some_and(|owner| is_pod && owner.kind == "Job"),
                labels: if is_pod { &content.metadata.labels } else { &form.labels },
                annotations: if is_pod { &content.metadata.annotations } else { &form.annotations },
                supplied: if is_pod { &form.supplied } else { &forecast.supplied },
                dropped_resources: asked_pod_level && !self.has_pod_level(&form.spec),
                volumes: self.csi_volumes(place.namespace, &forecast.outline),
                namespace: self
                    .namespaces
                    .get(CLUSTER_WIDE, place.namespace)
                    .filter(|kept| kept.whole)
                    .map(|kept| &kept.metadata),
                fleet: &self.fleet,
            });
            if judged.is_some_and(|(_, forecast)| !forecast.complete) && report.change != Some(Change::Reevaluated) {
                observer.miss(Gap::LimitRanges);
            }
        }
        observer.observe(&observation, &object.reported)
    }

    /// The pod that a template would give, or a pod that is past admission.
    fn forecast(
        &self,
        place: Place<'_>,
        form: &Form,
        spec: &Arc<Spec>,
        outcome: Outcome,
        evidence: Evidence,
    ) -> Option<Arc<Forecast>> {
        let is_pod = place.kind == Kind::Pod;
        if is_pod && matches!(evidence, Evidence::Stored | Evidence::Snapshot) {
            return Some(self.as_stored(spec, None, None));
        }
        let operation = if is_pod { Operation::Update } else { Operation::Template };
        let accepted = is_pod && outcome != Outcome::Denied;
        self.predict(Submission {
            namespace: place.namespace,
            spec,
            operation,
            calls: &[],
            metadata: None,
            accepted,
            settled: !form.guessed,
        })
        .ok()
    }

    fn csi_volumes<'a>(&'a self, namespace: &str, outline: &'a Outline) -> Vec<(&'a str, &'a CsiSource)> {
        let source = |volume: &'a Volume| match volume {
            Volume::Inline(source) => Some(source),
            Volume::Claim(claim) => {
                let bound_to = &self.claims.get(namespace, claim)?.value.spec.volume_name;
                self.volumes.get(CLUSTER_WIDE, bound_to)?.value.spec.csi.as_ref()
            }
            _ => None,
        };
        outline.volumes.iter().filter_map(|(name, volume)| Some((name.as_str(), source(volume)?))).collect()
    }

    /// Judges the templates of one namespace, or of all, against the cluster as it now is.
    pub(crate) fn reevaluate_templates(&mut self, only: Option<&str>, cause: &Cause<'_>, observer: &mut dyn Observer) {
        for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Pod) {
            let namespaces =
                only.map_or_else(|| self.objects[kind as usize].scopes(), |namespace| vec![namespace.into()]);
            for namespace in namespaces
                .iter()
                .filter(|namespace| self.closing.get(CLUSTER_WIDE, namespace).is_none())
                .cloned()
                .collect::<Vec<_>>()
            {
                for name in self.objects[kind as usize].names(&namespace) {
                    let place = Place { kind, namespace: &namespace, name: &name };
                    let judged = |known: &&Tracked| known.content.form.is_some() && !known.content.is_derived(kind);
                    let Some(mut object) = self.tracked(place).filter(judged).cloned() else { continue };
                    let report = Report {
                        judge_spec: true,
                        judge_metadata: true,
                        ..Report::bare(Change::Reevaluated, Evidence::Template)
                    };
                    if self.step_for(cause, None, observer, place, &mut object, report) {
                        self.objects[kind as usize].insert(&namespace, &name, Box::new(object));
                    }
                }
            }
        }
    }
}

/// Whether the object is the one that the request named, which a create by `generateName` does not spell out.
fn is_named(request: &Request<'_>, place: Place<'_>) -> bool {
    request.event.object.resource == place.kind.names().1 && (request.name() == place.name || request.creates())
}

impl Tracked {
    fn identity<'a>(&'a self, place: Place<'a>) -> Object<'a> {
        let (api_group, resource, kind) = place.kind.names();
        let labels = &self.content.metadata.labels;
        Object {
            api_group,
            resource,
            kind,
            namespace: place.namespace,
            name: place.name,
            uid: &self.content.uid,
            labels: Some(labels).filter(|_| self.content.form.is_some() || !labels.is_empty()),
            workload_kind: &self.lineage.workload_kind,
            workload_name: &self.lineage.workload_name,
            origin_user: &self.lineage.author,
            template_id: self.lineage.template_id,
            id: self.id,
        }
    }
}
