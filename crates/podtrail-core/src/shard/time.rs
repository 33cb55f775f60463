//! Lengths of time, and how far a source has come.

use podtrail_audit::Micros;

pub(super) const SECOND: Micros = 1_000_000;
pub(super) const MINUTE: Micros = 60 * SECOND;
/// A longer silence in a cluster's log is a gap. A cluster that runs writes its leases every few seconds.
pub(super) const GAP: Micros = 10 * MINUTE;
/// A time that is not known yet. It is before every other.
pub(super) const UNKNOWN: Micros = Micros::MIN;

/// The times read from a source, or from all of them.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub(super) latest: Micros,
    /// How far `latest` has moved, counting little of each jump, which may be to another cluster's time.
    pub(super) elapsed: Micros,
}

impl Pace {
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

/// A cluster's progress within a [`Pace`].
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub(super) latest: Micros,
    /// The pace's elapsed time at the cluster's last event.
    pub(super) heard: Micros,
}

impl Track {
    pub(super) fn progress(self, pace: Pace) -> Micros {
        self.latest.saturating_add(pace.elapsed - self.heard)
    }
}
