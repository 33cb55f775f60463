//! The audit event itself, as `audit.k8s.io` defines it.

pub(crate) mod body;
mod layout;
mod lean;
mod wire;

pub(crate) use layout::{START, has_several_events};
pub(crate) use wire::{Annotations, time};

use crate::{Filter, Need, Record, limits};
use layout::Layout;
use wire::Wire;

/// Reads an event of any layout.
pub(crate) fn read(text: &str, filter: Filter) -> Result<Record, String> {
    if text.len() > limits::EVENT_BYTES {
        return Err(limits::EVENT_TOO_LONG.into());
    }
    body::guard_stack(text)?;
    Wire::parse(text)?.record(filter)
}

/// Reads an event that is laid out as the API server writes it, parsing no more than the filter needs.
/// Anything else gives `None`, damage included, and is left to [`read`].
pub(crate) fn read_quickly(bytes: &[u8], filter: Filter) -> Option<Record> {
    let layout = Layout::of(bytes, filter).filter(|_| bytes.len() <= limits::EVENT_BYTES)?;
    let need = layout.need;
    if need == Need::Nothing {
        return time(layout.time).map(Record::Skipped);
    }
    let bodiless = if need == Need::Whole { None } else { layout.without_bodies() };
    let mut record = read(simdutf8::basic::from_utf8(bodiless.as_deref().unwrap_or(bytes)).ok()?, filter).ok()?;
    if let (Record::Event(event), Need::Later, Some(_)) = (&mut record, need, bodiless) {
        event.unread = Some(bytes.to_vec());
    }
    Some(record)
}
