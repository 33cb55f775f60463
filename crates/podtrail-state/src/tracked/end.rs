//! The end of an object's life.

use podtrail_audit::{MINUTE, Micros, SECOND, Verb};
use strum::IntoEnumIterator;

use super::context::ObjectContext;
use super::report::Report;
use crate::deletions::{Deletion, Life};
use crate::kind::Kind;
use crate::object::{Place, Superseded, Tracked};
use crate::observation::{Change, Evidence, Reason};
use crate::request::{Cause, Position, Request};

/// How an object ends.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub(super) cause: &'a Cause<'a>,
    pub(super) position: Position,
    pub(super) evidence: Evidence,
    pub(super) reason: Option<Reason>,
    /// Whether no request that names the object's UID removed it, so that a later body can prove it wrong.
    pub(super) implied: bool,
}

impl End<'_> {
    /// Removes an object. Its end is reported and recorded, unless that has been done.
    pub(super) fn apply(self, cx: &mut ObjectContext<'_>, place: Place<'_>) {
        let Self { cause, position, evidence, reason, implied } = self;
        let Some(mut object) = cx.objects.take(place) else { return };
        // A reported end is corrected only by one that is well before it, as when a namespace's deletion stood in.
        let corrects =
            |later: &Superseded| later.same_uid && later.removed.is_some_and(|time| position.time < time - MINUTE);
        if !object.superseded.as_deref().is_none_or(corrects) {
            return;
        }
        // The end is put down to whoever asked for it, and not to the kubelet or the controller that finished the job.
        let asked = object.deleted_by.take().filter(|_| reason != Some(Reason::Retired));
        let asked = asked.map(|asked| Cause { time: cause.time, ..*asked });
        let deleted = Report::new(asked.as_ref().unwrap_or(cause), Change::Deleted, evidence);
        let report = Report { reason: reason.filter(|_| asked.is_none()), ..deleted };
        report.send(cx, place, &mut object);
        let deletion = Deletion {
            namespace: place.namespace.into(),
            kind: place.kind.name().into(),
            name: place.name.into(),
            position: Position { version: position.version.max(object.content.resource_version), ..position },
            life: object.id.map(|id| Life { id, born: object.born, adopted: object.adopted }),
            uid: object.content.uid,
            implied,
            ..Deletion::default()
        };
        cx.record(deletion);
    }
}

/// Removes an object, as the request did or showed.
pub(super) fn remove(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>, evidence: Evidence) {
    let event = request.event;
    // The deletion of a collection or a namespace surely takes whatever was there when it began.
    let takes_all =
        !request.from_snapshot && (event.verb == Verb::DeleteCollection || event.object.resource == "namespaces");
    let is_meant = |known: &Tracked| {
        request.is_about(&known.content.uid) == Some(true) || (takes_all && known.born + SECOND < event.received)
    };
    let implied = cx.objects.get(place).is_some_and(|known| !is_meant(known));
    let (evidence, reason) =
        if request.from_snapshot { (Evidence::Snapshot, Some(Reason::Missed)) } else { (evidence, None) };
    let end = End { cause: &request.cause, position: request.position, evidence, reason, implied };
    end.apply(cx, place);
}

/// Removes the last holder of a name, of whose end the log has only that the request shows another holder.
pub(super) fn replace(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>) {
    let cause = Cause { time: request.cause.time, key: request.cause.key, ..Cause::default() };
    let position = Position { time: request.position.time - 1, ..request.position };
    let end =
        End { cause: &cause, position, evidence: Evidence::Metadata, reason: Some(Reason::Missed), implied: true };
    end.apply(cx, place);
}

/// Removes what is left in a namespace that has gone.
pub(crate) fn end_namespace(cx: &mut ObjectContext<'_>, request: &Request<'_>, namespace: &str) {
    let position = request.position;
    let is_later = |known: &Tracked| position.is_before_unrelated(Position { time: known.born, ..known.position() });
    for kind in Kind::iter().rev() {
        for name in cx.objects.live[kind as usize].names(namespace) {
            let place = Place { kind, namespace, name: &name };
            if !cx.objects.get(place).is_some_and(is_later) {
                remove(cx, request, place, Evidence::Metadata);
            }
        }
    }
    cx.objects.refused.clear(namespace);
    cx.objects.custom.0.clear(namespace);
}

/// Removes every object of a cluster that is no more.
pub(crate) fn end_cluster(cx: &mut ObjectContext<'_>, cause: &Cause<'_>) {
    let position = Position { time: cause.time, version: None };
    let end = End { cause, position, evidence: Evidence::Metadata, reason: Some(Reason::Retired), implied: false };
    for kind in Kind::iter().rev() {
        for (namespace, name) in &cx.objects.names(kind, None) {
            end.apply(cx, Place { kind, namespace, name });
        }
    }
    cx.objects.custom.0.expire(Micros::MAX);
    cx.record(Deletion::of("", "", "", position, cause));
}
