//! Writes that come after their turn, by a second or by a month.
//!
//! Such a write is applied like any other, to a stand-in for the object as it then was. The object as it is known
//! from later writes is set aside meanwhile, and takes its place again when the clock reaches its last write. One that
//! is known to have been deleted ends again when the clock reaches its deletion. So nothing is rolled back or revived.

use compact_str::format_compact;
use podtrail_audit::{MINUTE, Micros, SECOND, Verb};
use xxhash_rust::xxh3::xxh3_128;

use super::context::ObjectContext;
use super::draft::Draft;
use super::end::End;
use crate::deletions::{Deletion, Life, Sighting};
use crate::object::{Place, Superseded, Tracked};
use crate::observation::{Evidence, Reason};
use crate::request::{Cause, Position, Request};

/// No pod is created, started, deleted by a request that the log lacks, and stopped again within this time.
const SHORTEST_RUN: Micros = 5 * SECOND;

/// Whether state has moved past a request. `ended` has the recent deletions of the name's holders.
fn is_newer(known: &Tracked, request: &Request<'_>, ended: &[Deletion]) -> bool {
    let (position, event) = (request.position, request.event);
    // Deleting, binding and finishing cannot be undone, so they hold for an object whenever they happened in its life.
    let is_for_good = request.deletes()
        || event.verb == Verb::DeleteCollection
        || event.object.subresource == "binding"
        || event.object.resource == "bindings"
        || (event.object.subresource == "status" && position.version.is_none() && event.verb == Verb::Patch);
    let is_of_earlier_holder = |deletion: &Deletion| {
        deletion.life.is_some() && deletion.time() <= known.born && request.is_about(&deletion.uid) == Some(true)
    };
    let is_create = event.verb == Verb::Create && !is_for_good;
    match request.is_about(&known.content.uid) {
        Some(true) => !is_for_good && position.is_before(known.position()),
        _ if !is_create && ended.iter().any(is_of_earlier_holder) => true,
        Some(false) if position.version.is_some() => position.is_before_unrelated(known.position()),
        // A controller replaces an object so quickly that the delete can be logged after the create.
        None if request.deletes() && !known.adopted => {
            let is_unasked = request.kubelet().is_some() && known.deleted_by.is_none();
            position.time.min(event.received) < known.born + if is_unasked { SHORTEST_RUN } else { 0 }
        }
        _ if is_for_good => position.time < known.born,
        _ => position.is_before_unrelated(known.position()),
    }
}

/// Makes the object at `place` one that the request is not older than.
pub(super) fn set_aside_newer(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) {
    let is_ahead = |cx: &ObjectContext<'_>, known: &Tracked| {
        is_newer(known, request, cx.deletions.recent_of(place.kind.name(), place.namespace, place.name))
    };
    let is_overtaken = |cx: &ObjectContext<'_>| cx.objects.get(place).is_some_and(|it| is_ahead(cx, it));
    if cx.objects.newer(place).is_some_and(|newer| !is_ahead(cx, newer) || is_overtaken(cx))
        && let Some(newer) = cx.objects.newer.remove(place.namespace, &place.key())
    {
        take_back(cx, place, newer);
    }
    if is_overtaken(cx)
        && let Some(newer) = cx.objects.take(place)
    {
        cx.objects.newer.insert(place.namespace, &place.key(), newer.written, newer);
    }
}

/// A new entry for an object that a write shows. If its later life is known, the entry continues that.
pub(super) fn new_entry(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    draft: &Draft,
) -> Box<Tracked> {
    let (content, position) = (&draft.content, request.position);
    let labels = content.template.as_ref().map(|_| &content.metadata.labels);
    let seen = Sighting { uid: &content.uid, labels, ..request.sighting(place.kind.name(), place.name) };
    let deletion = cx.deletions.ending(&seen);
    let newer = cx.objects.newer(place);
    let lives = [
        deletion.and_then(|deletion| Some((deletion.life?, &deletion.uid, Some(deletion.time())))),
        newer.and_then(|it| Some((Life { id: it.id?, born: it.born, adopted: it.adopted }, &it.content.uid, None))),
    ];
    let later = lives.into_iter().flatten().find_map(|(life, uid, removed)| {
        let has_uids = !uid.is_empty() && !content.uid.is_empty();
        let by_name = life.adopted || (!draft.creates && life.born <= position.time + MINUTE);
        let is_same = if has_uids { *uid == content.uid } else { by_name };
        is_same.then_some((life.id, Superseded { born: life.born, removed, same_uid: has_uids }))
    });
    let id = later.as_ref().map(|(id, _)| *id).unwrap_or_else(|| {
        let names = [place.kind.name(), place.namespace, place.name].map(str::as_bytes);
        xxh3_128(&[&[&request.cause.key.to_le_bytes()[..]][..], &names].concat().join(&0))
    });
    // A deletion of another holder of the name, or of all, cannot have ended an object that outlived it.
    let is_live = later.as_ref().is_some_and(|(_, later)| later.removed.is_none());
    let deletion = deletion.filter(|_| !is_live);
    if let Some(deletion) = deletion {
        let key = format_compact!("{}/{id:x}", place.key());
        cx.objects.endings.insert(place.namespace, &key, deletion.time(), (id, deletion.clone()));
    }
    // An eviction's response does not show the pod, so a pod that is older than the log is met only after that.
    let asked_for_it = |asked: &&Deletion| {
        let is_in_life = !draft.creates && content.created <= Some(asked.time()) && asked.time() <= position.time;
        asked.graceful && is_in_life && !content.is_other_than(&asked.uid)
    };
    let asked = cx.deletions.recent_of(seen.kind, place.namespace, place.name).iter().find(asked_for_it);
    Box::new(Tracked {
        deleted_by: asked.and_then(|asked| asked.cause.clone()),
        id: Some(id),
        born: position.time,
        adopted: true,
        deleted_since: deletion.is_some(),
        superseded: later.map(|(_, later)| later.into()),
        ..Tracked::default()
    })
}

/// Takes back and ends the objects that are due by `now`.
pub(crate) fn catch_up(cx: &mut ObjectContext<'_>, now: Micros) {
    while let Some(time) = cx.objects.next_due().filter(|time| *time <= now) {
        if cx.objects.newer.next() == Some(time) {
            let Some(due) = cx.objects.newer.pop(time) else { break };
            let Some(place) = Place::of_key(&due.scope, &due.name) else { continue };
            take_back(cx, place, due.value);
        } else if let Some(due) = cx.objects.endings.pop(time)
            && let Some(place) = Place::of_key(&due.scope, &due.name)
        {
            let (id, deletion) = due.value;
            // The object may have been set aside for a write that is older still.
            if cx.objects.newer(place).is_some_and(|newer| newer.id == Some(id))
                && let Some(newer) = cx.objects.newer.remove(place.namespace, &place.key())
            {
                take_back(cx, place, newer);
            }
            if cx.objects.get(place).is_some_and(|known| known.id == Some(id)) {
                end_as(cx, place, &deletion);
            }
        }
    }
}

fn take_back(cx: &mut ObjectContext<'_>, place: Place<'_>, mut newer: Box<Tracked>) {
    match cx.objects.get(place) {
        Some(earlier) if earlier.id == newer.id => {
            newer.lineage.learn_from(&earlier.lineage);
            (newer.born, newer.adopted) = (newer.born.min(earlier.born), newer.adopted && earlier.adopted);
        }
        // The log lacks the end of the name's last holder.
        Some(_) => {
            let position = Position { time: newer.born, version: None };
            end_as(cx, place, &Deletion { position, ..Deletion::default() });
        }
        None => {}
    }
    cx.objects.put(place, newer);
}

/// Ends an object by a deletion that was applied before the object was known.
fn end_as(cx: &mut ObjectContext<'_>, place: Place<'_>, deletion: &Deletion) {
    let unknown = Cause::internal("deletion", &cx.env.settings.name, deletion.time());
    let is_retired = deletion.cause.is_some() && deletion.namespace.is_empty() && deletion.kind.is_empty();
    let is_missed = deletion.implied || deletion.cause.is_none();
    let end = End {
        cause: deletion.cause.as_deref().unwrap_or(&unknown),
        position: deletion.position,
        evidence: Evidence::Metadata,
        reason: is_retired.then_some(Reason::Retired).or(is_missed.then_some(Reason::Missed)),
        implied: is_missed,
    };
    end.apply(cx, place);
}
