//! The parts of a write to a pod that a server ignores.

use serde_json::Value;

use crate::Version;
use crate::defaults::remove;

/// Takes back what an update or patch, which turned the `old` pod into `new`, cannot change by way of that subresource.
pub fn drop_ignored(new: &mut Value, old: &Value, subresource: &str, server: &Version) {
    // A client that is older than the field leaves it out.
    if new["spec"].is_object() && new["spec"]["resources"].is_null() {
        copy(&mut new["spec"], &old["spec"], "resources");
    }
    if subresource.is_empty() || !new.is_object() {
        return;
    }
    copy(new, old, "metadata");
    let (sent, mut spec) = (&new["spec"], old["spec"].clone());
    if !spec.is_object() {
        return;
    }
    if subresource == "ephemeralcontainers" {
        copy(&mut spec, sent, "ephemeralContainers");
    } else if resize(&mut spec, sent, server).is_none() {
        return;
    }
    new["spec"] = spec;
}

/// None if the containers are others. The server then takes the pod as it was sent, and validation refuses it.
fn resize(spec: &mut Value, sent: &Value, server: &Version) -> Option<()> {
    // Before 1.36 a feature gate decides. While it is off, a pod that has the field cannot be resized at all.
    if server.at_least(1, 36) || spec.get("resources").is_some() {
        copy(spec, sent, "resources");
    }
    for list in ["initContainers", "containers"] {
        let kept = spec.get_mut(list).and_then(Value::as_array_mut).map(Vec::as_mut_slice).unwrap_or_default();
        let sent = sent[list].as_array().map(Vec::as_slice).unwrap_or_default();
        kept.iter().map(|container| &container["name"]).eq(sent.iter().map(|it| &it["name"])).then_some(())?;
        for (kept, sent) in kept.iter_mut().zip(sent) {
            ["resources", "resizePolicy"].into_iter().for_each(|key| copy(kept, sent, key));
        }
    }
    Some(())
}

/// Gives an object the field that `source` has, or none if that has none.
fn copy(target: &mut Value, source: &Value, key: &str) {
    match (source.get(key), target.as_object_mut()) {
        (Some(field), Some(fields)) => _ = fields.insert(key.to_owned(), field.clone()),
        _ => remove(target, key),
    }
}
