//! The audit event itself, as `audit.k8s.io` defines it.

mod annotations;
pub(crate) mod body;
mod cursor;
mod layout;
mod packed;
mod skeleton;
mod sound;
mod wire;

pub(crate) use annotations::Annotations;
pub(crate) use layout::{START, has_several_events};
pub(crate) use wire::time;

use crate::{Filter, Need, Record, limits};
use layout::Layout;
use skeleton::Skeleton;
use wire::Wire;

/// Reads an event of any layout.
pub(crate) fn read(text: &str, filter: Filter) -> Result<Record, String> {
    if text.len() > limits::EVENT_BYTES {
        return Err(limits::EVENT_TOO_LONG.into());
    }
    body::guard_stack(text)?;
    Wire::parse(text)?.record(filter, None)
}

/// Reads an event that is laid out as the API server writes it, parsing no more than the filter needs.
/// Anything else gives `None`, damage included, and is left to [`read`].
pub(crate) fn read_quickly(bytes: &[u8], filter: Filter) -> Option<Record> {
    // Most of what is not an event is turned away before its whole length is looked at.
    if bytes.len() > limits::EVENT_BYTES || !(bytes.starts_with(START) || bytes.starts_with(br#"{"level":"#)) {
        return None;
    }
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    let layout = Layout::of(text, filter)?;
    match layout.need {
        Need::Nothing => layout.time().map(Record::Skipped),
        Need::Metadata => read(layout.without_bodies().as_deref().unwrap_or(text), filter).ok(),
        Need::Later => layout.unread().map(|event| Record::Event(event.into())).or_else(|| read(text, filter).ok()),
        Need::Whole => match Skeleton::of(text, layout.bodies()) {
            Some(skeleton) => Wire::parse(&skeleton.text).ok()?.record(filter, Some(&skeleton)).ok(),
            None => read(text, filter).ok(),
        },
    }
}

/// A request URI's query.
fn query(uri: &str) -> &str {
    memchr::memchr(b'?', uri.as_bytes()).map_or("", |mark| &uri[mark + 1..])
}

/// Whether an audit policy's level leaves the bodies out.
fn lacks_bodies(level: &str) -> bool {
    matches!(level, "Metadata" | "None")
}
