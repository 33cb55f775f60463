//! A `log` field: Docker's json-file driver and Fluent Bit. A container runtime splits long lines into pieces.

use super::shippers;
use crate::joiner::Part;
use crate::json::{Json, Object};
use crate::lines;
use crate::unwrap::{Outcome, Unwrapper};

/// The fields that tell one container's output from another's, where a shipper mixes them.
const ORIGIN: &[&str] = &["stream", "container_id", "kubernetes.pod_name", "host", "hostname"];
/// No runtime splits a line into pieces shorter than this.
const SHORTEST_PIECE: usize = 2048;

pub(super) fn record(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, log: Json<'_>) -> Outcome {
    let Some(text) = record.get("stream").and_then(|_| log.text()) else {
        return shippers::field(unwrapper, record, log);
    };
    // Fluent Bit keeps CRI's tag. Docker marks the last piece with the line end, which a shipper may have trimmed.
    let last = match record.text("logtag").or_else(|| record.text("_p")) {
        Some(tag) => !tag.starts_with('P'),
        None => text.ends_with('\n') || (text.len() < SHORTEST_PIECE && lines::is_component_log(text.as_bytes())),
    };
    let key = ORIGIN.iter().map(|field| record.word(field)).collect::<Vec<_>>().join(" ");
    unwrapper.line_piece(key, if last { Part::Final } else { Part::Partial }, text.as_bytes())
}
