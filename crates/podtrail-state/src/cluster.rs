//! One cluster's state, and the way of an event through it.

use std::sync::Arc;

use podtrail_audit::{Event, Micros, Stage, Verb};
use podtrail_kube::admission::{Account, PriorityClass, RuntimeClass};
use podtrail_kube::{Misfit, Version};

use crate::body::Middles;
use crate::kind::{Kind, Resource, kind_of};
use crate::namespace::Closing;
use crate::persist::Saved;
use crate::server::{Node, Server};
use crate::spec::Specs;
use crate::supporting::{Kept, Specced};
use crate::table::{CLUSTER_WIDE, Table};
use crate::tracked::{Binding, Refusal, Tombstone, Tracked};
use crate::{
    Cause, Evidence, Fact, Fleet, Forecast, Memo, Namespace, Object, Observation, Observer, Outcome, Quota, Request,
    Snapshot, Storage,
};

pub(crate) const MINUTE: Micros = 60_000_000;

/// What a cluster's log does not say. Start from [`Settings::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The cluster's name.
    pub name: String,
    /// Overrides the version learnt from the log.
    pub version: Option<Version>,
    /// The objects before the first event.
    pub snapshot: Option<Arc<Snapshot>>,
    /// Whether to keep literal `env` values.
    pub keep_env_values: bool,
    /// The keys, or their domains, of the annotations, template labels and volume attributes that checks read. No others are kept.
    pub watched: Vec<String>,
}

/// What is known of one cluster.
#[derive(Default)]
pub struct Cluster {
    pub(crate) settings: Settings,
    pub(crate) server: Server,
    pub(crate) objects: [Table<Box<Tracked>>; 8],
    pub(crate) namespaces: Table<Kept<Namespace>>,
    /// The namespaces that were seen from their creation, or in a snapshot.
    pub(crate) seen_whole: Table<bool>,
    pub(crate) closing: Table<Closing>,
    pub(crate) nodes: Table<Kept<Node>>,
    pub(crate) limit_ranges: Table<Kept<Specced<podtrail_kube::LimitRange>>>,
    pub(crate) quotas: Table<Kept<Specced<Quota>>>,
    pub(crate) claims: Table<Kept<Specced<Storage>>>,
    pub(crate) volumes: Table<Kept<Specced<Storage>>>,
    pub(crate) accounts: Table<Kept<Account>>,
    pub(crate) priority_classes: Table<Kept<PriorityClass>>,
    pub(crate) runtime_classes: Table<Kept<RuntimeClass>>,
    pub(crate) tombstones: Table<Tombstone>,
    pub(crate) bindings: Table<Binding>,
    pub(crate) refusals: Table<Refusal>,

    // Derived from the above.
    pub(crate) fleet: Fleet,
    pub(crate) next_timer: Option<Micros>,
    pub(crate) specs: Specs,
    pub(crate) middles: Middles,
    pub(crate) forecasts: Memo<Result<Arc<Forecast>, Misfit>>,
    pub(crate) saved: Saved,
}

/// One request's passage.
pub(crate) struct Turn<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) observer: &'a mut dyn Observer,
    /// Whether the object that the request named has been observed.
    pub(crate) named: bool,
    /// Which templates may now give different findings.
    pub(crate) outdated: Outdated,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outdated {
    None,
    Namespace,
    All,
}

impl<'a> Turn<'a> {
    /// The request, the first time that it is asked for.
    pub(crate) fn claim(&mut self) -> Option<&'a Request<'a>> {
        (!std::mem::replace(&mut self.named, true)).then_some(self.request)
    }

    /// The object as the request named it.
    pub(crate) fn object(&self) -> Object<'a> {
        let named = &self.request.event.object;
        let kind = kind_of(&named.api_group, &named.resource).unwrap_or_default();
        Object {
            api_group: &named.api_group,
            resource: &named.resource,
            kind,
            namespace: self.request.namespace(),
            name: &named.name,
            uid: &named.uid,
            workload_kind: kind,
            workload_name: &named.name,
            origin_user: &self.request.event.user,
            ..Object::default()
        }
    }
}

impl Cluster {
    /// A cluster of which nothing is known yet.
    pub fn new(settings: Settings) -> Self {
        Self { specs: Specs::new(settings.keep_env_values), settings, ..Self::default() }
    }

    /// Moves the clock forward, and fires the timers that are due. The first call applies the snapshot.
    /// The result depends on where the clock ends up, and not on the steps that it took.
    pub fn advance(&mut self, now: Micros, observer: &mut dyn Observer) {
        self.begin(now, observer);
        let before = self.server.now;
        if before.is_some_and(|before| now <= before) {
            return;
        }
        self.server.now = Some(now);
        if self.next_timer.is_some_and(|due| due <= now) {
            self.fire_timers(now, observer);
        }
        if before.is_some_and(|before| before / MINUTE != now / MINUTE) {
            self.forget(now / MINUTE * MINUTE);
        }
    }

    fn begin(&mut self, time: Micros, observer: &mut dyn Observer) {
        self.finish_loading();
        if !std::mem::replace(&mut self.server.begun, true) {
            self.apply_snapshot(time, observer);
        }
    }

    /// Drops what was kept only in case a straggler needed it.
    fn forget(&mut self, now: Micros) {
        self.tombstones.retain(|tombstone| now - tombstone.time < 10 * MINUTE);
        self.bindings.retain(|binding| now - binding.since < 10 * MINUTE);
        // Controllers back off for 17 minutes at most.
        self.refusals.retain(|refusal| now - refusal.time < 60 * MINUTE);
        self.closing.retain(|closing| !matches!(closing, Closing::Gone { time, .. } if now - time >= 360 * MINUTE));
    }

    /// Applies an event, whose duplicate key hashes to `key`. An error is the reason why its bodies cannot be used.
    pub fn apply(&mut self, event: &Event, key: u128, observer: &mut dyn Observer) -> Result<(), String> {
        if !matches!(event.stage, Stage::ResponseComplete | Stage::Panic) {
            return Ok(());
        }
        self.begin(event.time, observer);
        let resource = Resource::of(&event.object.api_group, &event.object.resource);
        let whole = match resource {
            Some(Resource::Tracked(kind)) if event.unread.is_some() && self.could_learn_from(event, kind) => {
                event.read_whole().map_err(|reject| reject.reason)?
            }
            _ => None,
        };
        let mut request = Request::new(whole.as_ref().unwrap_or(event), key);
        request.barred = self.barred(&request);
        // A status update that is left unread shows nothing to judge.
        let named = request.event.unread.is_some() && request.is_accepted() && request.barred.is_none();
        let mut turn = Turn { request: &request, observer, named, outdated: Outdated::None };
        self.hear_version(&mut turn);
        // Every teardown of a namespace makes the controllers retry in vain.
        let is_noise = request.barred.is_some() && !request.is_accepted() && request.is_by_system();
        let mut result = Ok(());
        if event.verb != Verb::Other && event.code != 0 && !is_noise {
            result = self.write(&mut turn, resource).map_err(|misfit| misfit.to_string());
        }
        self.reevaluate(&mut turn);
        result
    }

    pub(crate) fn write(&mut self, turn: &mut Turn<'_>, resource: Option<Resource>) -> Result<(), Misfit> {
        match resource {
            Some(Resource::Tracked(kind)) => self.write_tracked(turn, kind)?,
            Some(Resource::Binding) => self.write_tracked(turn, Kind::Pod)?,
            Some(Resource::Namespace) => self.write_namespace(turn)?,
            Some(resource) => self.write_supporting(turn, resource)?,
            None => {}
        }
        if let Some(request) = turn.claim() {
            let observation = self.observation(&request.cause, Some(request), turn.object());
            turn.observer.observe(&observation, &[]);
        }
        Ok(())
    }

    /// An observation that has nothing to judge yet.
    pub(crate) fn observation<'a>(
        &'a self,
        cause: &'a Cause<'a>,
        request: Option<&'a Request<'a>>,
        object: Object<'a>,
    ) -> Observation<'a> {
        Observation {
            cause,
            request,
            evidence: Evidence::Metadata,
            namespace_labels: self.namespaces.get(CLUSTER_WIDE, object.namespace).map(|kept| &kept.metadata.labels),
            version: self.version(),
            object,
            revision: None,
            pod: None,
            metadata: None,
            fact: Fact::None,
        }
    }

    /// The request's time, unless that is ahead of the clock and so not believed.
    pub(crate) fn time_of(&self, request: &Request<'_>) -> Micros {
        self.server.now.map_or(request.event.time, |now| now.min(request.event.time))
    }

    fn reevaluate(&mut self, turn: &mut Turn<'_>) {
        let namespace = match turn.outdated {
            Outdated::None => return,
            Outdated::Namespace => Some(turn.request.namespace()),
            Outdated::All => None,
        };
        let cause = Cause { outcome: Outcome::Admitted, ..turn.request.cause.clone() };
        self.reevaluate_templates(namespace, &cause, turn.observer);
    }

    /// How many objects are in state.
    pub fn objects(&self) -> usize {
        let supporting = [
            self.namespaces.len(),
            self.nodes.len(),
            self.limit_ranges.len(),
            self.quotas.len(),
            self.claims.len(),
            self.volumes.len(),
            self.accounts.len(),
            self.priority_classes.len(),
            self.runtime_classes.len(),
        ];
        self.objects.iter().map(Table::len).chain(supporting).sum()
    }
}
