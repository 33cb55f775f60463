//! Where an object comes from: the top of its owner chain, its template, and who last changed that.

use std::borrow::Cow;

use podtrail_kube::Labels;
use strum::IntoEnumIterator;
use xxhash_rust::xxh3::xxh3_128;

use super::context::ObjectContext;
use super::custom::Made;
use super::objects::Objects;
use crate::kind::Kind;
use crate::metadata::chosen;
use crate::object::{Content, Lineage, Place, Template, Tracked};
use crate::request::Request;

/// The label by which a StatefulSet's pod names its template.
const REVISION_HASH: &str = "controller-revision-hash";
const REVISIONS_KEPT: usize = 4;
/// The kinds that name each ReplicaSet after themselves and the value of a label that only they set.
const TEMPLATE_HASHES: [(&str, &str); 2] =
    [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];

impl Lineage {
    /// A `settled` pod keeps the template that it was made from, also when it is orphaned or adopted.
    pub(super) fn update(&mut self, mut next: Self, settled: bool) {
        if settled {
            next.template_id = self.template_id.or(next.template_id);
            next.editor = self.editor.take();
            if next.author.is_empty() {
                next.author = std::mem::take(&mut self.author);
            }
        }
        *self = Self { revisions: std::mem::take(&mut self.revisions), ..next };
    }

    /// Takes the author from another stretch of the object's life that has the same template.
    pub(super) fn learn_from(&mut self, other: &Self) {
        if self.author.is_empty() && self.template_id == other.template_id {
            self.author.clone_from(&other.author);
        }
    }
}

/// The labels of the top of an object's owner chain. If that is a custom resource, its own are laid over those of the
/// object just below it.
pub(crate) fn workload_labels<'a>(
    objects: &'a Objects,
    namespace: &str,
    mut content: &'a Content,
) -> Option<Cow<'a, Labels>> {
    // Owners can form a circle.
    for _ in Kind::iter() {
        let owner = content.metadata.controller();
        if let Some((owner, kind)) = owner.and_then(|owner| Some((owner, owner.tracked_kind()?))) {
            content = &objects.get(Place { kind, namespace, name: &owner.name })?.content;
            continue;
        }
        let below = content.template.as_ref().map(|_| &content.metadata.labels)?;
        let top = owner.and_then(|owner| objects.custom.workload_labels(namespace, owner));
        return Some(top.map_or(Cow::Borrowed(below), |top| Cow::Owned(top.iter().chain(below.iter()).collect())));
    }
    None
}

/// The kind and the name at the top of an object's owner chain.
fn workload<'a>(objects: &'a Objects, place: Place<'a>, content: &'a Content) -> (&'a str, &'a str) {
    let Some(owner) = content.metadata.controller() else { return (place.kind.name(), place.name) };
    let of = |object: &'a Tracked| (&*object.lineage.workload_kind, &*object.lineage.workload_name);
    let top = objects.custom.chain(place.namespace, owner).last().unwrap_or(owner);
    if let Some((_, parent)) = objects.named_by(place.namespace, top) {
        return of(parent);
    }
    let named_after = |(kind, label)| {
        let hash = content.metadata.labels.get(label).filter(|_| owner.kind == "ReplicaSet")?;
        let name = owner.name.strip_suffix(hash)?.strip_suffix('-')?;
        let known = Kind::named(kind).and_then(|kind| objects.get(Place { kind, name, ..place }));
        Some(known.map_or((kind, name), of))
    };
    TEMPLATE_HASHES.into_iter().find_map(named_after).unwrap_or((&top.kind, &top.name))
}

/// The object as its operator would have made it, if a custom resource controls it.
pub(super) fn made<'a>(place: Place<'a>, content: &'a Content) -> Option<Made<'a>> {
    let owner = content.metadata.controller().filter(|owner| owner.tracked_kind().is_none())?;
    Some(Made { namespace: place.namespace, owner, kind: place.kind, template: content.template.as_ref()? })
}

fn owner_is_replaced(objects: &Objects, place: Place<'_>, content: &Content) -> bool {
    made(place, content).is_some_and(|made| objects.custom.is_replaced(place.namespace, made.owner))
}

/// The other objects of its kind that the same custom resource controls.
pub(super) fn siblings<'a>(
    objects: &'a Objects,
    place: Place<'a>,
    content: &'a Content,
) -> impl Iterator<Item = &'a Tracked> {
    made(place, content).into_iter().flat_map(move |Made { owner, .. }| {
        let others = objects.live[place.kind as usize].within(place.namespace).filter(move |it| it.0 != place.name);
        others.map(|(_, other)| &**other).filter(move |other| other.content.metadata.controller() == Some(owner))
    })
}

pub(super) fn has_running_sibling(objects: &Objects, place: Place<'_>, content: &Content) -> bool {
    siblings(objects, place, content).any(|sibling| sibling.content.replicas != Some(0))
}

/// `author` counts unless the object has its template from an owner. An `adopted` object may be older than its
/// owner's present template.
pub(super) fn lineage(
    cx: &ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
    content: &Content,
    author: &str,
    adopted: bool,
) -> Lineage {
    let (workload_kind, workload_name) = workload(cx.objects, place, content);
    let own = |template: &Template| {
        let [labels, annotations] =
            [&template.labels, &template.annotations].map(|pairs| Vec::from_iter(chosen(pairs)));
        let workload = (&cx.env.settings.name, place.namespace, workload_kind, workload_name);
        xxh3_128(&serde_json::to_vec(&(workload, template.spec.id(), labels, annotations)).unwrap_or_default())
    };
    let own = || content.template.as_ref().map(own);
    let made = made(place, content).filter(|_| author == request.event.user);
    let of_operator = made.and_then(|made| cx.objects.custom.author(cx.env, request, made));
    let is_owned = content.metadata.controller().is_some();
    let (template_id, author) = match (place.kind, cx.objects.owner_of(place.namespace, content)) {
        // A copy of a pod's manifest still names its owner.
        (Kind::Pod, _) if !is_owned || (!adopted && request.is_by_kubectl()) => (None, author),
        (Kind::Pod, Some(parent)) => template_of(cx, parent, content, adopted),
        (Kind::Pod, None) => (None, of_operator.unwrap_or_default()),
        (kind, parent) if content.is_derived(kind) => {
            // Whoever runs a CronJob by hand sends the Job's template, and may have changed it.
            let sender = if !adopted && request.is_by_system() { "" } else { author };
            match parent.map(|(_, parent)| (&parent.content, &parent.lineage)) {
                Some((parent, its)) if parent.has_template_of(content) => {
                    (its.template_id, if its.author.is_empty() && !adopted { sender } else { &*its.author })
                }
                Some((parent, its)) if !adopted && sender.is_empty() && parent.is_unsure() => (own(), &*its.author),
                _ => (own(), sender),
            }
        }
        _ => (own(), of_operator.unwrap_or(author)),
    };
    Lineage {
        workload_kind: workload_kind.into(),
        workload_name: workload_name.into(),
        author: author.into(),
        owner_is_replaced: owner_is_replaced(cx.objects, place, content),
        template_id,
        ..Lineage::default()
    }
}

/// An object's lineage with what the log has shown of its owners since. None if that is nothing new.
pub(super) fn relinked(objects: &Objects, place: Place<'_>, object: &Tracked) -> Option<Lineage> {
    let (content, old) = (&object.content, &object.lineage);
    let (owner, known) = (content.metadata.controller()?, (&*old.workload_kind, &*old.workload_name));
    let parent = objects.owner_of(place.namespace, content).map(|(_, parent)| parent);
    // A chain only grows. An owner that has been deleted still had the workload that it had.
    let reaches_known = parent.is_some_and(|parent| parent.content.template.is_some())
        || objects.custom.chain(place.namespace, owner).any(|link| (&*link.kind, &*link.name) == known);
    let (kind, name) = if reaches_known { workload(objects, place, content) } else { known };
    let has_author = |its: &&Lineage| its.template_id.is_some() && its.template_id == old.template_id;
    let author = parent.map(|parent| &parent.lineage).filter(has_author).filter(|_| old.author.is_empty());
    let author = author.map_or(&old.author, |its| &its.author);
    let owner_is_replaced = old.owner_is_replaced || owner_is_replaced(objects, place, content);
    let is_idle = old.is_idle && !has_running_sibling(objects, place, content);
    let is_same = (owner_is_replaced, is_idle) == (old.owner_is_replaced, old.is_idle);
    ((kind, name) != known || *author != old.author || !is_same).then(|| Lineage {
        workload_kind: kind.into(),
        workload_name: name.into(),
        author: author.clone(),
        owner_is_replaced,
        is_idle,
        ..old.clone()
    })
}

/// The template that `parent` made a pod from, and its author.
fn template_of<'a>(
    cx: &'a ObjectContext<'_>,
    (place, parent): (Place<'_>, &'a Tracked),
    pod: &Content,
    adopted: bool,
) -> (Option<u128>, &'a str) {
    let hash = pod.metadata.labels.get(REVISION_HASH);
    if let Some((_, id, author)) = parent.lineage.revisions.iter().find(|(known, ..)| Some(&**known) == hash) {
        return (*id, author);
    }
    let may_have_changed = adopted || cx.env.is_ahead(parent.written);
    if may_have_changed && matches!(place.kind, Kind::StatefulSet | Kind::DaemonSet | Kind::ReplicationController) {
        return (None, "");
    }
    // A rollback revives an old ReplicaSet, and whoever rolled back is then the author.
    let id = parent.lineage.template_id;
    let top = cx.objects.owner_of(place.namespace, &parent.content).map(|(_, top)| top);
    let is_source = |top: &&Tracked| place.kind == Kind::ReplicaSet && top.lineage.template_id == id;
    (id, &top.filter(is_source).unwrap_or(parent).lineage.author)
}

/// Remembers which template a StatefulSet's new pod stands for.
pub(super) fn note_revision_hash(cx: &mut ObjectContext<'_>, place: Place<'_>, pod: &Tracked) {
    let Some(hash) = pod.content.metadata.labels.get(REVISION_HASH).filter(|_| place.kind == Kind::Pod) else {
        return;
    };
    let Some((owner, parent)) = cx.objects.owner_of(place.namespace, &pod.content) else { return };
    if owner.kind == Kind::StatefulSet
        && !cx.env.is_ahead(parent.written)
        && parent.lineage.revisions.iter().all(|(known, ..)| known != hash)
        && let Some(parent) = cx.objects.get_mut(owner)
    {
        parent.lineage.revisions.truncate(REVISIONS_KEPT - 1);
        parent.lineage.revisions.insert(0, (hash.into(), pod.lineage.template_id, pod.lineage.author.clone()));
    }
}
