//! What the API server does to a built-in object outside its PodSpec, as it decodes it.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use podtrail_kube::Tree;
use podtrail_kube::manifest::documents;

/// The maps that the server leaves out when they are empty.
const MAPS: [&str; 6] = ["annotations", "binaryData", "data", "labels", "matchLabels", "stringData"];

pub(super) fn apply(object: &mut Tree<'_>, name: &str) {
    static DEFAULTS: LazyLock<Tree<'static>> = LazyLock::new(|| {
        let list = documents(include_str!("defaults.yaml")).and_then(|all| Ok(all[0].tree()?.to_static()));
        list.expect("the defaults are valid YAML")
    });
    let kind = object["kind"].text().to_owned();
    // In a schema, an empty value can be a default.
    if kind != "CustomResourceDefinition" {
        drop_empty(object);
    }
    for entry in DEFAULTS.items().iter().filter(|entry| entry["kind"].as_str() == Some(&kind)) {
        let holds = match entry["when"].items() {
            [Tree::Text(path)] => object.pointer(path).is_some(),
            [Tree::Text(path), wanted @ ..] => wanted.contains(object.pointer(path).unwrap_or(&Tree::Null)),
            _ => true,
        };
        if holds {
            fill(object, &entry["fill"], false);
            fill(object, &entry["add"], true);
        }
    }
    derive(object, &kind, name);
}

/// The defaults that come from other fields.
fn derive(object: &mut Tree<'_>, kind: &str, name: &str) {
    match kind {
        "Namespace" => *object.entry(["metadata", "labels", "kubernetes.io/metadata.name"]) = name.to_owned().into(),
        "Service" => {
            object.entry(["spec"]).objects("ports").for_each(|port| port.fill("targetPort", port["port"].clone()));
        }
        "Secret" => {
            let Some(Tree::Object(mut plain)) = object.remove("stringData") else { return };
            plain.iter_mut().for_each(|(_, it)| *it = BASE64_STANDARD.encode(it.text()).into());
            object.entry(["data"]).merge(Tree::Object(plain));
        }
        "RoleBinding" | "ClusterRoleBinding" => {
            let people = object.objects("subjects").filter(|it| it["kind"].as_str() != Some("ServiceAccount"));
            people.for_each(|subject| subject.fill("apiGroup", "rbac.authorization.k8s.io"));
        }
        "Job" | "ReplicationController" => {
            let Some(labels) = object.pointer("/spec/template/metadata/labels").cloned() else { return };
            if kind == "ReplicationController" {
                object.entry(["spec"]).fill("selector", labels.clone());
            }
            object.entry(["metadata"]).fill("labels", labels);
        }
        _ => {}
    }
}

/// Go leaves out an empty list or map, but for the few that a kind must have.
fn drop_empty(value: &mut Tree<'_>) {
    match value {
        Tree::List(items) => items.iter_mut().for_each(drop_empty),
        Tree::Object(fields) => fields.retain(|key, field| {
            drop_empty(field);
            match field {
                Tree::List(items) => !items.is_empty() || matches!(key, "limits" | "rules"),
                Tree::Object(members) => members.iter().next().is_some() || !MAPS.contains(&key),
                _ => true,
            }
        }),
        _ => {}
    }
}

/// Adds what `value` lacks of `defaults`. Unless it `adds_lists`, a list's one item stands for each that is there.
fn fill(value: &mut Tree<'_>, defaults: &'static Tree<'static>, adds_lists: bool) {
    for (key, default) in defaults.fields() {
        match default {
            Tree::List(each) if !adds_lists => value.objects(key).for_each(|item| fill(item, &each[0], false)),
            Tree::Object(_) => {
                value.fill(key, Tree::object([]));
                value.get_mut(key).into_iter().for_each(|field| fill(field, default, adds_lists));
            }
            _ => value.fill(key, default.clone()),
        }
    }
}
