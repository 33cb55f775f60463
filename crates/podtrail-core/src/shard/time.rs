//! Lengths of time, and how far a source has come.

use podtrail_audit::{MINUTE, Micros};

/// A longer silence in a cluster's log is a gap. A cluster that runs writes its leases every few seconds.
pub const GAP: Micros = 10 * MINUTE;
/// A time that is not known yet. It is before every other.
pub(super) const UNKNOWN: Micros = Micros::MIN;

/// The times read from a source, or from all of them.
#[derive(Clone, Copy)]
pub(super) struct EventClock {
    pub(super) latest: Micros,
    /// How far `latest` has moved, counting little of each jump, which may be to another cluster's time.
    pub(super) elapsed: Micros,
}

impl EventClock {
    pub(super) const NEW: Self = Self { latest: UNKNOWN, elapsed: 0 };

    pub(super) fn reach(&mut self, time: Micros, stride: Micros) {
        if time > self.latest {
            self.elapsed += time.saturating_sub(self.latest).min(stride);
            self.latest = time;
        }
    }

    pub(super) fn rewind(&mut self, time: Micros) {
        self.latest = self.latest.min(time);
    }
}

/// A cluster's last event, and where an [`EventClock`] stood then.
#[derive(Clone, Copy)]
pub(super) struct LastEvent {
    pub(super) latest: Micros,
    /// The clock's elapsed time at the cluster's last event.
    pub(super) elapsed: Micros,
}

impl LastEvent {
    /// How far the cluster would have come by now, had its clock run on with `clock`.
    pub(super) fn progress(self, clock: EventClock) -> Micros {
        self.latest.saturating_add(clock.elapsed - self.elapsed)
    }
}
