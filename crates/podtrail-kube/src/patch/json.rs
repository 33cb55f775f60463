//! JSON patch, on a document that holds only a part of the object.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Unfit;

/// A few operations could otherwise make a document of any size or depth. A server refuses such a patch, but logs it.
const MOST_COPIED: usize = 3 << 20;
const DEEPEST: usize = 100;

/// Applies a JSON patch. The document is complete only under the pointer `exact`, so an
/// operation elsewhere is applied if it can be and otherwise passed over. So is every `test`: it held on the server,
/// and the document may have placeholders for the values that it names.
///
/// On an error the document holds the operations that did fit.
pub fn json(document: &mut Value, operations: &[Value], exact: &str) -> Result<(), Unfit> {
    let (mut result, mut copied) = (Ok(()), 0);
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let path = operation["path"].as_str().unwrap_or_default();
        let inside = |path: &str, outer: &str| {
            path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let placed = operation["from"].as_str().and_then(|from| document.pointer(from)).unwrap_or(&operation["value"]);
        if operation["from"].is_string() {
            copied += placed.to_string().len();
        }
        if copied > MOST_COPIED || path.matches('/').count() + depth(placed) > DEEPEST {
            return Err(Unfit);
        }
        let mut operation = operation.clone();
        if operation["op"] == "replace" && document.pointer(parent(path)).is_none_or(Value::is_object) {
            // The server's library lets `replace` set a key that is absent.
            operation["op"] = "add".into();
        }
        if operation["op"] == "add" && !inside(path, exact) {
            make_map(document, parent(path));
        }
        let applied =
            PatchOperation::deserialize(operation).is_ok_and(|parsed| json_patch::patch(document, &[parsed]).is_ok());
        if !applied && (inside(path, exact) || inside(exact, path)) {
            result = Err(Unfit);
        }
    }
    result
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn parent(pointer: &str) -> &str {
    pointer.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Creates the labels or annotations at `pointer`, which the server had although none of them was kept.
fn make_map(document: &mut Value, pointer: &str) {
    let Some((holder, key @ ("labels" | "annotations"))) = pointer.rsplit_once('/') else { return };
    if let Some(Value::Object(metadata)) = document.pointer_mut(holder) {
        metadata.entry(key).or_insert_with(|| Map::new().into());
    }
}
