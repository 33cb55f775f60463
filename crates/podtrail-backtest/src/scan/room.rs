//! Whether a namespace's quotas have room for the manifests, one after another.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use podtrail_checks::{Config, Finding};
use podtrail_kube::admission::Operation;
use podtrail_kube::quota::{Charge, Usage};
use podtrail_kube::{Amounts, Tree};
use podtrail_state::Cluster;
use serde::Deserialize;

use super::object::Object;
use crate::admission::Admitted;
use crate::quotas::{PresentUse, QuotaRefusal, Quotas, is_followed};
use crate::rollout::Rollout;

pub(super) struct Room<'a> {
    checks: &'a Config,
    /// By namespace, what is in use once the manifests so far have been applied.
    present: HashMap<String, PresentUse>,
    /// The resources of quotas that a manifest asks for, and of which the rest of the use is not followed.
    pub(super) not_judged: BTreeSet<String>,
}

impl<'a> Room<'a> {
    pub(super) fn new(checks: &'a Config) -> Self {
        Self { checks, present: HashMap::new(), not_judged: BTreeSet::new() }
    }

    /// Applies an object, but not its pods, and gives the findings if a quota or a LimitRange would refuse it or its
    /// claims.
    pub(super) fn take_object(&mut self, cluster: &Cluster, object: &Object<'_>) -> Vec<Arc<Finding>> {
        let (namespace, name) = (&*object.namespace, &*object.name);
        let kind = if object.resource.is_built_in { object.kind() } else { "" };
        let is_live = || cluster.live_objects(namespace).any(|it| (it.kind, it.name) == (kind, name));
        let has_quotas = cluster.quotas(namespace).next().is_some();
        let (spec, mut found) = (&object.tree["spec"], Vec::new());
        let claims = match kind {
            "PersistentVolumeClaim" => std::slice::from_ref(&object.tree),
            "StatefulSet" => spec["volumeClaimTemplates"].items(),
            _ => &[],
        };
        if kind == "Pod" || (!has_quotas && claims.is_empty()) || is_live() {
            return found;
        }
        let mut charges = vec![match kind {
            "Service" => Charge::of_service(spec),
            "PersistentVolumeClaim" => Charge::default(),
            _ => Charge::of_object(object.group_and_version().0, &object.resource.plural),
        }];
        let (limit_ranges, mut storage) = (cluster.admission_context(namespace).0.limit_ranges, Charge::default());
        for claim in claims {
            let requests = Amounts::deserialize(&claim["spec"]["resources"]["requests"]).unwrap_or_default();
            let name = claim["metadata"]["name"].as_str().unwrap_or(name);
            found.extend(self.checks.check_claim(name, &requests, &limit_ranges));
            storage.usage.add(&Charge::of_claim(&claim["spec"]).usage, Rollout::of(&object.tree, 0).replicas);
        }
        charges.push(storage);
        for charge in charges.iter().filter(|_| has_quotas) {
            found.extend(self.charge(cluster, namespace, charge).map(|refusal| refusal.finding(self.checks, true)));
        }
        found
    }

    /// Where the use is not followed, only what is too large even for an empty namespace is certainly refused.
    fn charge(&mut self, cluster: &Cluster, namespace: &str, charge: &Charge) -> Option<QuotaRefusal> {
        let present = self.present.entry(namespace.to_owned()).or_insert_with(|| PresentUse::of(cluster, namespace));
        let by_name: BTreeMap<_, _> = cluster.quotas(namespace).collect();
        let unfollowed = by_name.iter().flat_map(|(name, quota)| {
            let asked = quota.hard.keys().filter(|it| !quota.share(&charge.usage, it).is_zero() && !is_followed(it));
            asked.map(move |resource| format!("{resource} of {namespace}/{name}"))
        });
        let unfollowed: Vec<_> = unfollowed.collect();
        let quotas = Quotas { by_name, is_use_known: present.is_known && unfollowed.is_empty() };
        let refusal = quotas.refusal(&present.used, &Usage::default(), charge);
        if refusal.as_ref().is_none_or(|refusal| !refusal.certain) {
            present.used.add(&charge.usage, 1);
            self.not_judged.extend(unfollowed);
        }
        refusal
    }

    /// Applies the pods of a pod or workload, and says why a quota would refuse them. `written` is the object without
    /// its defaults. `replaces` says whether the new pods take the place of those that run, if that is known.
    pub(super) fn take_pods(
        &mut self,
        cluster: &Cluster,
        object: &Object<'_>,
        (written, template): (&Tree<'_>, Option<&Tree<'_>>),
        replaces: impl FnOnce() -> Option<bool>,
    ) -> anyhow::Result<Option<QuotaRefusal>> {
        let (namespace, kind) = (&*object.namespace, object.kind());
        let by_name: BTreeMap<_, _> = cluster.quotas(namespace).collect();
        let Some(template) = template.filter(|_| !by_name.is_empty()) else { return Ok(None) };
        let (context, is_complete) = cluster.admission_context(namespace);
        let pod = Admitted::new(template["spec"].clone(), Operation::Template, &context, is_complete, self.checks)?;
        if pod.is_refused() {
            return Ok(None);
        }
        let present = self.present.entry(namespace.to_owned()).or_insert_with(|| PresentUse::of(cluster, namespace));
        let quotas = Quotas { by_name, is_use_known: present.is_known };
        let old = present.pods.remove(&(kind.to_owned(), object.name.clone())).unwrap_or_default();
        let old: Vec<_> = old.values().collect();
        let rollout = Rollout::of(written, old.len());
        let refusal = |rollout: Rollout| rollout.refusal(&quotas, &present.used, &old, &pod.charge);
        let refusal = refusal(rollout.without_surge()).or_else(|| {
            let (of_surge, replaces) = (refusal(rollout)?, replaces());
            (replaces != Some(false))
                .then_some(QuotaRefusal { certain: of_surge.certain && replaces.is_some(), ..of_surge })
        });

        // A CronJob's pods come and go, and a suspended workload may not get its own before there is room.
        let is_suspended = written["spec"]["suspend"] == true.into();
        if kind != "CronJob" && !is_suspended && refusal.as_ref().is_none_or(|refusal| !refusal.certain) {
            old.iter().for_each(|old| present.used.add(old, -1));
            present.used.add(&pod.charge.usage, rollout.replicas);
        }
        Ok(refusal.map(|it| QuotaRefusal { certain: it.certain && pod.is_charge_certain && !is_suspended, ..it }))
    }
}
