//! Events in order become rows: one cluster's state, its checks, and the tables that they fill.

mod exceptions;
mod rows;
mod schema;
mod settings;
mod tally;

use std::sync::Arc;

use podtrail_audit::{Event, Micros};

pub(crate) use rows::Rows;
use settings::Settings;

pub(crate) mod api {
    pub use podtrail_state::{Snapshot, need};

    pub use super::exceptions::{Exception, Subject};
    pub use super::rows::Batch;
    pub use super::schema::Table;
    pub use super::settings::{ClusterSettings, Settings};
    pub use super::tally::Tally;
}

/// One cluster's state and checks.
pub(crate) struct Judge;

impl Judge {
    /// A cluster of which nothing is known. Its snapshot is applied before its first event.
    pub(crate) fn new(_cluster: &str, _settings: &Arc<Settings>) -> Self {
        Self
    }

    /// Moves the cluster's clock forward to `now`, and fires the timers that are due. Cheap when none is.
    pub(crate) fn advance(&mut self, _now: Micros, _rows: &mut Rows) {}

    /// Applies an event, whose duplicate key hashes to `key`. Call [`Self::advance`] first, unless the event is late
    /// or its time is not believed. An error is the reason to reject the event, which has then changed nothing.
    pub(crate) fn apply(&mut self, _event: &Event, _key: u128, _rows: &mut Rows) -> Result<(), String> {
        Ok(())
    }

    /// Appends the state as JSON lines: all of it, or only what changed since the last call, which may be nothing.
    pub(crate) fn save(&mut self, _whole: bool, _out: &mut dyn std::io::Write) -> std::io::Result<()> {
        Ok(())
    }

    /// Takes back one line that [`Self::save`] wrote. Give it every line since the last whole save, in order.
    pub(crate) fn load(&mut self, _line: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// How many objects are in state.
    pub(crate) fn objects(&self) -> usize {
        0
    }
}
