//! Objects that are known only in part: marking what is missing, and filling it in from a request.

use podtrail_policy::admission::UNKNOWN;
use serde_json::Value;

/// Marks as unknown, in an object from state or from the lake, what the server has and those do not keep.
pub fn mark_unkept(object: &mut Value) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.entry("status").or_insert(UNKNOWN.into());
    let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for key in ["name", "uid", "creationTimestamp", "generation", "resourceVersion", "managedFields"] {
        metadata.entry(key).or_insert(UNKNOWN.into());
    }
}
