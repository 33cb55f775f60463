//! When a snapshot's objects are applied: never before the log has caught up with them.

use std::sync::Arc;

use podtrail_audit::{Event, MINUTE, Micros, Verb};

use super::missing;
use super::parts::Cluster;
use crate::kind::Resource;
use crate::observation::Observer;
use crate::old_formats::predates_deletions;
use crate::request::{Cause, Position, Request};
use crate::snapshot::{Item, Snapshot};
use crate::tracked::{self, Selected};

/// How long after the latest time in it a snapshot may have been taken. Kubelets report every five minutes.
const SNAPSHOT_SLACK: Micros = 10 * MINUTE;
/// How many snapshots are remembered as applied.
const SNAPSHOTS_KEPT: usize = 16;

impl Cluster {
    /// Whether the cluster has a snapshot that cannot be applied: one that is older than a lake of format 1, which did
    /// not record what has been deleted since.
    pub fn has_unusable_snapshot(&self) -> bool {
        let newest = |snapshot: &Snapshot| snapshot.taken().map(|taken| taken + SNAPSHOT_SLACK);
        self.env.settings.snapshot.as_deref().is_some_and(|it| predates_deletions(&self.env, newest(it)))
    }

    /// Applies the snapshot if the clock, in moving from `before` to `now`, has passed the time when it was taken.
    pub(super) fn apply_snapshot_if_due(&mut self, before: Option<Micros>, now: Micros, observer: &mut dyn Observer) {
        if let Some(snapshot) = self.pending_snapshot() {
            let due =
                snapshot.taken().map_or(now, |taken| if before.is_none() { taken } else { taken + SNAPSHOT_SLACK });
            if due <= now {
                let time = if before.is_none_or(|before| due < before) { before.unwrap_or(now) } else { due };
                self.apply_snapshot(&snapshot, time, |_| true, observer);
            }
        }
    }

    pub(super) fn pending_snapshot(&self) -> Option<Arc<Snapshot>> {
        let is_pending = |snapshot: &&Arc<Snapshot>| !self.env.server.snapshots.contains(&snapshot.digest);
        self.env.settings.snapshot.as_ref().filter(is_pending).filter(|_| !self.has_unusable_snapshot()).cloned()
    }

    /// Of a snapshot that is newer than the log, applies the objects that have not changed since the log's first
    /// version. The others change within the log or after it, and are not shown before their time.
    pub(super) fn apply_old_part_of_snapshot(&mut self, position: Position, observer: &mut dyn Observer) {
        let Some(snapshot) = self.pending_snapshot() else { return };
        // The part is remembered under a digest of its own.
        let (part, server) = (!snapshot.digest, &mut self.env.server);
        if server.now.is_none() && snapshot.taken().is_none_or(|taken| taken <= position.time) {
            self.apply_snapshot(&snapshot, position.time, |_| true, observer);
        } else if let Some(version) = position.version.filter(|_| !server.snapshots.contains(&part)) {
            server.snapshots.push(part);
            let is_old =
                |item: &Item| item.version.is_some_and(|own| own < version) && item.created < Some(position.time);
            self.apply_snapshot(&snapshot, position.time, is_old, observer);
        }
    }

    pub(super) fn apply_snapshot(
        &mut self,
        snapshot: &Snapshot,
        time: Micros,
        wanted: impl Fn(&Item) -> bool,
        observer: &mut dyn Observer,
    ) {
        let cause = Cause::internal("snapshot", &self.env.settings.name, time);
        let (is_whole, clock) = (snapshot.items.iter().all(&wanted), self.env.server.now.replace(time));
        let had_objects = self.objects.len() > 0;
        self.env.server.all_nodes_known |=
            is_whole && snapshot.items.iter().any(|item| item.resource == Resource::Node);
        let withheld = snapshot.items.iter().filter(|item| item.resource == Resource::LimitRange && !wanted(item));
        let incomplete: Vec<_> =
            withheld.filter(|item| item.created < Some(time)).map(|item| &item.object.namespace).collect();
        // It is older than any write that the log has from after it was taken.
        let position =
            Position { time: snapshot.taken().map_or(time, |taken| time.min(taken + SNAPSHOT_SLACK)), version: None };
        // Applies what the snapshot shows of one object, as if a request had done it.
        let write = |cluster: &mut Self, observer: &mut dyn Observer, resource, event, version| {
            let event = Event { time, code: 200, ..event };
            let mut request = Request::new(&event, cause.key, None);
            (request.cause, request.position) = (cause.clone(), Position { version, ..position });
            (request.from_snapshot, request.is_observed) = (true, true.into());
            cluster
                .write(&request, Some(resource), observer)
                .expect("a snapshot's objects are checked when it is read");
        };
        for item in snapshot.items.iter().filter(|item| wanted(item)) {
            let (object, response) = (item.object.clone(), Some(item.json.as_str().into()));
            let update = Event { verb: Verb::Update, object, response, ..Event::default() };
            write(self, observer, item.resource, update, item.version);
        }
        if is_whole {
            self.catch_up(time, observer);
            for (resource, object) in missing::missing(&self.env, &self.objects, snapshot) {
                let delete = Event { verb: Verb::Delete, object, received: position.time, ..Event::default() };
                write(self, observer, resource, delete, None);
            }
            for deletion in missing::deletions(snapshot, &cause) {
                self.context(observer).record(deletion);
            }
            missing::fully_listed(snapshot).for_each(|name| self.env.namespaces.see_contents(name, position.time));
        }
        // A LimitRange that was there and has changed since is not known as it was.
        incomplete.into_iter().for_each(|namespace| self.env.namespaces.set_seen_whole(namespace, None));
        self.catch_up(time, observer);
        self.env.update_fleet();
        if had_objects {
            tracked::reevaluate(&mut self.context(observer), None, Selected::TemplatesAndPods, &cause);
        }
        let server = &mut self.env.server;
        server.now = clock;
        server.snapshots.extend(is_whole.then_some(snapshot.digest));
        server.snapshots.drain(..server.snapshots.len().saturating_sub(SNAPSHOTS_KEPT));
    }
}
