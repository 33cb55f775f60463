//! One cluster's state, and the way of an event through it.

use std::ops::Range;

use podtrail_audit::{Event, Micros, Stage, Verb};
use podtrail_kube::Misfit;

use crate::context::{Outdated, RequestContext};
use crate::deletions::{Deletion, Deletions};
use crate::environment::{self, Environment};
use crate::error::Error;
use crate::kind::{Kind, Resource, connects, is_custom};
use crate::object::Place;
use crate::observation::{Observer, Reason};
use crate::persist::Saved;
use crate::request::{Cause, Outcome, Position, Request};
use crate::schedule::MINUTE;
use crate::settings::Settings;
use crate::snapshot::{Item, Snapshot};
use crate::tracked::{Objects, Tracker};

/// How long after the latest time in it a snapshot may have been taken. Kubelets report every five minutes.
const SNAPSHOT_SLACK: Micros = 10 * MINUTE;
/// How many snapshots are remembered as applied.
const SNAPSHOTS_KEPT: usize = 16;

/// What is known of one cluster.
#[derive(Default)]
pub struct Cluster {
    env: Environment,
    objects: Objects,
    deletions: Deletions,
    saved: Saved,
}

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
        self.catch_up(now, observer);
        self.env.server.now = Some(now);
        if let Some(snapshot) = self.pending_snapshot() {
            // Times in objects are whole seconds, rounded down.
            let ripe =
                snapshot.taken().map_or(now, |taken| if before.is_none() { taken } else { taken + SNAPSHOT_SLACK });
            if ripe <= now {
                let time = if before.is_none_or(|before| ripe < before) { before.unwrap_or(now) } else { ripe };
                self.apply_snapshot(&snapshot, time, |_| true, observer);
            }
        }
        environment::fire_timers(&mut self.env, now, observer);
        if before.is_some_and(|before| before / MINUTE != now / MINUTE) {
            let minute = now / MINUTE * MINUTE;
            self.deletions.expire(minute);
            self.objects.bindings.expire(minute);
            self.objects.refused.expire(minute);
            self.env.supporting.editors.expire(minute);
        }
    }

    /// Moves the clock back, for a run of events that are older than those before them.
    pub fn rewind(&mut self, now: Micros) {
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
        let is_due = self.tracker().next_due().or(self.env.next_due()).is_some() || self.pending_snapshot().is_some();
        self.catch_up(Micros::MAX, observer);
        if let Some(snapshot) = self.pending_snapshot() {
            let time = self.env.server.now.max(snapshot.taken()).unwrap_or(fallback);
            self.apply_snapshot(&snapshot, time, |_| true, observer);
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
        if !matches!(event.stage, Stage::ResponseComplete | Stage::Panic) {
            return Ok(());
        }
        self.saved.finish_loading(&mut self.env);
        let (resource, now) = (Resource::of(&event.object.api_group, &event.object.resource), self.env.server.now);
        let mut request = Request::new(event, key, now);
        self.apply_old_part_of_snapshot(request.position, observer);
        let mut whole = None;
        if let Some(Resource::Tracked(kind)) = resource {
            if event.unread.is_some() && self.tracker().could_learn_from(&request, kind) {
                whole = event.read_whole().map_err(Error::Event)?;
            }
            if let Some(whole) = &whole {
                request = Request::new(whole, key, now);
            }
            // Without the URI, an edit that leaves the version as it was is all that shows a dry run.
            let known = || self.objects.get(Place { kind, namespace: request.namespace(), name: request.name() });
            let is_unchanged = |version| known().is_some_and(|known| known.content.resource_version == Some(version));
            if !event.has_uri() && request.edits() && request.position.version.is_some_and(is_unchanged) {
                request.cause.outcome = Outcome::DryRun;
            }
        }
        request.barred = environment::barred(&self.env.namespaces, &request);
        let outdated = if self.env.server.hear(&request) && self.env.settings.version.is_none() {
            Outdated::All
        } else {
            Outdated::None
        };
        // A status update that is left unread shows nothing to judge.
        let observed = request.event.unread.is_some() && request.is_accepted() && request.barred.is_none();
        let mut cx = RequestContext { request: &request, observer, deletions: &mut self.deletions, observed, outdated };
        // Every teardown of a namespace makes the controllers retry in vain.
        let is_noise = request.barred.is_some() && !request.is_accepted() && request.is_by_system();
        let is_write =
            (event.verb != Verb::Other || connects(&event.object.subresource)) && event.code != 0 && !is_noise;
        let result = if is_write { write(&mut self.env, &mut self.objects, &mut cx, resource) } else { Ok(()) };
        let outdated = cx.outdated;
        // What the event has set aside is taken back first, if the clock has passed it.
        self.catch_up(now.unwrap_or(Micros::MAX), observer);
        if outdated != Outdated::None {
            let cause = Cause { outcome: Outcome::Admitted, ..request.cause.clone() };
            let namespace = Some(request.namespace()).filter(|_| outdated == Outdated::Namespace);
            self.tracker().reevaluate(namespace, None, &cause, observer);
        }
        Ok(result?)
    }

    /// Judges every live object again, as of `time`, because the rules have changed. `rules` names the new ones.
    pub fn recheck(&mut self, time: Micros, rules: &str, observer: &mut dyn Observer) {
        self.saved.finish_loading(&mut self.env);
        let cause = Cause::internal(rules, &self.env.settings.name, time);
        let now = self.env.server.now.replace(Micros::MAX);
        self.tracker().reevaluate(None, Some(Reason::RulesChanged), &cause, observer);
        self.env.server.now = now;
    }

    /// Ends every object at `time`, because the cluster has been deleted, and forgets all else of it.
    pub fn retire(&mut self, time: Micros, observer: &mut dyn Observer) {
        self.settle(time, observer);
        let cause = Cause::internal("retire", &self.env.settings.name, time);
        let mut deletions = self.tracker().retire(&cause, observer);
        deletions.push(Deletion::of("", "", "", Position { time, version: None }, &cause));
        for deletion in deletions {
            observer.deleted(&deletion);
            self.deletions.record(deletion);
        }
        self.deletions.expire(Micros::MAX);
        self.env.clear(time);
    }

    /// The clock, or the last write to a live object if that is later, as it is after older events were applied.
    pub fn latest_time(&self) -> Option<Micros> {
        self.env.server.now.max(self.objects.last_written())
    }

    /// For a cluster from a lake of format 1, the time up to which only `revisions` tells what was deleted.
    pub fn migrated(&self) -> Option<Micros> {
        self.env.server.migrated
    }

    /// How many objects are in state.
    pub fn objects(&self) -> usize {
        self.objects.len() + self.env.len()
    }

    /// Whether the cluster has a snapshot that cannot be applied: one that is older than a lake of format 1, which did
    /// not record what has been deleted since.
    pub fn has_unusable_snapshot(&self) -> bool {
        let (server, snapshot) = (&self.env.server, self.env.settings.snapshot.as_ref());
        let is_older = |snapshot: &Snapshot| {
            server.migrated.is_some_and(|time| snapshot.taken().is_none_or(|taken| taken + SNAPSHOT_SLACK < time))
        };
        snapshot.is_some_and(|snapshot| is_older(snapshot))
    }

    /// Writes all of the state, or only what changed since the last save or load, which may be nothing.
    pub fn save(&mut self, whole: bool, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.saved.save((&mut self.env, &mut self.objects, &mut self.deletions), whole, out)
    }

    /// Takes back one line that [`Self::save`] wrote. Give it every line since the last whole save, in order.
    pub fn load_line(&mut self, line: &[u8]) -> Result<(), Error> {
        self.saved.load((&mut self.env, &mut self.objects, &mut self.deletions), line)
    }

    fn tracker(&mut self) -> Tracker<'_> {
        Tracker { env: &self.env, objects: &mut self.objects }
    }

    /// Takes back what was set aside for old events, up to `now` and in the order of time.
    fn catch_up(&mut self, now: Micros, observer: &mut dyn Observer) {
        let clock = self.env.server.now;
        while let Some(time) =
            [self.tracker().next_due(), self.env.next_due()].into_iter().flatten().min().filter(|time| *time <= now)
        {
            self.env.server.now = clock.max(Some(time));
            Tracker { env: &self.env, objects: &mut self.objects }.catch_up(time, observer, &mut self.deletions);
            let outdated = self.env.catch_up(time);
            // A straggler's stand-in lasts for no time, so nothing was judged against it.
            if clock < Some(time) {
                let cause = Cause::internal("catch-up", &self.env.settings.name, time);
                let namespaces = outdated.map_or(vec![None], |names| names.into_iter().map(Some).collect());
                namespaces
                    .iter()
                    .for_each(|namespace| self.tracker().reevaluate(namespace.as_deref(), None, &cause, observer));
            }
        }
        self.env.server.now = clock;
    }

    fn pending_snapshot(&self) -> Option<std::sync::Arc<Snapshot>> {
        let is_pending = |snapshot: &&std::sync::Arc<Snapshot>| !self.env.server.snapshots.contains(&snapshot.digest);
        self.env.settings.snapshot.as_ref().filter(is_pending).filter(|_| !self.has_unusable_snapshot()).cloned()
    }

    /// Of a snapshot that is newer than the log, applies the objects that have not changed since the log's first
    /// version. The others change within the log or after it, and are not shown before their time.
    fn apply_old_part_of_snapshot(&mut self, position: Position, observer: &mut dyn Observer) {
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

    fn apply_snapshot(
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
        for item in snapshot.items.iter().filter(|item| wanted(item)) {
            let response = Some(item.json.as_str().into());
            let event = Event {
                verb: Verb::Update,
                time,
                code: 200,
                object: item.object.clone(),
                response,
                ..Event::default()
            };
            let mut request = Request::new(&event, cause.key, None);
            (request.cause, request.from_snapshot) = (cause.clone(), true);
            // It is older than any write that the log has from after it was taken.
            request.position = Position {
                time: snapshot.taken().map_or(time, |taken| time.min(taken + SNAPSHOT_SLACK)),
                version: item.version,
            };
            let deletions = &mut self.deletions;
            let mut cx =
                RequestContext { request: &request, observer, deletions, observed: true, outdated: Outdated::None };
            let written = write(&mut self.env, &mut self.objects, &mut cx, Some(item.resource));
            written.expect("a snapshot's objects are checked when it is read");
        }
        // A LimitRange that was there and has changed since is not known as it was.
        incomplete.into_iter().for_each(|namespace| self.env.namespaces.set_seen_whole(namespace, None));
        self.catch_up(time, observer);
        self.env.survey_nodes();
        if had_objects {
            self.tracker().reevaluate(None, None, &cause, observer);
        }
        let server = &mut self.env.server;
        server.now = clock;
        server.snapshots.extend(is_whole.then_some(snapshot.digest));
        server.snapshots.drain(..server.snapshots.len().saturating_sub(SNAPSHOTS_KEPT));
    }
}

fn write(
    env: &mut Environment,
    objects: &mut Objects,
    cx: &mut RequestContext<'_>,
    resource: Option<Resource>,
) -> Result<(), Misfit> {
    match resource {
        _ if connects(&cx.request.event.object.subresource) => {}
        Some(Resource::Tracked(kind)) => Tracker { env, objects }.write(cx, kind)?,
        Some(Resource::Binding) => Tracker { env, objects }.write(cx, Kind::Pod)?,
        Some(Resource::Namespace) => {
            environment::write_namespace(env, cx, &mut |env, cx, name| Tracker { env, objects }.remove_all(cx, name))?;
        }
        Some(Resource::Node) => environment::write_node(env, cx)?,
        Some(resource) => environment::write_supporting(env, cx, resource)?,
        None if is_custom(&cx.request.event.object.api_group) => environment::note_editor(env, cx.request),
        None => {}
    }
    if let Some(request) = cx.take_request() {
        let seen = env.observation(&request.cause, Some(request), cx.object());
        cx.observer.observe(&seen, &[]);
    }
    Ok(())
}
