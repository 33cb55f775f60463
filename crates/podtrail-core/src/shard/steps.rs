//! What a cluster's judge has yet to do, in order.

use podtrail_audit::Micros;

use super::arrival::Held;

pub(super) enum Step {
    /// Move the clock forward.
    Advance {
        now: Micros,
        unbroken_since: Micros,
    },
    /// Move it back, for a run of older events.
    Rewind(Micros),
    Apply(Held),
    /// The input has ended for now. The time dates a snapshot that nothing else does.
    Settle(Micros),
}

#[derive(Default)]
pub(super) struct Due {
    pub(super) steps: Vec<Step>,
    /// The size of their events.
    pub(super) bytes: usize,
}

impl Due {
    pub(super) fn push(&mut self, step: Step) {
        if let Step::Apply(held) = &step {
            self.bytes += held.bytes;
        }
        self.steps.push(step);
    }
}
