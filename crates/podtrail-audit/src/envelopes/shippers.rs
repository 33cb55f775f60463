//! Shippers that only put the event into a field.

use crate::Reject;
use crate::json::{Json, Object};
use crate::unwrap::{Outcome, Unwrapper};

/// The field holds the event, as an object or as text.
pub(super) fn field(unwrapper: &mut Unwrapper<'_>, _: &Object<'_>, value: Json<'_>) -> Outcome {
    unwrapper.value(value);
    Ok(())
}

/// The field holds records in base64, compressed or not.
pub(super) fn base64(unwrapper: &mut Unwrapper<'_>, _: &Object<'_>, data: Json<'_>) -> Outcome {
    unwrapper.base64(&data.text().ok_or("the record's data is not a string")?)
}

/// A record that Firehose posts to an HTTP endpoint. Many other things have a field called `data`.
pub(super) fn firehose(unwrapper: &mut Unwrapper<'_>, _: &Object<'_>, data: Json<'_>) -> Outcome {
    match data.text() {
        // How gzip and a JSON object begin in base64.
        Some(text) if text.starts_with("H4sI") || text.starts_with("ey") => unwrapper.base64(&text),
        _ => Err(Reject::alien("another program's JSON")),
    }
}
