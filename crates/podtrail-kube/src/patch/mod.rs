//! The four kinds of patch, applied to as much of an object as a caller keeps.

mod apply;
mod json;
mod lists;
mod strategic;

pub use apply::{Applied, apply};
pub use json::json;
pub(crate) use json::to_tree as json_to_tree;
pub use json_patch::merge;
use serde_json::Value;
pub use strategic::{has_directives, strategic};

use crate::defaults::CONTAINER_LISTS;

/// A JSON patch that does not fit the document, which therefore differs from the server's.
#[derive(Debug, thiserror::Error)]
#[error("the patch does not fit the object")]
pub struct Unfit;

/// Whether a patch is small enough to merge: no list in it has more than 1,000 items. Merging is quadratic.
pub fn is_within_limit(patch: &Value) -> bool {
    match patch {
        Value::Array(items) => items.len() <= 1000 && items.iter().all(is_within_limit),
        Value::Object(fields) => fields.values().all(is_within_limit),
        _ => true,
    }
}

/// Whether validation could pass a PodSpec, as far as reading a patch as the wrong kind would spoil it.
pub fn is_plausible(spec: &Value) -> bool {
    fn items<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        parent[key].as_array().into_iter().flatten()
    }
    let at_most_one = |object: &Value, keys: &[&str]| keys.iter().filter(|key| object.get(key).is_some()).count() <= 1;
    let container = |container: &Value| {
        let handlers = ["exec", "httpGet", "tcpSocket", "grpc"];
        container["name"].is_string()
            && container["image"].is_string()
            && items(container, "env").all(|variable| at_most_one(variable, &["value", "valueFrom"]))
            && ["livenessProbe", "readinessProbe"].iter().all(|probe| at_most_one(&container[probe], &handlers))
    };
    items(spec, "containers").next().is_some()
        && CONTAINER_LISTS.iter().flat_map(|list| items(spec, list)).all(container)
        && items(spec, "volumes").all(|volume| volume.as_object().is_some_and(|fields| fields.len() <= 2))
}
