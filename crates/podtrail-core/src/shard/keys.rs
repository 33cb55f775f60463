//! The duplicate keys of the events that a cluster has lately applied.

use std::collections::VecDeque;

use foldhash::HashSet;
use podtrail_audit::Micros;

use super::SECOND;

/// How long a key is remembered, in event time.
pub(super) const WINDOW: Micros = 600 * SECOND;

/// The time from which a key is remembered, and 64 bits of its hash.
pub(super) type Key = (Micros, u64);

#[derive(Default)]
pub(super) struct Keys {
    known: HashSet<u64>,
    /// In the order in which they expire.
    recent: VecDeque<Key>,
    /// Kept as long as this process runs: those of absurd times, and of the last window of the last replay.
    pinned: Vec<Key>,
    unsaved_recent: usize,
    unsaved_pinned: usize,
}

impl Keys {
    /// Remembers the key of an event of `time` that is applied at `clock`. False if it is a duplicate.
    pub(super) fn insert(&mut self, hash: u128, time: Micros, clock: Micros) -> bool {
        while let Some((_, old)) = self.recent.pop_front_if(|(since, _)| *since < clock.saturating_sub(WINDOW)) {
            self.known.remove(&old);
        }
        if !self.known.insert(hash as u64) {
            return false;
        }
        if time > clock {
            self.pinned.push((time, hash as u64));
            self.unsaved_pinned += 1;
        } else {
            self.recent.push_back((clock, hash as u64));
            self.unsaved_recent += 1;
        }
        true
    }

    pub(super) fn has_unsaved(&self) -> bool {
        self.unsaved_recent + self.unsaved_pinned > 0
    }

    /// All the keys, or those added since the last call.
    pub(super) fn save(&mut self, whole: bool) -> Vec<Key> {
        let saved = |all: usize, unsaved: usize| if whole { 0 } else { all.saturating_sub(unsaved) };
        let pinned = &self.pinned[saved(self.pinned.len(), std::mem::take(&mut self.unsaved_pinned))..];
        let recent = self.recent.range(saved(self.recent.len(), std::mem::take(&mut self.unsaved_recent))..);
        pinned.iter().chain(recent).copied().collect()
    }

    /// Takes back saved keys, for a cluster at `clock` whose last replay ended at `replayed`.
    ///
    /// That replay's last window is not covered, so only its keys tell a repeat of it, however long after it comes.
    pub(super) fn load(&mut self, saved: Vec<Key>, clock: Micros, replayed: Micros) {
        let in_replay = |time: Micros| (replayed.saturating_sub(WINDOW)..=replayed).contains(&time);
        let needed = |time: Micros| time >= clock.saturating_sub(WINDOW) || in_replay(time);
        // Each delta makes some of the keys of those before it expire.
        let expired = self.pinned.extract_if(.., |key| !needed(key.0));
        let expired = expired.chain(std::iter::from_fn(|| self.recent.pop_front_if(|key| !needed(key.0))));
        for (_, hash) in expired {
            self.known.remove(&hash);
        }
        for key in saved.into_iter().filter(|key| needed(key.0)) {
            self.known.insert(key.1);
            if key.0 > clock || in_replay(key.0) {
                self.pinned.push(key);
            } else {
                self.recent.push_back(key);
            }
        }
    }
}
