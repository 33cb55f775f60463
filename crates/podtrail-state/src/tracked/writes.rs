//! Each kind of request to a pod or workload.

use podtrail_audit::{Event, Needle, Verb};
use podtrail_kube::{FieldError, Tree};
use serde::Deserialize;

use super::context::ObjectContext;
use super::delete::{delete, delete_collection, observe_delete};
use super::end::remove;
use super::image_digests::report_new_digests;
use super::objects::{Binding, Objects, Pass};
use super::order::set_aside_newer;
use super::pod_steps::{finish, regain_status, schedule};
use super::reevaluate::OWNERS_WAIT;
use super::revise::{judge_attempt, store};
use crate::body::PodStatus;
use crate::deletions::KEPT_FOR;
use crate::json;
use crate::kind::Kind;
use crate::metadata::Header;
use crate::need::writes_spec;
use crate::object::Place;
use crate::observation::Evidence;
use crate::request::Request;

static FINAL_PHASES: [Needle; 2] = [Needle::new(r#""Succeeded""#), Needle::new(r#""Failed""#)];

pub(crate) fn write(cx: &mut ObjectContext<'_>, request: &Request<'_>, kind: Kind) -> Result<(), FieldError> {
    let event = request.event;
    let place = Place { kind, namespace: request.namespace(), name: request.name() };
    set_aside_newer(cx, request, place);
    if event.verb == Verb::Delete && !request.from_snapshot {
        observe_delete(cx, request, place);
    }
    match (event.verb, if event.object.resource == "bindings" { "binding" } else { &event.object.subresource }) {
        (Verb::Create | Verb::Update | Verb::Patch, "" | "resize" | "ephemeralcontainers") => {
            write_spec(cx, request, place)
        }
        _ if !request.is_admitted() => Ok(()),
        (Verb::Delete, "") if request.from_snapshot => {
            remove(cx, request, place, Evidence::Snapshot);
            Ok(())
        }
        (Verb::Delete, "") | (Verb::Create, "eviction") => delete(cx, request, place),
        (Verb::DeleteCollection, "") => delete_collection(cx, request, place),
        (Verb::Create, "binding") => bind(cx, request, place),
        (Verb::Update | Verb::Patch, "scale") => scale(cx, request, place),
        (_, "status") => write_status(cx, request, place),
        _ => Ok(()),
    }
}

/// A request to a custom resource.
pub(crate) fn write_custom(cx: &mut ObjectContext<'_>, request: &Request<'_>) -> Result<(), FieldError> {
    if cx.objects.custom.write(cx.env, request)? {
        cx.objects.put_off(Pass::Owners, request.namespace(), request.position.time + OWNERS_WAIT, &request.cause);
    }
    Ok(())
}

/// A create, update or patch.
fn write_spec(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) -> Result<(), FieldError> {
    if !writes_spec(request.event) && request.barred.is_none() {
        return Ok(());
    }
    let draft = cx.drafter(request, place).draft()?;
    if draft.asked_pod_level() && draft.evidence == Evidence::Stored {
        let is_kept = draft.content.template.as_ref().map(|template| template.spec.has_pod_level_resources());
        cx.env.server.pod_level_gate.set(is_kept);
    }
    if request.is_admitted() {
        store(cx, request, place.kind, draft)
    } else {
        judge_attempt(cx, request, place, draft)
    }
    if request.from_snapshot && place.kind == Kind::Pod {
        report_new_digests(cx, request, place)?;
    }
    Ok(())
}

fn scale(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) -> Result<(), FieldError> {
    let event = request.event;
    let (text, side) =
        request.response().map_or((event.request.as_ref(), "requestObject"), |text| (Some(text), "responseObject"));
    let body = text.map(|text| json::tree(text)).transpose().map_err(|error| error.within(side))?;
    let replicas = body.and_then(|body| match &body {
        Tree::List(operations) => {
            operations.iter().rfind(|it| it["path"] == "/spec/replicas".into())?["value"].as_i64()
        }
        // A whole Scale leaves out 0.
        _ => body["spec"]["replicas"].as_i64().or((body["kind"] == "Scale".into()).then_some(0)),
    });
    let mut draft = cx.drafter(request, place).unchanged();
    if draft.content.template.is_some() {
        (draft.content.replicas, draft.evidence) = (replicas, Evidence::Reconstructed);
        draft.content.resource_version = request.position.version;
        store(cx, request, place.kind, draft);
        // Without the number, the next body is worth reading.
        cx.objects
            .get_mut(place)
            .filter(|_| replicas.is_none())
            .into_iter()
            .for_each(|it| it.content.generation = None);
    }
    Ok(())
}

fn bind(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) -> Result<(), FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Body {
        metadata: Header,
        target: Header,
    }
    let body = request.event.request.as_deref().map(json::read::<Body>).transpose();
    let Body { metadata, target } = body.map_err(|error| error.within("requestObject"))?.unwrap_or_default();
    if let Some(pod) = cx.objects.get_mut(place).filter(|pod| !pod.content.is_other_than(&metadata.uid)) {
        // Without responses this is where the log first tells the pod's UID.
        if pod.content.uid.is_empty() {
            pod.content.uid = metadata.uid;
        }
        schedule(cx, request, place, &request.cause, target.name);
    } else {
        let binding = Binding { node: target.name, uid: metadata.uid, cause: request.cause.to_owned() };
        cx.objects.bindings.insert(place.namespace, place.name, request.position.time + KEPT_FOR, binding);
    }
    Ok(())
}

fn write_status(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) -> Result<(), FieldError> {
    let event = request.event;
    let ending = if place.kind == Kind::Pod { ending(cx.objects, event, place)? } else { None };
    // An update names a resource version, so if it succeeded, its body is the object as it was stored.
    let sent = event.request.as_ref().filter(|_| event.verb == Verb::Update).map(|text| (text, "requestObject"));
    if let Some((text, side)) = request.response().map(|text| (text, "responseObject")).or(sent)
        && cx.could_learn_from(request, place)
    {
        let drafter = cx.drafter(request, place);
        let mut draft = drafter.stored(&*drafter.body(text).map_err(|error| error.within(side))?);
        if event.response.is_none() {
            (draft.evidence, draft.content.resource_version) = (Evidence::Reconstructed, None);
        }
        draft.content.final_phase.take_if(|_| ending.is_some());
        if draft.content.template.is_some() {
            store(cx, request, place.kind, draft);
        }
    }
    if place.kind == Kind::Pod {
        regain_status(cx, request, place);
        report_new_digests(cx, request, place)?;
    }
    if let Some(status) = ending {
        finish(cx, request, place, status.phase.clone(), Some(&status));
    }
    Ok(())
}

/// The status, if this write is the one that ends the pod. Nearly none is, and those are not parsed.
fn ending(objects: &Objects, event: &Event, place: Place<'_>) -> Result<Option<PodStatus>, FieldError> {
    let sides = [(&event.request, "requestObject"), (&event.response, "responseObject")];
    let mut bodies = sides.into_iter().filter_map(|(text, side)| Some((text.as_ref()?, side)));
    let may_end = |text: &str| FINAL_PHASES.iter().any(|phase| phase.find(text).is_some());
    let finished = || objects.get(place).is_some_and(|pod| pod.content.final_phase.is_some());
    if !bodies.clone().next().is_some_and(|(text, _)| may_end(text)) || finished() {
        return Ok(None);
    }
    // A JSON patch is a list, and then only the response can tell.
    let Some((text, side)) = bodies.rfind(|(text, _)| text.trim_start().starts_with('{')) else { return Ok(None) };
    let status = PodStatus::read(text).map_err(|error| error.within(side))?;
    Ok(status.final_phase().is_some().then_some(status))
}
