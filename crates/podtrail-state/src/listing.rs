//! What one list in a snapshot shows all of.
//!
//! `kubectl get` does not print what it was asked for, so that is worked out from the items. In doubt a list covers
//! less: an object that is wrongly taken for deleted hides its violations.

use std::collections::BTreeSet;

use podtrail_kube::Tree;

use crate::kind::{BUILT_IN, Kind, Resource};
use crate::request::Selection;
use crate::table::CLUSTER_WIDE;

/// The namespaces that cannot be deleted.
pub(crate) const PERMANENT_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

#[derive(Debug)]
pub(crate) struct Listing {
    /// Each resource that was asked for, and the namespaces in which it has all of them. None stands for all.
    pub(crate) covers: Vec<(Resource, Option<BTreeSet<String>>)>,
    /// What all of its items have in common, and may have been selected by.
    pub(crate) selection: Selection,
}

impl Listing {
    /// Of the objects in a list, each with its resource. None if they may have been asked for by name, which a list
    /// that `is_typed`, such as a PodList, was not.
    pub(crate) fn of(items: &[(Resource, &Tree<'_>)], is_typed: bool) -> Option<Self> {
        let (_, first) = items.first()?;
        let all_have = |pointer: &[&str], value: &Tree<'_>| items.iter().all(|(_, item)| item.at(pointer) == value);
        let labels =
            first["metadata"]["labels"].fields().filter(|(key, value)| all_have(&["metadata", "labels", key], value));
        let fields = [["spec", "nodeName"], ["status", "phase"]]
            .into_iter()
            .filter(|_| items.iter().all(|(resource, _)| is_pod(*resource)));
        let fields = fields.filter(|path| all_have(path, &first[path[0]][path[1]]));
        let term = |key: &str, value: &Tree<'_>| Some(format!("{key}={}", value.as_str()?));
        let selection = Selection {
            labels: Vec::from_iter(labels.filter_map(|(key, value)| term(key, value))).join(","),
            fields: Vec::from_iter(fields.filter_map(|path| term(&path.join("."), &first[path[0]][path[1]]))).join(","),
        };

        let namespaces_of = |wanted: &dyn Fn(Resource) -> bool| -> BTreeSet<String> {
            let items = items.iter().filter(|(resource, _)| wanted(*resource));
            items.filter_map(|(_, item)| item["metadata"]["namespace"].as_str()).map(str::to_owned).collect()
        };
        let namespaces = namespaces_of(&|_| true);
        // Nobody asks for this namespace together with others, except by asking for all.
        let is_of_all = namespaces.len() > 1 && namespaces.contains("kube-system");
        let mut resources = BTreeSet::from_iter(items.iter().map(|(resource, _)| *resource));
        let has_pods = resources.contains(&Resource::Tracked(Kind::Pod));
        // kubectl takes either kinds or names, so what shows that one kind was listed shows it of all.
        let lists_namespaces = items.iter().any(|(resource, item)| {
            *resource == Resource::Namespace && (has_pods || item["metadata"]["name"].as_str() == Some("kube-system"))
        });
        if !(is_typed || is_of_all || lists_namespaces || (namespaces.len() > 1 && is_in_key_order(items))) {
            return None;
        }
        if is_of_all && has_pods && selection.selects(None, &[]) && is_of_every_kind(&resources) {
            resources.extend(usual_resources().filter(|resource| !owns_any(*resource, items)));
        }
        let covers = resources.into_iter().filter_map(|resource| {
            let own = namespaces_of(&|other| other == resource);
            let count = || items.iter().filter(|(other, _)| *other == resource).count();
            Some((
                resource,
                match own.len() {
                    0 if count() == 0 => None,
                    0 if resource == Resource::Namespace && count() == 1 => return None,
                    0 => Some([CLUSTER_WIDE.to_owned()].into()),
                    // Any cluster has pods in several namespaces, so these were asked for apart from the other kinds.
                    1 if is_pod(resource) => Some(own),
                    _ if is_of_all => None,
                    _ => Some(namespaces.clone()),
                },
            ))
        });
        Some(Self { covers: covers.collect(), selection })
    }
}

/// Whether each kind's items are in the order in which a server lists them.
fn is_in_key_order(items: &[(Resource, &Tree<'_>)]) -> bool {
    let key = |item: &Tree<'_>| ["namespace", "name"].map(|it| item["metadata"][it].text()).join("/");
    items.is_sorted_by(|(resource, item), (next_resource, next)| resource != next_resource || key(item) <= key(next))
}

/// The resources that the manual's `kubectl get` asks for.
fn usual_resources() -> impl Iterator<Item = Resource> {
    let all = BUILT_IN.iter().filter_map(|known| known.3);
    all.filter(|it| !matches!(it, Resource::Service | Resource::MutatingPolicy | Resource::MutatingPolicyBinding))
}

/// Whether a list of pods has so many other kinds that it must be of the [`usual_resources`].
fn is_of_every_kind(resources: &BTreeSet<Resource>) -> bool {
    [Resource::Namespace, Resource::Node, Resource::Account].iter().all(|resource| resources.contains(resource))
        && resources.iter().any(|resource| matches!(resource, Resource::Tracked(kind) if *kind != Kind::Pod))
}

/// Whether an item has an owner of that resource. A list that then has none of it was not asked for it.
fn owns_any(resource: Resource, items: &[(Resource, &Tree<'_>)]) -> bool {
    let mut owners = items.iter().flat_map(|(_, item)| item["metadata"]["ownerReferences"].items());
    matches!(resource, Resource::Tracked(kind) if owners.any(|owner| owner["kind"].as_str() == Some(kind.name())))
}

fn is_pod(resource: Resource) -> bool {
    resource == Resource::Tracked(Kind::Pod)
}
