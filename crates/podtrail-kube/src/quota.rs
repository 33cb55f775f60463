//! ResourceQuotas: what an object uses, which quotas count it, and when one refuses it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::names::{is_compute, is_hugepages, quota_resource};
use crate::{Qos, Quantity, Side, Sizing, Tree, Version};

const ONE: Quantity = Quantity::whole(1);

/// A ResourceQuota's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Quota {
    /// The most of each resource.
    pub hard: BTreeMap<String, Quantity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope_selector: Option<ScopeSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeExpression>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeExpression {
    scope_name: String,
    operator: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

/// All that a quota's scopes ask of a pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PodScopes {
    terminating: bool,
    best_effort: bool,
    cross_namespace_affinity: bool,
    priority_class: Option<String>,
}

/// What some objects use together, under the names that a quota's `hard` has. Pods are kept apart by their scopes,
/// so that any quota can tell its share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage(BTreeMap<Option<PodScopes>, BTreeMap<String, Quantity>>);

/// What one object asks of the quotas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Charge {
    /// What it uses.
    pub usage: Usage,
    /// Each name for CPU or memory that a container has no value for, and the first such container.
    unstated: BTreeMap<String, String>,
}

/// Why a quota refuses an object. Its text continues a sentence whose subject is the quota.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The quota limits CPU or memory, and so every container must have a value for it.
    #[error("limits {resource}, for which container {container} has no value")]
    Unstated {
        /// The name in `hard`.
        resource: String,
        /// A container that has no value.
        container: String,
    },
    /// There is not enough left.
    #[error("limits {resource} to {hard}, with {used} in use and {requested} more requested")]
    Exceeded {
        /// The name in `hard`.
        resource: String,
        /// How much more the request would use.
        requested: Quantity,
        /// How much is in use without it.
        used: Quantity,
        /// How much the quota allows.
        hard: Quantity,
    },
}

impl Quota {
    /// The scopes that each of its two fields for them names.
    pub fn scopes(&self) -> [(&'static str, Vec<&str>); 2] {
        let selected = self.expressions().map(|expression| expression.scope_name.as_str());
        [("spec.scopes", self.scopes.iter().map(String::as_str).collect()), ("spec.scopeSelector", selected.collect())]
    }

    /// The first scope in its selector whose operator or values a server would refuse.
    pub fn invalid_expression(&self) -> Option<&str> {
        let is_valid = |ScopeExpression { scope_name, operator, values }: &ScopeExpression| match &**operator {
            "Exists" => values.is_empty(),
            _ if !scope_name.ends_with("Class") => false,
            "DoesNotExist" => values.is_empty(),
            "In" | "NotIn" => !values.is_empty(),
            _ => false,
        };
        self.expressions().find(|expression| !is_valid(expression)).map(|expression| &*expression.scope_name)
    }

    /// How much of one resource it counts in `usage`.
    pub fn share(&self, usage: &Usage, resource: &str) -> Quantity {
        let covered = usage.0.iter().filter(|(scopes, _)| self.covers(scopes.as_ref()));
        covered.filter_map(|(_, amounts)| amounts.get(resource)).fold(Quantity::default(), |sum, amount| sum + *amount)
    }

    /// Why it would refuse `new` in place of `old`, which is part of `used`. A request that asks for no more of a
    /// resource passes even where the namespace already uses too much of it.
    pub fn refusal(&self, used: &Usage, old: &Usage, new: &Charge) -> Option<Refusal> {
        if !new.usage.0.keys().any(|scopes| self.covers(scopes.as_ref())) {
            return None;
        }
        if let Some((resource, container)) = new.unstated.iter().find(|(name, _)| self.hard.contains_key(*name)) {
            return Some(Refusal::Unstated { resource: resource.clone(), container: container.clone() });
        }
        self.hard.iter().find_map(|(resource, &hard)| {
            let requested = self.share(&new.usage, resource) - self.share(old, resource);
            let used = self.share(used, resource);
            (requested > Quantity::default() && used + requested > hard).then(|| Refusal::Exceeded {
                resource: resource.clone(),
                requested,
                used,
                hard,
            })
        })
    }

    /// Whether it would refuse a pod however much of the resource it allowed, because a container has no value for it.
    pub fn finds_unstated(&self, pod: &Charge, resource: &str) -> bool {
        pod.unstated.contains_key(resource) && pod.usage.0.keys().any(|scopes| self.covers(scopes.as_ref()))
    }

    fn expressions(&self) -> impl Iterator<Item = &ScopeExpression> {
        self.scope_selector.iter().flat_map(|selector| &selector.match_expressions)
    }

    /// A quota with any scope counts only pods, and only those that are in all of its scopes.
    fn covers(&self, pod: Option<&PodScopes>) -> bool {
        let listed = self.scopes.iter().map(|scope| (&**scope, "Exists", &[][..]));
        let selected = self.expressions().map(|it| (&*it.scope_name, &*it.operator, &it.values[..]));
        listed
            .chain(selected)
            .all(|(scope, operator, values)| pod.is_some_and(|pod| pod.is_in(scope, operator, values)))
    }
}

impl PodScopes {
    fn of(spec: &Tree<'_>, qos: Qos) -> Self {
        let crosses = |term: &Tree<'_>| !term["namespaces"].items().is_empty() || term["namespaceSelector"].is_object();
        let has_crossing_term = |kind: &&str| {
            let affinity = &spec["affinity"][*kind];
            let required = affinity["requiredDuringSchedulingIgnoredDuringExecution"].items().iter();
            let preferred = affinity["preferredDuringSchedulingIgnoredDuringExecution"].items().iter();
            required.chain(preferred.map(|weighted| &weighted["podAffinityTerm"])).any(crosses)
        };
        Self {
            terminating: matches!(spec["activeDeadlineSeconds"], Tree::Number(_)),
            best_effort: qos == Qos::BestEffort,
            cross_namespace_affinity: ["podAffinity", "podAntiAffinity"].iter().any(has_crossing_term),
            priority_class: spec["priorityClassName"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
        }
    }

    fn is_in(&self, scope: &str, operator: &str, values: &[String]) -> bool {
        let is_listed = self.priority_class.as_ref().is_some_and(|class| values.contains(class));
        match (scope, operator) {
            ("Terminating", _) => self.terminating,
            ("NotTerminating", _) => !self.terminating,
            ("BestEffort", _) => self.best_effort,
            ("NotBestEffort", _) => !self.best_effort,
            ("CrossNamespacePodAffinity", _) => self.cross_namespace_affinity,
            ("PriorityClass", "Exists") => self.priority_class.is_some(),
            ("PriorityClass", "DoesNotExist") => self.priority_class.is_none(),
            ("PriorityClass", "In") => is_listed,
            ("PriorityClass", "NotIn") => !is_listed,
            _ => false,
        }
    }
}

impl Usage {
    /// Adds `times` as much as `other`. A negative number gives back.
    pub fn add(&mut self, other: &Self, times: i64) {
        self.combine(other, |own, amount| own + amount * times);
    }

    /// Raises each amount to that of `other`, where that is larger.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, Quantity::max);
    }

    fn combine(&mut self, other: &Self, combined: impl Fn(Quantity, Quantity) -> Quantity) {
        for (scopes, amounts) in &other.0 {
            let own = self.0.entry(scopes.clone()).or_default();
            for (name, amount) in amounts {
                let own = own.entry(name.clone()).or_default();
                *own = combined(*own, *amount);
            }
        }
    }

    /// What an object still uses when it has finished: it counts as an object until it is deleted.
    pub fn finished(&self) -> Self {
        let mut left = self.clone();
        left.0
            .values_mut()
            .for_each(|amounts| amounts.retain(|name, _| name == "count/pods" || !is_used_by_pods(name)));
        left
    }
}

impl Charge {
    /// For a pod with this spec, whose resources after admission are `sizing`.
    pub fn of_pod(spec: &Tree<'_>, sizing: &Sizing, server: &Version) -> Self {
        let mut amounts = BTreeMap::from([("pods".to_owned(), ONE), ("count/pods".to_owned(), ONE)]);
        let mut unstated = BTreeMap::new();
        for side in Side::BOTH {
            let holders = sizing.containers.iter().map(|container| &container.resources).chain(&sizing.pod);
            let stated = holders.flat_map(|resources| resources.side(side).keys());
            for name in stated.chain(sizing.overhead.keys()).collect::<BTreeSet<_>>() {
                let of_pod =
                    sizing.pod.as_ref().and_then(|pod| pod.side(side).get(name)).filter(|_| is_hugepages(name));
                let Some(total) = of_pod.copied().or_else(|| sizing.total(side, name)) else { continue };
                amounts.extend(quota_names(side, name).into_iter().map(|name| (name, total)));
            }
            for name in ["cpu", "memory"].into_iter().filter(|_| !sizing.has_pod_level()) {
                let lacking = sizing.containers.iter().find(|it| !it.resources.side(side).contains_key(name));
                let Some(container) = lacking else { continue };
                unstated.extend(quota_names(side, name).into_iter().map(|name| (name, container.name.to_string())));
            }
        }
        Self { usage: Usage([(Some(PodScopes::of(spec, sizing.qos(server))), amounts)].into()), unstated }
    }

    /// The same for several such objects at once.
    pub fn times(&self, count: i64) -> Self {
        let mut usage = Usage::default();
        usage.add(&self.usage, count);
        Self { usage, unstated: self.unstated.clone() }
    }

    /// For an object that only counts: a workload, or a pod whose spec is not known.
    pub fn of_object(group: &str, resource: &str) -> Self {
        let names = match group {
            "" => vec![format!("count/{resource}"), resource.to_owned()],
            _ => vec![format!("count/{resource}.{group}")],
        };
        Self::unscoped(names.into_iter().map(|name| (name, ONE)))
    }

    /// For a Service with this spec.
    pub fn of_service(spec: &Tree<'_>) -> Self {
        let (kind, ports) = (spec["type"].as_str(), spec["ports"].items().iter());
        let is_balanced = kind == Some("LoadBalancer");
        let allocates = kind == Some("NodePort") || spec["allocateLoadBalancerNodePorts"] == true.into();
        let node_ports = ports.filter(|port| allocates || (is_balanced && port["nodePort"].as_i64() > Some(0))).count();
        let counts = [
            ("count/services", 1),
            ("services", 1),
            ("services.loadbalancers", is_balanced.into()),
            ("services.nodeports", node_ports as i64),
        ];
        Self::unscoped(counts.map(|(name, count)| (name.to_owned(), Quantity::whole(count))))
    }

    /// For a PersistentVolumeClaim with this spec.
    pub fn of_claim(spec: &Tree<'_>) -> Self {
        let storage = Quantity::try_from(&spec["resources"]["requests"]["storage"]).unwrap_or_default();
        let class = spec["storageClassName"].as_str().map(|class| format!("{class}.storageclass.storage.k8s.io/"));
        let amounts = [String::new()].into_iter().chain(class).flat_map(|prefix| {
            [(format!("{prefix}persistentvolumeclaims"), ONE), (format!("{prefix}requests.storage"), storage)]
        });
        Self::unscoped(amounts.chain([("count/persistentvolumeclaims".to_owned(), ONE)]))
    }

    fn unscoped(amounts: impl IntoIterator<Item = (String, Quantity)>) -> Self {
        Self { usage: Usage([(None, amounts.into_iter().collect())].into()), unstated: BTreeMap::new() }
    }
}

/// The names under which a quota can limit a pod's request or limit.
fn quota_names(side: Side, name: &str) -> Vec<String> {
    let is_sized = is_compute(name) || name == "ephemeral-storage";
    let prefixed = format!("{}.{name}", side.key());
    match side {
        Side::Request if is_sized || is_hugepages(name) => vec![prefixed, name.to_owned()],
        Side::Request if name.contains('/') => vec![prefixed],
        Side::Limit if is_sized => vec![prefixed],
        _ => Vec::new(),
    }
}

/// Whether pods are what uses the resource that has this name in a quota.
pub fn is_used_by_pods(name: &str) -> bool {
    matches!(name, "pods" | "count/pods")
        || Side::BOTH.iter().any(|side| quota_names(*side, quota_resource(name)).iter().any(|own| own == name))
}
