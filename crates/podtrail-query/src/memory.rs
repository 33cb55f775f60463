//! When a step of the view `violations` moves its rows to disk.

use std::fmt;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation, UnboundedMemoryPool};

/// What one core's part of a sort or an aggregation may hold.
const SHARE_BYTES: usize = 32 << 20;

/// Holds to a limit whatever can spill, and nothing else. DataFusion's own pools would fail a large lake's joins.
#[derive(Debug, Default)]
pub(crate) struct Spilling(UnboundedMemoryPool);

impl MemoryPool for Spilling {
    fn name(&self) -> &str {
        "spilling"
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // One that holds nothing has nothing to spill.
        if reservation.consumer().can_spill() && reservation.size() > 0 && reservation.size() + additional > SHARE_BYTES
        {
            return Err(DataFusionError::ResourcesExhausted(format!("{} is full", reservation.consumer().name())));
        }
        self.0.try_grow(reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }
}

impl fmt::Display for Spilling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
