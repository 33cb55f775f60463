//! The audit event itself, as `audit.k8s.io` defines it.

mod annotations;
pub(crate) mod body;
mod cursor;
mod layout;
mod packed;
mod parts;
mod recent;
mod skeleton;
mod sound;
mod time;
mod user;
mod wire;

pub(crate) use annotations::Annotations;
pub(crate) use layout::{START, has_several_events};
pub(crate) use time::time;

use crate::{Filter, Need, Options, Record, limits};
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
/// Anything else gives `None`, and is left to [`read`]: so does damage, and any event if a field must name its cluster.
pub(crate) fn read_quickly(bytes: &[u8], options: &Options) -> Option<Record> {
    let Options { cluster_field: None, filter, .. } = *options else { return None };
    let bytes = bytes.trim_ascii_end();
    // Most of what is not an event is turned away before its whole length is looked at.
    if bytes.len() > limits::EVENT_BYTES || !(bytes.starts_with(START) || bytes.starts_with(br#"{"level":"#)) {
        return None;
    }
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    let layout = Layout::of(text, filter)?;
    match layout.need {
        Need::Nothing => time(layout.staged).map(Record::Skipped),
        _ => parts::event(&layout).map(Record::Event),
    }
}

/// Whether an audit policy's level leaves the bodies out.
fn lacks_bodies(level: &str) -> bool {
    matches!(level, "Metadata" | "None")
}
