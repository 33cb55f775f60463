//! Cloud Logging splits a large audit entry into several, which share out its bodies and repeat the rest.

use serde_json::Value;

use crate::fault::Fault;
use crate::json::{self, Json};
use crate::piece::Part;

const MOST_SPLITS: u64 = 1024;

/// The key that an entry shares with its other parts, and which part it is.
pub(crate) fn part(split: &Json<'_>) -> Result<(String, Part), Fault> {
    // Protobuf's JSON leaves out a zero.
    let number = |name| split.get(name).map_or(Some(0), |number| number.scalar()?.parse::<u64>().ok());
    match (split.get("uid").and_then(Json::text), number("index"), number("totalSplits")) {
        (Some(uid), Some(index), Some(total)) if index < total && total <= MOST_SPLITS => {
            Ok((format!("split {uid}"), Part::Split { index, total }))
        }
        _ => Err(Fault::Malformed("split")),
    }
}

/// The entry that `parts`, in order, were split from.
pub(crate) fn merge(parts: &[Vec<u8>]) -> Result<String, Fault> {
    let mut parts = parts.iter().map(|part| json::editable(part));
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
