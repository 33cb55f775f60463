//! Objects that are known only in part: marking what is missing, and filling it in from a request.

use podtrail_kube::admission::{Mutation, Source};
use podtrail_kube::defaults::{CONTAINER_LISTS, objects};
use podtrail_policy::admission::{REDACTED, UNKNOWN};
use serde_json::Value;

/// How the name of a service account token's volume starts. The rest is random.
const TOKEN_VOLUMES: [&str; 2] = ["kube-api-access-", "default-token-"];

/// Marks as unknown, in an object from state or from the lake, what the server has and those do not keep.
pub fn mark_unkept(object: &mut Value) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.entry("status").or_insert(UNKNOWN.into());
    let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for key in ["name", "uid", "creationTimestamp", "generation", "resourceVersion", "managedFields"] {
        metadata.entry(key).or_insert(UNKNOWN.into());
    }
}

/// Marks as unknown all in which the replicas of a pod differ.
pub(super) fn mark_replica(pod: &mut Value) {
    for key in ["name", "uid", "creationTimestamp"] {
        pod["metadata"][key] = UNKNOWN.into();
    }
    let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else { return };
    spec["nodeName"] = UNKNOWN.into();
    let mark = |named: &mut Value| {
        let name = named["name"].as_str().unwrap_or_default();
        if let Some(prefix) = TOKEN_VOLUMES.iter().find(|prefix| name.starts_with(*prefix)) {
            named["name"] = format!("{prefix}{REDACTED}").into();
        }
    };
    objects(spec, "volumes").for_each(mark);
    for list in CONTAINER_LISTS {
        objects(spec, list).for_each(|container| objects(container, "volumeMounts").for_each(mark));
    }
}

/// Marks as unknown each request and limit of a pod that a LimitRange gave it, or might have.
pub(super) fn mark_defaults(pod: &mut Value, mutations: &[Mutation]) {
    let Some(spec) = pod.get_mut("spec") else { return };
    spec.get_mut("resources").into_iter().for_each(|own| *own = UNKNOWN.into());
    for list in ["initContainers", "containers"] {
        for container in objects(spec, list) {
            let path = format!("{list}[{}].resources", container["name"].as_str().unwrap_or_default());
            for side in ["requests", "limits"] {
                let mut amounts = container["resources"][side].as_object().cloned().unwrap_or_default();
                amounts.retain(|name, _| {
                    let field = format!("{path}.{side}.{name}");
                    !mutations.iter().any(|mutation| mutation.source == Source::LimitRange && mutation.field == field)
                });
                let is_written = !amounts.is_empty();
                for name in ["cpu", "memory", "ephemeral-storage"] {
                    amounts.entry(name).or_insert(UNKNOWN.into());
                }
                if let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) {
                    resources.insert(side.to_owned(), if is_written { amounts.into() } else { UNKNOWN.into() });
                }
            }
        }
    }
}

/// Puts back each redacted string that a request's body has at the same place. The body may be a patch.
pub(super) fn restore(redacted: &mut Value, body: &Value) {
    match (redacted, body) {
        (Value::String(text), Value::String(real)) if text.contains(REDACTED) => text.clone_from(real),
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter_mut().for_each(|(key, field)| restore(field, &body[key]));
        }
        (Value::Array(items), Value::Array(given)) => {
            let aligned = items.len() == given.len() && items.iter().zip(given).all(|(a, b)| a["name"] == b["name"]);
            for (place, item) in items.iter_mut().enumerate() {
                let by_name = || given.iter().find(|other| item["name"].is_string() && other["name"] == item["name"]);
                if let Some(other) = given.get(place).filter(|_| aligned).or_else(by_name) {
                    restore(item, other);
                }
            }
        }
        _ => {}
    }
}
