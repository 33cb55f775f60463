//! The tables of pods and workloads.

use compact_str::CompactString;
use podtrail_audit::Micros;
use serde::{Deserialize, Serialize};

use super::custom::CustomResources;
use crate::deletions::Deletion;
use crate::kind::Kind;
use crate::metadata::Owner;
use crate::object::{Content, Place, Tracked};
use crate::reported::Reported;
use crate::request::Cause;
use crate::schedule::Schedule;
use crate::table::Table;

#[derive(Default)]
pub(crate) struct Objects {
    /// By kind.
    pub(crate) live: [Table<Box<Tracked>>; 8],
    /// By `KIND/NAME`, the objects that are set aside while older events are applied, until their last write.
    pub(crate) newer: Schedule<Box<Tracked>>,
    /// By `KIND/NAME/ID`, the known ends of objects that come from old events.
    pub(crate) endings: Schedule<(u128, Deletion)>,
    /// By pod, the bindings that were logged before their pods.
    pub(crate) bindings: Schedule<Binding>,
    /// By owner and template, what has been reported of refused attempts to create a pod.
    pub(crate) refused: Schedule<Reported>,
    pub(crate) custom: CustomResources,
    /// By namespace, the passes over its objects that are to come. One pass then serves a whole burst of events.
    pub(crate) put_off: Schedule<PutOff>,
}

/// Why objects are to be gone through again.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pass {
    /// The log has shown more of some owner chain.
    Owners,
    /// Pods have been bound, and their nodes should have sent a status by now.
    PodStatus,
    /// An older log may have changed what is known of any namespace, node or gap.
    OlderLog,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct PutOff {
    pub(super) pass: Pass,
    pub(super) due: Micros,
    /// The key of the first event that asked for it, from which its rows get IDs of their own.
    pub(super) key: u128,
    /// How many events have asked for it.
    pub(super) events: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(super) node: CompactString,
    pub(super) uid: CompactString,
    pub(super) cause: Cause<'static>,
}

impl Objects {
    pub(crate) fn get(&self, place: Place<'_>) -> Option<&Tracked> {
        self.live[place.kind as usize].get(place.namespace, place.name).map(Box::as_ref)
    }

    pub(super) fn get_mut(&mut self, place: Place<'_>) -> Option<&mut Tracked> {
        self.live[place.kind as usize].get_mut(place.namespace, place.name).map(Box::as_mut)
    }

    pub(super) fn take(&mut self, place: Place<'_>) -> Option<Box<Tracked>> {
        self.live[place.kind as usize].remove(place.namespace, place.name)
    }

    pub(super) fn put(&mut self, place: Place<'_>, object: Box<Tracked>) {
        self.live[place.kind as usize].insert(place.namespace, place.name, object);
    }

    /// Asks for a pass over one namespace, or over all for an empty name, unless it has been asked for already.
    pub(crate) fn put_off(&mut self, pass: Pass, namespace: &str, due: Micros, cause: &Cause<'_>) {
        let name = (pass as u8).to_string();
        let asked = self.put_off.remove(namespace, &name).unwrap_or(PutOff { pass, due, key: cause.key, events: 0 });
        self.put_off.insert(namespace, &name, asked.due, PutOff { events: asked.events.saturating_add(1), ..asked });
    }

    /// The object of that name that is set aside while older events are applied.
    pub(super) fn newer(&self, place: Place<'_>) -> Option<&Tracked> {
        // Nearly always there is none, and then the key need not be built.
        if self.newer.is_empty() { None } else { self.newer.get(place.namespace, &place.key()).map(Box::as_ref) }
    }

    /// The namespace and name of each object of a kind, in one namespace or in all, in order.
    pub(crate) fn names(&self, kind: Kind, only: Option<&str>) -> Vec<(CompactString, CompactString)> {
        let table = &self.live[kind as usize];
        let namespaces = only.map_or_else(|| table.scopes(), |namespace| vec![namespace.into()]);
        let within =
            |namespace: CompactString| table.names(&namespace).into_iter().map(move |it| (namespace.clone(), it));
        namespaces.into_iter().flat_map(within).collect()
    }

    /// The pod's or workload's controller, if that is in state.
    pub(super) fn owner_of<'a>(&self, namespace: &'a str, content: &'a Content) -> Option<(Place<'a>, &Tracked)> {
        self.named_by(namespace, content.metadata.controller()?)
    }

    /// The pod or workload that an owner reference names, if that is in state.
    pub(super) fn named_by<'a>(&self, namespace: &'a str, owner: &'a Owner) -> Option<(Place<'a>, &Tracked)> {
        let place = Place { kind: owner.tracked_kind()?, namespace, name: &owner.name };
        Some((place, self.get(place).filter(|parent| !parent.content.is_other_than(&owner.uid))?))
    }

    /// When the next object is to be taken back or ended.
    pub(crate) fn next_due(&self) -> Option<Micros> {
        [self.newer.next(), self.endings.next()].into_iter().flatten().min()
    }

    pub(crate) fn last_written(&self) -> Option<Micros> {
        self.live.iter().flat_map(Table::values).map(|object| object.written).max()
    }

    pub(crate) fn len(&self) -> usize {
        self.live.iter().map(Table::len).sum()
    }
}
