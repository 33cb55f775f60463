//! The parts of the environment, and what can be asked of them.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use podtrail_audit::{HOUR, Micros, Verb};
use podtrail_kube::admission::{Account, Context, PriorityClass, RuntimeClass};
use podtrail_kube::quota::Quota;
use podtrail_kube::{CsiSource, LimitRange, Outline, Version, Volume};
use serde::{Deserialize, Serialize};

use super::server::Server;
use super::store::{AnyStore, Store};
use crate::forecast::Admission;
use crate::kind::{Kind, Resource};
use crate::metadata::Metadata;
use crate::object::Stored;
use crate::observation::{Evidence, Fact, Object, Observation};
use crate::patching::Patcher;
use crate::request::{Cause, Request};
use crate::resources::{Fleet, MutatingPolicy, Namespace, Node, NodeInfo, Storage, WithSpec};
use crate::schedule::Schedule;
use crate::settings::Settings;
use crate::table::{CLUSTER_WIDE, Table};

#[derive(Default)]
pub(crate) struct Environment {
    pub(crate) settings: Settings,
    pub(crate) server: Server,
    pub(crate) nodes: Nodes,
    pub(crate) namespaces: Namespaces,
    pub(crate) supporting: SupportingObjects,
}

#[derive(Default)]
pub(crate) struct Nodes {
    pub(crate) store: Store<Node>,
    /// Derived from them.
    pub(crate) fleet: Arc<Fleet>,
}

/// Each table is cluster-wide, by the namespace's name.
#[derive(Default)]
pub(crate) struct Namespaces {
    pub(crate) store: Store<Namespace>,
    /// Those that were seen from their creation, or in a snapshot, and since when.
    pub(crate) seen_whole: Table<Micros>,
    /// Those whose every pod and workload has been shown, by their creation or by a snapshot, and when that was last.
    pub(crate) contents_seen: Table<Micros>,
    /// Those that have been deleted. Each is due when it counts as stuck, or when it can be forgotten.
    pub(crate) phases: Schedule<Phase>,
    /// What `phases` and `seen_whole` go back to, once old events have been applied.
    pub(crate) later: Schedule<(Option<Phase>, Option<Micros>)>,
    /// Their last few metadata before the present, oldest first, each with its end. None was not known.
    pub(crate) earlier: Table<Vec<(Micros, Option<Metadata>)>>,
}

/// A namespace that has been deleted. At level Metadata that is not `certain`: a body may have said `dryRun`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Phase {
    Terminating {
        since: Micros,
        /// When it counts as stuck; none once that has been said.
        due: Option<Micros>,
        cause: Box<Cause<'static>>,
        certain: bool,
        /// Whether the namespace controller has since worked on it.
        confirmed: bool,
    },
    Gone {
        time: Micros,
        certain: bool,
    },
}

/// The objects that bear on pods without having a pod spec.
#[derive(Default)]
pub(crate) struct SupportingObjects {
    pub(crate) limit_ranges: Store<WithSpec<LimitRange>>,
    pub(crate) quotas: Store<WithSpec<Quota>>,
    pub(crate) claims: Store<WithSpec<Storage>>,
    pub(crate) volumes: Store<WithSpec<Storage>>,
    pub(crate) accounts: Store<Account>,
    pub(crate) priority_classes: Store<PriorityClass>,
    pub(crate) runtime_classes: Store<RuntimeClass>,
    pub(crate) mutating_policies: Store<WithSpec<MutatingPolicy>>,
    pub(crate) mutating_bindings: Store<WithSpec<MutatingPolicy>>,
}

impl Phase {
    /// When its entry is due.
    pub(crate) fn due(&self) -> Micros {
        match self {
            Self::Terminating { due, .. } => due.unwrap_or(Micros::MAX),
            Self::Gone { time, .. } => time + 6 * HOUR,
        }
    }
}

impl Namespaces {
    pub(crate) fn get(&self, name: &str) -> Option<&Stored<Namespace>> {
        self.store.get(CLUSTER_WIDE, name)
    }

    pub(crate) fn phase(&self, name: &str) -> Option<&Phase> {
        self.phases.get(CLUSTER_WIDE, name)
    }

    pub(crate) fn set_phase(&mut self, name: &str, phase: Option<Phase>) {
        match phase {
            Some(phase) => self.phases.insert(CLUSTER_WIDE, name, phase.due(), phase),
            None => drop(self.phases.remove(CLUSTER_WIDE, name)),
        }
    }

    pub(crate) fn set_seen_whole(&mut self, name: &str, since: Option<Micros>) {
        self.seen_whole.set(CLUSTER_WIDE, name, since);
    }

    /// Notes that every pod and workload in a namespace was known at `time`.
    pub(crate) fn see_contents(&mut self, name: &str, time: Micros) {
        let last = self.contents_seen.get(CLUSTER_WIDE, name).map_or(time, |last| time.max(*last));
        self.contents_seen.insert(CLUSTER_WIDE, name, last);
    }

    /// Its metadata at a time, if known.
    pub(crate) fn metadata_at(&self, name: &str, time: Micros) -> Option<&Metadata> {
        let then = self.earlier.get(CLUSTER_WIDE, name).and_then(|all| all.iter().find(|(until, _)| time < *until));
        let present = || self.get(name).filter(|stored| stored.whole).map(|stored| &stored.metadata);
        then.map_or_else(present, |(_, metadata)| metadata.as_ref())
    }
}

impl SupportingObjects {
    pub(crate) fn stores(&mut self) -> [&mut dyn AnyStore; 9] {
        let Self { limit_ranges, quotas, claims, volumes, accounts, priority_classes, runtime_classes, .. } = self;
        let (policies, bindings) = (&mut self.mutating_policies, &mut self.mutating_bindings);
        [limit_ranges, quotas, claims, volumes, accounts, priority_classes, runtime_classes, policies, bindings]
    }
}

impl Environment {
    pub(crate) fn version(&self) -> Option<&Version> {
        self.settings.version.as_ref().or(self.server.version.as_ref())
    }

    /// The version whose rules to follow where only one result can be kept.
    pub(crate) fn rules(&self) -> &Version {
        &Version::or_eras(self.version())[0]
    }

    /// Whether something that was written at `time` lies ahead of the clock, as it can while old events are applied.
    pub(crate) fn is_ahead(&self, time: Micros) -> bool {
        self.server.now.is_some_and(|now| now < time)
    }

    /// Whether the log has a gap after `time`, in which anything may have changed.
    pub(crate) fn has_gap_after(&self, time: Micros) -> bool {
        self.server.unbroken_since.is_some_and(|since| time < since)
    }

    pub(crate) fn patcher(&self, kind: Option<Kind>) -> Patcher<'_> {
        Patcher { kind, version: self.rules(), redaction: &self.settings.redaction }
    }

    pub(crate) fn admission(&self, namespace: &str) -> Admission<'_> {
        let supporting = &self.supporting;
        let is_usable = |stored: &Stored<_>| stored.whole && !self.is_ahead(stored.written);
        let ranges = supporting.limit_ranges.objects.within(namespace).filter(|(_, stored)| is_usable(stored));
        let is_seen_whole =
            self.namespaces.seen_whole.get(CLUSTER_WIDE, namespace).is_some_and(|since| !self.is_ahead(*since));
        Admission {
            context: Context {
                version: self.version(),
                pod_level_gate: self.server.pod_level_gate.get(),
                limit_ranges: ranges.map(|(name, range)| (name, &range.value.spec)).collect(),
                accounts: supporting.accounts.known(namespace).collect(),
                priority_classes: supporting.priority_classes.known(CLUSTER_WIDE).collect(),
                runtime_classes: supporting.runtime_classes.known(CLUSTER_WIDE).collect(),
            },
            has_all_limit_ranges: is_seen_whole
                && supporting.limit_ranges.objects.unordered(namespace).all(|(_, stored)| is_usable(stored)),
            redaction: &self.settings.redaction,
        }
    }

    /// Whether a MutatingAdmissionPolicy, which leaves no trace in an event, may have changed what a request asked for.
    pub(crate) fn may_mutate(&self, request: &Request<'_>) -> bool {
        let operation = if request.creates() || request.event.verb == Verb::Create { "CREATE" } else { "UPDATE" };
        let may_match = |stored: &Stored<WithSpec<MutatingPolicy>>| {
            !stored.whole || stored.value.spec.may_match(operation, &request.event.object.resource)
        };
        self.supporting.mutating_bindings.objects.unordered(CLUSTER_WIDE).any(|(_, binding)| {
            let policy = self.supporting.mutating_policies.get(CLUSTER_WIDE, &binding.value.spec.policy_name);
            may_match(binding) && policy.is_none_or(may_match)
        })
    }

    pub(crate) fn node_info(&self, name: &str) -> Option<&Arc<NodeInfo>> {
        self.nodes.store.get(CLUSTER_WIDE, name).map(|stored| &stored.value.status.node_info)
    }

    /// Works out the fleet again, and tells whether that can change how a pod is judged.
    pub(crate) fn update_fleet(&mut self) -> bool {
        fn kubelet(stored: &Stored<Node>) -> &str {
            &stored.value.status.node_info.kubelet_version
        }
        let nodes = || self.nodes.store.objects.unordered(CLUSTER_WIDE);
        let is_told = |stored: &Stored<Node>| stored.whole || !kubelet(stored).is_empty();
        // Thousands of nodes have only a few versions between them, so each is parsed once.
        let mut first_nodes = HashMap::<&str, &str>::default();
        for (name, stored) in nodes().filter(|(_, stored)| is_told(stored)) {
            first_nodes.entry(kubelet(stored)).and_modify(|first| *first = name.min(first)).or_insert(name);
        }
        let oldest = first_nodes.into_iter().map(|(version, name)| (version.parse::<Version>().ok(), name)).min();
        let fleet = Fleet {
            oldest: oldest.map(|(version, name)| (name.to_owned(), version)),
            complete: self.server.all_nodes_known && nodes().all(|(_, stored)| is_told(stored)),
        };
        let verdict = |fleet: &Fleet| {
            (fleet.complete, fleet.oldest.as_ref().map(|(_, version)| version.as_ref().map(Version::release)))
        };
        let differs = verdict(&fleet) != verdict(&self.nodes.fleet);
        self.nodes.fleet = fleet.into();
        differs
    }

    /// A pod's volumes that a CSI driver serves.
    pub(crate) fn csi_volumes<'a>(&'a self, namespace: &str, outline: &'a Outline) -> Vec<(&'a str, &'a CsiSource)> {
        let source = |volume: &'a Volume| match volume {
            Volume::Inline(source) => Some(source),
            Volume::Claim(claim) => {
                let bound_to = &self.supporting.claims.get(namespace, claim)?.value.spec.volume_name;
                self.supporting.volumes.get(CLUSTER_WIDE, bound_to)?.value.spec.csi.as_ref()
            }
        };
        outline.volumes.iter().filter_map(|(name, volume)| Some((name.as_str(), source(volume)?))).collect()
    }

    /// An observation that has nothing to judge yet.
    pub(crate) fn observation<'a>(
        &'a self,
        cause: &'a Cause<'a>,
        request: Option<&'a Request<'a>>,
        object: Object<'a>,
    ) -> Observation<'a> {
        let namespace = self.namespaces.get(object.namespace);
        Observation {
            cause,
            request,
            evidence: Evidence::Metadata,
            namespace_labels: namespace.map(|stored| &stored.metadata.labels),
            version: self.version(),
            object,
            revision: None,
            is_whole: false,
            pod_editor: None,
            is_unchanged: false,
            pod: None,
            metadata: None,
            fact: Fact::None,
            written: None,
            previous: None,
            namespace_change: None,
            redaction: &self.settings.redaction,
            namespace,
        }
    }

    /// The store of each resource.
    pub(crate) fn stores(&self) -> [(Resource, &dyn AnyStore); 11] {
        let supporting = &self.supporting;
        [
            (Resource::Namespace, &self.namespaces.store),
            (Resource::Node, &self.nodes.store),
            (Resource::PriorityClass, &supporting.priority_classes),
            (Resource::RuntimeClass, &supporting.runtime_classes),
            (Resource::Volume, &supporting.volumes),
            (Resource::Claim, &supporting.claims),
            (Resource::Account, &supporting.accounts),
            (Resource::Quota, &supporting.quotas),
            (Resource::LimitRange, &supporting.limit_ranges),
            (Resource::MutatingPolicy, &supporting.mutating_policies),
            (Resource::MutatingPolicyBinding, &supporting.mutating_bindings),
        ]
    }

    /// When the next thing that was set aside holds again.
    pub(crate) fn next_due(&self) -> Option<Micros> {
        let own = [self.server.next_due(), self.namespaces.later.next()];
        self.stores().into_iter().map(|(_, store)| store.next_due()).chain(own).flatten().min()
    }

    /// Takes back what was set aside until `now`. Gives the namespaces whose templates may now be judged differently,
    /// or none for all.
    pub(crate) fn catch_up(&mut self, now: Micros) -> Option<Vec<CompactString>> {
        let mut outdated = self.supporting.limit_ranges.catch_up(now);
        self.supporting.stores().into_iter().for_each(|store| drop(store.catch_up(now)));
        self.namespaces.store.catch_up(now);
        while let Some(due) = self.namespaces.later.pop(now) {
            self.namespaces.set_phase(&due.name, due.value.0);
            self.namespaces.set_seen_whole(&due.name, due.value.1);
            outdated.push(due.name);
        }
        let nodes_changed = !self.nodes.store.catch_up(now).is_empty() && self.update_fleet();
        (!(self.server.catch_up(now) | nodes_changed)).then_some(outdated)
    }

    /// Forgets every object that was written by `time`.
    pub(crate) fn clear(&mut self, time: Micros) {
        let own: [&mut dyn AnyStore; 2] = [&mut self.namespaces.store, &mut self.nodes.store];
        for store in self.supporting.stores().into_iter().chain(own) {
            store.scopes().iter().for_each(|scope| store.clear(scope, time));
        }
        self.namespaces.phases.expire(Micros::MAX);
        self.namespaces.seen_whole.clear(CLUSTER_WIDE);
        self.namespaces.contents_seen.clear(CLUSTER_WIDE);
        self.namespaces.earlier.clear(CLUSTER_WIDE);
        self.server.all_nodes_known = false;
        self.update_fleet();
    }

    pub(crate) fn len(&self) -> usize {
        self.stores().iter().map(|(_, store)| store.len()).sum()
    }
}
