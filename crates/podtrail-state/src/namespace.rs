//! The life of a namespace: active, terminating, gone.

use podtrail_audit::{Micros, Verb};
use podtrail_kube::Misfit;
use serde::{Deserialize, Serialize};

use crate::cluster::{MINUTE, Turn};
use crate::kind::is_built_in;
use crate::supporting::{Supporting, Written};
use crate::table::CLUSTER_WIDE;
use crate::{Cause, Cluster, Fact, Object, Observer, Request};

const STUCK_AFTER: Micros = 10 * MINUTE;

/// What state keeps of a Namespace besides its metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Namespace {
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    finalizers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

impl Supporting for Namespace {}

impl Namespace {
    /// Whether it has the `kubernetes` finalizer, which keeps it until it has been emptied.
    pub fn awaits_cleanup(&self) -> bool {
        self.spec.finalizers.iter().any(|finalizer| finalizer == "kubernetes")
    }

    fn blocking(&self) -> Option<String> {
        let conditions = self.status.conditions.iter().filter(|condition| condition.status == "True");
        conditions.map(|condition| format!("{}: {}", condition.r#type, condition.message)).reduce(|a, b| a + "; " + &b)
    }
}

/// Why a namespace should not have taken a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Barred {
    /// It was being deleted.
    Terminating {
        /// From the end of the delete to the arrival of the request, if the log has the delete.
        after: Option<Micros>,
        /// False if the delete may have been a dry run.
        certain: bool,
    },
    /// It did not exist.
    Missing {
        /// False if it may have outlived what looked like its end.
        certain: bool,
    },
}

/// A namespace that has been deleted. At level Metadata that is not `certain`: a body may have said `dryRun`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Closing {
    Terminating {
        since: Micros,
        /// When it counts as stuck; none once that has been said.
        due: Option<Micros>,
        cause: Cause<'static>,
        certain: bool,
        /// Whether the namespace controller has since worked on it.
        confirmed: bool,
    },
    Gone {
        time: Micros,
        certain: bool,
    },
}

impl Cluster {
    pub(crate) fn barred(&self, request: &Request<'_>) -> Option<Barred> {
        let (event, object) = (request.event, &request.event.object);
        let namespace = &*object.namespace;
        // The lifecycle plug-in does not see connections, and lets access reviews pass.
        let exempt = matches!(&*object.subresource, "exec" | "attach" | "portforward" | "proxy")
            || matches!(&*object.resource, "namespaces" | "localsubjectaccessreviews");
        if namespace.is_empty()
            || event.verb == Verb::Other
            || exempt
            || !(request.creates() || matches!(event.code, 403 | 404))
        {
            return None;
        }
        let closing = self.closing.get(CLUSTER_WIDE, namespace);
        // Some providers put the bare name of a status code where the message should be.
        let message = Some(&*request.message).filter(|message| message.contains(' '));
        match (event.code, closing) {
            (404, _) => {
                let exists = self.namespaces.get(CLUSTER_WIDE, namespace).is_some();
                let implied =
                    request.creates() && object.subresource.is_empty() && is_built_in(&object.api_group) && !exists;
                let told = |message: &str| message == format!("namespaces \"{namespace}\" not found");
                message.map_or(implied, told).then_some(Barred::Missing { certain: true })
            }
            (403, _) => {
                let after = since(closing).map(|since| event.received - since).filter(|after| *after >= 0);
                let forbidden =
                    request.annotations().any(|(key, value)| key.ends_with("/decision") && value == "forbid");
                let refusal =
                    format!("unable to create new content in namespace {namespace} because it is being terminated");
                let told = |message: &str| message.trim_end_matches('.').ends_with(&refusal);
                let implied = request.creates() && after.is_some();
                (!forbidden && message.map_or(implied, told)).then_some(Barred::Terminating { after, certain: true })
            }
            _ if !request.is_accepted() => None,
            (_, Some(Closing::Terminating { since, certain, .. })) if event.received >= *since => {
                Some(Barred::Terminating { after: Some(event.received - since), certain: *certain })
            }
            // Controllers fill a new namespace so fast that they can be logged before its creation.
            (_, Some(Closing::Gone { time, certain })) if event.received >= *time && !request.is_by_system() => {
                Some(Barred::Missing { certain: *certain })
            }
            _ => None,
        }
    }

    pub(crate) fn write_namespace(&mut self, turn: &mut Turn<'_>) -> Result<(), Misfit> {
        let (request, event) = (turn.request, turn.request.event);
        let known = self.namespaces.get(CLUSTER_WIDE, request.name());
        let Some(mut written) = self.written(request, known)? else { return Ok(()) };
        let finalizes = event.object.subresource == "finalize";
        if event.response.is_none() && !finalizes {
            // Only `finalize` can change these, and a create gets the default.
            let finalizers = &mut written.kept.value.spec.finalizers;
            match known.filter(|known| known.whole && !request.creates()) {
                Some(known) => finalizers.clone_from(&known.value.spec.finalizers),
                None if finalizers.iter().all(|name| name != "kubernetes") => finalizers.push("kubernetes".to_owned()),
                None => {}
            }
        }
        let before =
            known.filter(|known| known.whole && !request.creates()).map(|known| (&known.metadata, &known.value));
        let after = written.is_seen().then_some((&written.kept.metadata, &written.kept.value));
        let reported = self.observe_supporting(turn, &written, known, Fact::Namespace { before, after });
        if request.is_admitted() && !written.name.is_empty() && !written.late {
            written.kept.reported = reported;
            self.store_namespace(turn, written, finalizes);
        }
        Ok(())
    }

    fn store_namespace(&mut self, turn: &mut Turn<'_>, written: Written<Namespace>, finalizes: bool) {
        let (request, event, name) = (turn.request, turn.request.event, &*written.name);
        if request.creates() || request.from_snapshot {
            if since(self.closing.remove(CLUSTER_WIDE, name).as_ref()).is_some() {
                self.empty_namespace(turn, name);
            }
            self.seen_whole.insert(CLUSTER_WIDE, name, true);
            if name == "kube-system" && request.is_by_system() {
                self.server.all_nodes_known = true;
                self.survey_fleet(turn);
            }
        }
        let certain = !event.metadata_only;
        let deleted = if event.verb == Verb::Delete { Some(event.time) } else { written.deleted };
        match (self.closing.get(CLUSTER_WIDE, name), deleted) {
            // Old servers' controller deletes a namespace once more after finalizing it.
            (Some(Closing::Gone { .. }), _) if deleted.is_some() || request.is_by_namespace_controller() => return,
            (Some(Closing::Gone { .. }), _) => drop(self.closing.remove(CLUSTER_WIDE, name)),
            (None, Some(since)) => {
                let since = written.deleted.filter(|told| since - told > MINUTE).unwrap_or(since);
                let (due, cause) = (Some((since + STUCK_AFTER).max(event.time)), request.cause.to_owned());
                self.closing.insert(
                    CLUSTER_WIDE,
                    name,
                    Closing::Terminating { since, due, cause, certain, confirmed: false },
                );
                self.set_timer();
            }
            _ => {}
        }
        let by_controller = request.is_by_namespace_controller();
        if let Some(Closing::Terminating { confirmed, .. }) = self.closing.get_mut(CLUSTER_WIDE, name) {
            *confirmed |= by_controller;
        }
        let terminating = self.closing.get(CLUSTER_WIDE, name).is_some() || (finalizes && by_controller);
        let kept = &written.kept;
        let released = kept.metadata.finalizers.is_empty()
            && if kept.whole { kept.value.spec.finalizers.is_empty() } else { finalizes };
        if terminating && released {
            let gone = Closing::Gone { time: self.time_of(request), certain: kept.whole };
            self.empty_namespace(turn, name);
            self.closing.insert(CLUSTER_WIDE, name, gone);
        } else {
            self.namespaces.insert(CLUSTER_WIDE, name, written.kept);
        }
    }

    fn empty_namespace(&mut self, turn: &mut Turn<'_>, name: &str) {
        self.remove_all(turn, name);
        self.limit_ranges.clear(name);
        self.quotas.clear(name);
        self.claims.clear(name);
        self.accounts.clear(name);
        self.refusals.clear(name);
        self.seen_whole.remove(CLUSTER_WIDE, name);
        self.namespaces.remove(CLUSTER_WIDE, name);
    }

    fn timers(&self) -> impl Iterator<Item = (Micros, &str)> {
        self.closing.unordered(CLUSTER_WIDE).filter_map(|(name, closing)| match closing {
            Closing::Terminating { due, .. } => Some(((*due)?, name)),
            Closing::Gone { .. } => None,
        })
    }

    pub(crate) fn set_timer(&mut self) {
        self.next_timer = self.timers().map(|(due, _)| due).min();
    }

    pub(crate) fn fire_timers(&mut self, now: Micros, observer: &mut dyn Observer) {
        let mut due: Vec<_> =
            self.timers().filter(|(due, _)| *due <= now).map(|(due, name)| (due, name.to_owned())).collect();
        due.sort();
        for (time, name) in due {
            let Some(Closing::Terminating { since, cause, certain, confirmed, .. }) =
                self.closing.remove(CLUSTER_WIDE, &name)
            else {
                continue;
            };
            let kept = self.namespaces.get(CLUSTER_WIDE, &name);
            let blocking = kept.and_then(|kept| kept.value.blocking());
            let object = Object {
                resource: "namespaces",
                kind: "Namespace",
                namespace: &name,
                name: &name,
                uid: kept.map_or("", |kept| &kept.uid),
                labels: kept.map(|kept| &kept.metadata.labels),
                workload_kind: "Namespace",
                workload_name: &name,
                origin_user: &cause.user,
                ..Object::default()
            };
            let timer = Cause { time, ..cause.clone() };
            let mut observation = self.observation(&timer, None, object);
            observation.fact = Fact::Stuck { blocking: blocking.as_deref(), certain: certain || confirmed };
            observer.observe(&observation, &[]);
            // If the controller has ignored it for this long, the delete was a dry run after all.
            if certain || confirmed {
                self.closing.insert(
                    CLUSTER_WIDE,
                    &name,
                    Closing::Terminating { since, due: None, cause, certain, confirmed },
                );
            }
        }
        self.set_timer();
    }
}

fn since(closing: Option<&Closing>) -> Option<Micros> {
    match closing? {
        Closing::Terminating { since, .. } => Some(*since),
        Closing::Gone { .. } => None,
    }
}
