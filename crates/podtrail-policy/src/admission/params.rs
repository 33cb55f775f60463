//! The parameter objects that a rule is given.

use podtrail_kube::{FieldError, Tree};
use serde::Deserialize;

use super::document::{Document, Problem};
use super::matching::{LabelSelector, Match};
use super::request::Known;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ParamKind {
    pub(super) api_version: String,
    pub(super) kind: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct ParamRef {
    name: String,
    namespace: String,
    selector: Option<LabelSelector>,
    parameter_not_found_action: NotFoundAction,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}

impl ParamRef {
    pub(super) fn check(&self) -> Result<(), Problem> {
        if self.name.is_empty() == self.selector.is_none() {
            return Err(FieldError::new("spec.paramRef", "expected either a name or a selector").into());
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Params {
    objects: Vec<Tree<'static>>,
    /// Whether each request takes those in its own namespace.
    per_namespace: bool,
    pub(super) required: bool,
}

impl Params {
    pub(super) fn only(object: Tree<'static>) -> Self {
        Self { objects: vec![object], per_namespace: false, required: true }
    }

    /// Chooses among the objects of all files, which are in the order of their names, for the document `user`.
    pub(super) fn choose(
        kind: &ParamKind,
        reference: &ParamRef,
        user: &Document,
        all: &[Document],
        warnings: &mut Vec<String>,
    ) -> Self {
        let schema = all.iter().find_map(|definition| schema_of(kind, definition)).unwrap_or(&Tree::Null);
        let is_of_kind =
            |object: &&Document| object.json["apiVersion"].text() == kind.api_version && object.kind() == kind.kind;
        // Of two objects with one name the last counts, as it would after `kubectl apply`.
        let mut stored: Vec<_> = all.iter().filter(is_of_kind).rev().collect();
        stored.dedup_by_key(|object| (object.name(), object.namespace()));
        let chosen = stored.into_iter().rev().filter(|object| {
            let named = match &reference.selector {
                Some(selector) => selector.selects_object(Known::Wholly(&object.json)) == Match::Yes,
                None => object.name() == reference.name,
            };
            named && (reference.namespace.is_empty() || is_in(&object.json, &reference.namespace))
        });
        let mut objects: Vec<_> = chosen.map(|object| object.json.clone()).collect();
        objects.iter_mut().for_each(|object| fill_defaults(object, schema));
        if objects.is_empty() {
            let (origin, kind) = (&user.origin, &kind.kind);
            warnings
                .push(format!("{origin}: its parameters come from a {kind}, and none in the files fits its paramRef"));
        }
        let required = reference.parameter_not_found_action == NotFoundAction::Deny;
        Self {
            objects: objects.iter().map(Tree::to_static).collect(),
            per_namespace: reference.namespace.is_empty(),
            required,
        }
    }

    pub(super) fn for_namespace(&self, namespace: &str) -> impl Iterator<Item = &Tree<'static>> {
        self.objects.iter().filter(move |object| !self.per_namespace || is_in(object, namespace))
    }
}

/// An object that names no namespace is cluster-scoped, or goes wherever it is applied.
fn is_in(object: &Tree<'_>, namespace: &str) -> bool {
    ["", namespace].contains(&object["metadata"]["namespace"].text())
}

/// The schema of that kind, if this object is its CustomResourceDefinition.
fn schema_of<'a>(kind: &ParamKind, definition: &'a Document) -> Option<&'a Tree<'static>> {
    let (spec, (group, version)) = (definition.spec(), kind.api_version.split_once('/')?);
    let defines = definition.kind() == "CustomResourceDefinition"
        && spec["group"].text() == group
        && spec["names"]["kind"].text() == kind.kind;
    let served = spec["versions"].items().iter().find(|served| defines && served["name"].text() == version)?;
    Some(&served["schema"]["openAPIV3Schema"])
}

/// Does to a custom resource what the server does when it stores one.
pub(super) fn fill_defaults<'a>(value: &mut Tree<'a>, schema: &'a Tree<'a>) {
    for (name, property) in schema["properties"].fields() {
        if value.get(name) == Some(&Tree::Null) && property["nullable"] != true.into() {
            value.remove(name);
        }
        if let Some(default) = property.get("default") {
            value.fill(name, default.clone());
        }
    }
    match value {
        Tree::List(items) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
        Tree::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                fill_defaults(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
        }
        _ => {}
    }
}
