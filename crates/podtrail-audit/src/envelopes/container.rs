//! A `log` field: Docker's json-file driver and Fluent Bit. A container runtime splits long lines into pieces.

use std::borrow::Cow;

use crate::json::Json;
use crate::klog;
use crate::piece::Part;

/// The fields that tell one container's output from another's, where a shipper mixes them.
const ORIGIN: &[&str] = &["stream", "container_id", "kubernetes.pod_name", "host", "hostname"];
/// No runtime splits a line into pieces shorter than this.
const SHORTEST_PIECE: usize = 2048;

/// The key, the part and the text of a piece of a line. None if the record does not come from a runtime.
pub(crate) fn piece<'j>(record: &Json<'_>, log: &'j Json<'_>) -> Option<(String, Part, Cow<'j, str>)> {
    let text = record.get("stream").and_then(|_| log.text())?;
    // Fluent Bit keeps CRI's tag. Docker marks the last piece with the line end, which a shipper may have trimmed.
    let last = match record.get("logtag").or_else(|| record.get("_p")).and_then(Json::text) {
        Some(tag) => !tag.starts_with('P'),
        None => text.ends_with('\n') || (text.len() < SHORTEST_PIECE && klog::is_message(text.as_bytes())),
    };
    let key = ORIGIN.iter().map(|field| record.word(field)).collect::<Vec<_>>().join(" ");
    Some((key, if last { Part::Final } else { Part::Partial }, text))
}
