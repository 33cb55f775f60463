//! What a caller may choose about decoding.

use crate::entry::{Entry, Filter, Head, Need, Record};
use crate::event::{Event, Stage, Verb};

/// How to decode. Start from [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Decides how much of each event to read.
    pub filter: Filter,
    /// The requests whose last event is read whole, whatever the filter says.
    pub wanted: Vec<Wanted>,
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

/// A kind of request. Each name may be `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// Any of these.
    pub verbs: &'static [Verb],
    /// Empty for the core group.
    pub api_group: String,
    /// The plural.
    pub resource: String,
    /// Empty for the object itself.
    pub subresource: String,
}

impl Wanted {
    fn matches(&self, head: &Head<'_>) -> bool {
        let fits = |pattern: &str, name: &str| pattern == "*" || pattern.bytes().eq(name.bytes());
        self.verbs.contains(&head.verb)
            && fits(&self.resource, head.resource)
            && fits(&self.subresource, head.subresource)
            && fits(&self.api_group, head.api_group)
    }
}

impl Options {
    /// Reads the built-in envelopes, and keeps no rejected bytes.
    pub fn new(filter: Filter) -> Self {
        Self { filter, wanted: Vec::new(), prepare: |_| {}, event_field: None, cluster_field: None, keep_raw: false }
    }

    /// How much of an event to read.
    #[inline]
    pub(crate) fn need(&self, head: &Head<'_>) -> Need {
        let is_last = matches!(head.stage, Stage::ResponseComplete | Stage::Panic);
        if is_last && self.wanted.iter().any(|it| it.matches(head)) { Need::Whole } else { (self.filter)(head) }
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
