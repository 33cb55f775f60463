//! The tables of pods and workloads.

use compact_str::CompactString;
use podtrail_audit::Micros;
use serde::{Deserialize, Serialize};

use crate::deletions::Deletion;
use crate::environment::Environment;
use crate::object::{Content, Place, Tracked};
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
    /// By owner and template, the fingerprints of what has been said of refused attempts to create a pod.
    pub(crate) refused: Schedule<Vec<u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(super) node: CompactString,
    pub(super) uid: CompactString,
    pub(super) cause: Cause<'static>,
}

/// Changes pods and workloads, in an environment that stands still.
pub(crate) struct Tracker<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) objects: &'a mut Objects,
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

    /// The pod's or workload's controller, if that is in state.
    pub(super) fn owner_of<'a>(&self, namespace: &'a str, content: &'a Content) -> Option<(Place<'a>, &Tracked)> {
        let owner = content.metadata.controller()?;
        let place = Place { kind: owner.tracked_kind()?, namespace, name: &owner.name };
        Some((place, self.get(place).filter(|parent| !parent.content.is_other_than(&owner.uid))?))
    }

    pub(crate) fn last_written(&self) -> Option<Micros> {
        self.live.iter().flat_map(Table::values).map(|object| object.written).max()
    }

    pub(crate) fn len(&self) -> usize {
        self.live.iter().map(Table::len).sum()
    }
}
