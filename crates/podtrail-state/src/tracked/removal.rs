//! Deletes. One removes an object only if no grace period and no finalizer is left; otherwise a later write does.

use compact_str::{CompactString, CompactStringExt};
use podtrail_audit::Micros;
use podtrail_kube::Misfit;
use serde::{Deserialize, Serialize};

use super::report::Report;
use super::{Content, Place, Tracked};
use crate::body::{self, Top};
use crate::cluster::Turn;
use crate::kind::Kind;
use crate::metadata::Leaving;
use crate::{Change, Cluster, Evidence, Request};

/// An object that was lately removed, and that a straggling body must not bring back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub(crate) time: Micros,
    uid: CompactString,
    pub(super) id: Option<u128>,
}

impl Tombstone {
    pub(crate) fn at(time: Micros) -> Self {
        Self { time, ..Self::default() }
    }

    /// Whether a write at `time` to an object with that UID, which may be unknown, was to this one.
    pub(super) fn holds(&self, uid: &str, time: Micros) -> bool {
        if uid.is_empty() || self.uid.is_empty() { time <= self.time } else { self.uid == uid }
    }
}

fn grave(place: Place<'_>) -> CompactString {
    [place.kind.name(), "/", place.name].concat_compact()
}

impl Cluster {
    pub(super) fn tombstone(&self, place: Place<'_>) -> Option<&Tombstone> {
        self.tombstones.unordered(place.namespace).next()?;
        self.tombstones.get(place.namespace, &grave(place))
    }

    /// A delete or an eviction.
    pub(super) fn delete(&mut self, turn: &mut Turn<'_>, place: Place<'_>) -> Result<(), Misfit> {
        let (request, event) = (turn.request, turn.request.event);
        let Some(text) = request.response().filter(|_| event.object.subresource.is_empty()) else {
            self.delete_unseen(turn, place);
            return Ok(());
        };
        let in_response = |misfit: Misfit| misfit.within("responseObject");
        let Top { kind, metadata: header } = Top::<Leaving>::read(text).map_err(in_response)?;
        if self.tracked(place).is_none_or(|known| known.content.is_unsure() || known.content.is_other_than(&header.uid))
        {
            let draft = self.body(text, place.kind).and_then(|body| self.stored(request, place.kind, &body));
            if let Some(draft) = Some(draft.map_err(in_response)?).filter(|draft| draft.content.form.is_some()) {
                self.store(turn, place.kind, draft);
            }
        }
        let is_it = |known: &&mut Tracked| known.born <= event.time && !known.content.is_other_than(&header.uid);
        let Some(known) = self.tracked_mut(place).filter(is_it) else { return Ok(()) };
        // A Status is the answer when the object went at once.
        if kind == "Status" || (header.finalizers.is_empty() && !header.is_in_grace()) {
            self.remove(turn, place, Evidence::Stored);
        } else {
            (known.content.due, known.content.metadata.finalizers) = (header.is_due(), header.finalizers);
        }
        Ok(())
    }

    /// Works out what a delete did, as the server would.
    fn delete_unseen(&mut self, turn: &mut Turn<'_>, place: Place<'_>) {
        let request = turn.request;
        let Some(known) = self.tracked(place).filter(|known| known.born <= request.event.time) else { return };
        let content = &known.content;
        let due = content.due || place.kind != Kind::Pod || self.grace_period(request, content) == 0;
        let mut finalizers = content.metadata.finalizers.clone();
        // Without bodies, the write that clears a finalizer would not be recognised.
        if content.form.is_some() && !request.event.metadata_only {
            set_collector_finalizer(&mut finalizers, request, place.kind);
        }
        if due && finalizers.is_empty() {
            let evidence = if request.event.metadata_only { Evidence::Metadata } else { Evidence::Reconstructed };
            self.remove(turn, place, evidence);
        } else if let Some(known) = self.tracked_mut(place) {
            (known.content.due, known.content.metadata.finalizers) = (due, finalizers);
        }
    }

    fn grace_period(&self, request: &Request<'_>, pod: &Content) -> i64 {
        // These two always ask for 0, in a body that may not have been logged.
        let reaps = request.kubelet().is_some() || request.event.user.ends_with(":pod-garbage-collector");
        if pod.node.is_none() || pod.final_phase.is_some() || (reaps && request.event.request.is_none()) {
            return 0;
        }
        let own = || pod.form.as_ref().and_then(|form| self.specs.outline(&form.spec).grace_period);
        request.options.grace_period_seconds.or_else(own).unwrap_or(30)
    }

    /// Deletes each object that the response lists, or else that the selectors match.
    pub(super) fn delete_collection(&mut self, turn: &mut Turn<'_>, place: Place<'_>) -> Result<(), Misfit> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Top>>,
        }
        let request = turn.request;
        let list =
            request.response().map(body::read::<List>).transpose().map_err(|misfit| misfit.within("responseObject"))?;
        let listed = list
            .and_then(|list| list.items)
            .map(|items| items.into_iter().map(|item| item.metadata.name).collect::<Vec<_>>());
        let selected = || {
            let is_selected = |name: &str, content: &Content| {
                let (node, phase) =
                    (content.node.as_deref().unwrap_or_default(), content.final_phase.as_deref().unwrap_or("Running"));
                let fields = [
                    ("metadata.name", name),
                    ("metadata.namespace", place.namespace),
                    ("spec.nodeName", node),
                    ("status.phase", phase),
                ];
                request.selects(content.form.as_ref().map(|_| &content.metadata.labels), &fields) == Some(true)
            };
            let objects = self.objects[place.kind as usize].within(place.namespace);
            objects.filter(|(name, object)| is_selected(name, &object.content)).map(|(name, _)| name.into()).collect()
        };
        // Some proxies log the list without its items' names.
        for name in listed.filter(|names| names.iter().all(|name| !name.is_empty())).unwrap_or_else(selected) {
            self.delete_unseen(turn, Place { name: &name, ..place });
        }
        Ok(())
    }

    /// Removes what is left in a namespace that has gone.
    pub(crate) fn remove_all(&mut self, turn: &mut Turn<'_>, namespace: &str) {
        for kind in Kind::ALL.into_iter().rev() {
            for name in self.objects[kind as usize].names(namespace) {
                self.remove(turn, Place { kind, namespace, name: &name }, Evidence::Metadata);
            }
        }
    }

    pub(super) fn remove(&mut self, turn: &mut Turn<'_>, place: Place<'_>, evidence: Evidence) {
        let Some(mut object) = self.objects[place.kind as usize].remove(place.namespace, place.name) else { return };
        let (request, time) = (turn.request, self.time_of(turn.request));
        self.step_for(&request.cause, None, turn.observer, place, &mut object, Report::bare(Change::Deleted, evidence));
        self.tombstones.insert(
            place.namespace,
            &grave(place),
            Tombstone { time, uid: object.content.uid, id: object.id },
        );
    }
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
