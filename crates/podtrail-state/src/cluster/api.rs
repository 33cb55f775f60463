//! What can be done to a cluster.

use std::ops::Range;

use podtrail_audit::{Event, MINUTE, Micros, Stage, Verb};

use super::actions::PendingAction;
use super::parts::Cluster;
use crate::action::is_connection;
use crate::deletions::Deletion;
use crate::environment::{self, Environment, Outdated};
use crate::error::Error;
use crate::kind::{Kind, Resource, connects};
use crate::object::Place;
use crate::observation::Observer;
use crate::request::{Cause, Outcome, Request};
use crate::settings::Settings;
use crate::table::CLUSTER_WIDE;
use crate::tracked::{self, Pass, Selected};

impl Cluster {
    /// A cluster of which nothing is known yet.
    pub fn new(settings: Settings) -> Self {
        Self { env: Environment { settings, ..Environment::default() }, ..Self::default() }
    }

    /// Moves the clock forward, and does what is due: it fires timers, ends what old events have shown and is known
    /// to be gone, and applies the snapshot. The result depends on where the clock ends up, and not on its steps.
    pub fn advance(&mut self, now: Micros, observer: &mut dyn Observer) {
        self.saved.finish_loading(&mut self.env);
        let before = self.env.server.now;
        if before.is_some_and(|before| now <= before) {
            return;
        }
        self.make_passes(now, now, observer);
        self.catch_up(now, observer);
        self.env.server.now = Some(now);
        self.apply_snapshot_if_due(before, now, observer);
        environment::fire_timers(&mut self.env, now, observer);
        if before.is_some_and(|before| before / MINUTE != now / MINUTE) {
            let minute = now / MINUTE * MINUTE;
            self.deletions.expire(minute);
            self.objects.bindings.expire(minute);
            self.objects.refused.expire(minute);
            self.objects.custom.0.expire(minute);
        }
    }

    /// Moves the clock back, for a run of events that are older than those before them.
    pub fn rewind(&mut self, now: Micros) {
        self.env.server.furthest = self.latest_time();
        self.env.server.now = self.env.server.now.map(|before| before.min(now));
    }

    /// Says since when the log has no gap. What was last seen before then is in doubt until its next body.
    pub fn set_unbroken_since(&mut self, time: Micros) {
        self.env.server.unbroken_since = Some(time);
    }

    /// Says that the input has ended for now. Every object is then as new as it has been seen, and none that is known
    /// to be gone is live. A snapshot that is newer than the log is applied, dated `fallback` if nothing tells when.
    /// Tells whether there was anything to do.
    pub fn settle(&mut self, fallback: Micros, observer: &mut dyn Observer) -> bool {
        self.saved.finish_loading(&mut self.env);
        let is_due = self.objects.next_due().or(self.env.next_due()).or(self.objects.put_off.next()).is_some()
            || self.pending_snapshot().is_some();
        self.catch_up(Micros::MAX, observer);
        if let Some(snapshot) = self.pending_snapshot() {
            let time = self.env.server.now.max(snapshot.taken()).unwrap_or(fallback);
            self.apply_snapshot(&snapshot, time, |_| true, observer);
        }
        if self.objects.put_off.next().is_some() {
            self.make_passes(Micros::MAX, self.latest_time().unwrap_or(fallback), observer);
        }
        is_due
    }

    /// The times whose deletions [`Self::recall`] must give back before an event of `time` is applied, or before the
    /// clock is moved to it.
    pub fn missing_deletions(&self, time: Micros) -> Option<Range<Micros>> {
        self.deletions.missing(
            self.pending_snapshot().and_then(|snapshot| snapshot.taken()).map_or(time, |taken| taken.min(time)),
        )
    }

    /// Gives back what [`Observer::deleted`] was told of the times from `from` to the end of what is missing.
    pub fn recall(&mut self, from: Micros, deletions: impl IntoIterator<Item = Deletion>) {
        self.deletions.recall(from, deletions);
    }

    /// Applies an event, whose duplicate key hashes to `key`. After an error it has changed no object.
    pub fn apply_event(&mut self, event: &Event, key: u128, observer: &mut dyn Observer) -> Result<(), Error> {
        let has_started = event.stage == Stage::ResponseStarted && is_connection(&event.object);
        if !has_started && !matches!(event.stage, Stage::ResponseComplete | Stage::Panic) {
            return Ok(());
        }
        self.saved.finish_loading(&mut self.env);
        let (resource, now) = (Resource::of(&event.object.api_group, &event.object.resource), self.env.server.now);
        let mut request = Request::new(event, key, now);
        self.apply_old_part_of_snapshot(request.position, observer);
        if let Some(Resource::Tracked(kind)) = resource {
            // Without the URI, an edit that leaves the version as it was is all that shows a dry run.
            let known = || self.objects.get(Place { kind, namespace: request.namespace(), name: request.name() });
            let is_unchanged = |version| known().is_some_and(|known| known.content.resource_version == Some(version));
            if !event.has_uri && request.edits() && request.position.version.is_some_and(is_unchanged) {
                request.cause.outcome = Outcome::DryRun;
            }
        }
        if resource == Some(Resource::Tracked(Kind::Pod)) && request.is_admitted() {
            self.env.server.note_pod_write(&request);
        }
        if let Some(furthest) = self.env.server.furthest.filter(|furthest| now < Some(*furthest)) {
            self.objects.put_off(Pass::OlderLog, CLUSTER_WIDE, furthest, &request.cause);
        }
        request.barred = environment::barred(&self.env.namespaces, &request);
        let has_new_version = self.env.server.learn_version(&request) && self.env.settings.version.is_none();
        let action = PendingAction::of(&request, &self.env, &self.objects);
        // Every teardown of a namespace makes the controllers retry in vain.
        let is_noise = request.barred.is_some() && !request.is_accepted() && request.is_by_system();
        let is_write =
            (event.verb != Verb::Other || connects(&event.object.subresource)) && event.code != 0 && !is_noise;
        let result = if is_write { self.write(&request, resource, observer) } else { Ok(Outdated::None) };
        let outdated = if has_new_version { Outdated::All } else { *result.as_ref().unwrap_or(&Outdated::None) };
        if let Some(action) = action {
            action.finish(&self.env, &self.objects, observer);
        }
        // What the event has set aside is taken back first, if the clock has passed it.
        self.catch_up(now.unwrap_or(Micros::MAX), observer);
        if outdated != Outdated::None {
            let cause = Cause { outcome: Outcome::Admitted, ..request.cause.clone() };
            let namespace = Some(request.namespace()).filter(|_| outdated != Outdated::All);
            let selected =
                if outdated == Outdated::Namespace { Selected::TemplatesAndPods } else { Selected::Templates };
            tracked::reevaluate(&mut self.context(observer), namespace, selected, &cause);
        }
        Ok(result.map(drop)?)
    }

    /// Judges every live object again, as of `time`, because the rules have changed. `rules` names the new ones.
    pub fn recheck(&mut self, time: Micros, rules: &str, observer: &mut dyn Observer) {
        self.saved.finish_loading(&mut self.env);
        let cause = Cause::internal(rules, &self.env.settings.name, time);
        let now = self.env.server.now.replace(Micros::MAX);
        tracked::reevaluate(&mut self.context(observer), None, Selected::Recheck, &cause);
        self.env.server.now = now;
    }

    /// Ends every object at `time`, because the cluster has been deleted, and forgets all else of it.
    pub fn retire(&mut self, time: Micros, observer: &mut dyn Observer) {
        self.settle(time, observer);
        let cause = Cause::internal("retire", &self.env.settings.name, time);
        tracked::end_cluster(&mut self.context(observer), &cause);
        self.deletions.expire(Micros::MAX);
        self.env.clear(time);
    }

    /// How far the log has come. The clock is behind that after older events were applied.
    pub fn latest_time(&self) -> Option<Micros> {
        self.env.server.now.max(self.env.server.furthest).max(self.objects.last_written())
    }

    /// For a cluster from a lake of format 1, the time up to which only `revisions` tells what was deleted.
    pub fn migrated(&self) -> Option<Micros> {
        self.env.server.migrated
    }

    /// How many objects are in state.
    pub fn objects(&self) -> usize {
        self.objects.len() + self.env.len()
    }

    /// Writes all of the state, or only what changed since the last save or load, which may be nothing.
    pub fn save(&mut self, whole: bool, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.saved.save((&mut self.env, &mut self.objects, &mut self.deletions), whole, out)
    }

    /// Takes back one line that [`Self::save`] wrote. Give it every line since the last whole save, in order.
    pub fn load_line(&mut self, line: &[u8]) -> Result<(), Error> {
        self.saved.load((&mut self.env, &mut self.objects, &mut self.deletions), line)
    }
}
