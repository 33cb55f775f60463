//! Arrivals whose times jump: far ahead of their cluster, or behind its clock.
//!
//! A jump is a gap in the log or the start of an older log, or else one wrong clock or straggler. Its arrivals wait
//! until their source goes on from there for a while, which confirms it, or comes back, which refutes it.

use podtrail_audit::Micros;

use super::arrival::{Arrival, SourceId};

/// So many arrivals confirm a jump if they span more than the disorder that is allowed.
const FEWEST: usize = 4;
/// So many do in any case. It is several of the batches in which one API server sends its events.
const MOST: usize = 4096;
const MOST_BYTES: usize = 32 << 20;

/// The arrivals that have jumped one way.
#[derive(Default)]
pub(super) struct Jump {
    arrivals: Vec<Arrival>,
    sources: Vec<SourceId>,
    /// Their first and last time.
    span: Option<(Micros, Micros)>,
    bytes: usize,
}

impl Jump {
    pub(super) fn arrivals(&self) -> &[Arrival] {
        &self.arrivals
    }

    pub(super) fn span(&self) -> Option<(Micros, Micros)> {
        self.span
    }

    pub(super) fn push(&mut self, arrival: Arrival) {
        let time = arrival.time;
        self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        self.bytes += arrival.event.as_ref().map_or(0, |event| event.size());
        if !self.sources.contains(&arrival.source) {
            self.sources.push(arrival.source);
        }
        self.arrivals.push(arrival);
    }

    pub(super) fn is_confirmed(&self, max_disorder: Micros) -> bool {
        let is_long = self.span.is_some_and(|(first, last)| last - first > max_disorder);
        (is_long && self.arrivals.len() >= FEWEST) || self.arrivals.len() >= MOST || self.bytes >= MOST_BYTES
    }

    /// Whether it has two that are surely not one event delivered twice, within `reach` of each other.
    pub(super) fn has_pair(&self, reach: Micros) -> bool {
        let Some((last, others)) = self.arrivals.split_last() else { return false };
        others.iter().any(|other| {
            (other.time, other.key) != (last.time, last.key) && other.time.abs_diff(last.time) <= reach as u64
        })
    }

    /// Takes the arrivals from the sources that are `wanted`, earliest first.
    pub(super) fn take(&mut self, wanted: impl Fn(SourceId) -> bool) -> Vec<Arrival> {
        if !self.sources.iter().copied().any(&wanted) {
            return Vec::new();
        }
        let (mut taken, kept): (Vec<_>, Vec<_>) =
            std::mem::take(self).arrivals.into_iter().partition(|it| wanted(it.source));
        kept.into_iter().for_each(|arrival| self.push(arrival));
        taken.sort_by_key(|arrival| (arrival.time, arrival.key));
        taken
    }
}
