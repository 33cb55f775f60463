//! The parameter objects that a binding chooses.

use podtrail_kube::Tree;
use serde_json::Value as Json;

use super::matching::Match;
use super::request::Known;
use super::spec::{NotFoundAction, ParamKind, ParamRef};

#[derive(Debug)]
pub(super) struct Params {
    objects: Vec<Tree<'static>>,
    /// Whether each request takes those in its own namespace.
    per_namespace: bool,
    pub(super) required: bool,
}

impl Params {
    /// Chooses among the objects of all files.
    pub(super) fn new(kind: &ParamKind, reference: &ParamRef, all: &[&Json]) -> Self {
        let schema = all.iter().find_map(|definition| schema_of(kind, definition));
        let is_of_kind = |object: &&Json| object["apiVersion"] == kind.api_version && object["kind"] == kind.kind;
        let chosen = all.iter().copied().filter(is_of_kind).filter(|object| {
            let tree = Tree::from(*object);
            let named = match &reference.selector {
                Some(selector) => selector.selects_object(Known::Wholly(&tree)) == Match::Yes,
                None => object["metadata"]["name"] == reference.name,
            };
            named && (reference.namespace.is_empty() || is_in(&tree, &reference.namespace))
        });
        let stored = |mut object: Json| {
            fill_defaults(&mut object, schema.unwrap_or(&Json::Null));
            Tree::from(&object).to_static()
        };
        let objects = chosen.cloned().map(stored).collect();
        let required = reference.parameter_not_found_action == NotFoundAction::Deny;
        Self { objects, per_namespace: reference.namespace.is_empty(), required }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub(super) fn for_namespace(&self, namespace: &str) -> impl Iterator<Item = &Tree<'static>> {
        self.objects.iter().filter(move |object| !self.per_namespace || is_in(object, namespace))
    }
}

/// An object that names no namespace is cluster-scoped, or goes wherever it is applied.
fn is_in(object: &Tree<'_>, namespace: &str) -> bool {
    object["metadata"]["namespace"].as_str().is_none_or(|own| own == namespace || own.is_empty())
}

/// The schema of that kind, if this object is its CustomResourceDefinition.
fn schema_of<'a>(kind: &ParamKind, definition: &'a Json) -> Option<&'a Json> {
    let (spec, (group, version)) = (&definition["spec"], kind.api_version.split_once('/')?);
    let defines = definition["kind"] == "CustomResourceDefinition"
        && spec["group"] == group
        && spec["names"]["kind"] == kind.kind;
    let served = spec["versions"].as_array().filter(|_| defines)?.iter().find(|served| served["name"] == version)?;
    Some(&served["schema"]["openAPIV3Schema"])
}

/// Does to a custom resource what the server does when it stores one.
fn fill_defaults(value: &mut Json, schema: &Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
        Json::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if fields.get(name).is_some_and(Json::is_null) && property["nullable"] != true {
                    fields.shift_remove(name);
                }
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, field) in fields {
                fill_defaults(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
        }
        _ => {}
    }
}
