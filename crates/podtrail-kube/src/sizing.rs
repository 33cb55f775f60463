//! A pod's requests and limits: their defaults, their totals and the QoS class.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::names::{is_compute, is_hugepages};
use crate::{FieldError, Quantity, Tree, Version};

/// A server takes any number in a request, and admitting and judging them takes more than linear time.
const MOST_ENTRIES: usize = 2000;

/// Quantities by resource name.
pub type Amounts = BTreeMap<CompactString, Quantity>;

/// Requests, or limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    /// What the scheduler reserves.
    Request,
    /// What the node enforces.
    Limit,
}

impl Side {
    /// Both sides.
    pub const BOTH: [Self; 2] = [Self::Request, Self::Limit];

    /// The key under `resources`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Request => "requests",
            Self::Limit => "limits",
        }
    }
}

/// The `resources` of a container or a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirements {
    requests: Amounts,
    limits: Amounts,
}

impl Requirements {
    /// One side's amounts.
    pub fn side(&self, side: Side) -> &Amounts {
        match side {
            Side::Request => &self.requests,
            Side::Limit => &self.limits,
        }
    }

    pub(crate) fn side_mut(&mut self, side: Side) -> &mut Amounts {
        match side {
            Side::Request => &mut self.requests,
            Side::Limit => &mut self.limits,
        }
    }

    /// Every amount, requests first.
    pub fn iter(&self) -> impl Iterator<Item = (Side, &str, Quantity)> {
        let of = |side| self.side(side).iter().map(move |(name, amount)| (side, name.as_str(), *amount));
        Side::BOTH.into_iter().flat_map(of)
    }

    /// The amount, unless it is absent or zero.
    pub fn configured(&self, side: Side, name: &str) -> Option<Quantity> {
        self.side(side).get(name).copied().filter(|amount| !amount.is_zero())
    }

    /// Adds the amounts that `resources` lacks. Nothing changes one that it has.
    fn write(&self, resources: &mut Tree<'_>) {
        let Tree::Object(sides) = resources else { return };
        for (side, name, amount) in self.iter() {
            let amounts = sides.entry(side.key().into(), || Tree::object([]));
            if let (None, Tree::Object(amounts)) = (amounts.get(name).map(drop), amounts) {
                amounts.entry(String::from(name).into(), || amount.to_string().into());
            }
        }
    }
}

/// When a container runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// To completion, before the others.
    Init,
    /// An init container with `restartPolicy: Always`, which stays: a native sidecar.
    Sidecar,
    /// One of `containers`.
    Regular,
}

/// A container that takes resources, which an ephemeral one does not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    /// Its name.
    pub name: CompactString,
    /// When it runs.
    pub role: Role,
    /// Its `resources`.
    pub resources: Requirements,
}

impl Container {
    fn list(&self) -> &'static str {
        if self.role == Role::Regular { "containers" } else { "initContainers" }
    }

    /// Its path in the PodSpec, such as `containers[app]`.
    pub fn field(&self) -> String {
        [self.list(), "[", &self.name, "]"].concat()
    }

    /// The path of one of its amounts, such as `containers[app].resources.limits.memory`.
    pub fn amount_field(&self, side: Side, name: &str) -> String {
        [self.list(), "[", &self.name, "].resources.", side.key(), ".", name].concat()
    }
}

/// A pod's quality-of-service class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Qos {
    /// Nothing is reserved.
    BestEffort,
    /// Something is reserved.
    Burstable,
    /// All that may be used is reserved.
    Guaranteed,
}

/// Everything in a PodSpec that bears on resources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sizing {
    /// In the order in which they start: init containers, then the rest.
    pub containers: Vec<Container>,
    /// `spec.resources`.
    pub pod: Option<Requirements>,
    pub(crate) overhead: Amounts,
    has_ephemeral: bool,
}

impl Sizing {
    /// Reads a PodSpec that has no nulls.
    pub fn of(spec: &Tree<'_>) -> Result<Self, FieldError> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            init_containers: Vec<Item>,
            containers: Vec<Item>,
            ephemeral_containers: Vec<IgnoredAny>,
            resources: Option<Requirements>,
            overhead: Amounts,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Item {
            name: CompactString,
            restart_policy: CompactString,
            resources: Requirements,
        }
        let spec: Spec = FieldError::read(spec)?;
        let items = spec.init_containers.iter().chain(&spec.containers);
        if items.map(|item| 1 + item.resources.iter().count()).sum::<usize>() > MOST_ENTRIES {
            return Err(FieldError::new("containers", "has more than 2,000 containers, requests and limits together"));
        }
        let init = spec.init_containers.into_iter();
        let init = init.map(|item| (if item.restart_policy == "Always" { Role::Sidecar } else { Role::Init }, item));
        let all = init.chain(spec.containers.into_iter().map(|item| (Role::Regular, item)));
        let containers = all.map(|(role, item)| Container { name: item.name, role, resources: item.resources });
        let has_ephemeral = !spec.ephemeral_containers.is_empty();
        Ok(Self { containers: containers.collect(), pod: spec.resources, overhead: spec.overhead, has_ephemeral })
    }

    /// Writes the amounts that have been added into the defaulted PodSpec that the rest were read from.
    pub(crate) fn write(&self, spec: &mut Tree<'_>) {
        for list in ["initContainers", "containers"] {
            let items = spec.objects(list);
            for (item, container) in items.zip(self.containers.iter().filter(|container| container.list() == list)) {
                item.get_mut("resources").into_iter().for_each(|resources| container.resources.write(resources));
            }
        }
        if let (Some(pod), Some(resources)) = (&self.pod, spec.get_mut("resources")) {
            pod.write(resources);
        }
    }

    /// Whether `spec.resources` has any amount.
    pub fn has_pod_level(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.iter().next().is_some())
    }

    /// The most that the containers use together at any one time.
    pub fn aggregate(&self, side: Side) -> Amounts {
        let names = self.containers.iter().flat_map(|container| container.resources.side(side).keys());
        let names: BTreeSet<_> = names.collect();
        names.into_iter().filter_map(|name| Some((name.clone(), self.peak(side, name)?))).collect()
    }

    fn peak(&self, side: Side, name: &str) -> Option<Quantity> {
        let (mut staying, mut peak) = (Quantity::default(), None);
        for container in &self.containers {
            let Some(amount) = container.resources.side(side).get(name) else { continue };
            let together = staying + *amount;
            if container.role != Role::Init {
                staying = together;
            }
            peak = Some(peak.map_or(together, |most| together.max(most)));
        }
        peak
    }

    /// The aggregate, with pod-level values in place of the containers'.
    pub(crate) fn without_overhead(&self, side: Side) -> Amounts {
        let mut amounts = self.aggregate(side);
        let own = self.pod.iter().flat_map(|pod| pod.side(side)).filter(|(name, _)| is_compute(name));
        amounts.extend(own.map(|(name, amount)| (name.clone(), *amount)));
        amounts
    }

    /// The pod's effective `cpu` or `memory`. Overhead does not turn "no limit" into a limit.
    pub fn total(&self, side: Side, name: &str) -> Option<Quantity> {
        let own = self.pod.as_ref().and_then(|pod| pod.side(side).get(name)).filter(|_| is_compute(name));
        let amount = own.copied().or_else(|| self.peak(side, name));
        match self.overhead.get(name) {
            Some(overhead) if side == Side::Request || amount.is_some_and(|limit| !limit.is_zero()) => {
                Some(amount.unwrap_or_default() + *overhead)
            }
            _ => amount,
        }
    }

    /// The QoS class. Pod-level resources, if present, are judged in place of the containers'.
    pub fn qos(&self, server: &Version) -> Qos {
        let pod = self.pod.as_ref().filter(|pod| !server.at_least(1, 37) || pod.iter().next().is_some());
        let judged = pod.map_or_else(|| self.containers.iter().map(|c| &c.resources).collect(), |pod| vec![pod]);
        let both = |of: &Requirements, name| Side::BOTH.map(|side| of.configured(side, name));
        let pairs: Vec<_> = judged.into_iter().flat_map(|of| [both(of, "cpu"), both(of, "memory")]).collect();
        if pairs.iter().all(|pair| *pair == [None, None]) {
            Qos::BestEffort
        } else if pairs.iter().all(|[request, limit]| limit.is_some() && request == limit) {
            Qos::Guaranteed
        } else {
            Qos::Burstable
        }
    }

    /// Whether API defaulting may add an amount.
    pub(crate) fn lacks_defaults(&self) -> bool {
        let lacks_request = |of: &Requirements| of.limits.keys().any(|name| !of.requests.contains_key(name));
        self.has_pod_level() || self.containers.iter().any(|container| lacks_request(&container.resources))
    }

    /// API defaulting: a container that has a limit and no request asks for its limit.
    pub(crate) fn default_requests(&mut self) {
        for Container { resources, .. } in &mut self.containers {
            fill(&mut resources.requests, &resources.limits, |_| true);
        }
    }

    /// API defaulting of `spec.resources`. From 1.37 it may run `after_admission`, and then also derives limits.
    pub(crate) fn default_pod_level(&mut self, server: &Version, after_admission: bool) {
        let Some(mut pod) = self.pod.clone().filter(|pod| pod.iter().next().is_some()) else { return };
        let (hugepages, limits) = (server.at_least(1, 33), self.aggregate(Side::Limit));
        let requested = |name: &str| server.at_least(1, 34) && pod.requests.contains_key(name);
        fill(&mut pod.limits, &limits, |name| hugepages && is_hugepages(name) && !requested(name));
        if after_admission || !pod.limits.is_empty() {
            fill(&mut pod.requests, &self.aggregate(Side::Request), is_compute);
            fill(&mut pod.requests, &pod.limits, |name| is_compute(name) || (hugepages && is_hugepages(name)));
        }
        // Every container must have the limit, and an ephemeral one cannot.
        for (name, request) in pod.requests.iter().filter(|_| after_admission && !self.has_ephemeral) {
            let all_limited = self.containers.iter().all(|container| container.resources.limits.contains_key(name));
            if let Some(limit) = limits.get(name).filter(|_| all_limited) {
                pod.limits.entry(name.clone()).or_insert(*limit.max(request));
            }
        }
        self.pod = Some(pod);
    }
}

/// Copies the `wanted` amounts that `target` lacks. An explicit zero stays.
pub(crate) fn fill(target: &mut Amounts, source: &Amounts, wanted: impl Fn(&str) -> bool) {
    for (name, amount) in source.iter().filter(|(name, _)| wanted(name)) {
        if !target.contains_key(name) {
            target.insert(name.clone(), *amount);
        }
    }
}
