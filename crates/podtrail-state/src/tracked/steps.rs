//! The steps in a life that have no spec: scheduled, finished and deleted.

use compact_str::CompactString;

use super::objects::Tracker;
use super::report::{Audience, Report};
use crate::body::PodStatus;
use crate::context::RequestContext;
use crate::deletions::{Deletion, Life};
use crate::kind::Kind;
use crate::object::{Place, Superseded, Tracked};
use crate::observation::{Change, Evidence, Fact, Object, Observer, Reason};
use crate::request::{Cause, Position};
use crate::schedule::MINUTE;

/// How an object ends.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub(super) cause: &'a Cause<'a>,
    pub(super) position: Position,
    pub(super) evidence: Evidence,
    pub(super) reason: Option<Reason>,
}

impl Tracker<'_> {
    pub(super) fn schedule(
        &mut self,
        cx: &mut RequestContext<'_>,
        place: Place<'_>,
        cause: &Cause<'_>,
        node: CompactString,
    ) {
        let Some(mut pod) = self.objects.take(place) else { return };
        let evidence = if node.is_empty() { Evidence::Metadata } else { Evidence::Reconstructed };
        pod.content.node = Some(node).filter(|node| !node.is_empty()).or(pod.content.node.take()).or(Some("".into()));
        let audience = Audience { cause, request: cx.take_request(), observer: cx.observer };
        self.step(audience, place, &mut pod, Report::bare(Change::Scheduled, evidence));
        self.objects.put(place, pod);
    }

    /// Applies the binding that was waiting for a pod that has just entered state.
    pub(super) fn bind_waiting(&mut self, cx: &mut RequestContext<'_>, place: Place<'_>) {
        let is_unbound = |pod: &Tracked, uid: &str| !pod.content.is_other_than(uid) && pod.content.node.is_none();
        if let Some(binding) = self.objects.bindings.remove(place.namespace, place.name)
            && self.objects.get(place).is_some_and(|pod| is_unbound(pod, &binding.uid))
        {
            self.schedule(cx, place, &binding.cause, binding.node);
        }
    }

    /// A pod has reached its final phase. Its status is judged even if the pod is not known.
    pub(super) fn finish(
        &mut self,
        cx: &mut RequestContext<'_>,
        place: Place<'_>,
        phase: CompactString,
        status: Option<&PodStatus>,
    ) {
        let request = cx.request;
        let failed = status.filter(|status| status.phase == "Failed");
        let fact =
            failed.map_or(Fact::None, |status| Fact::Failed { reason: &status.reason, message: &status.message });
        let evidence = match &request.event.response {
            Some(_) if request.from_snapshot => Evidence::Snapshot,
            Some(_) => Evidence::Stored,
            None => Evidence::Reconstructed,
        };
        if let Some(mut pod) = self.objects.take(place) {
            pod.content.final_phase = Some(phase);
            // A pod that is known only by its name must not end a later one of that name.
            let change = Some(Change::Finished).filter(|_| pod.superseded.as_ref().is_none_or(|later| later.same_uid));
            self.step(
                Audience::of(cx, place),
                place,
                &mut pod,
                Report { fact, change, ..Report::bare(Change::Finished, evidence) },
            );
            self.objects.put(place, pod);
        } else {
            let object = Object { origin_user: "", ..cx.object() };
            let mut seen = self.env.observation(&request.cause, cx.take_request(), object);
            (seen.evidence, seen.fact) = (evidence, fact);
            cx.observer.observe(&seen, &[]);
        }
    }

    /// Removes an object, as the request did or showed.
    pub(super) fn remove(&mut self, cx: &mut RequestContext<'_>, place: Place<'_>, evidence: Evidence) {
        let end = End { cause: &cx.request.cause, position: cx.request.position, evidence, reason: None };
        if let Some(deletion) = self.end(cx.observer, place, end) {
            cx.record(deletion);
        }
    }

    /// Removes an object. Gives the deletion to record, unless its end had been reported.
    pub(super) fn end(&mut self, observer: &mut dyn Observer, place: Place<'_>, end: End<'_>) -> Option<Deletion> {
        let End { cause, position, evidence, reason } = end;
        let mut object = self.objects.take(place)?;
        // Its end is news again only if it is well before the one that a namespace's deletion stood in for.
        let is_news =
            |later: &Superseded| later.same_uid && later.removed.is_some_and(|time| position.time < time - MINUTE);
        object.superseded.as_deref().is_none_or(is_news).then_some(())?;
        let report = Report { reason, ..Report::bare(Change::Deleted, evidence) };
        self.step(Audience { cause, request: None, observer }, place, &mut object, report);
        Some(Deletion {
            namespace: place.namespace.into(),
            kind: place.kind.name().into(),
            name: place.name.into(),
            position: Position { version: position.version.max(object.content.resource_version), ..position },
            life: object.id.map(|id| Life { id, born: object.born, adopted: object.adopted }),
            uid: object.content.uid,
            ..Deletion::default()
        })
    }

    /// Removes what is left in a namespace that has gone.
    pub(crate) fn remove_all(&mut self, cx: &mut RequestContext<'_>, namespace: &str) {
        let position = cx.request.position;
        for kind in Kind::ALL.into_iter().rev() {
            for name in self.objects.live[kind as usize].names(namespace) {
                let place = Place { kind, namespace, name: &name };
                let is_later =
                    |known: &Tracked| position.is_before_unrelated(Position { time: known.born, ..known.position() });
                if !self.objects.get(place).is_some_and(is_later) {
                    self.remove(cx, place, Evidence::Metadata);
                }
            }
        }
        self.objects.refused.clear(namespace);
    }

    /// Removes every object of a cluster that is no more, and gives the deletions to record.
    pub(crate) fn retire(&mut self, cause: &Cause<'_>, observer: &mut dyn Observer) -> Vec<Deletion> {
        let position = Position { time: cause.time, version: None };
        let (end, mut deletions) =
            (End { cause, position, evidence: Evidence::Metadata, reason: Some(Reason::Retired) }, Vec::new());
        for kind in Kind::ALL.into_iter().rev() {
            for namespace in self.objects.live[kind as usize].scopes() {
                for name in self.objects.live[kind as usize].names(&namespace) {
                    deletions.extend(self.end(observer, Place { kind, namespace: &namespace, name: &name }, end));
                }
            }
        }
        deletions
    }
}
