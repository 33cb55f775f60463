//! The steps in a pod's life that have no spec: scheduled and finished.

use compact_str::CompactString;

use super::context::ObjectContext;
use super::objects::Pass;
use super::reevaluate::STATUS_WAIT;
use super::report::Report;
use crate::body::PodStatus;
use crate::object::{Place, Tracked};
use crate::observation::{Change, Evidence, Fact, Object};
use crate::request::{Cause, Request};
use crate::table::CLUSTER_WIDE;

pub(super) fn schedule(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    cause: &Cause<'_>,
    node: CompactString,
) {
    let Some(mut pod) = cx.objects.take(place) else { return };
    let evidence = if node.is_empty() { Evidence::Metadata } else { Evidence::Reconstructed };
    pod.content.node = Some(node).filter(|node| !node.is_empty()).or(pod.content.node.take()).or(Some("".into()));
    let report = Report { request: request.take(), ..Report::new(cause, Change::Scheduled, evidence) };
    report.send(cx, place, &mut pod);
    cx.objects.put(place, pod);
    if cx.env.server.awaits_pod_status() && !request.event.metadata_only {
        // The pods that were bound before the lack was known may be in any namespace.
        let scope = if cx.env.server.has_begun_to_lack_pod_status() { CLUSTER_WIDE } else { place.namespace };
        cx.objects.put_off(Pass::PodStatus, scope, request.position.time + STATUS_WAIT, cause);
    }
}

/// Ends the doubt about a pod that lacked status updates, now that the log has one.
pub(super) fn regain_status(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) {
    if cx.objects.get(place).is_some_and(|pod| pod.lacks_status)
        && let Some(mut pod) = cx.objects.take(place)
    {
        pod.lacks_status = false;
        Report::again(&request.cause, place.kind, &pod.content).send(cx, place, &mut pod);
        cx.objects.put(place, pod);
    }
}

/// Applies the binding that was waiting for a pod that has just entered state.
pub(super) fn bind_waiting(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) {
    let is_unbound = |pod: &Tracked, uid: &str| !pod.content.is_other_than(uid) && pod.content.node.is_none();
    if let Some(binding) = cx.objects.bindings.remove(place.namespace, place.name)
        && cx.objects.get(place).is_some_and(|pod| is_unbound(pod, &binding.uid))
    {
        schedule(cx, request, place, &binding.cause, binding.node);
    }
}

/// A pod has reached its final phase. Its status is judged even if the pod is not known.
pub(super) fn finish(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    phase: CompactString,
    status: Option<&PodStatus>,
) {
    let failed = status.filter(|status| status.phase == "Failed");
    let fact = failed.map_or(Fact::None, |status| Fact::Failed { reason: &status.reason, message: &status.message });
    let evidence = request.event.response.as_ref().map_or(Evidence::Reconstructed, |_| request.response_evidence());
    let is_it = cx.objects.get(place).is_some_and(|pod| request.is_about(&pod.content.uid) != Some(false));
    if is_it && let Some(mut pod) = cx.objects.take(place) {
        pod.content.final_phase = Some(phase);
        // A pod that is known only by its name must not end a later one of that name.
        let change = Some(Change::Finished).filter(|_| pod.superseded.as_ref().is_none_or(|later| later.same_uid));
        let finished = Report::new(&request.cause, Change::Finished, evidence);
        Report { request: request.take_for(place), fact, change, ..finished }.send(cx, place, &mut pod);
        cx.objects.put(place, pod);
    } else {
        let object = Object { origin_user: "", ..request.object() };
        let mut seen = cx.env.observation(&request.cause, request.take(), object);
        (seen.evidence, seen.fact) = (evidence, fact);
        cx.observer.observe_once(&seen);
    }
}
