//! What has been deleted, so that an event that comes after its turn revives nothing.
//!
//! State keeps the deletions of the last ten minutes. Its observer keeps them all, and gives older ones back while
//! older events are being applied.

use std::ops::Range;

use compact_str::{CompactString, CompactStringExt};
use podtrail_audit::{MINUTE, Micros, SECOND};
use podtrail_kube::Labels;
use serde::{Deserialize, Serialize};

use crate::request::{Cause, Position, Selection};
use crate::schedule::Schedule;
use crate::table::{CLUSTER_WIDE, Table};

pub(crate) const KEPT_FOR: Micros = 10 * MINUTE;

/// The end of an object, of a collection, of a namespace with all in it, or of a whole cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Deletion {
    /// Empty for what is cluster-wide.
    pub(crate) namespace: CompactString,
    /// Empty for every kind.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) kind: CompactString,
    /// Empty for every object that is selected.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) name: CompactString,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) selection: Option<Selection>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) uid: CompactString,
    pub(crate) position: Position,
    /// Whether a grace period or a finalizer may have kept the object for a while.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) graceful: bool,
    /// Whether the log only implies it, because no request that names the object's UID removed the object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) implied: bool,
    /// The object's life, if its end has been reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) life: Option<Life>,
    /// Else what the report of an end is to name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<Box<Cause<'static>>>,
}

/// What tells one holder of a name from another, besides its UID.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Life {
    pub(crate) id: u128,
    pub(crate) born: Micros,
    /// Whether its creation was missed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) adopted: bool,
}

/// An object that a write showed.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) kind: &'a str,
    /// For a Namespace, its name.
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) uid: &'a str,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) position: Position,
    /// When the server received the write. The object was there then, or later.
    pub(crate) received: Micros,
}

impl Deletion {
    /// When it happened, by its cluster's clock.
    pub fn time(&self) -> Micros {
        self.position.time
    }

    /// Of objects that state may not have.
    pub(crate) fn of(kind: &str, namespace: &str, name: &str, position: Position, cause: &Cause<'_>) -> Self {
        let [kind, namespace, name] = [kind, namespace, name].map(CompactString::from);
        Self { namespace, kind, name, position, cause: Some(cause.to_owned().into()), ..Self::default() }
    }

    /// Whether it came after the write, and ended that object if nothing had before.
    fn ends(&self, seen: &Sighting<'_>) -> bool {
        if !self.graceful && !self.uid.is_empty() && self.uid == seen.uid {
            // A write that began well after an implied end shows that the object has not ended.
            let is_later = seen.received > self.time() + SECOND && self.position.is_before(seen.position);
            return !(self.implied && is_later);
        }
        let fields = [("metadata.name", seen.name), ("metadata.namespace", seen.namespace)];
        !self.position.is_before_unrelated(seen.position)
            && self.selection.as_ref().is_none_or(|selection| selection.selects(seen.labels, &fields))
    }
}

fn key(kind: &str, name: &str) -> CompactString {
    [kind, "/", name].concat_compact()
}

#[derive(Default)]
pub(crate) struct Deletions {
    /// Each list is due when the newest deletion in it is too old to be kept.
    pub(crate) recent: Schedule<Vec<Deletion>>,
    /// Every deletion from this time on is in `recent`. None if all are.
    pub(crate) recent_from: Option<Micros>,
    recalled: Option<Recalled>,
}

/// Older deletions, which are not saved.
struct Recalled {
    deletions: Table<Vec<Deletion>>,
    /// With the recent ones, they are all from this time on.
    from: Micros,
    /// When the clock has caught up, and they can go.
    until: Micros,
}

impl Deletions {
    pub(crate) fn record(&mut self, deletion: Deletion) {
        let (namespace, key) = (deletion.namespace.clone(), key(&deletion.kind, &deletion.name));
        let mut list = self.recent.remove(&namespace, &key).unwrap_or_default();
        let expired: Vec<_> = list.extract_if(.., |old| old.time() < deletion.time() - KEPT_FOR).collect();
        self.forget(expired);
        list.push(deletion);
        let newest = list.iter().map(Deletion::time).max().unwrap_or_default();
        self.recent.insert(&namespace, &key, newest + KEPT_FOR, list);
    }

    /// The last ten minutes' deletions of the holders of a name, in the order in which they were applied.
    pub(crate) fn recent_of(&self, kind: &str, namespace: &str, name: &str) -> &[Deletion] {
        self.recent.get(namespace, &key(kind, name)).map_or(&[], Vec::as_slice)
    }

    /// The deletion that ended an object, if the write that showed it came after its turn.
    pub(crate) fn ending(&self, seen: &Sighting<'_>) -> Option<&Deletion> {
        let (own, collection) = (key(seen.kind, seen.name), key(seen.kind, ""));
        let keys = [
            (seen.namespace, &*own),
            (seen.namespace, &collection),
            (seen.namespace, "/"),
            (CLUSTER_WIDE, &collection),
            (CLUSTER_WIDE, "/"),
        ];
        let lists = keys.into_iter().flat_map(|(namespace, key)| {
            let recalled = self.recalled.as_ref().and_then(|recalled| recalled.deletions.get(namespace, key));
            self.recent.get(namespace, key).into_iter().chain(recalled)
        });
        let is_it = |deletion: &Deletion| match (&*deletion.uid, seen.uid) {
            ("", _) | (_, "") => {
                deletion.life.is_some_and(|life| life.adopted || life.born <= seen.position.time + MINUTE)
            }
            (theirs, ours) => theirs == ours && deletion.life.is_some(),
        };
        lists
            .flatten()
            .filter(|deletion| deletion.ends(seen))
            .min_by_key(|deletion| (!is_it(deletion), deletion.time()))
    }

    /// The times whose deletions must be recalled before a write of `time` is applied.
    pub(crate) fn missing(&self, time: Micros) -> Option<Range<Micros>> {
        let from = self.recalled.as_ref().map(|recalled| recalled.from).or(self.recent_from)?;
        (time < from).then_some(time..from)
    }

    /// Takes back every deletion from `from` up to the end of what was missing.
    pub(crate) fn recall(&mut self, from: Micros, deletions: impl IntoIterator<Item = Deletion>) {
        let Some(missing) = self.missing(from) else { return };
        let new = || Recalled { deletions: Table::default(), from, until: missing.end };
        let recalled = self.recalled.get_or_insert_with(new);
        recalled.from = from;
        recalled.extend(deletions.into_iter().filter(|deletion| missing.contains(&deletion.time())));
    }

    pub(crate) fn expire(&mut self, now: Micros) {
        self.recalled.take_if(|recalled| now > recalled.until + 2 * KEPT_FOR);
        while let Some(due) = self.recent.pop(now) {
            self.forget(due.value);
        }
    }

    fn forget(&mut self, deletions: Vec<Deletion>) {
        self.recent_from = self.recent_from.max(deletions.iter().map(|deletion| deletion.time() + 1).max());
        if let Some(recalled) = &mut self.recalled {
            recalled.extend(deletions);
        }
    }
}

impl Recalled {
    fn extend(&mut self, deletions: impl IntoIterator<Item = Deletion>) {
        for deletion in deletions {
            let (namespace, key) = (deletion.namespace.clone(), key(&deletion.kind, &deletion.name));
            match self.deletions.get_mut(&namespace, &key) {
                Some(list) => list.push(deletion),
                None => self.deletions.insert(&namespace, &key, vec![deletion]),
            }
        }
    }
}
