//! A namespace's quotas, and what its objects use of them now.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use podtrail_checks::{Config, Finding};
use podtrail_core::Shard;
use podtrail_kube::Quantity;
use podtrail_kube::quota::{Charge, Quota, Refusal, Usage, is_used_by_pods};
use podtrail_policy::admission::WORKLOADS;
use podtrail_state::Cluster;

use crate::admission::Admitted;

/// The quotas that a request must pass.
#[derive(Default)]
pub(crate) struct Quotas<'a> {
    pub(crate) by_name: BTreeMap<&'a str, &'a Quota>,
    /// Whether all that uses them is known.
    pub(crate) is_use_known: bool,
}

pub(crate) struct QuotaRefusal {
    pub(crate) quota: String,
    pub(crate) refusal: Refusal,
    pub(crate) certain: bool,
    /// For a rollout, its replicas and the surge for which there is no room.
    pub(crate) rollout: Option<(i64, i64)>,
}

impl Quotas<'_> {
    /// Why one of them would refuse `new` in place of `old`, which is part of `used`.
    pub(crate) fn refusal(&self, used: &Usage, old: &Usage, new: &Charge) -> Option<QuotaRefusal> {
        let refusals = self.by_name.iter().filter_map(|(name, quota)| {
            // A request that is too large even for an empty namespace is refused whatever else is there.
            let certain = self.is_use_known || quota.refusal(old, old, new).is_some();
            Some(QuotaRefusal {
                quota: (*name).to_owned(),
                refusal: quota.refusal(used, old, new)?,
                certain,
                rollout: None,
            })
        });
        refusals.min_by_key(|refusal| !refusal.certain)
    }
}

impl QuotaRefusal {
    /// Whether it lacks something else than `before` does, or lacks it with less surge, or lacks more of it.
    pub(crate) fn is_worse_than(&self, before: &Self) -> bool {
        let [(what, size), (what_before, size_before)] = [self, before].map(|it| {
            let surge = Reverse(it.rollout.map(|(_, surge)| surge));
            match &it.refusal {
                Refusal::Unstated { resource, container } => ((&it.quota, resource, Some(container)), (surge, None)),
                Refusal::Exceeded { resource, requested, used, hard } => {
                    ((&it.quota, resource, None), (surge, Some(*used + *requested - *hard)))
                }
            }
        });
        what != what_before || size > size_before
    }

    /// It is merely possible unless the request itself is `certain`.
    pub(crate) fn finding(&self, checks: &Config, certain: bool) -> Arc<Finding> {
        let Self { quota, refusal, .. } = self;
        let need = self.rollout.map_or(String::new(), |(replicas, surge)| {
            let pods = if replicas == 1 { "1 pod".to_owned() } else { format!("{replicas} pods") };
            let extra = if surge == 0 { String::new() } else { format!(" and a surge of {surge}") };
            format!("it needs room for {pods}{extra}, but ")
        });
        let refusal = match refusal {
            // In a rollout `used` lacks the pods that have been replaced, so it is not what the namespace uses today.
            Refusal::Exceeded { resource, requested, used, hard } if self.rollout.is_some() => {
                format!("limits {resource} to {hard}, and the use would reach {}", *used + *requested)
            }
            _ => refusal.to_string(),
        };
        checks.quota_finding(quota, format!("{need}ResourceQuota {quota} {refusal}"), self.certain && certain)
    }
}

/// Whether podtrail follows the objects that use the resource with this name in a quota.
pub(crate) fn is_followed(name: &str) -> bool {
    let counts = |(group, resource): &(&str, &str)| {
        !Quota::default().share(&Charge::of_object(group, resource).usage, name).is_zero()
    };
    is_used_by_pods(name) || WORKLOADS.iter().any(counts)
}

/// What the live objects of a namespace use.
#[derive(Default)]
pub(crate) struct PresentUse {
    pub(crate) used: Usage,
    /// Whether there is nothing else.
    pub(crate) is_known: bool,
    /// What each running pod uses, by its name, under the kind and name of its workload.
    pub(crate) pods: HashMap<(String, String), BTreeMap<String, Usage>>,
}

impl PresentUse {
    pub(crate) fn of(cluster: &Cluster, namespace: &str) -> Self {
        let mut present = Self { is_known: cluster.contents_known_since(namespace).is_some(), ..Self::default() };
        let (context, _) = cluster.admission_context(namespace);
        for object in cluster.live_objects(namespace) {
            let is_pod = object.kind == "Pod";
            let text = object.manifest.filter(|_| is_pod).map(|manifest| manifest.text());
            let charge =
                text.and_then(|text| Some(Admitted::stored(&text.tree()["spec"], context.version).ok()?.charge));
            present.is_known &= !is_pod || object.is_finished || charge.is_some();
            let usage = charge.unwrap_or_else(|| Charge::of_object(object.api_group, object.resource)).usage;
            let usage = if object.is_finished { usage.finished() } else { usage };
            present.used.add(&usage, 1);
            if is_pod && !object.is_finished {
                let workload = (object.workload.0.to_owned(), object.workload.1.to_owned());
                present.pods.entry(workload).or_default().insert(object.name.to_owned(), usage);
            }
        }
        present
    }
}

/// One resource of one ResourceQuota, as it is now.
#[derive(Clone, Debug)]
pub struct QuotaRoom {
    /// The quota's name.
    pub quota: String,
    /// The name in its `hard`, such as `requests.cpu`.
    pub resource: String,
    /// How much it allows.
    pub hard: Quantity,
    /// How much is in use. None for what podtrail does not follow, such as `services`.
    pub used: Option<Quantity>,
    /// False if the namespace may hold more than podtrail knows of.
    pub exact: bool,
}

/// The quotas that a namespace has now, and their use.
pub fn quota_room(state: &Shard, cluster: &str, namespace: &str) -> Vec<QuotaRoom> {
    let Some(cluster) = state.state(cluster).filter(|it| it.quotas(namespace).next().is_some()) else {
        return Vec::new();
    };
    let present = &PresentUse::of(cluster, namespace);
    let resources = cluster.quotas(namespace).flat_map(|(name, quota)| {
        quota.hard.iter().map(move |(resource, &hard)| QuotaRoom {
            quota: name.to_owned(),
            resource: resource.clone(),
            hard,
            used: is_followed(resource).then(|| quota.share(&present.used, resource)),
            exact: present.is_known,
        })
    });
    resources.collect()
}
