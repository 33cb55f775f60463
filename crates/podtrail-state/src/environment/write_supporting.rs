//! Writes to the objects that bear on pods without having a pod spec: LimitRanges, quotas, storage and the like.

use compact_str::CompactString;
use podtrail_audit::Verb;
use podtrail_kube::FieldError;

use super::context::{Outdated, RequestContext};
use super::parts::Environment;
use super::store::{Store, Written};
use crate::deletions::{Deletion, Sighting};
use crate::kind::{Resource, kind_of};
use crate::manifest::Manifest;
use crate::metadata::differ;
use crate::object::Stored;
use crate::observation::{Change, Evidence, Fact, Object, Observation, record_deletion};
use crate::reported::Reported;
use crate::request::Request;
use crate::resources::{Service, Supporting, WithSpec};
use crate::table::CLUSTER_WIDE;

/// Where a kind is in the environment.
pub(super) struct Access<T> {
    pub(super) store: fn(&Environment) -> &Store<T>,
    pub(super) store_mut: fn(&mut Environment) -> &mut Store<T>,
}

macro_rules! access {
    ($($path:ident).+) => {
        &Access { store: |it| &it.$($path).+, store_mut: |it| &mut it.$($path).+ }
    };
}
pub(super) use access;

/// Adds to the observation of a whole object what there is to judge of it, given what was known before.
pub(super) type Describe<T> = for<'a> fn(&'a Environment, &'a Written<T>, Option<&'a Stored<T>>, &mut Observation<'a>);

pub(crate) fn write_supporting(
    env: &mut Environment,
    cx: &mut RequestContext<'_>,
    resource: Resource,
) -> Result<(), FieldError> {
    if !cx.request.event.object.subresource.is_empty() {
        return Ok(());
    }
    let storage: Describe<WithSpec<_>> = |_, written, _, seen| seen.fact = Fact::Storage(&written.stored.value.spec);
    match resource {
        Resource::LimitRange => {
            note_policy_deleted(env, cx, &env.supporting.limit_ranges)?;
            if cx.request.is_admitted() {
                cx.outdated = cx.outdated.max(Outdated::Templates);
            }
            let ranges = &env.supporting.limit_ranges;
            end(env, cx, "limitranges", ranges, &deleted_by(cx.request, ranges)?);
            write(env, cx, access!(supporting.limit_ranges), |env, written, known, seen| {
                let (range, namespace) = (&written.stored.value.spec, seen.object.namespace);
                let others = env.supporting.limit_ranges.known(namespace).filter(|(name, _)| *name != written.name);
                seen.fact =
                    Fact::LimitRange { range, others: others.map(|(name, other)| (name, &other.spec)).collect() };
                describe_change(written, known, known.is_some_and(|known| known.value.spec != *range), seen);
            })
        }
        Resource::Quota => {
            let quotas = &env.supporting.quotas;
            note_policy_deleted(env, cx, quotas)?;
            end(env, cx, "resourcequotas", quotas, &deleted_by(cx.request, quotas)?);
            write(env, cx, access!(supporting.quotas), |_, written, known, seen| {
                let quota = &written.stored.value.spec;
                seen.fact = Fact::Quota(quota);
                describe_change(written, known, known.is_some_and(|known| known.value.spec != *quota), seen);
            })
        }
        Resource::Claim => write(env, cx, access!(supporting.claims), storage),
        Resource::Volume => write(env, cx, access!(supporting.volumes), storage),
        Resource::Account => write(env, cx, access!(supporting.accounts), |_, _, _, _| ()),
        Resource::PriorityClass => write(env, cx, access!(supporting.priority_classes), |_, _, _, _| ()),
        Resource::RuntimeClass => write(env, cx, access!(supporting.runtime_classes), |_, _, _, _| ()),
        Resource::MutatingPolicy => write(env, cx, access!(supporting.mutating_policies), |_, _, _, _| ()),
        Resource::MutatingPolicyBinding => write(env, cx, access!(supporting.mutating_bindings), |_, _, _, _| ()),
        Resource::Service => check_service(env, cx),
        Resource::Namespace | Resource::Node | Resource::Binding | Resource::Tracked(_) => Ok(()),
    }
}

/// Judges a write and stores the result.
pub(super) fn write<T: Supporting>(
    env: &mut Environment,
    cx: &mut RequestContext<'_>,
    access: &Access<T>,
    describe: Describe<T>,
) -> Result<(), FieldError> {
    let (request, scope, kind) = (cx.request, cx.request.namespace(), cx.request.object().kind);
    if matches!(request.event.verb, Verb::Delete | Verb::DeleteCollection) {
        return delete(cx, (access.store_mut)(env));
    }
    (access.store_mut)(env).set_aside_if_newer(scope, request.name(), request);
    let known = (access.store)(env).get(scope, request.name());
    let Some(mut written) = Written::of(request, known, env.patcher(None))? else { return Ok(()) };
    let Written { name, stored, .. } = &written;
    let labels = written.is_seen().then_some(&stored.metadata.labels);
    let seen = Sighting { uid: &stored.uid, labels, ..request.sighting(kind, name) };
    let ending = known.is_none().then(|| cx.deletions.ending(&seen).map(Deletion::time)).flatten();
    if request.from_snapshot && (ending.is_some() || (access.store)(env).later.get(scope, name).is_some()) {
        return Ok(());
    }
    let is_known = known.is_some() || written.stored.whole;
    written.stored.reported = observe(env, cx, &written, known, |seen| {
        if written.stored.whole {
            describe(env, &written, known, seen);
        }
    });
    if request.is_admitted() && !written.name.is_empty() {
        let Written { name, stored, deleted, .. } = written;
        let is_kept =
            deleted.is_none() && stored.value.is_worth_keeping(is_known, stored.reported != Reported::default());
        let store = (access.store_mut)(env);
        store.objects.set(scope, &name, is_kept.then_some(stored));
        if let Some(time) = ending {
            store.later.insert_if_absent(scope, &name, time, None);
        }
    }
    Ok(())
}

fn delete<T>(cx: &mut RequestContext<'_>, store: &mut Store<T>) -> Result<(), FieldError> {
    let (request, scope, kind) = (cx.request, cx.request.namespace(), cx.request.object().kind);
    let names = deleted_by(request, store)?;
    let uid = names.first().and_then(|name| store.get(scope, name)).map(|stored| stored.uid.clone());
    names.iter().for_each(|name| store.objects.set(scope, name, None));
    let of = |name: &str, uid, selection| Deletion { uid, selection, cause: None, ..request.deletion(kind, name) };
    let deletions = match (request.event.verb, request.listed()?, request.selection()) {
        _ if !request.is_admitted() => Vec::new(),
        (Verb::Delete, ..) if !request.name().is_empty() => {
            vec![of(request.name(), uid.or_else(|| request.uid()).unwrap_or_default(), None)]
        }
        // The end of the namespace will stand for it.
        _ if request.is_by_namespace_controller() => Vec::new(),
        (_, Some(items), _) => items.into_iter().map(|item| of(&item.name, item.uid.clone(), None)).collect(),
        (Verb::DeleteCollection, _, selection @ Some(_)) => vec![of("", CompactString::default(), selection)],
        _ => Vec::new(),
    };
    deletions.into_iter().for_each(|deletion| record_deletion(cx.deletions, cx.observer, deletion));
    Ok(())
}

/// The objects in state that a request is known to delete.
fn deleted_by<T>(request: &Request<'_>, store: &Store<T>) -> Result<Vec<CompactString>, FieldError> {
    let (scope, time) = (request.namespace(), request.position.time);
    let is_there = |name: &CompactString| {
        store.get(scope, name).is_some_and(|stored| request.is_about(&stored.uid).unwrap_or(stored.written <= time))
    };
    Ok(match (request.event.verb, request.listed()?, request.selection()) {
        _ if !request.is_admitted() => Vec::new(),
        (Verb::Delete, ..) => Vec::from_iter(Some(request.name().into()).filter(is_there)),
        (_, Some(items), _) => items.into_iter().map(|item| item.name).filter(is_there).collect(),
        (Verb::DeleteCollection, _, Some(selection)) => {
            let is_hit = |(name, stored): &(&str, &Stored<T>)| {
                stored.written <= time && selection.selects(Some(&stored.metadata.labels), &[("metadata.name", name)])
            };
            store.objects.within(scope).filter(is_hit).map(|(name, _)| name.into()).collect()
        }
        _ => Vec::new(),
    })
}

/// Tells of the last step in the lives of some LimitRanges or quotas in the request's namespace.
fn end<T>(env: &Environment, cx: &mut RequestContext<'_>, resource: &str, store: &Store<T>, names: &[CompactString]) {
    let (request, namespace, kind) = (cx.request, cx.request.namespace(), kind_of("", resource).unwrap_or_default());
    for (name, stored) in names.iter().filter_map(|name| Some((name, store.get(namespace, name)?))) {
        let object = Object { resource, kind, namespace, name, uid: &stored.uid, ..Object::default() };
        let mut seen = env.observation(&request.cause, None, object);
        seen.namespace_change = Some(Change::Deleted);
        cx.observer.observe_once(&seen);
    }
}

/// Tells of the end of the LimitRanges and quotas that the request's namespace had when it went.
pub(super) fn end_with_namespace(env: &Environment, cx: &mut RequestContext<'_>) {
    fn older<T>(store: &Store<T>, request: &Request<'_>) -> Vec<CompactString> {
        let all = store.objects.within(request.namespace());
        all.filter(|(_, stored)| stored.written <= request.position.time).map(|(name, _)| name.into()).collect()
    }
    let (ranges, quotas) = (&env.supporting.limit_ranges, &env.supporting.quotas);
    end(env, cx, "limitranges", ranges, &older(ranges, cx.request));
    end(env, cx, "resourcequotas", quotas, &older(quotas, cx.request));
}

/// Tells of the deletion of a LimitRange or quota, unless its namespace is going too or nothing was there.
fn note_policy_deleted<T>(env: &Environment, cx: &mut RequestContext<'_>, store: &Store<T>) -> Result<(), FieldError> {
    let (request, namespace) = (cx.request, cx.request.namespace());
    let has_unknown = || env.namespaces.seen_whole.get(CLUSTER_WIDE, namespace).is_none();
    let has_known = || store.objects.unordered(namespace).next().is_some();
    // Whether it is certain, if it may have removed any.
    let removes = match (request.event.verb, request.listed()?) {
        (Verb::Delete, _) => Some(true),
        (Verb::DeleteCollection, Some(items)) => (!items.is_empty()).then_some(true),
        (Verb::DeleteCollection, None) if !deleted_by(request, store)?.is_empty() => Some(true),
        (Verb::DeleteCollection, None) => {
            (has_unknown() || (request.selection().is_none() && has_known())).then_some(false)
        }
        _ => None,
    };
    let teardown = request.is_by_namespace_controller() || env.namespaces.phase(namespace).is_some();
    if let Some(certain) = removes.filter(|_| request.is_admitted() && !teardown) {
        let mut seen = env.observation(&request.cause, cx.request.take(), cx.request.object());
        seen.fact = Fact::PolicyDeleted { certain: certain && !request.may_be_by_namespace_controller() };
        cx.observer.observe_once(&seen);
    }
    Ok(())
}

fn check_service(env: &Environment, cx: &mut RequestContext<'_>) -> Result<(), FieldError> {
    if matches!(cx.request.event.verb, Verb::Create | Verb::Update | Verb::Patch)
        && let Some(mut written) = Written::<WithSpec<Service>>::of(cx.request, None, env.patcher(None))?
    {
        // Its finalizers are judged only on objects that are kept, where each is reported once.
        written.stored.metadata.finalizers.clear();
        observe(env, cx, &written, None, |seen| seen.fact = Fact::Service(&written.stored.value.spec));
    }
    Ok(())
}

/// Returns what has now been reported of the object. A refusal is news each time.
pub(super) fn observe<'a, 'r: 'a, T: Supporting>(
    env: &'a Environment,
    cx: &mut RequestContext<'r>,
    written: &'a Written<T>,
    known: Option<&Stored<T>>,
    describe: impl FnOnce(&mut Observation<'a>),
) -> Reported {
    let (request, stored, named) = (cx.request, &written.stored, cx.request.object());
    let metadata = written.is_seen().then_some(&stored.metadata);
    let object = Object {
        namespace: if named.kind == "Namespace" { &written.name } else { named.namespace },
        name: &written.name,
        workload_name: &written.name,
        uid: &stored.uid,
        labels: metadata.map(|metadata| &metadata.labels),
        annotations: metadata.map(|metadata| &metadata.annotations),
        ..named
    };
    let mut seen = env.observation(&request.cause, cx.request.take(), object);
    (seen.evidence, seen.metadata, seen.is_whole) = (written.evidence, metadata, written.is_seen());
    describe(&mut seen);
    seen.namespace_change.take_if(|_| !request.is_admitted());
    let before = known.filter(|_| request.is_admitted() && !request.creates()).map(|known| &known.reported);
    let mut reported = before.cloned().unwrap_or_default();
    cx.observer.observe(&seen, &mut reported);
    if written.is_seen() { reported } else { before.cloned().unwrap_or_default() }
}

/// Gives the observation of a Namespace, LimitRange or quota the whole object, and the step in its life if this is one.
pub(super) fn describe_change<'a, T: Supporting + crate::manifest::HasSpec>(
    written: &'a Written<T>,
    known: Option<&'a Stored<T>>,
    spec_differs: bool,
    seen: &mut Observation<'a>,
) {
    let Object { kind, namespace, name, .. } = seen.object;
    let (stored, event) = (&written.stored, seen.cause.event);
    let creates = event.is_some_and(|event| event.verb == Verb::Create || event.code == 201);
    let known = known.filter(|known| known.whole && !creates);
    let differs = |known: &Stored<T>| {
        spec_differs
            || differ(&known.metadata.labels, &stored.metadata.labels)
            || differ(&known.metadata.annotations, &stored.metadata.annotations)
    };
    let manifest = |stored| Manifest::of_stored(kind, namespace, name, stored);
    seen.written = (stored.whole && written.evidence != Evidence::Metadata).then(|| manifest(stored));
    seen.previous = known.filter(|_| seen.request.is_some_and(Request::edits)).map(manifest);
    seen.namespace_change = match known {
        _ if creates => Some(Change::Created),
        Some(known) => differs(known).then_some(Change::Updated),
        None if seen.request.is_some_and(|request| request.edits() && !request.is_by_system()) => Some(Change::Updated),
        None => seen.written.map(|_| Change::Observed),
    };
}
