//! Cloud Logging splits a large audit entry into several, which share out its bodies and repeat the rest.

use serde_json::Value;

use crate::joiner::Part;
use crate::json::{self, Json, Object};
use crate::unwrap::{Outcome, Unwrapper};

const MOST_SPLITS: u64 = 1024;

pub(super) fn piece(unwrapper: &mut Unwrapper<'_>, entry: &Object<'_>, split: &Object<'_>) -> Outcome {
    // Protobuf's JSON leaves out a zero.
    let number = |name| split.get(name).map_or(Some(0), Json::to::<u64>);
    match (split.text("uid"), number("index"), number("totalSplits")) {
        (Some(uid), Some(index), Some(total)) if index < total && total <= MOST_SPLITS => {
            unwrapper.piece(format!("split {uid}"), Part::Split { index, total }, entry.raw().as_bytes())
        }
        _ => Err("the entry's split is malformed".into()),
    }
}

/// The entry that `parts`, in order, were split from.
pub(crate) fn merge(parts: &[Vec<u8>]) -> Result<String, String> {
    let mut parts = parts.iter().map(|part| json::parse::<Value>(part));
    let mut entry = parts.next().transpose()?.unwrap_or_default();
    for part in parts {
        let mut part = part?;
        for field in ["request", "response"] {
            let body = part.get_mut("protoPayload").and_then(|payload| payload.get_mut(field));
            if let (Some(body), Some(Value::Object(payload))) = (body, entry.get_mut("protoPayload")) {
                append(payload.entry(field).or_insert(Value::Null), body.take());
            }
        }
    }
    if let Value::Object(members) = &mut entry {
        members.shift_remove("split");
    }
    Ok(entry.to_string())
}

/// Strings continue, objects gain members, and a list's items continue by position: a later part pads its list with
/// empty items.
fn append(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::String(text), Value::String(more)) => text.push_str(&more),
        (Value::Object(members), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| append(members.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(more)) => {
            items.resize(items.len().max(more.len()), Value::Null);
            items.iter_mut().zip(more).for_each(|(item, value)| append(item, value));
        }
        (whole @ Value::Null, part) => *whole = part,
        _ => {}
    }
}
