//! One cluster: the events held back for it, its clock, and its judge.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use podtrail_audit::{Event, Micros, Reject};
use serde::{Deserialize, Serialize};

use super::arrival::Arrival;
use super::doubts::Doubts;
use super::keys::{Key, Keys, WINDOW};
use super::merge::{Merge, Track};
use super::source::SourceId;
use super::{DAY, Output, UNKNOWN};
use crate::Settings;
use crate::judge::Judge;

/// How far a cluster has come.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Times {
    /// The first believed time, at which the clock starts.
    earliest: Micros,
    /// Every event that has been read and is before this has been applied.
    clock: Micros,
    /// The last believed time.
    latest: Micros,
    /// Where the last replay ended.
    replayed: Micros,
    unconfirmed: Option<Micros>,
}

const NO_TIMES: Times =
    Times { earliest: Micros::MAX, clock: UNKNOWN, latest: UNKNOWN, replayed: UNKNOWN, unconfirmed: None };

pub(super) struct Lane {
    pub(super) name: Arc<str>,
    pub(super) judge: Judge,
    pub(super) doubts: Doubts,
    held: BinaryHeap<Held>,
    keys: Keys,
    times: Times,
    /// The times as last saved; none if this shard has not saved the cluster yet.
    saved: Option<Times>,
    /// Events before this were applied by an earlier replay.
    covered: Micros,
    /// The last believed time that this process has read.
    seen: Micros,
    /// The shard's elapsed time when the cluster was last heard of.
    heard: Micros,
}

struct Held {
    /// The event's time, or its neighbour's if its own is absurd.
    order: Micros,
    key: u128,
    event: Box<Event>,
    bytes: usize,
    source: SourceId,
    position: u64,
}

impl Lane {
    pub(super) fn new(name: Arc<str>, settings: &Arc<Settings>) -> Self {
        Self {
            judge: Judge::new(&name, settings),
            name,
            doubts: Doubts::default(),
            held: BinaryHeap::new(),
            keys: Keys::default(),
            times: NO_TIMES,
            saved: None,
            covered: UNKNOWN,
            seen: UNKNOWN,
            heard: 0,
        }
    }

    pub(super) fn clock(&self) -> Micros {
        self.times.clock
    }

    pub(super) fn latest(&self) -> Micros {
        self.times.latest
    }

    pub(super) fn track(&self) -> Track {
        Track { latest: self.times.latest, heard: self.heard }
    }

    pub(super) fn covers(&self, time: Micros) -> bool {
        time < self.covered
    }

    pub(super) fn held(&self) -> usize {
        self.held.len() + self.doubts.waiting().len()
    }

    /// Whether a later bound would apply an event or move the clock.
    pub(super) fn is_waiting(&self) -> bool {
        !self.held.is_empty() || self.times.clock < self.times.latest
    }

    pub(super) fn lowest_position(&self, source: SourceId) -> Option<u64> {
        let held = self.held.iter().map(|held| (held.source, held.position));
        let doubted = self.doubts.waiting().iter().map(|doubt| (doubt.source, doubt.position));
        held.chain(doubted).filter(|(from, _)| *from == source).map(|(_, position)| position).min()
    }

    /// Notes a believed time, read when the shard's elapsed time was `elapsed`.
    pub(super) fn reach(&mut self, time: Micros, elapsed: Micros) {
        if time < self.times.earliest && self.times.clock == UNKNOWN && time >= self.times.latest.saturating_sub(DAY) {
            self.times.earliest = time;
        }
        self.times.latest = self.times.latest.max(time);
        self.seen = self.seen.max(time);
        self.heard = elapsed;
    }

    /// Holds an event back until `order` is released, or applies it now if that has passed.
    pub(super) fn hold(&mut self, arrival: Arrival, order: Micros, merge: &Merge, output: &mut Output) {
        let Arrival { source, position, event: Some(event), key, .. } = arrival else { return };
        let held = Held { order, key, bytes: event.size(), event, source, position };
        if order < self.times.clock {
            return self.apply(&held, merge, output);
        }
        output.held_bytes += held.bytes;
        self.held.push(held);
    }

    /// Applies the events up to `bound`, and moves the clock as far towards it as the log has come.
    pub(super) fn release(&mut self, bound: Micros, merge: &Merge, output: &mut Output) {
        let bound = bound.min(self.times.latest);
        if bound < self.times.earliest {
            return;
        }
        while self.held.peek().is_some_and(|next| next.order <= bound) {
            self.release_one(merge, output);
        }
        self.advance(bound, output);
    }

    /// Applies the earliest event that is held back, if there is one.
    pub(super) fn release_one(&mut self, merge: &Merge, output: &mut Output) -> bool {
        let Some(held) = self.held.pop() else { return false };
        output.held_bytes -= held.bytes;
        self.advance(held.order.min(self.times.latest), output);
        self.apply(&held, merge, output);
        true
    }

    pub(super) fn flush(&mut self, merge: &Merge, output: &mut Output) {
        for doubt in self.doubts.give_up() {
            let order = doubt.time;
            self.hold(doubt, order, merge, output);
        }
        while self.release_one(merge, output) {}
        self.advance(self.times.latest, output);
    }

    fn advance(&mut self, now: Micros, output: &mut Output) {
        // The judge first hears of a time that does not depend on how the events were batched.
        if self.times.clock == UNKNOWN && self.times.latest != UNKNOWN {
            self.times.clock = self.times.earliest;
            self.judge.advance(self.times.clock, &mut output.judged);
        }
        if now > self.times.clock {
            self.times.clock = now;
            self.judge.advance(now, &mut output.judged);
        }
    }

    fn apply(&mut self, held: &Held, merge: &Merge, output: &mut Output) {
        let (time, clock) = (held.event.time, self.times.clock);
        if !self.keys.insert(held.key, time, clock) {
            output.counts.duplicates += 1;
            return;
        }
        output.counts.late += u64::from(time < clock);
        if let Err(reason) = self.judge.apply(&held.event, held.key, &mut output.judged) {
            let reject = Reject { reason, raw: None };
            output.counts.rejected += 1;
            output.judged.rows.reject(time, &self.name, merge[held.source].name(), held.position, &reject);
        }
    }

    /// Records that a replay has applied all that it read before the clock.
    pub(super) fn mark_replayed(&mut self) {
        self.times.replayed = self.times.replayed.max(self.times.clock.min(self.seen));
    }

    fn times(&self) -> Times {
        Times { unconfirmed: self.doubts.unconfirmed, ..self.times }
    }

    /// Whether this shard has ever saved the cluster, or loaded it from its own state.
    pub(super) fn is_saved(&self) -> bool {
        self.saved.is_some()
    }

    pub(super) fn mark_saved(&mut self) {
        self.saved = Some(self.times());
    }

    /// The judge changes only when the clock moves or an event leaves its key.
    pub(super) fn has_changed(&self) -> bool {
        self.saved != Some(self.times()) || self.keys.has_unsaved()
    }

    pub(super) fn save(&mut self, whole: bool) -> (Times, Vec<Key>) {
        self.mark_saved();
        (self.times(), self.keys.save(whole))
    }

    pub(super) fn load(&mut self, times: Times, keys: Vec<Key>) {
        self.times = times;
        self.doubts.unconfirmed = times.unconfirmed;
        self.covered = times.replayed.saturating_sub(WINDOW);
        self.keys.load(keys, times.clock, times.replayed);
    }
}

impl Held {
    /// Of two copies of an event, the one that kept its bodies comes first.
    fn rank(&self) -> (Micros, &str, u128, bool, SourceId, u64) {
        (self.order, &self.event.audit_id, self.key, self.event.truncated, self.source, self.position)
    }
}

impl Ord for Held {
    /// Reversed, since a heap gives its greatest first.
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order).then_with(|| other.rank().cmp(&self.rank()))
    }
}

impl PartialOrd for Held {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Held {}
