//! YAML documents, as `gcloud logging read` prints by default.

use serde_json::Value;

use crate::fault::Fault;
use crate::limits;

/// The keys that an event, a list of events or a LogEntry can begin with.
const FIRST_KEYS: &[&str] = &[
    "ackId",
    "annotations",
    "apiVersion",
    "auditID",
    "httpRequest",
    "insertId",
    "items",
    "kind",
    "labels",
    "level",
    "logName",
    "operation",
    "protoPayload",
];

/// Whether a source that begins with `start` is YAML.
pub(super) fn begins(start: &[u8]) -> bool {
    let keyed = |text: &[u8]| {
        let mut rests = FIRST_KEYS.iter().filter_map(|key| text.strip_prefix(key.as_bytes()));
        rests.any(|rest| matches!(rest, [b':', b' ' | b'\r' | b'\n', ..]))
    };
    matches!(start, [b'-', b'-', b'-', b' ' | b'\r' | b'\n', ..]) || keyed(start.strip_prefix(b"- ").unwrap_or(start))
}

/// Where the document ends, or the item if it is one of a sequence. Else how many bytes are sure to be within it.
pub(super) fn end(bytes: &[u8], item: bool) -> Result<usize, usize> {
    for line in memchr::memchr_iter(b'\n', bytes).map(|at| at + 1) {
        match &bytes[line..] {
            [b'-', b'-', b'-', ..] => return Ok(line),
            [b'-', b' ', ..] if item => return Ok(line),
            [] | [b'-'] | [b'-', b'-'] => return Err(line - 1),
            _ => {}
        }
    }
    Err(bytes.len())
}

/// A document as JSON text.
pub(crate) fn to_json(document: &[u8]) -> Result<String, Fault> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_depth: limits::EVENT_DEPTH },
    };
    match serde_saphyr::from_slice_with_options::<Value>(document, options) {
        Ok(value) => Ok(value.to_string()),
        // The library's message quotes the document.
        Err(error) => Err(Fault::NotYaml { line: error.location().map(|place| place.line()) }),
    }
}
