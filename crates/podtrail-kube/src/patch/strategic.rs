//! Strategic merge patch.

use serde_json::{Map, Value};

use super::lists::Keys;
use crate::Version;

/// Maps that server-side apply sets whole.
const ATOMIC_ON_APPLY: [&str; 6] =
    ["nodeSelector", "labelSelector", "secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef"];

/// Applies a strategic merge patch.
pub fn strategic(document: &mut Value, patch: &Value, server: &Version) {
    Merger { apply: false, literal_when_absent: !server.at_least(1, 28) }.value(document, patch, "");
}

/// Whether the patch has a key such as `$patch`, which only a strategic merge patch may.
pub fn has_directives(patch: &Value) -> bool {
    match patch {
        Value::Array(items) => items.iter().any(has_directives),
        Value::Object(fields) => fields.iter().any(|(key, field)| key.starts_with('$') || has_directives(field)),
        _ => false,
    }
}

/// Merges as a strategic merge patch does, or with the few differences of server-side apply.
#[derive(Clone, Copy)]
pub(super) struct Merger {
    apply: bool,
    /// Old servers copy a list that the object lacks without obeying its directives, so a deletion adds the item.
    literal_when_absent: bool,
}

impl Merger {
    pub(super) const APPLY: Self = Self { apply: true, literal_when_absent: false };

    pub(super) fn value(self, target: &mut Value, patch: &Value, name: &str) {
        let Value::Object(changes) = patch else {
            *target = patch.clone();
            return;
        };
        let whole = patch["$patch"] == "replace" || patch["$patch"] == "delete";
        let mut fields = match target.take() {
            Value::Object(fields) if !(whole || self.apply && ATOMIC_ON_APPLY.contains(&name)) => fields,
            _ => Map::new(),
        };
        if patch["$patch"] != "delete" {
            self.object(&mut fields, changes, name);
        }
        *target = fields.into();
    }

    fn object(self, fields: &mut Map<String, Value>, changes: &Map<String, Value>, name: &str) {
        if let Some(Value::Array(kept)) = changes.get("$retainKeys") {
            fields.retain(|key, _| kept.iter().any(|kept| kept == key));
        }
        for (key, change) in changes {
            let items = change.as_array();
            if let Some(list) = key.strip_prefix("$deleteFromPrimitiveList/") {
                if let (Some(Value::Array(list)), Some(unwanted)) = (fields.get_mut(list), items) {
                    list.retain(|item| !unwanted.contains(item));
                }
            } else if let Some(list) = key.strip_prefix("$setElementOrder/") {
                if let (Some(keys), Some(target), false) =
                    (self.keys(name, list), fields.get_mut(list), changes.contains_key(list))
                {
                    self.list(target, &[], items, keys, list);
                }
            } else if key.starts_with('$') {
                continue;
            } else if change.is_null() || (change["$patch"] == "delete" && !fields.contains_key(key)) {
                fields.remove(key);
            } else if let (Some(items), Some(keys)) = (items, self.keys(name, key)) {
                let order = changes.get(&format!("$setElementOrder/{key}")).and_then(Value::as_array);
                self.list(fields.entry(key).or_insert(Value::Null), items, order, keys, key);
            } else {
                self.value(fields.entry(key).or_insert(Value::Null), change, key);
            }
        }
    }

    fn keys(self, parent: &str, field: &str) -> Option<Keys> {
        Keys::of(parent, field, self.apply)
    }

    fn list(self, target: &mut Value, patch: &[Value], order: Option<&Vec<Value>>, keys: Keys, name: &str) {
        if self.literal_when_absent && target.is_null() {
            let mut items = patch.to_vec();
            items.iter_mut().filter_map(Value::as_object_mut).for_each(|item| drop(item.remove("$patch")));
            let fresh = |item: &Value| {
                let mut fresh = Value::Null;
                self.value(&mut fresh, item, name);
                fresh
            };
            *target = items.iter().map(fresh).collect();
            return;
        }
        let (directives, changes): (Vec<_>, Vec<_>) =
            patch.iter().cloned().partition(|item| item.get("$patch").is_some());
        let mut items = match target.take() {
            Value::Array(items) if !directives.iter().any(|item| item["$patch"] == "replace") => items,
            _ => Vec::new(),
        };
        let length = items.len();
        items.retain(|item| {
            !directives.iter().any(|unwanted| unwanted["$patch"] == "delete" && keys.same(item, unwanted))
        });
        let survivors = items.len();
        for change in &changes {
            // A list that did not exist is taken as it is, repeated keys and all.
            let index = keys.position(&items, change).filter(|_| length > 0).unwrap_or(items.len());
            if index == items.len() {
                items.push(Value::Null);
            }
            self.value(&mut items[index], change, name);
        }
        // The server deletes and appends in place, and with an explicit order it then compares against the list at its
        // old length. So a new item that took a deleted one's room counts as having been last.
        let before = items[..if order.is_some() { length.min(items.len()) } else { survivors }].to_vec();
        *target = keys.arrange(items, order.unwrap_or(&changes), &before).into();
    }
}
