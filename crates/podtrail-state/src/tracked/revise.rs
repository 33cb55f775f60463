//! What a write does to state: it is stored and reported, or only judged if the server stored nothing.

use compact_str::format_compact;
use podtrail_audit::HOUR;

use super::compare::{Difference, Step, accounted_generation};
use super::context::ObjectContext;
use super::draft::Draft;
use super::end::{remove, replace};
use super::lineage::{has_running_sibling, lineage, made, note_revision_hash, siblings};
use super::objects::{Objects, Pass};
use super::order::{new_entry, set_aside_newer};
use super::pod_edits::{observe_before_debugging, report_before_edit};
use super::pod_steps::{bind_waiting, finish};
use super::reevaluate::OWNERS_WAIT;
use super::report::{Report, Shown};
use crate::kind::Kind;
use crate::object::{Place, Tracked};
use crate::observation::{Change, Evidence, Reason, Uncertainty};
use crate::request::Request;

/// A write that stored nothing is judged if it would have changed something.
pub(super) fn judge_attempt(cx: &mut ObjectContext<'_>, request: &Request<'_>, place: Place<'_>, mut draft: Draft) {
    if draft.evidence == Evidence::Metadata {
        return;
    }
    let place = Place { name: &draft.name.clone(), ..place };
    let known = cx.objects.get(place).filter(|_| !draft.creates);
    let changes = known.is_none_or(|known| Difference::of(request, place.kind, &known.content, &draft).any());
    let mut object = unstored(cx, request, place, &mut draft);
    object.id = known.and_then(|known| known.id);
    // An edit is its sender's, whoever wrote the template.
    let editor =
        Some(&*request.event.user).filter(|_| !draft.creates && (place.kind == Kind::Pod || !request.is_by_program()));
    object.lineage.editor = editor.map(Into::into);
    object.born = known.map_or(request.position.time, |known| known.born);
    object.reported = known.filter(|_| !changes).map(|known| known.reported.clone()).unwrap_or_default();
    // A controller retries for as long as it is refused.
    let retry = object.content.metadata.controller().filter(|_| draft.creates).map(|owner| {
        let template = object.lineage.template_id.or(object.content.template.as_ref().map(|it| it.spec.id()));
        format_compact!("{}/{}/{}/{:x}", owner.kind, owner.name, owner.uid, template.unwrap_or_default())
    });
    if let Some(reported) = retry.as_ref().and_then(|key| cx.objects.refused.get(place.namespace, key)) {
        object.reported.clone_from(reported);
    }
    let previous = known.map(|known| known.content.clone());
    let shown = if changes { Shown::Whole } else { Shown::Metadata };
    let report = Report {
        request: request.take_for(place),
        shown,
        pod_editor: editor,
        previous: previous.as_ref(),
        ..Report::of_write(&request.cause, &draft, None)
    };
    report.send(cx, place, &mut object);
    if let Some(key) = retry {
        // Controllers back off for 17 minutes at most.
        cx.objects.refused.insert(place.namespace, &key, request.position.time + HOUR, object.reported);
    }
}

/// An object that is judged but does not enter state.
fn unstored(cx: &ObjectContext<'_>, request: &Request<'_>, place: Place<'_>, draft: &mut Draft) -> Tracked {
    let content = std::mem::take(&mut draft.content);
    let lineage = lineage(cx, request, place, &content, draft.author(request), false);
    Tracked { content, lineage, ..Tracked::default() }
}

/// Puts what an admitted request made or showed into state.
pub(super) fn store(cx: &mut ObjectContext<'_>, request: &Request<'_>, kind: Kind, mut draft: Draft) {
    let name = draft.name.clone();
    let place = Place { kind, namespace: request.namespace(), name: &name };
    draft.uncertainty.into_iter().for_each(|uncertainty| cx.observer.uncertain(uncertainty));
    if name.is_empty() {
        if draft.evidence != Evidence::Metadata {
            cx.observer.uncertain(Uncertainty::Nameless);
        }
        let mut object = unstored(cx, request, place, &mut draft);
        let created = Report::of_write(&request.cause, &draft, Some(Change::Created));
        Report { request: request.take_for(place), ..created }.send(cx, place, &mut object);
        return;
    }
    if name != request.name() {
        set_aside_newer(cx, request, place);
    }
    if cx.objects.get(place).is_some_and(|known| is_another_life(known, &draft)) {
        replace(cx, request, place);
    }
    let is_shown = draft.creates || draft.content.template.is_some();
    let entry = cx.objects.take(place).or_else(|| is_shown.then(|| new_entry(cx, request, place, &draft)));
    // A snapshot has nothing to add to a life that has gone on since.
    let is_outdated = |object: &Tracked| request.from_snapshot && (object.superseded.is_some() || object.deleted_since);
    if let Some(object) = entry.filter(|object| object.content.template.is_some() || !is_outdated(object)) {
        revise(cx, request, place, object, draft);
    }
}

fn revise(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    mut object: Box<Tracked>,
    mut draft: Draft,
) {
    let kind = place.kind;
    if draft.evidence != Evidence::Stored && (request.edits() || draft.creates) {
        draft.content.generation = accounted_generation(request, kind, &object.content, &draft);
    }
    let is_pod = kind == Kind::Pod;
    if is_pod && object.content.template.is_none() {
        observe_before_debugging(cx, request, place, &mut object, &draft);
    }
    let Step { mut change, mut reason, author, renews } = Step::of(request, kind, &object, &draft);
    if reason.is_some() && change.is_some() {
        cx.observer.uncertain(Uncertainty::Missed);
    }
    if change.is_none() && cx.env.has_gap_after(object.written) && confirms_findings(request, &object, &draft) {
        (change, reason) = (Some(Change::Reevaluated), Some(Reason::SeenAgain));
    }
    object.written = object.written.max(request.position.time);
    let is_pod_edit = is_pod && change == Some(Change::Updated) && object.content.template.is_some();
    if is_pod_edit {
        report_before_edit(cx, request, place, &mut object);
    }
    let pod_editor = is_pod_edit.then_some(if renews { &*author } else { &*request.event.user });
    let old = std::mem::replace(&mut object.content, std::mem::take(&mut draft.content));
    object.content.inherit(&old);
    let is_new = old.template.is_none() && object.sequence == 0;
    // A pod stays the child of the template that it was made from, whoever edits it.
    let is_pinned = is_pod && !is_new && !draft.creates;
    if old.metadata.controller() != object.content.metadata.controller() || (renews && !is_pinned) {
        let writer = if is_pinned { &object.lineage.author } else { &author };
        let lineage = lineage(cx, request, place, &object.content, writer, !draft.creates);
        object.lineage.update(lineage, is_pod && !draft.creates);
        note_lineage(cx, request, place, &mut object, change);
    }
    if is_pod_edit && renews && (request.edits() || author != object.lineage.author) {
        object.lineage.editor = Some(author.clone());
    }
    object.adopted &= !draft.creates;
    if draft.creates {
        note_revision_hash(cx, place, &object);
    }
    if kind.is_one_revision() && old.replicas != object.content.replicas {
        note_scaling(cx.objects, request, place, &mut object, old.replicas);
    }
    // The final phase is a step of its own, after this one.
    let is_silent = is_new && change.is_none();
    let final_phase = object.content.final_phase.take_if(|_| old.final_phase.is_none() && !is_silent);
    let (before, after) = (&old.metadata, &object.content.metadata);
    if change.is_some()
        || (!is_silent && (&before.annotations, &before.finalizers) != (&after.annotations, &after.finalizers))
    {
        let written = Report::of_write(&request.cause, &draft, change);
        let report = Report { request: request.take_for(place), reason, pod_editor, previous: Some(&old), ..written };
        report.send(cx, place, &mut object);
    }
    let is_gone = object.content.due && object.content.metadata.finalizers.is_empty();
    cx.objects.put(place, object);
    if is_pod {
        bind_waiting(cx, request, place);
        if let Some(phase) = final_phase {
            finish(cx, request, place, phase, None);
        }
    }
    if is_gone {
        remove(cx, request, place, draft.evidence);
    }
}

/// Whether a write that changes nothing shows that an object with findings is still there.
fn confirms_findings(request: &Request<'_>, object: &Tracked, draft: &Draft) -> bool {
    let is_live = object.superseded.is_none() && object.content.final_phase.is_none() && !request.deletes();
    let is_shown = draft.evidence != Evidence::Metadata && draft.content.template.is_some();
    is_live && is_shown && !object.reported.fingerprints.is_empty()
}

/// Keeps track of which ReplicaSet or ReplicationController stands for a custom resource that is scaled to zero.
fn note_scaling(
    objects: &mut Objects,
    request: &Request<'_>,
    place: Place<'_>,
    object: &mut Tracked,
    old: Option<i64>,
) {
    let (content, was_running) = (&object.content, old.is_some_and(|replicas| replicas > 0));
    let is_stopped = content.replicas == Some(0);
    object.lineage.is_idle =
        is_stopped && was_running && made(place, content).is_some() && !has_running_sibling(objects, place, content);
    if !is_stopped && !was_running && siblings(objects, place, content).any(|sibling| sibling.lineage.is_idle) {
        objects.put_off(Pass::Owners, place.namespace, request.position.time + OWNERS_WAIT, &request.cause);
    }
}

/// Lets an object's new lineage bear on that of others, and that of its later life on it.
fn note_lineage(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    object: &mut Tracked,
    change: Option<Change>,
) {
    let (user, time) = (&*request.event.user, request.position.time);
    if let Some(later) = cx.objects.newer(place).filter(|later| later.id == object.id && !request.creates()) {
        object.lineage.learn_from(&later.lineage);
    }
    if let Some(made) = made(place, &object.content) {
        let is_written = request.creates() || (request.edits() && change == Some(Change::Updated));
        let is_operator = is_written && cx.objects.custom.author(cx.env, request, made).is_some();
        let author = if is_operator { &object.lineage.author } else { "" };
        cx.objects.custom.note_made(cx.env, made, is_operator.then_some(user), author, time);
    }
    // What it owns may have been met before it.
    if !request.creates()
        && place.kind != Kind::Pod
        && change == Some(Change::Observed)
        && object.content.metadata.controller().is_some()
    {
        cx.objects.put_off(Pass::Owners, place.namespace, time + OWNERS_WAIT, &request.cause);
    }
}

fn is_another_life(known: &Tracked, draft: &Draft) -> bool {
    let same_uid = !draft.content.uid.is_empty() && known.content.uid == draft.content.uid;
    known.content.is_other_than(&draft.content.uid) || (draft.creates && !known.adopted && !same_uid)
}
