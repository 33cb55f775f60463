//! The old object of a DELETE request. Admission sees it as it was before the delete, and the response has it after.

use chrono::DateTime;
use podtrail_audit::{Event, SECOND, Verb};
use podtrail_kube::Tree;
use podtrail_policy::admission::UNKNOWN;

/// The finalizer that each propagation policy adds.
const FINALIZERS: [(&str, &str); 2] = [("Foreground", "foregroundDeletion"), ("Orphan", "orphan")];

/// The finalizer that the first delete of a CustomResourceDefinition adds.
const CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

/// Takes out of a delete's response what the delete itself changed. `options` is the request's body.
pub(super) fn undo(object: &mut Tree<'_>, event: &Event, options: Option<&Tree<'_>>) {
    // An object that is removed at once comes back as it was.
    let Some(deadline) = object["metadata"]["deletionTimestamp"].as_str() else { return };
    let grace = object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0);
    let began = DateTime::parse_from_rfc3339(deadline).map(|deadline| deadline.timestamp().saturating_sub(grace));
    let began_earlier = began.is_ok_and(|began| began < event.received.div_euclid(SECOND));
    // A later delete that cuts a pod's grace period short also moves its deadline to now, so it looks like the first.
    let is_first = !began_earlier && (object["kind"].as_str() != Some("Pod") || grace > 1);
    if is_first && object["kind"].as_str() == Some("Namespace") {
        *object.entry(["status", "phase"]) = "Active".into();
    }
    if is_first && object["kind"].as_str() == Some("CustomResourceDefinition") {
        take_out(object.entry(["metadata"]), "finalizers", |finalizer| finalizer.as_str() == Some(CLEANUP));
        take_out(object.entry(["status"]), "conditions", |it| it["type"].as_str() == Some("Terminating"));
    }
    let metadata = object.entry(["metadata"]);
    ["generation", "resourceVersion"].into_iter().for_each(|key| metadata.set(key, UNKNOWN));
    for key in ["deletionTimestamp", "deletionGracePeriodSeconds"] {
        if is_first {
            metadata.remove(key);
        } else if !began_earlier {
            metadata.set(key, UNKNOWN);
        }
    }
    let finalizers = metadata["finalizers"].items();
    let Some((policy, name)) = FINALIZERS.into_iter().find(|(_, name)| finalizers.contains(&(*name).into())) else {
        return;
    };
    if is_first && options.is_some_and(|options| options["propagationPolicy"].as_str() == Some(policy)) {
        take_out(metadata, "finalizers", |finalizer| finalizer.as_str() == Some(name));
    } else {
        metadata.set("finalizers", UNKNOWN);
    }
}

/// Takes items out of the list at `key`, and the list too if none is left.
fn take_out(parent: &mut Tree<'_>, key: &str, is_added: impl Fn(&Tree<'_>) -> bool) {
    let Some(Tree::List(items)) = parent.get_mut(key) else { return };
    items.retain(|item| !is_added(item));
    if items.is_empty() {
        parent.remove(key);
    }
}

/// Whether admission is asked about the delete of the `old` object; none if the log cannot tell. The server answers at
/// once for a Namespace that is being emptied, and for a terminating pod whose grace period stays as it is.
pub(super) fn reaches_admission(old: &Tree<'_>, event: &Event, options: Option<&Tree<'_>>) -> Option<bool> {
    let is_terminating = old["metadata"]["deletionTimestamp"].as_str().is_some_and(|deadline| deadline != UNKNOWN);
    match (old["kind"].as_str(), old["metadata"]["deletionGracePeriodSeconds"].as_i64()) {
        (Some("Namespace"), _) if is_terminating => Some(old["spec"]["finalizers"].items().is_empty()),
        (Some("Pod"), Some(grace @ 1..)) if is_terminating => {
            let mut query = form_urlencoded::parse(event.query.as_bytes());
            let in_query = || query.find(|(key, _)| key == "gracePeriodSeconds")?.1.parse().ok();
            let asked = options.and_then(|options| options["gracePeriodSeconds"].as_i64()).or_else(in_query);
            // A response has the period that its request asked for, whether or not that made it shorter.
            (event.verb != Verb::Delete || asked != Some(grace)).then(|| asked.is_some_and(|asked| asked < grace))
        }
        _ => Some(true),
    }
}

/// The objects that a `deletecollection` went through. Its response lists them as they were before, without kinds.
pub(super) fn items<'a>(mut list: Tree<'a>) -> Option<Vec<Tree<'a>>> {
    let kind = list["kind"].as_str()?.strip_suffix("List")?.to_owned();
    let mut items = if let Some(Tree::List(items)) = list.remove("items") { items } else { Vec::new() };
    for item in &mut items {
        item.fill("apiVersion", list["apiVersion"].clone());
        item.fill("kind", kind.clone());
    }
    Some(items)
}
