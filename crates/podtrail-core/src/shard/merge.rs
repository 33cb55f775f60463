//! How far the sources have come, and so how far each cluster's events can be applied.
//!
//! Clusters that share a source need not agree on the time: one may be shipped an hour late. So a source is asked
//! how far it has come *for a cluster*: to the last event of it, plus the time that the source has run on since.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use podtrail_audit::{Micros, SECOND};

use super::arrival::SourceId;
use super::context::Context;
use super::source::{OpenSource, Source};
use super::time::{EventClock, LastEvent, UNKNOWN};

/// What an event has moved enough to be worth working out new bounds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Moved {
    Little,
    Cluster,
    Source,
}

pub(super) struct Merge {
    sources: Vec<OpenSource>,
    /// The sources that have not begun, by their start. A replay can have very many.
    unread: BTreeSet<(Micros, SourceId)>,
    /// The sources that have begun and are not idle.
    running: Vec<SourceId>,
    clock: EventClock,
    disorder: Micros,
    /// Bounds are worked out when a time passes a multiple of this.
    step: Micros,
    /// The most that one event adds to an elapsed time.
    stride: Micros,
}

impl Merge {
    pub(super) fn new(max_disorder: Duration) -> Self {
        let disorder = Micros::try_from(max_disorder.as_micros()).unwrap_or(Micros::MAX);
        Self {
            sources: Vec::new(),
            unread: BTreeSet::new(),
            running: Vec::new(),
            clock: EventClock::NEW,
            disorder,
            step: (disorder / 4).clamp(1, SECOND),
            stride: (disorder / 4).clamp(SECOND, 60 * SECOND),
        }
    }

    pub(super) fn open(&mut self, source: Source) -> SourceId {
        let (id, source) = (SourceId(self.sources.len()), OpenSource::new(source));
        self.unread.insert((source.start, id));
        self.sources.push(source);
        id
    }

    pub(super) fn wake(&mut self, id: SourceId) {
        if !std::mem::replace(&mut self[id].running, true) {
            self.unread.remove(&(self[id].start, id));
            self.running.push(id);
        }
    }

    /// Stops waiting for a source. False if it was idle already.
    pub(super) fn set_idle(&mut self, id: SourceId) -> bool {
        self.running.retain(|other| *other != id);
        self.unread.remove(&(self[id].start, id)) | std::mem::take(&mut self[id].running)
    }

    pub(super) fn is_idle(&self, id: SourceId) -> bool {
        !self[id].running && !self.unread.contains(&(self[id].start, id))
    }

    pub(super) fn wanted(&self) -> Option<SourceId> {
        let running = self.running.iter().map(|&id| (self.front(id), id));
        running.chain(self.unread.first().copied()).min().map(|(_, id)| id)
    }

    fn front(&self, id: SourceId) -> Micros {
        if self[id].clock.latest == UNKNOWN { self[id].start } else { self[id].clock.latest }
    }

    /// The latest accepted time of any source.
    pub(super) fn latest(&self) -> Option<Micros> {
        Some(self.clock.latest).filter(|&time| time != UNKNOWN)
    }

    pub(super) fn max_disorder(&self) -> Micros {
        self.disorder
    }

    pub(super) fn elapsed(&self) -> Micros {
        self.clock.elapsed
    }

    /// Notes a time that a restored cluster had reached.
    pub(super) fn resume(&mut self, time: Micros) {
        self.clock.latest = self.clock.latest.max(time);
    }

    /// Follows a cluster back to an earlier time, at which a source now is.
    pub(super) fn rewind(&mut self, id: SourceId, cluster: usize, time: Micros) {
        self.clock.rewind(time);
        self[id].rewind(cluster, time);
    }

    /// Notes an accepted time that a source gave for a cluster.
    #[inline]
    pub(super) fn reach(&mut self, id: SourceId, cluster: usize, time: Micros) -> Moved {
        let source = &mut self.sources[id.0];
        let source_before = source.clock.latest;
        self.clock.reach(time, self.stride);
        source.clock.reach(time, self.stride);
        let cluster_before = source.note_time(cluster, time, source.clock.elapsed);
        if time <= cluster_before {
            return Moved::Little;
        }
        let step_began = time.saturating_sub(time.rem_euclid(self.step));
        match (source_before < step_began, cluster_before < step_began) {
            (true, _) => Moved::Source,
            (false, true) => Moved::Cluster,
            (false, false) => Moved::Little,
        }
    }

    /// The time up to which no more events are expected for a cluster, whose progress in all sources is `overall`.
    pub(super) fn bound(&self, cluster: usize, overall: LastEvent) -> Micros {
        let progress =
            |&id: &SourceId| self[id].last_event(cluster).map_or(self.front(id), |at| at.progress(self[id].clock));
        let sources = self.running.iter().map(progress).chain(self.unread.first().map(|(start, _)| *start));
        sources.fold(overall.progress(self.clock), Micros::min).saturating_sub(self.disorder)
    }

    /// Stops waiting for an event to date any source's rejects by.
    pub(super) fn date_rejects(&mut self, context: &mut Context) {
        let time = self.latest();
        self.sources.iter_mut().for_each(|source| source.date_rejects(time, context));
    }
}

impl Index<SourceId> for Merge {
    type Output = OpenSource;

    fn index(&self, id: SourceId) -> &OpenSource {
        &self.sources[id.0]
    }
}

impl IndexMut<SourceId> for Merge {
    fn index_mut(&mut self, id: SourceId) -> &mut OpenSource {
        &mut self.sources[id.0]
    }
}
