//! Writes that leave the spec alone: bindings and status.

use compact_str::CompactString;
use memchr::memmem;
use podtrail_audit::{Event, Micros, Needle, Verb};
use podtrail_kube::Misfit;
use serde::{Deserialize, Serialize};

use super::Place;
use super::report::Report;
use crate::body::{self, Body, PodStatus};
use crate::cluster::Turn;
use crate::kind::Kind;
use crate::metadata::Header;
use crate::{Cause, Change, Cluster, Evidence, Fact};

static FINAL_PHASES: [Needle; 2] = [Needle::new(r#""Succeeded""#), Needle::new(r#""Failed""#)];

/// A binding that was logged before its pod.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) since: Micros,
    node: CompactString,
    uid: CompactString,
    cause: Cause<'static>,
}

impl Cluster {
    pub(super) fn bind(&mut self, turn: &mut Turn<'_>, place: Place<'_>) -> Result<(), Misfit> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Body {
            metadata: Header,
            target: Header,
        }
        let request = turn.request;
        let body = request.event.request.as_deref().map(body::read::<Body>).transpose();
        let body = body.map_err(|misfit| misfit.within("requestObject"))?.unwrap_or_default();
        let (since, uid) = (self.time_of(request), body.metadata.uid);
        if self.tracked(place).is_some_and(|pod| !pod.content.is_other_than(&uid)) {
            self.schedule(turn, place, &request.cause, body.target.name);
        } else {
            self.bindings.insert(
                place.namespace,
                place.name,
                Binding { since, node: body.target.name, uid, cause: request.cause.to_owned() },
            );
        }
        Ok(())
    }

    /// Applies the binding that was waiting for a pod that has just entered state.
    pub(super) fn bind_waiting(&mut self, turn: &mut Turn<'_>, place: Place<'_>) {
        if let Some(binding) = self.bindings.remove(place.namespace, place.name)
            && self
                .tracked(place)
                .is_some_and(|pod| !pod.content.is_other_than(&binding.uid) && pod.content.node.is_none())
        {
            self.schedule(turn, place, &binding.cause, binding.node);
        }
    }

    fn schedule(&mut self, turn: &mut Turn<'_>, place: Place<'_>, cause: &Cause<'_>, node: CompactString) {
        let Some(mut pod) = self.objects[Kind::Pod as usize].remove(place.namespace, place.name) else { return };
        let evidence = if node.is_empty() { Evidence::Metadata } else { Evidence::Reconstructed };
        pod.content.node = Some(node).filter(|node| !node.is_empty()).or(pod.content.node.take()).or(Some("".into()));
        self.step_for(cause, turn.claim(), turn.observer, place, &mut pod, Report::bare(Change::Scheduled, evidence));
        self.objects[Kind::Pod as usize].insert(place.namespace, place.name, pod);
    }

    /// Whether the whole object in a status update or a delete would tell state something that it lacks.
    pub(crate) fn could_learn_from(&self, event: &Event, kind: Kind) -> bool {
        let place = Place { kind, namespace: &event.object.namespace, name: &event.object.name };
        let Some(known) = self.tracked(place) else { return true };
        let uid = &known.content.uid;
        let replaced = match &event.response {
            Some(text) if event.object.uid.is_empty() => {
                !uid.is_empty() && memmem::find(text.as_bytes(), uid.as_bytes()).is_none()
            }
            _ => known.content.is_other_than(&event.object.uid),
        };
        replaced || known.content.is_unsure()
    }

    pub(super) fn write_status(&mut self, turn: &mut Turn<'_>, place: Place<'_>) -> Result<(), Misfit> {
        let (request, event) = (turn.request, turn.request.event);
        let ending = if place.kind == Kind::Pod { self.ending(event, place)? } else { None };
        // An event is left unread only if it has nothing to teach.
        if event.unread.is_none() && self.could_learn_from(event, place.kind) {
            // An update names a resource version, so if it succeeded, its body is the object as it was stored.
            let sent = event.request.as_deref().filter(|_| event.verb == Verb::Update);
            let (text, side) =
                request.response().map_or((sent, "requestObject"), |text| (Some(text), "responseObject"));
            let read = |text| {
                let body = self.body(text, place.kind)?;
                if event.response.is_some() {
                    self.stored(request, place.kind, &body)
                } else {
                    self.read(request, place.kind, &body)
                }
            };
            let draft = text.map(read).transpose().map_err(|misfit| misfit.within(side))?;
            if let Some(mut draft) = draft.filter(|draft| draft.content.form.is_some()) {
                draft.content.final_phase.take_if(|_| ending.is_some());
                self.store(turn, place.kind, draft);
            }
        }
        if let Some(status) = ending {
            self.finish(turn, place, status.phase.clone(), Some(&status));
        }
        Ok(())
    }

    /// The status, if this write is the one that ends the pod. Nearly none is, and those are not parsed.
    fn ending(&self, event: &Event, place: Place<'_>) -> Result<Option<PodStatus>, Misfit> {
        let sides = [(&event.request, "requestObject"), (&event.response, "responseObject")];
        let mut bodies = sides.into_iter().filter_map(|(text, side)| Some((text.as_deref()?, side)));
        let may_end = |text: &str| FINAL_PHASES.iter().any(|phase| phase.find(text).is_some());
        let finished = || self.tracked(place).is_some_and(|pod| pod.content.final_phase.is_some());
        if !bodies.clone().next().is_some_and(|(text, _)| may_end(text)) || finished() {
            return Ok(None);
        }
        // A JSON patch is a list, and then only the response can tell.
        let Some((text, side)) = bodies.rfind(|(text, _)| text.trim_start().starts_with('{')) else { return Ok(None) };
        let status = Body::read(text, Kind::Pod).and_then(|body| body.status).map_err(|misfit| misfit.within(side))?;
        Ok(status.final_phase().is_some().then_some(status))
    }

    /// A pod has reached its final phase. Its status is judged even if the pod is not known.
    pub(super) fn finish(
        &mut self,
        turn: &mut Turn<'_>,
        place: Place<'_>,
        phase: CompactString,
        status: Option<&PodStatus>,
    ) {
        let request = turn.request;
        let failed = status.filter(|status| status.phase == "Failed");
        let fact =
            failed.map_or(Fact::None, |status| Fact::Failed { reason: &status.reason, message: &status.message });
        let evidence = match &request.event.response {
            Some(_) if request.from_snapshot => Evidence::Snapshot,
            Some(_) => Evidence::Stored,
            None => Evidence::Reconstructed,
        };
        if let Some(mut pod) = self.objects[Kind::Pod as usize].remove(place.namespace, place.name) {
            pod.content.final_phase = Some(phase);
            self.step(turn, place, &mut pod, Report { fact, ..Report::bare(Change::Finished, evidence) });
            self.objects[Kind::Pod as usize].insert(place.namespace, place.name, pod);
        } else {
            let object = crate::Object { origin_user: "", ..turn.object() };
            let mut observation = self.observation(&request.cause, turn.claim(), object);
            (observation.evidence, observation.fact) = (evidence, fact);
            turn.observer.observe(&observation, &[]);
        }
    }
}
