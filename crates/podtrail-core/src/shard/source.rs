//! One source: where it stands, what it had given before a restart, and its unreadable records.

use std::collections::BTreeMap;
use std::sync::Arc;

use podtrail_audit::{Micros, Reject};
use serde::{Deserialize, Serialize};

use super::merge::{Pace, Track};
use super::{DAY, DEFAULT_CLUSTER, Output, UNKNOWN};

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
    /// Where it stood when the shard's state was saved.
    pub bookmark: Option<Bookmark>,
}

/// A source that a shard has opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub(super) usize);

impl SourceId {
    /// How many sources were opened before it.
    pub fn index(self) -> usize {
        self.0
    }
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
    /// A source of which nothing from `position` on has been read.
    pub fn at(position: u64) -> Self {
        Self { position, read: position, ..Self::default() }
    }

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
pub(super) struct Feed {
    name: String,
    forced_cluster: Option<String>,
    pub(super) start: Micros,
    pub(super) running: bool,
    pub(super) pace: Pace,
    /// The cluster of its last event.
    pub(super) cluster: Option<Arc<str>>,
    /// By lane.
    tracks: Vec<Option<Track>>,
    resumed: Bookmark,
    next: u64,
    time: Option<Micros>,
    undated: Vec<Undated>,
    undated_bytes: usize,
}

impl Feed {
    pub(super) fn new(source: Source) -> Self {
        let resumed = source.bookmark.unwrap_or_default();
        Self {
            name: source.name,
            forced_cluster: source.cluster,
            start: source.start.unwrap_or(UNKNOWN),
            running: false,
            pace: Pace::NEW,
            cluster: None,
            tracks: Vec::new(),
            next: resumed.position,
            time: resumed.time,
            resumed,
            undated: Vec::new(),
            undated_bytes: 0,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn forced_cluster(&self) -> Option<&str> {
        self.forced_cluster.as_deref()
    }

    /// Passes a position. False if it had been read before the restart.
    #[inline]
    pub(super) fn read(&mut self, position: u64) -> bool {
        self.skip_to(position.saturating_add(1));
        position >= self.resumed.read
    }

    #[inline]
    pub(super) fn skip_to(&mut self, next: u64) {
        self.next = self.next.max(next);
    }

    /// Whether an event that had been read before the restart had surely been applied too.
    pub(super) fn had_applied(&self, cluster: &str, time: Micros) -> bool {
        self.resumed.applied.get(cluster).is_some_and(|&clock| time < clock)
    }

    /// `clocks` are those of the clusters in [`Self::lanes`].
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

    /// The lanes that it has given a believed time for.
    pub(super) fn lanes(&self) -> impl Iterator<Item = usize> {
        (0..self.tracks.len()).filter(|&lane| self.tracks[lane].is_some())
    }

    pub(super) fn track(&self, lane: usize) -> Option<Track> {
        *self.tracks.get(lane)?
    }

    /// Notes a believed time for a lane. Gives the latest before it.
    #[inline]
    pub(super) fn hear(&mut self, lane: usize, time: Micros, elapsed: Micros) -> Micros {
        if lane >= self.tracks.len() {
            self.tracks.resize(lane + 1, None);
        }
        let before = self.tracks[lane].map_or(UNKNOWN, |track| track.latest);
        self.tracks[lane] = Some(Track { latest: before.max(time), heard: elapsed });
        if time >= before.saturating_sub(DAY) {
            self.time = Some(time);
        }
        before
    }

    /// Makes a row of an unreadable record, with the time of the event before it, or else of the one after.
    pub(super) fn reject(&mut self, position: u64, cluster: Option<Arc<str>>, reject: Reject, output: &mut Output) {
        output.counts.rejected += 1;
        self.undated_bytes += size_of::<Undated>() + reject.reason.len() + reject.raw.as_ref().map_or(0, Vec::len);
        self.undated.push(Undated { position, cluster, reject });
        if self.time.is_some() || self.undated_bytes > UNDATED_BYTES {
            self.date_rejects(Some(self.start).filter(|&start| start != UNKNOWN), output);
        }
    }

    /// Notes that an event was read, believed or not.
    #[inline]
    pub(super) fn met_event(&mut self, time: Micros, output: &mut Output) {
        if self.time.is_none() {
            self.time = Some(time);
            self.date_rejects(None, output);
        }
    }

    /// Writes the rejects that are waiting. If the source has had no event they get `fallback`, or else 1970.
    pub(super) fn date_rejects(&mut self, fallback: Option<Micros>, output: &mut Output) {
        if self.undated.is_empty() {
            return;
        }
        // Having a time, the source keeps no more rejects waiting, so a bookmark never falls within one message's.
        let time = *self.time.get_or_insert(fallback.unwrap_or_default());
        for Undated { position, cluster, reject } in self.undated.drain(..) {
            let cluster = cluster.as_deref().or(self.cluster.as_deref()).unwrap_or(DEFAULT_CLUSTER);
            output.judged.rows.reject(time, cluster, &self.name, position, &reject);
        }
        self.undated_bytes = 0;
    }
}
