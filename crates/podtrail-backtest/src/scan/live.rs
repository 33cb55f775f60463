//! The live workload that a manifest would replace, and what is wrong with it already.

use std::collections::{HashMap, HashSet};

use podtrail_kube::{Labels, REDACTED, Tree};
use podtrail_policy::security::{Standard, evaluate};
use podtrail_state::Cluster;
use serde::Deserialize;

use super::object::Object;
use crate::kinds::Resource;
use crate::quotas::QuotaRefusal;
use crate::row::FindingRow;

/// The annotation of `kubectl rollout restart`, which `kubectl apply` leaves in place.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// The workload of the same name. For a custom resource it is one of its pods.
pub(super) fn namesake(cluster: &Cluster, object: &Object<'_>) -> anyhow::Result<Option<Object<'static>>> {
    let wanted = (object.kind(), &*object.name);
    let found = cluster.live_objects(&object.namespace).find(|live| match object.resource.is_built_in {
        true => (live.kind, live.name) == wanted,
        false => live.kind == "Pod" && !live.is_finished && live.workload == wanted,
    });
    let Some((live, manifest)) = found.and_then(|live| Some((live, live.manifest?))) else { return Ok(None) };
    let resource = Resource { plural: live.resource.to_owned(), is_namespaced: true, is_built_in: true };
    Object::new(manifest.text().tree().to_static(), resource, &object.namespace).map(Some)
}

/// Whether a workload's template differs from its namesake's. None if that is not known, as when only redacted values
/// could tell them apart.
pub(super) fn changes_template(cluster: &Cluster, object: &Object<'_>) -> Option<bool> {
    let live = namesake(cluster, object).ok()??;
    let (old, mut new) = (live.template()?, object.template()?.clone());
    if let Some(time) = old["metadata"]["annotations"].get(RESTARTED)
        && new["metadata"]["annotations"][RESTARTED].is_null()
    {
        *new.entry(["metadata", "annotations", RESTARTED]) = time.clone();
    }
    let mut is_hidden = false;
    if may_be_equal(old, &new, &mut is_hidden) { (!is_hidden).then_some(false) } else { Some(true) }
}

/// It sets `is_hidden` if it passes over a redacted value.
fn may_be_equal(old: &Tree<'_>, new: &Tree<'_>, is_hidden: &mut bool) -> bool {
    match (old, new) {
        (Tree::Text(text), Tree::Text(_)) if text.contains(REDACTED) => {
            *is_hidden = true;
            true
        }
        (Tree::List(old), Tree::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| may_be_equal(old, new, is_hidden))
        }
        (Tree::Object(_), Tree::Object(_)) => {
            old.fields().count() == new.fields().count()
                && old.fields().all(|(key, old)| may_be_equal(old, &new[key], is_hidden))
        }
        _ => old == new,
    }
}

/// The fields of a workload for which its namespace's `enforce` label refuses its pods.
pub(super) fn refused_fields(cluster: &Cluster, object: &Object<'_>) -> HashSet<String> {
    let standard = cluster.namespace_labels(&object.namespace).and_then(Standard::enforced_by);
    let Some((standard, template)) = standard.zip(object.template()) else { return HashSet::new() };
    let annotations = Labels::deserialize(&template["metadata"]["annotations"]).unwrap_or_default();
    evaluate(standard, &template["spec"], &annotations).into_iter().map(|breach| breach.field).collect()
}

/// What a live workload has under today's rules, in the cluster as it is before any manifest is applied.
pub(super) struct OldFaults {
    /// For each finding, whether it is certain, and its message.
    findings: HashMap<[String; 4], (bool, String)>,
    pub(super) refusal: Option<QuotaRefusal>,
    /// The [`refused_fields`] of the manifest.
    refused_fields: HashSet<String>,
}

impl OldFaults {
    pub(super) fn new<'a>(
        rows: impl Iterator<Item = FindingRow<'a>>,
        refusal: Option<QuotaRefusal>,
        refused_fields: HashSet<String>,
    ) -> Self {
        let findings = rows.map(|row| (row.identity(), (row.is_certain(), row.text("message").to_owned())));
        Self { findings: findings.collect(), refusal, refused_fields }
    }

    /// Whether a finding is not among them. Where the live workload only possibly has it, as when a value is redacted,
    /// the finding is made only possible. `refused` has the [`refused_fields`] once the manifests are applied.
    pub(super) fn is_new(&self, row: &mut FindingRow<'_>, refused: &HashSet<String>) -> bool {
        let field = row.text("field");
        let is_newly_refused = refused.contains(field) && !self.refused_fields.contains(field);
        match self.findings.get(&row.identity()) {
            None => true,
            // The rules reported it before, but only now would the server refuse it.
            Some(_) if is_newly_refused && row.text("check_id").starts_with("security.") => true,
            Some((false, _)) if row.is_certain() => {
                row.set([("certainty", "possible")]);
                true
            }
            // A policy has one finding for all that fails a validation, and only its message can name what that is.
            Some((_, old)) => {
                let known: HashSet<_> = words(old).chain([row.text("name")]).collect();
                row.is_of_policy() && words(row.text("message")).any(|word| !known.contains(word))
            }
        }
    }
}

/// The words of a message, after the object's name.
fn words(message: &str) -> impl Iterator<Item = &str> {
    let cause = message.split_once(": ").map_or(message, |(_, cause)| cause);
    let parts = cause.split(|c: char| c.is_whitespace() || ",;\"'()[]{}".contains(c));
    parts.map(|word| word.trim_end_matches(['.', ':'])).filter(|word| !word.is_empty())
}
