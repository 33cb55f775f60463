//! Deletes, evictions and deletes of collections.

use compact_str::CompactString;
use podtrail_kube::FieldError;
use serde::Deserialize;

use super::context::ObjectContext;
use super::end::remove;
use super::order::set_aside_newer;
use super::revise::store;
use crate::body::TypedHeader;
use crate::deletions::Deletion;
use crate::json;
use crate::kind::Kind;
use crate::manifest::Manifest;
use crate::metadata::Header;
use crate::object::{Content, Place};
use crate::observation::Evidence;
use crate::request::{Position, Request};

/// Shows the observer a delete with the object as state has it. A policy judges that object, and a workload that goes
/// at once is not in the response.
pub(super) fn observe_delete(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) {
    let header = request.response().and_then(|text| text.parsed(TypedHeader::read).ok());
    let known = cx.objects.get(place).filter(|known| known.content.template.is_some());
    if let Some(known) = known.filter(|_| header.is_none_or(|header| header.kind == "Status"))
        && let Some(request) = request.take()
    {
        let mut seen = cx.env.observation(&request.cause, Some(request), request.object());
        seen.previous = Some(Manifest::of_tracked(place, &known.content).only_if(!cx.env.has_gap_after(known.written)));
        cx.observer.observe_once(&seen);
    }
}

/// A delete or an eviction. It removes an object only if no grace period and no finalizer is left; otherwise a
/// later write does.
pub(super) fn delete(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) -> Result<(), FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        details: Header,
    }
    let event = request.event;
    let Some(text) = request.response().filter(|_| event.object.subresource.is_empty()) else {
        let deletion = Deletion {
            uid: request.uid().unwrap_or_default(),
            graceful: true,
            ..request.deletion(place.kind.name(), place.name)
        };
        delete_unseen(cx, request, place, Some(deletion));
        return Ok(());
    };
    let in_response = |error: FieldError| error.within("responseObject");
    let TypedHeader { kind, metadata: header } = &*text.parsed(TypedHeader::read).map_err(in_response)?;
    let mut uid = header.uid.clone();
    // A Status is the answer when the object went at once.
    if kind == "Status" {
        uid = json::read::<Status>(text).unwrap_or_default().details.uid;
    } else if cx.could_learn_from(request, place) {
        let drafter = cx.drafter(request, place);
        let draft = drafter.stored(&*drafter.body(text).map_err(in_response)?);
        let is_whole = draft.content.template.is_some();
        if is_whole {
            store(cx, request, place.kind, draft);
        }
        if is_whole && cx.objects.get(place).is_none() {
            return Ok(());
        }
    }
    match cx.objects.get_mut(place).filter(|known| !known.content.is_other_than(&uid)) {
        Some(_) if header.is_removed() => remove(cx, request, place, Evidence::Stored),
        Some(known) => {
            known.deleted_by.get_or_insert_with(|| request.cause.to_owned().into());
            if !request.position.is_before(known.position()) {
                (known.content.due, known.content.metadata.finalizers) = (header.is_due(), header.finalizers.clone());
            }
        }
        None => cx.record(Deletion {
            graceful: !header.is_removed(),
            uid,
            ..request.deletion(place.kind.name(), place.name)
        }),
    }
    Ok(())
}

/// Works out what a delete did, as the server would. `unknown` is recorded if state does not have the object that it
/// names.
fn delete_unseen(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>, unknown: Option<Deletion>) {
    let uid = unknown.as_ref().map_or("", |deletion| &deletion.uid);
    let Some(known) = cx.objects.get(place).filter(|known| !known.content.is_other_than(uid)) else {
        return unknown.filter(|_| !place.name.is_empty()).into_iter().for_each(|deletion| cx.record(deletion));
    };
    let content = &known.content;
    let due = content.due || place.kind != Kind::Pod || grace_period(request, content) == 0;
    let mut finalizers = content.metadata.finalizers.clone();
    // Without bodies, the write that clears a finalizer would not be recognised.
    if content.template.is_some() && !request.event.metadata_only {
        set_collector_finalizer(&mut finalizers, request, place.kind);
    }
    if due && finalizers.is_empty() {
        let evidence = if request.event.metadata_only { Evidence::Metadata } else { Evidence::Reconstructed };
        remove(cx, request, place, evidence);
    } else if let Some(known) = cx.objects.get_mut(place) {
        known.deleted_by.get_or_insert_with(|| request.cause.to_owned().into());
        (known.content.due, known.content.metadata.finalizers) = (due, finalizers);
    }
}

/// Deletes each object that the response lists, or else that the selectors match.
pub(super) fn delete_collection(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
) -> Result<(), FieldError> {
    let kind = place.kind.name();
    if let Some(items) = request.listed()? {
        for item in items {
            let place = Place { name: &item.name, ..place };
            set_aside_newer(cx, request, place);
            let position = Position { version: item.resource_version(), ..request.position };
            let deletion =
                Deletion { uid: item.uid.clone(), graceful: true, position, ..request.deletion(kind, place.name) };
            delete_unseen(cx, request, place, Some(deletion));
        }
    } else if let Some(selection) = request.selection() {
        let present = cx.objects.live[place.kind as usize].within(place.namespace);
        let selected = present.filter(|(name, it)| {
            it.born <= request.position.time && it.content.is_selected(Place { name, ..place }, &selection)
        });
        for name in selected.map(|(name, _)| name.into()).collect::<Vec<CompactString>>() {
            delete_unseen(cx, request, Place { name: &name, ..place }, None);
        }
        // The end of the namespace will stand for its controller's.
        if !request.is_by_namespace_controller() {
            cx.record(Deletion { selection: Some(selection), graceful: true, ..request.deletion(kind, "") });
        }
    }
    Ok(())
}

fn grace_period(request: &Request<'_>, pod: &Content) -> i64 {
    // These two always ask for 0, in a body that may not have been logged.
    let reaps = request.kubelet().is_some() || request.event.user.ends_with(":pod-garbage-collector");
    if pod.node.is_none() || pod.final_phase.is_some() || (reaps && request.event.request.is_none()) {
        return 0;
    }
    let own = || pod.template.as_ref().and_then(|template| template.spec.outline().grace_period);
    request.options.grace_period_seconds.or_else(own).unwrap_or(30)
}

/// The garbage collector holds an owner by a finalizer while it orphans or deletes the dependents.
fn set_collector_finalizer(finalizers: &mut Vec<String>, request: &Request<'_>, kind: Kind) {
    let options = &request.options;
    let wanted = match (options.propagation_policy.as_deref(), options.orphan_dependents) {
        (Some("Foreground"), _) => Some("foregroundDeletion"),
        (Some("Orphan"), _) | (None, Some(true)) => Some("orphan"),
        (None, None) if finalizers.iter().any(|name| name == "orphan" || name == "foregroundDeletion") => return,
        (None, None) => matches!(kind, Kind::Job | Kind::ReplicationController).then_some("orphan"),
        _ => None,
    };
    finalizers.retain(|name| name != "orphan" && name != "foregroundDeletion");
    finalizers.extend(wanted.map(str::to_owned));
}
