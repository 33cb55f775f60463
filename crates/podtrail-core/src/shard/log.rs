//! One cluster's judge, and its memory of what it has applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use podtrail_audit::{DAY, Event, Micros, Stage};
use podtrail_state::is_connection;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::arrival::{Held, key_time};
use super::context::Context;
use super::coverage::Coverage;
use super::failure::PanickedEvent;
use super::keys::Keys;
use super::steps::{Due, Step};
use crate::judge::{Judge, Settings};
use crate::tables::{DeletionRow, Formatted, Time};

/// What a cluster has applied, and what came of it.
pub(super) struct ClusterLog {
    pub(super) name: Arc<str>,
    pub(super) judge: Judge,
    /// What the judge has yet to do.
    pub(super) due: Due,
    pub(super) keys: Keys,
    pub(super) coverage: Coverage,
    /// Whether the state has changed since it was saved, other than by the clock.
    pub(super) is_changed: bool,
    /// An event that left the state half changed. No step is taken after it.
    pub(super) panicked: Option<PanickedEvent>,
    /// When `podtrail retire` was run, unless the cluster has had an event since.
    pub(super) retired_at: Option<Micros>,
    /// The events that were skipped as repeats, by [`skipped_key`].
    pub(super) skipped: HashSet<u64>,
    /// The start of each day that has one of those events.
    pub(super) skipped_days: BTreeSet<Micros>,
}

/// Identifies an event by what a row of `findings` has of it.
pub(super) fn skipped_key(audit_id: &str, time: Micros) -> u64 {
    xxh3_64_with_seed(audit_id.as_bytes(), time as u64)
}

impl ClusterLog {
    pub(super) fn new(name: Arc<str>, settings: &Arc<Settings>, context: &Context) -> Self {
        let mut judge = Judge::new(&name, settings);
        judge.recorder.deletions = context.archive.as_ref().map(|_| Vec::new());
        let (due, keys, coverage, skipped, skipped_days) = Default::default();
        Self {
            name,
            judge,
            due,
            keys,
            coverage,
            is_changed: false,
            panicked: None,
            retired_at: None,
            skipped,
            skipped_days,
        }
    }

    /// Moves the state's clock forward.
    pub(super) fn advance(&mut self, now: Micros) {
        self.due.push(Step::Advance { now, unbroken_since: self.coverage.unbroken_since(now).unwrap_or(Micros::MIN) });
    }

    /// Whether the event has been applied before. If so, it is counted.
    pub(super) fn is_repeat(&mut self, event: &Event, key: u128, clock: Micros, context: &mut Context) -> bool {
        let is_repeat = self.keys.contains((key_time(event), key as u64), &self.name, clock, context);
        if is_repeat {
            let ends_connection = event.stage == Stage::ResponseComplete && is_connection(&event.object);
            context.counts.duplicates += u64::from(!ends_connection);
            self.note_skipped(event, context);
        }
        is_repeat
    }

    pub(super) fn note_skipped(&mut self, event: &Event, context: &Context) {
        if context.notes_skipped {
            self.skipped.insert(skipped_key(&event.audit_id, event.time));
            self.skipped_days.insert(event.time.div_euclid(DAY) * DAY);
        }
    }

    /// Makes an event that is new due.
    pub(super) fn apply(&mut self, held: Held, context: &Context) {
        self.keys.insert((key_time(&held.event), held.key as u64), context);
        self.is_changed = true;
        self.due.push(Step::Apply(held));
    }

    /// Appends the keys, deletions and spans since the last call.
    pub(super) fn commit(&mut self, context: &mut Context) {
        let (cluster, rows) = (&*self.name, &mut context.rows);
        self.keys.commit(cluster, rows);
        for deletion in self.judge.recorder.deletions.iter_mut().flat_map(std::mem::take) {
            let json = serde_json::to_string(&deletion).expect("a deletion is plain data");
            rows.append(&DeletionRow { time: Time(deletion.time()), cluster, deletion: Formatted::of(Some(&json)) });
        }
        self.coverage.commit(cluster, context.archive.as_ref().map(|_| rows));
    }
}
