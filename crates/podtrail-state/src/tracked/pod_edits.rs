//! Direct edits of a pod, which must be told apart from what the pod had before.

use podtrail_audit::Micros;

use super::context::ObjectContext;
use super::draft::Draft;
use super::lineage::lineage;
use super::report::Report;
use crate::json;
use crate::object::{Content, Place, Tracked};
use crate::observation::{Change, Evidence};
use crate::request::Request;
use crate::spec::Spec;

/// Reports the pod as it was, in the cluster as it is now. Whatever is new after the edit then came with the edit.
pub(super) fn report_before_edit(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    pod: &mut Tracked,
) {
    let [then, now] = [pod.born, Micros::MAX].map(|time| cx.env.namespaces.metadata_at(place.namespace, time));
    let report = Report { is_unchanged: then == now, ..Report::again(&request.cause, place.kind, &pod.content) };
    report.send(cx, place, pod);
}

/// If a pod is first met in the response to `kubectl debug`, observes it as it was before that.
pub(super) fn observe_before_debugging(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    pod: &mut Tracked,
    draft: &Draft,
) {
    let debugs = request.event.object.subresource == "ephemeralcontainers" && draft.evidence == Evidence::Stored;
    let Some(content) = debugs.then(|| without_last_debug_container(&draft.content)).flatten() else { return };
    pod.lineage.update(lineage(cx, request, place, &content, "", true), true);
    (pod.content, pod.written) = (content, request.position.time);
    if pod.superseded.is_none() {
        Report::new(&request.cause, Change::Observed, draft.evidence).send(cx, place, pod);
    }
}

/// The server lets a request only add to the end of that list.
fn without_last_debug_container(pod: &Content) -> Option<Content> {
    let mut before = pod.clone();
    let template = before.template.as_mut()?;
    let text = template.spec.json();
    let mut spec = json::tree(&text).ok()?;
    let list = spec.remove("ephemeralContainers")?;
    let (_, earlier) = list.items().split_last()?;
    if !earlier.is_empty() {
        spec.set("ephemeralContainers", podtrail_kube::Tree::List(earlier.to_vec()));
    }
    template.spec = Spec::intern(&spec, true).ok()?.0;
    before.generation = pod.generation.map(|generation| generation - 1);
    Some(before)
}
