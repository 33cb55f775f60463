//! The life of a namespace: active, terminating, gone.

use podtrail_audit::{MINUTE, Micros, Verb};
use podtrail_kube::FieldError;

use super::context::{Outdated, RequestContext};
use super::parts::{Environment, Namespaces, Phase};
use super::store::Written;
use super::write_supporting::{describe_change, end_with_namespace, observe};
use crate::deletions::{Deletion, Sighting};
use crate::kind::{connects, is_built_in};
use crate::observation::{Change, Fact, Object, Observer, record_deletion};
use crate::request::{Barred, Cause, Request};
use crate::resources::Namespace;
use crate::table::CLUSTER_WIDE;

const STUCK_AFTER: Micros = 10 * MINUTE;
/// How many of a namespace's earlier metadata are kept, for the pods that were admitted under them.
const EARLIER_KEPT: usize = 8;

/// Whether a request went to a namespace that was terminating or missing.
pub(crate) fn barred(namespaces: &Namespaces, request: &Request<'_>) -> Option<Barred> {
    let (event, object) = (request.event, &request.event.object);
    let namespace = &*object.namespace;
    // The lifecycle plug-in does not see connections, and lets access reviews pass.
    let exempt =
        connects(&object.subresource) || matches!(&*object.resource, "namespaces" | "localsubjectaccessreviews");
    if namespace.is_empty()
        || event.verb == Verb::Other
        || exempt
        || !(request.creates() || matches!(event.code, 403 | 404))
    {
        return None;
    }
    let phase = namespaces.phase(namespace);
    // Some providers put the bare name of a status code where the message should be.
    let message = Some(&*request.message).filter(|message| message.contains(' '));
    match (event.code, phase) {
        (404, _) => {
            let exists = namespaces.get(namespace).is_some();
            let implied =
                request.creates() && object.subresource.is_empty() && is_built_in(&object.api_group) && !exists;
            let told = |message: &str| message == format!("namespaces \"{namespace}\" not found");
            message.map_or(implied, told).then_some(Barred::Missing { certain: true })
        }
        (403, _) => {
            let after = since(phase).map(|since| event.received - since).filter(|after| *after >= 0);
            let forbidden = request.annotations().any(|(key, value)| key.ends_with("/decision") && value == "forbid");
            let refusal =
                format!("unable to create new content in namespace {namespace} because it is being terminated");
            let told = |message: &str| message.trim_end_matches('.').ends_with(&refusal);
            let implied = request.creates() && after.is_some();
            (!forbidden && message.map_or(implied, told)).then_some(Barred::Terminating { after, certain: true })
        }
        _ if !request.is_accepted() => None,
        (_, Some(Phase::Terminating { since, certain, .. })) if event.received >= *since => {
            Some(Barred::Terminating { after: Some(event.received - since), certain: *certain })
        }
        // Controllers fill a new namespace so fast that they can be logged before its creation.
        (_, Some(Phase::Gone { time, certain })) if event.received >= *time && !request.is_by_system() => {
            Some(Barred::Missing { certain: *certain })
        }
        _ => None,
    }
}

/// `remove_all` ends the pods and workloads of a namespace that has gone.
pub(crate) fn write_namespace(
    env: &mut Environment,
    cx: &mut RequestContext<'_>,
    remove_all: &mut dyn FnMut(&Environment, &mut RequestContext<'_>, &str),
) -> Result<(), FieldError> {
    let (request, event) = (cx.request, cx.request.event);
    set_aside_if_newer(&mut env.namespaces, request);
    let known = env.namespaces.get(request.name());
    let Some(mut written) = Written::of(request, known, env.patcher(None))? else { return Ok(()) };
    let finalizes = event.object.subresource == "finalize";
    if event.response.is_none() && !finalizes {
        // Only `finalize` can change these, and a create gets the default.
        let finalizers = &mut written.stored.value.spec.finalizers;
        match known.filter(|known| known.whole && !request.creates()) {
            Some(known) => finalizers.clone_from(&known.value.spec.finalizers),
            None if finalizers.iter().all(|name| name != "kubernetes") => finalizers.push("kubernetes".to_owned()),
            None => {}
        }
    }
    let (name, uid, position) = (&*written.name, &*written.stored.uid, request.position);
    let seen = Sighting { namespace: name, uid, ..request.sighting("Namespace", name) };
    let ending = known.is_none().then(|| cx.deletions.ending(&seen).map(Deletion::time)).flatten();
    let is_superseded = ending.is_some() || env.namespaces.store.later.get(CLUSTER_WIDE, name).is_some();
    if request.from_snapshot && is_superseded {
        return Ok(());
    }
    let is_gone = matches!(env.namespaces.phase(name), Some(Phase::Gone { .. }));
    written.stored.reported = observe(env, cx, &written, known, |seen| {
        let before =
            known.filter(|known| known.whole && !request.creates()).map(|known| (&known.metadata, &known.value));
        let after = written.is_seen().then_some((&written.stored.metadata, &written.stored.value));
        seen.fact = Fact::Namespace { before, after };
        describe_change(&written, known, false, seen);
        seen.namespace_change.take_if(|change| *change == Change::Observed && (is_superseded || is_gone));
    });
    if !request.is_admitted() || written.name.is_empty() {
        return Ok(());
    }
    let (name, namespaces) = (written.name.clone(), &mut env.namespaces);
    if let Some(time) = ending {
        namespaces.store.later.insert_if_absent(CLUSTER_WIDE, &name, time, None);
        namespaces.later.insert_if_absent(CLUSTER_WIDE, &name, time, (namespaces.phase(&name).cloned(), None));
    }
    if request.creates() || request.from_snapshot {
        if since(env.namespaces.phases.remove(CLUSTER_WIDE, &name).as_ref()).is_some() && request.creates() {
            empty(env, cx, &name, remove_all);
        }
        let since = env.namespaces.seen_whole.get(CLUSTER_WIDE, &name).filter(|_| request.from_snapshot);
        env.namespaces.set_seen_whole(&name, since.copied().or(Some(position.time)));
        if request.creates() {
            env.namespaces.see_contents(&name, position.time);
        }
        if name == "kube-system" && request.is_by_system() {
            env.server.all_nodes_known = true;
            cx.outdated = cx.outdated.max(if env.update_fleet() { Outdated::All } else { Outdated::None });
        }
    }
    match step(&mut env.namespaces, request, &written) {
        Step::Lives => store(&mut env.namespaces, cx, written),
        Step::Ends => {
            if !is_superseded {
                report_end(env, cx, &written);
            }
            empty(env, cx, &name, remove_all);
            env.namespaces.set_phase(&name, Some(Phase::Gone { time: position.time, certain: written.stored.whole }));
        }
        Step::HadEnded => {}
    }
    Ok(())
}

/// Sets aside what is known of a namespace from after the request, until that time.
fn set_aside_if_newer(namespaces: &mut Namespaces, request: &Request<'_>) {
    let (name, time) = (request.name(), request.position.time);
    namespaces.store.set_aside_if_newer(CLUSTER_WIDE, name, request);
    let (phase, seen_whole) = (namespaces.phase(name), namespaces.seen_whole.get(CLUSTER_WIDE, name).copied());
    let changed =
        phase.map(|(Phase::Terminating { since: time, .. } | Phase::Gone { time, .. })| *time).max(seen_whole);
    if let Some(changed) = changed.filter(|changed| time < *changed) {
        namespaces.later.insert_if_absent(CLUSTER_WIDE, name, changed, (phase.cloned(), seen_whole));
        namespaces.set_phase(name, None);
        namespaces.set_seen_whole(name, seen_whole.filter(|since| *since <= time));
    }
}

enum Step {
    Lives,
    Ends,
    HadEnded,
}

/// Moves a namespace to the phase that an admitted write shows.
fn step(namespaces: &mut Namespaces, request: &Request<'_>, written: &Written<Namespace>) -> Step {
    let (event, name, time) = (request.event, &*written.name, request.position.time);
    let (finalizes, by_controller) = (event.object.subresource == "finalize", request.may_be_by_namespace_controller());
    if request.from_snapshot && event.verb == Verb::Delete {
        return Step::Ends;
    }
    let deleted = if event.verb == Verb::Delete { Some(time) } else { written.deleted };
    let mut phase = match (namespaces.phase(name), deleted) {
        // Old servers' controller deletes a namespace once more after finalizing it.
        (Some(Phase::Gone { .. }), _) if deleted.is_some() || by_controller => return Step::HadEnded,
        (Some(Phase::Gone { .. }), _) => None,
        (None, Some(since)) => {
            let since = written.deleted.filter(|told| since - told > MINUTE).unwrap_or(since).min(time);
            let (due, cause) = (Some((since + STUCK_AFTER).max(time)), request.cause.to_owned().into());
            Some(Phase::Terminating { since, due, cause, certain: !event.metadata_only, confirmed: false })
        }
        (phase, _) => phase.cloned(),
    };
    if let Some(Phase::Terminating { confirmed, .. }) = &mut phase {
        *confirmed |= by_controller;
    }
    let terminating = phase.is_some() || (finalizes && by_controller);
    namespaces.set_phase(name, phase);
    let stored = &written.stored;
    let released = stored.metadata.finalizers.is_empty()
        && if stored.whole { stored.value.spec.finalizers.is_empty() } else { finalizes };
    if terminating && released { Step::Ends } else { Step::Lives }
}

fn store(namespaces: &mut Namespaces, cx: &mut RequestContext<'_>, written: Written<Namespace>) {
    let Written { name, stored, .. } = written;
    let mut earlier = namespaces.earlier.get(CLUSTER_WIDE, &name).cloned().unwrap_or_default();
    let next = earlier.partition_point(|(until, _)| *until <= stored.written);
    let present = namespaces.get(&name).or_else(|| namespaces.store.later.get(CLUSTER_WIDE, &name)?.as_ref());
    let present = present.filter(|known| known.whole).map(|known| known.metadata.clone());
    let before = earlier.get(next).map_or(present, |(_, then)| then.clone());
    let is_same = before.as_ref().is_some_and(|before| {
        (&before.labels, &before.annotations) == (&stored.metadata.labels, &stored.metadata.annotations)
    });
    if !is_same && stored.whole {
        // An older log tells what held until the next change that is known.
        if let Some((_, then)) = earlier.get_mut(next) {
            *then = Some(stored.metadata.clone());
        }
        if !cx.request.creates() {
            earlier.insert(next, (stored.written, before));
            earlier.drain(..earlier.len().saturating_sub(EARLIER_KEPT));
            cx.outdated = cx.outdated.max(Outdated::Namespace);
        }
        if !earlier.is_empty() {
            namespaces.earlier.insert(CLUSTER_WIDE, &name, earlier);
        }
    }
    namespaces.store.objects.insert(CLUSTER_WIDE, &name, stored);
}

/// The end of a namespace is put down to whoever deleted it, and not to the controller that emptied it.
fn report_end(env: &Environment, cx: &mut RequestContext<'_>, written: &Written<Namespace>) {
    let cause = match env.namespaces.phase(&written.name) {
        Some(Phase::Terminating { cause, .. }) => &Cause { time: cx.request.cause.time, ..Cause::clone(cause) },
        _ => &cx.request.cause,
    };
    let (name, uid) = (&*written.name, &*written.stored.uid);
    let mut seen = env.observation(cause, None, Object { namespace: name, name, uid, ..cx.request.object() });
    (seen.evidence, seen.namespace_change) = (written.evidence, Some(Change::Deleted));
    cx.observer.observe_once(&seen);
}

fn empty(
    env: &mut Environment,
    cx: &mut RequestContext<'_>,
    name: &str,
    remove_all: &mut dyn FnMut(&Environment, &mut RequestContext<'_>, &str),
) {
    let (request, time) = (cx.request, cx.request.position.time);
    remove_all(env, cx, name);
    end_with_namespace(env, cx);
    env.supporting.stores().into_iter().for_each(|store| store.clear(name, time));
    env.namespaces.set_seen_whole(name, None);
    env.namespaces.earlier.remove(CLUSTER_WIDE, name);
    if env.namespaces.contents_seen.get(CLUSTER_WIDE, name) <= Some(&time) {
        env.namespaces.contents_seen.remove(CLUSTER_WIDE, name);
    }
    env.namespaces.store.objects.remove(CLUSTER_WIDE, name);
    if !request.creates() {
        record_deletion(cx.deletions, cx.observer, Deletion::of("", name, "", request.position, &request.cause));
    }
}

/// Tells of the namespaces that have been terminating for too long, and forgets those that are long gone.
pub(crate) fn fire_timers(env: &mut Environment, now: Micros, observer: &mut dyn Observer) {
    while let Some(due) = env.namespaces.phases.pop(now) {
        let Phase::Terminating { since, cause, certain, confirmed, .. } = due.value else { continue };
        let (name, stored) = (&*due.name, env.namespaces.get(&due.name));
        let blocking = stored.and_then(|stored| stored.value.blocking());
        let object = Object {
            resource: "namespaces",
            kind: "Namespace",
            namespace: name,
            name,
            uid: stored.map_or("", |stored| &stored.uid),
            labels: stored.map(|stored| &stored.metadata.labels),
            annotations: stored.map(|stored| &stored.metadata.annotations),
            workload_kind: "Namespace",
            workload_name: name,
            origin_user: &cause.user,
            ..Object::default()
        };
        let timer = Cause { time: due.time, ..Cause::clone(&cause) };
        let mut seen = env.observation(&timer, None, object);
        seen.fact = Fact::Stuck { blocking: blocking.as_deref(), certain: certain || confirmed };
        observer.observe_once(&seen);
        // If the controller has ignored it for this long, the delete was a dry run after all.
        if certain || confirmed {
            env.namespaces.set_phase(name, Some(Phase::Terminating { since, due: None, cause, certain, confirmed }));
        }
    }
}

fn since(phase: Option<&Phase>) -> Option<Micros> {
    match phase? {
        Phase::Terminating { since, .. } => Some(*since),
        Phase::Gone { .. } => None,
    }
}
