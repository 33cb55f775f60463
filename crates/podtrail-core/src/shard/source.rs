//! One source: where it stands, what it had given before a restart, and its unreadable records.

use std::collections::BTreeMap;
use std::sync::Arc;

use podtrail_audit::{DAY, Micros, Reject};
use serde::{Deserialize, Serialize};

use super::arrival::Reading;
use super::context::{Context, DEFAULT_CLUSTER};
use super::rejects::Origin;
use super::time::{EventClock, LastEvent, UNKNOWN};

/// How many bytes of rejects may wait for their source's first event.
const UNDATED_BYTES: usize = 1 << 20;

/// A file or a partition: entries that are roughly in time order.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Its name in `rejects`.
    pub name: String,
    /// The cluster of all its events, whatever they say.
    pub cluster: Option<String>,
    /// About the time of its earliest event. It is not wanted, and holds nothing up, until then.
    pub start: Option<Micros>,
    /// Whether it is a file, which can be replayed again. A partition goes on from its bookmark instead.
    pub is_file: bool,
    /// Where it stood when the shard's state was saved.
    pub bookmark: Option<Bookmark>,
}

/// Where to go on reading a source, and which of the records after that need not be applied again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    position: u64,
    /// The records before this had been read.
    read: u64,
    /// The clusters' clocks: of the records that had been read, the events before them had been applied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    applied: BTreeMap<String, Micros>,
    /// The time of the last event, for the rejects that follow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time: Option<Micros>,
}

impl Bookmark {
    /// The lowest position that has not been applied.
    pub fn position(&self) -> u64 {
        self.position
    }
}

struct Undated {
    position: u64,
    cluster: Option<Arc<str>>,
    reject: Reject,
}

/// An open source.
pub(super) struct OpenSource {
    pub(super) name: String,
    is_file: bool,
    pub(super) forced_cluster: Option<String>,
    pub(super) start: Micros,
    pub(super) running: bool,
    pub(super) clock: EventClock,
    /// The cluster of its last event.
    pub(super) cluster: Option<Arc<str>>,
    /// The clusters of which it has given nothing since messages expired, with the time that each had reached.
    pub(super) expired: Vec<(usize, Micros)>,
    /// By cluster.
    last_events: Vec<Option<LastEvent>>,
    resumed: Bookmark,
    next: u64,
    /// The time that its next reject gets.
    time: Option<Micros>,
    has_events: bool,
    /// Whether any of them was skipped because retention has dropped its day.
    has_dropped_events: bool,
    undated: Vec<Undated>,
    undated_bytes: usize,
}

impl OpenSource {
    pub(super) fn new(source: Source) -> Self {
        let resumed = source.bookmark.unwrap_or_default();
        Self {
            name: source.name,
            is_file: source.is_file,
            forced_cluster: source.cluster,
            start: source.start.unwrap_or(UNKNOWN),
            running: false,
            clock: EventClock::NEW,
            cluster: None,
            expired: Vec::new(),
            last_events: Vec::new(),
            next: resumed.position,
            time: resumed.time,
            has_events: false,
            has_dropped_events: false,
            resumed,
            undated: Vec::new(),
            undated_bytes: 0,
        }
    }

    /// Passes a position.
    #[inline]
    pub(super) fn read(&mut self, position: u64) -> Reading {
        self.skip_to(position.saturating_add(1));
        match position < self.resumed.read {
            true => Reading::Again,
            false if self.is_file => Reading::Unknown,
            false => Reading::First,
        }
    }

    #[inline]
    pub(super) fn skip_to(&mut self, next: u64) {
        self.next = self.next.max(next);
    }

    /// Whether an event that had been read before the restart had surely been applied too.
    pub(super) fn had_applied(&self, cluster: &str, time: Micros) -> bool {
        self.resumed.applied.get(cluster).is_some_and(|&clock| time < clock)
    }

    /// `clocks` are those of the clusters in [`Self::clusters`].
    pub(super) fn bookmark<'a>(
        &self,
        unapplied: Option<u64>,
        undecoded: Option<u64>,
        clocks: impl Iterator<Item = (&'a str, Micros)>,
    ) -> Bookmark {
        let read =
            self.undated.first().map(|first| first.position).into_iter().chain(undecoded).fold(self.next, u64::min);
        let position = unapplied.map_or(read, |lowest| lowest.min(read));
        if read < self.resumed.read {
            // Today's clocks say nothing of the records that are yet to be read again.
            return Bookmark { position, ..self.resumed.clone() };
        }
        let applied = clocks.filter(|_| position < read).map(|(name, clock)| (name.to_owned(), clock)).collect();
        Bookmark { position, read, applied, time: self.time }
    }

    /// The clusters that it has given an accepted time for.
    pub(super) fn clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.last_events.len()).filter(|&cluster| self.last_events[cluster].is_some())
    }

    pub(super) fn last_event(&self, cluster: usize) -> Option<LastEvent> {
        *self.last_events.get(cluster)?
    }

    /// Notes an accepted time for a cluster. Gives the latest before it.
    #[inline]
    pub(super) fn note_time(&mut self, cluster: usize, time: Micros, elapsed: Micros) -> Micros {
        if cluster >= self.last_events.len() {
            self.last_events.resize(cluster + 1, None);
        }
        let before = self.last_events[cluster].map_or(UNKNOWN, |last_event| last_event.latest);
        self.last_events[cluster] = Some(LastEvent { latest: before.max(time), elapsed });
        if time >= before.saturating_sub(DAY) && !self.is_within_a_day(time) {
            self.time = Some(time);
        }
        before
    }

    /// Follows a cluster back to an earlier time.
    pub(super) fn rewind(&mut self, cluster: usize, time: Micros) {
        self.clock.rewind(time);
        self.last_events.get_mut(cluster).into_iter().flatten().for_each(|last_event| last_event.latest = time);
        if !self.is_within_a_day(time) {
            self.time = Some(time);
        }
    }

    fn is_within_a_day(&self, time: Micros) -> bool {
        self.time.is_some_and(|own| own.abs_diff(time) <= DAY as u64)
    }

    /// Makes a row of an unreadable record, with the time of the event before it, or else of the one after.
    pub(super) fn reject(&mut self, position: u64, cluster: Option<Arc<str>>, reject: Reject, context: &mut Context) {
        context.counts.rejected += 1;
        self.undated_bytes += size_of::<Undated>() + reject.reason.len() + reject.raw.as_ref().map_or(0, Vec::len);
        self.undated.push(Undated { position, cluster, reject });
        if self.time.is_some() || self.undated_bytes > UNDATED_BYTES {
            self.date_rejects(Some(self.start).filter(|&start| start != UNKNOWN), context);
        }
    }

    /// Notes that an event was read. A time within a day of the last one dates the next rejects before it is accepted,
    /// so that their rows are the same whatever the lake already has.
    #[inline]
    pub(super) fn note_event(&mut self, time: Micros, is_dropped: bool, context: &mut Context) {
        self.has_events = true;
        self.has_dropped_events |= is_dropped;
        if self.time.is_none() || self.is_within_a_day(time) {
            self.time = Some(time);
            self.date_rejects(None, context);
        }
    }

    /// Writes the rejects that are waiting. If the source has had no event they get `fallback`, or else 1970.
    #[inline]
    pub(super) fn date_rejects(&mut self, fallback: Option<Micros>, context: &mut Context) {
        if self.undated.is_empty() {
            return;
        }
        // Having a time, the source keeps no more rejects waiting, so a bookmark never falls within one message's.
        let time = *self.time.get_or_insert(fallback.unwrap_or_default());
        let origin = if self.has_events { Origin::Time(time) } else { Origin::File(&self.name) };
        if self.has_dropped_events && Some(time) < context.retained_from {
            self.undated.clear();
        }
        for Undated { position, cluster, reject } in self.undated.drain(..) {
            let cluster = cluster.as_deref().or(self.cluster.as_deref()).unwrap_or(DEFAULT_CLUSTER);
            let archive = context.archive.as_ref().filter(|_| self.is_file);
            if !archive
                .is_some_and(|it| context.earlier_rejects.contains(it, cluster, origin, position, &reject.reason))
            {
                context.rows.reject(time, cluster, &self.name, position, &reject);
            }
        }
        self.undated_bytes = 0;
    }
}
