//! An event between its source and its judge.

use std::cmp::Ordering;

use podtrail_audit::{Event, Micros, Stage};
use podtrail_state::is_connection;
use xxhash_rust::xxh3::xxh3_128;

/// A source that a shard has opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub(super) usize);

impl SourceId {
    /// How many sources were opened before it.
    pub fn index(self) -> usize {
        self.0
    }
}

/// Whether the shard had read a record before it was restored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    First,
    Again,
    /// The record is from a file, and no position in a file is saved.
    Unknown,
}

/// An audit event and where it stood. Of one that is not used, only the time is left.
pub(super) struct Arrival {
    pub(super) source: SourceId,
    pub(super) position: u64,
    pub(super) reading: Reading,
    pub(super) time: Micros,
    pub(super) event: Option<Box<Event>>,
    /// The hash of the event's duplicate key, or 0 without an event.
    pub(super) key: u128,
}

/// A client can choose its audit ID, so that alone does not identify an event. The IDs of rows derive from this hash.
pub(super) fn duplicate_key(cluster: &str, event: &Event) -> u128 {
    let stage: u8 = match event.stage {
        _ if is_connection(&event.object) => 1,
        Stage::RequestReceived => 0,
        Stage::ResponseStarted => 1,
        Stage::ResponseComplete => 2,
        Stage::Panic => 3,
    };
    let [received, time, length] = [event.received, key_time(event), cluster.len() as i64].map(i64::to_le_bytes);
    xxh3_128(&[&[stage][..], &received, &time, &length, cluster.as_bytes(), event.audit_id.as_bytes()].concat())
}

/// The time under which an event's key is kept. The start and the end of a connection share their key and this time, so
/// that the one which is read second is a repeat of the other.
pub(super) fn key_time(event: &Event) -> Micros {
    if is_connection(&event.object) { event.received } else { event.time }
}

/// An event that waits for its turn.
pub(super) struct Held {
    /// The event's time, or its neighbour's if its own is not accepted.
    pub(super) order: Micros,
    pub(super) key: u128,
    pub(super) event: Box<Event>,
    pub(super) bytes: usize,
    pub(super) source: SourceId,
    pub(super) position: u64,
}

impl Held {
    /// None if the arrival has no event.
    pub(super) fn of(Arrival { source, position, event, key, .. }: Arrival, order: Micros) -> Option<Self> {
        event.map(|event| Self { order, key, bytes: event.size(), event, source, position })
    }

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
