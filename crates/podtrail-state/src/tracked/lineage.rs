//! Where an object comes from: the top of its owner chain, its template, and who last changed that.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Content, Form, Place, Tracked};
use crate::Cluster;
use crate::kind::Kind;

/// The label by which a StatefulSet's pod names its template.
const REVISION_HASH: &str = "controller-revision-hash";
const REVISIONS_KEPT: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Lineage {
    pub(super) workload_kind: CompactString,
    pub(super) workload_name: CompactString,
    /// Empty if unknown.
    pub(super) author: CompactString,
    pub(super) template_id: Option<u128>,
    /// For a StatefulSet, whose partitioned rollout makes pods from an older template too: each recent revision hash
    /// with its template and author.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    revisions: Vec<(CompactString, Option<u128>, CompactString)>,
}

impl Lineage {
    /// A `settled` pod keeps the template that it was made from, also when it is orphaned or adopted.
    pub(super) fn update(&mut self, mut next: Self, settled: bool) {
        if settled && self.template_id.is_some() {
            next.template_id = self.template_id;
            if next.author.is_empty() {
                next.author = std::mem::take(&mut self.author);
            }
        }
        *self = Self { revisions: std::mem::take(&mut self.revisions), ..next };
    }

    /// Takes the author from the object's creation, which was logged after something that followed from it.
    pub(super) fn learn_from(&mut self, creation: Self) {
        if self.author.is_empty() && self.template_id == creation.template_id {
            self.author = creation.author;
        }
    }
}

impl Content {
    /// Whether it only passes its owner's template on, as a Deployment's ReplicaSet and a CronJob's Job do.
    pub(super) fn is_derived(&self, kind: Kind) -> bool {
        let owner = self.metadata.controller().and_then(|owner| owner.tracked_kind());
        matches!((kind, owner), (Kind::ReplicaSet, Some(Kind::Deployment)) | (Kind::Job, Some(Kind::CronJob)))
    }
}

impl Cluster {
    fn owner_of<'a>(&self, namespace: &'a str, content: &'a Content) -> Option<(Place<'a>, &Tracked)> {
        let owner = content.metadata.controller()?;
        let place = Place { kind: owner.tracked_kind()?, namespace, name: &owner.name };
        Some((place, self.tracked(place).filter(|parent| !parent.content.is_other_than(&owner.uid))?))
    }

    /// `author` counts unless the object has its template from an owner. An `adopted` object may be older than its
    /// owner's present template.
    pub(super) fn lineage(&self, place: Place<'_>, content: &Content, author: &str, adopted: bool) -> Lineage {
        let parent = self.owner_of(place.namespace, content);
        let (workload_kind, workload_name) = match (content.metadata.controller(), parent) {
            (None, _) => (place.kind.name(), place.name),
            (_, Some((_, parent))) => (&*parent.lineage.workload_kind, &*parent.lineage.workload_name),
            (Some(owner), None) => {
                // Only a Deployment sets this label, and it names its ReplicaSets after itself and the label's value.
                let hash = content.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
                let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
                deployment.map_or((&*owner.kind, &*owner.name), |name| ("Deployment", name))
            }
        };
        let own = |form: &Form| {
            let (cluster, spec) = (&self.settings.name, form.spec.id);
            let identity =
                (cluster, place.namespace, workload_kind, workload_name, spec, &form.labels, &form.annotations);
            xxh3_128(&serde_json::to_vec(&identity).unwrap_or_default())
        };
        let (template_id, author) = match (place.kind, parent) {
            (Kind::Pod, Some(parent)) => self.template_of(parent, content, adopted),
            (Kind::Pod, None) => (None, if content.metadata.controller().is_some() { "" } else { author }),
            (kind, _) if content.is_derived(kind) => {
                let id = content.form.as_ref().map(own);
                let source = parent
                    .map(|(_, parent)| parent)
                    .filter(|parent| parent.lineage.template_id == id || (!adopted && parent.content.is_unsure()));
                let kept = if adopted { author } else { "" };
                (id, source.map_or(kept, |parent| parent.author()))
            }
            _ => (content.form.as_ref().map(own), author),
        };
        Lineage {
            workload_kind: workload_kind.into(),
            workload_name: workload_name.into(),
            author: author.into(),
            template_id,
            revisions: Vec::new(),
        }
    }

    /// The template that `parent` made a pod from, and its author.
    fn template_of<'a>(
        &'a self,
        (place, parent): (Place<'_>, &'a Tracked),
        pod: &Content,
        adopted: bool,
    ) -> (Option<u128>, &'a str) {
        let hash = pod.metadata.labels.get(REVISION_HASH);
        if let Some((_, id, author)) = parent.lineage.revisions.iter().find(|(known, ..)| Some(&**known) == hash) {
            return (*id, author);
        }
        if adopted && matches!(place.kind, Kind::StatefulSet | Kind::DaemonSet | Kind::ReplicationController) {
            return (None, "");
        }
        // A rollback revives an old ReplicaSet, and whoever rolled back is then the author.
        let id = parent.lineage.template_id;
        let top = self.owner_of(place.namespace, &parent.content).filter(|_| parent.content.is_derived(place.kind));
        (id, top.map(|(_, top)| top).filter(|top| top.lineage.template_id == id).unwrap_or(parent).author())
    }

    /// Remembers which template a StatefulSet's new pod stands for.
    pub(super) fn note_revision_hash(&mut self, place: Place<'_>, pod: &Tracked) {
        let Some(hash) = pod.content.metadata.labels.get(REVISION_HASH).filter(|_| place.kind == Kind::Pod) else {
            return;
        };
        let Some((owner, parent)) = self.owner_of(place.namespace, &pod.content) else { return };
        if owner.kind == Kind::StatefulSet
            && parent.lineage.revisions.iter().all(|(known, ..)| known != hash)
            && let Some(parent) = self.tracked_mut(owner)
        {
            parent.lineage.revisions.truncate(REVISIONS_KEPT - 1);
            parent.lineage.revisions.insert(0, (hash.into(), pod.lineage.template_id, pod.lineage.author.clone()));
        }
    }
}

impl Tracked {
    fn author(&self) -> &str {
        &self.lineage.author
    }
}
