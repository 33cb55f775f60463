//! What a snapshot lacks, of all that it covers, had been deleted when it was taken.

use std::collections::BTreeSet;

use compact_str::CompactString;
use podtrail_audit::{MINUTE, Micros, ObjectRef};

use crate::deletions::Deletion;
use crate::environment::{AnyStore, Environment};
use crate::kind::{BUILT_IN, Kind, Resource};
use crate::listing::PERMANENT_NAMESPACES;
use crate::object::Place;
use crate::request::{Cause, Position, Selection};
use crate::snapshot::Snapshot;
use crate::table::CLUSTER_WIDE;
use crate::tracked::Objects;

/// `kubectl` lists one kind after another, so an object that is created meanwhile can be missing.
const LISTING_TAKES: Micros = MINUTE;

/// An object that was last written before this time and is still there must be in the snapshot.
fn cutoff(snapshot: &Snapshot) -> Option<Micros> {
    Some(snapshot.taken()? - LISTING_TAKES)
}

/// The objects in state that a snapshot covers and lacks, with what they own before their owners.
pub(super) fn missing(env: &Environment, objects: &Objects, snapshot: &Snapshot) -> Vec<(Resource, ObjectRef)> {
    let Some(cutoff) = cutoff(snapshot) else { return Vec::new() };
    let listed: BTreeSet<_> =
        snapshot.items.iter().map(|it| (it.resource, &*it.object.namespace, &*it.object.name)).collect();
    let mut missing = BTreeSet::new();
    for listing in &snapshot.listings {
        for (resource, namespaces) in &listing.covers {
            let mut present = match *resource {
                Resource::Tracked(kind) => selected(objects, kind, &listing.selection, cutoff),
                Resource::Namespace => gone_namespaces(env, objects, snapshot, &listing.selection, cutoff),
                other => {
                    let stores = env.stores().into_iter().filter(|(resource, _)| *resource == other);
                    stores.flat_map(|(_, store)| store.selected(&listing.selection, cutoff)).collect()
                }
            };
            present.retain(|(namespace, name)| {
                namespaces.as_ref().is_none_or(|covered| covered.contains(namespace.as_str()))
                    && !listed.contains(&(*resource, namespace.as_str(), name.as_str()))
            });
            missing.extend(present.into_iter().map(|place| (*resource, place)));
        }
    }
    let named = |(resource, (namespace, name)): (Resource, (CompactString, CompactString))| {
        let (group, plural, ..) = BUILT_IN.into_iter().find(|known| known.3 == Some(resource))?;
        let [api_group, plural, namespace, name] = [group, plural, &namespace, &name].map(Into::into);
        Some((resource, ObjectRef { api_group, resource: plural, namespace, name, ..ObjectRef::default() }))
    };
    missing.into_iter().rev().filter_map(named).collect()
}

fn selected(
    objects: &Objects,
    kind: Kind,
    selection: &Selection,
    cutoff: Micros,
) -> Vec<(CompactString, CompactString)> {
    let mut names = objects.names(kind, None);
    names.retain(|(namespace, name)| {
        let place = Place { kind, namespace, name };
        objects.get(place).is_some_and(|it| it.written < cutoff && it.content.is_selected(place, selection))
    });
    names
}

/// The namespaces of which nothing has been heard since the cutoff, and of which the snapshot has nothing.
fn gone_namespaces(
    env: &Environment,
    objects: &Objects,
    snapshot: &Snapshot,
    selection: &Selection,
    cutoff: Micros,
) -> Vec<(CompactString, CompactString)> {
    let mut gone: BTreeSet<_> =
        env.namespaces.store.selected(selection, cutoff).into_iter().map(|(_, name)| name).collect();
    // One that is older than the log is known only by what is in it.
    let is_unseen = |name: &CompactString| env.namespaces.get(name).is_none() && selection.selects(None, &[]);
    gone.extend(objects.live.iter().flat_map(|table| table.scopes()).filter(is_unseen));
    for item in &snapshot.items {
        gone.remove(if item.resource == Resource::Namespace { &*item.object.name } else { &*item.object.namespace });
    }
    // A list that lacks one of these was asked for by name.
    if PERMANENT_NAMESPACES.iter().any(|name| gone.contains(*name)) {
        return Vec::new();
    }
    gone.retain(|name| objects.live.iter().flat_map(|table| table.unordered(name)).all(|(_, it)| it.written < cutoff));
    gone.into_iter().map(|name| (CLUSTER_WIDE.into(), name)).collect()
}

/// Deletions that end the pods and workloads which an older log will show, and which the snapshot lacks.
pub(super) fn deletions(snapshot: &Snapshot, cause: &Cause<'_>) -> Vec<Deletion> {
    let Some(time) = cutoff(snapshot) else { return Vec::new() };
    let mut deletions = Vec::new();
    for listing in &snapshot.listings {
        for (resource, namespaces) in &listing.covers {
            let Resource::Tracked(kind) = resource else { continue };
            let namespaces =
                namespaces.as_ref().map_or(vec![CLUSTER_WIDE], |all| all.iter().map(String::as_str).collect());
            deletions.extend(namespaces.into_iter().map(|namespace| Deletion {
                selection: Some(listing.selection.clone()),
                implied: true,
                ..Deletion::of(kind.name(), namespace, "", Position { time, version: None }, cause)
            }));
        }
    }
    deletions
}

/// The snapshot's namespaces of which it shows every pod, together with workloads.
pub(super) fn fully_listed(snapshot: &Snapshot) -> impl Iterator<Item = &str> {
    let covers = |namespace: &str, wants_pods: bool| {
        let unselected = snapshot.listings.iter().filter(|listing| listing.selection.selects(None, &[]));
        unselected.flat_map(|listing| &listing.covers).any(|(resource, namespaces)| {
            matches!(resource, Resource::Tracked(kind) if (*kind == Kind::Pod) == wants_pods)
                && namespaces.as_ref().is_none_or(|covered| covered.contains(namespace))
        })
    };
    let namespaces = snapshot.items.iter().filter(|item| item.resource == Resource::Namespace);
    namespaces.map(|item| &*item.object.name).filter(move |name| covers(name, true) && covers(name, false))
}
