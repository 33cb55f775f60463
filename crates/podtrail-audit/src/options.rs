//! What a caller may choose about decoding.

use crate::entry::{Entry, Filter, Record};
use crate::event::Event;

/// How to decode. Start from [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Decides how much of each event to read.
    pub filter: Filter,
    /// Sees needed events on the thread that decodes them, to do work that the caller would otherwise do later. It may
    /// see an event twice, or not at all.
    pub prepare: fn(&Event),
    /// The field that holds the event, as an object or as JSON text, in a wrapper that is not built in.
    /// Dots separate the names of nested fields.
    pub event_field: Option<String>,
    /// The field of each record that names its cluster, written likewise. It overrides the envelope's name.
    pub cluster_field: Option<String>,
    /// Whether a reject keeps its record's bytes, which may hold secrets.
    pub keep_raw: bool,
}

impl Options {
    /// Reads the built-in envelopes, and keeps no rejected bytes.
    pub fn new(filter: Filter) -> Self {
        Self { filter, prepare: |_| {}, event_field: None, cluster_field: None, keep_raw: false }
    }

    /// Shows the events among `entries` to [`Self::prepare`].
    pub fn prepare_all(&self, entries: &[Entry]) {
        for entry in entries {
            if let Record::Event(event) = &entry.record {
                (self.prepare)(event);
            }
        }
    }
}
