//! Comparing a written object with the one in state, to tell which step in its life that was, and whose.

use compact_str::CompactString;
use podtrail_audit::Verb;
use podtrail_kube::admission::Webhooks;

use super::draft::Draft;
use crate::kind::Kind;
use crate::metadata::differ;
use crate::object::{Completeness, Content, Doubt, Tracked};
use crate::observation::{Change, Evidence, Reason};
use crate::patching::Patch;
use crate::request::Request;

/// What a write changed, apart from controllers' bookkeeping.
#[derive(Clone, Copy, Default)]
pub(super) struct Difference {
    template: bool,
    labels: bool,
    annotations: bool,
    replicas: bool,
    /// The rest of a workload's spec, such as its strategy.
    rest: bool,
}

impl Difference {
    pub(super) fn of(request: &Request<'_>, kind: Kind, old: &Content, draft: &Draft) -> Self {
        let new = &draft.content;
        let revealed = old.redacted_otherwise.then(|| old.revealed_by(new));
        let old = revealed.as_ref().unwrap_or(old);
        // A request lacks the defaults that the server gives the rest.
        let comparable =
            old.completeness == new.completeness || (request.edits() && draft.evidence != Evidence::Stored);
        let scales = request.event.object.subresource == "scale";
        let mut difference = Self {
            template: draft.changes_template || !old.has_template_of(new),
            labels: differ(&old.metadata.labels, &new.metadata.labels),
            annotations: old.pairs_differ(&old.metadata.annotations, (new, &new.metadata.annotations))
                || old.annotation_digests.differ(&new.annotation_digests),
            replicas: old.replicas.zip(new.replicas).map_or(scales, |(old, new)| old != new),
            rest: comparable && old.completeness != Completeness::Partial && old.rest != new.rest,
        };
        // A redacted value has only a short digest, but the server raises the generation for any change to a spec.
        let is_stored = old.completeness == Completeness::Stored && draft.evidence == Evidence::Stored;
        let raised = new.generation.zip(old.generation).map_or(0, |(new, old)| new - old);
        let may_hide = || kind != Kind::Pod && !request.is_by_controller() && can_change(request, &[kind.template()]);
        if raised > 0 && is_stored && !difference.in_spec() && may_hide() {
            difference.rest = true;
            difference.template = match raised {
                // A Deployment's annotations raise it too.
                1 => !(kind == Kind::Deployment && difference.annotations),
                // The writes that the log lacks may have only scaled it, unless this one undoes a change of theirs.
                _ => {
                    request.event.verb == Verb::Patch
                        && Patch::read(request).is_some_and(|it| it.touches(kind.template()))
                }
            };
        }
        difference
    }

    fn in_spec(self) -> bool {
        self.template || self.replicas || self.rest
    }

    pub(super) fn any(self) -> bool {
        self.in_spec() || self.labels || self.annotations
    }
}

/// Whether the request can have changed what lies under one of the pointers.
fn can_change(request: &Request<'_>, pointers: &[&str]) -> bool {
    let event = request.event;
    let avoids = |patch: Patch| pointers.iter().all(|pointer| patch.avoids(pointer));
    let is_patch = event.verb == Verb::Patch;
    request.edits()
        && (Webhooks::read(request.annotations()).changed_anything()
            || !(is_patch && Patch::read(request).is_some_and(avoids)))
}

/// One step in an object's life.
pub(super) struct Step {
    pub(super) change: Option<Change>,
    pub(super) reason: Option<Reason>,
    /// Who last changed the template, after this step.
    pub(super) author: CompactString,
    /// Whether the template is another than before.
    pub(super) renews: bool,
}

impl Step {
    pub(super) fn of(request: &Request<'_>, kind: Kind, object: &Tracked, draft: &Draft) -> Self {
        let (old, new, user) = (&object.content, &draft.content, &*request.event.user);
        let step = |change, author: &str| Self { change, reason: None, author: author.into(), renews: true };
        let kept = |change| Self { renews: false, ..step(change, &object.lineage.author) };
        match (&old.template, &new.template) {
            _ if draft.creates => step(Some(Change::Created), draft.author(request)),
            // An unseen write may have been the last to change the template.
            (None, None) if kind != Kind::Pod && object.lineage.author != user => step(None, ""),
            (_, None) => kept(None),
            (None, Some(_)) => {
                // Whoever edits a pod changes only a field or two of it.
                let author = if draft.changes_template && kind != Kind::Pod { user } else { "" };
                match &object.superseded {
                    // The object was known at that time, so only an edit is a step.
                    Some(later) if later.born <= request.position.time => {
                        let is_edit = request.edits() && !request.is_by_controller();
                        let is_author = is_edit && kind != Kind::Pod && can_change(request, &[kind.template()]);
                        step(is_edit.then_some(Change::Updated), if is_author { user } else { "" })
                    }
                    _ => step(Some(Change::Observed), author),
                }
            }
            (Some(before), Some(after)) => {
                let difference = Difference::of(request, kind, old, draft);
                let is_resolved = kind != Kind::Pod && before.doubt.is_some() && after.doubt.is_none();
                let mut step = match difference.template {
                    true => Self::of_new_template(request, kind, object, new),
                    false if is_update(request, kind, old, new, difference) => {
                        let is_missed = !request.edits() && !matches!(before.doubt, Some(Doubt::Unseen(_)));
                        Self { reason: is_missed.then_some(Reason::Missed), ..kept(Some(Change::Updated)) }
                    }
                    false => kept(is_resolved.then_some(Change::Reevaluated)),
                };
                // The rest of the log, which was applied earlier, has that change.
                step.change.take_if(|_| step.reason.is_some() && object.superseded.is_some());
                step
            }
        }
    }

    /// Finds who changed a template: the requester, an earlier writer whose result was not known, or nobody.
    fn of_new_template(request: &Request<'_>, kind: Kind, object: &Tracked, new: &Content) -> Self {
        let old = &object.content;
        let raised = new.generation.zip(old.generation).map(|(new, old)| new - old);
        // Scaling raises it too, and is often left out of the log.
        let skipped = raised > Some(1) && old.replicas == new.replicas && old.doubt().is_none();
        let author = match old.doubt() {
            _ if !skipped && !request.is_by_controller() && can_change(request, &[kind.pod()]) => {
                Some(&*request.event.user)
            }
            Some(Doubt::Unseen(user)) => Some(&**user).filter(|user| !user.is_empty()),
            Some(Doubt::AsMergePatch(_)) => Some(&*object.lineage.author),
            // Every write is accounted for, and one was rebuilt otherwise than the server stored it.
            None if old.completeness != Completeness::Stored
                && raised.is_none_or(|raised| raised <= 0)
                && !request.from_snapshot =>
            {
                Some(&*object.lineage.author)
            }
            None => None,
        };
        let reason = author.is_none().then_some(Reason::Missed);
        Self { change: Some(Change::Updated), reason, author: author.unwrap_or_default().into(), renews: true }
    }
}

/// Whether a change that leaves the template alone is an update, and not the routine work of a controller or a node.
fn is_update(request: &Request<'_>, kind: Kind, old: &Content, new: &Content, difference: Difference) -> bool {
    match kind {
        _ if !difference.any() => false,
        _ if kind.is_one_revision()
            && new.metadata.controller().is_some()
            && (request.is_by_program() || !request.edits()) =>
        {
            old.is_judged(kind) != new.is_judged(kind)
        }
        Kind::Pod => can_change(request, &["/metadata/labels", "/metadata/annotations"]) || request.from_snapshot,
        _ => true,
    }
}

/// A workload's generation after a write whose response is not logged.
pub(super) fn accounted_generation(request: &Request<'_>, kind: Kind, old: &Content, draft: &Draft) -> Option<i64> {
    if draft.creates || kind == Kind::Pod {
        return (kind != Kind::Pod).then_some(1).or(draft.content.generation);
    }
    let difference = Difference::of(request, kind, old, draft);
    let raises = difference.in_spec() || (kind == Kind::Deployment && difference.annotations);
    // If the response has the metadata alone, that has been raised already.
    let sent = draft.content.generation.filter(|_| request.response().is_none());
    old.generation.max(sent).map(|before| before + i64::from(raises)).max(draft.content.generation)
}
