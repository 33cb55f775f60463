//! The keys of the events that a cluster has applied.
//!
//! Those of the last ten minutes are in its state. All are in the lake, by day, and a day's are read when an older
//! event comes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use podtrail_audit::{DAY, MINUTE, Micros, date};

use super::archive::read_rows;
use super::context::Context;
use super::time::UNKNOWN;
use crate::tables::{AppliedRow, Rows, Table, Time};

/// How long a key stays in the state, in event time.
pub(super) const WINDOW: Micros = 10 * MINUTE;
/// Two for a log that passes midnight, and one for a straggler.
const DAYS_IN_MEMORY: usize = 3;

/// An event's time, and 64 bits of the hash of its duplicate key.
pub(super) type Key = (Micros, u64);

pub(super) struct Keys {
    recent: HashSet<u64>,
    /// The same, by minute.
    minutes: BTreeMap<i64, Vec<Key>>,
    /// The keys of all events from this time on are recent.
    pub(super) recent_from: Micros,
    /// The keys of these times never expire, because the lake does not have them.
    pinned: Option<RangeInclusive<Micros>>,
    /// The recent ones that the last save does not have. None before the first, which has them all.
    unsaved: Option<Vec<Key>>,
    /// By day, those that the lake does not have yet, as it stores them.
    uncommitted: BTreeMap<i64, Vec<u8>>,
    /// The days that have been read, the last used at the end, each with the clock at that use.
    days: Vec<(i64, Micros, HashSet<u64>)>,
}

impl Default for Keys {
    fn default() -> Self {
        let (recent, minutes, uncommitted, days) = Default::default();
        Self { recent, minutes, recent_from: UNKNOWN, pinned: None, unsaved: None, uncommitted, days }
    }
}

impl Keys {
    /// Whether the event has been applied.
    pub(super) fn contains(&mut self, (time, key): Key, cluster: &str, clock: Micros, context: &Context) -> bool {
        self.recent.contains(&key)
            || (time < self.recent_from && self.day(time, cluster, clock, context).contains(&key))
    }

    /// Notes an event that is new.
    pub(super) fn insert(&mut self, (time, key): Key, context: &Context) {
        let day = time.div_euclid(DAY);
        if context.archive.is_some() {
            self.uncommitted.entry(day).or_default().extend(key.to_le_bytes());
        }
        self.days.iter_mut().filter(|(read, ..)| *read == day).for_each(|(.., keys)| _ = keys.insert(key));
        if time >= self.recent_from {
            self.add_recent((time, key));
            self.unsaved.iter_mut().for_each(|unsaved| unsaved.push((time, key)));
        }
    }

    fn add_recent(&mut self, key: Key) {
        if self.recent.insert(key.1) {
            self.minutes.entry(key.0.div_euclid(MINUTE)).or_default().push(key);
        }
    }

    fn day(&mut self, time: Micros, cluster: &str, clock: Micros, context: &Context) -> &HashSet<u64> {
        let day = time.div_euclid(DAY);
        let keys = match self.days.iter().position(|(read, ..)| *read == day) {
            Some(index) => self.days.remove(index).2,
            None => {
                self.days.drain(..self.days.len().saturating_sub(DAYS_IN_MEMORY - 1));
                let mut keys = HashSet::default();
                let mut take = |bytes: &[u8]| keys.extend(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
                take(self.uncommitted.get(&day).map_or(&[], Vec::as_slice));
                let (table, days) = ((Table::Applied, &["keys"][..]), date(time)..=date(time));
                if let Some(archive) = &context.archive {
                    archive.read(|archive| {
                        read_rows(archive, table, cluster, days, |_, row| take(row.cell("keys").bytes()))
                    });
                }
                keys
            }
        };
        &self.days.push_mut((day, clock, keys)).2
    }

    /// Lets go of what a cluster at `clock` seldom needs.
    pub(super) fn expire(&mut self, clock: Micros) {
        let oldest = clock.saturating_sub(WINDOW);
        let is_pinned = |minute: i64| self.pinned.as_ref().is_some_and(|times| times.contains(&(minute * MINUTE)));
        let expired = self.minutes.extract_if(..oldest.div_euclid(MINUTE), |minute, _| !is_pinned(*minute));
        for (time, key) in expired.flat_map(|(_, keys)| keys) {
            self.recent.remove(&key);
            self.recent_from = self.recent_from.max(time + 1);
        }
        self.days.retain(|(_, used, _)| *used >= oldest);
        // Otherwise a long replay would hold every key until it commits.
        if let Some(unsaved) = self.unsaved.as_mut().filter(|unsaved| unsaved.len() > 2 * self.recent.len()) {
            unsaved.retain(|(_, key)| self.recent.contains(key));
        }
    }

    /// All the recent keys, or those added since the last call.
    pub(super) fn save(&mut self, whole: bool) -> Vec<Key> {
        let unsaved = self.unsaved.replace(Vec::new()).filter(|_| !whole);
        unsaved.unwrap_or_else(|| self.minutes.values().flatten().copied().collect())
    }

    /// Takes back saved keys, for a cluster at `clock`.
    pub(super) fn load(&mut self, saved: Vec<Key>, clock: Micros, pinned: Option<RangeInclusive<Micros>>) {
        self.pinned = pinned;
        saved.into_iter().for_each(|key| self.add_recent(key));
        self.unsaved = Some(Vec::new());
        self.expire(clock);
    }

    /// Appends the keys that the lake does not have yet.
    pub(super) fn commit(&mut self, cluster: &str, rows: &mut Rows) {
        for (day, keys) in std::mem::take(&mut self.uncommitted) {
            rows.append(&AppliedRow { time: Time(day * DAY), cluster, keys: Some(&keys) });
        }
    }
}
