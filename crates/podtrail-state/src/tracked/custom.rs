//! Custom resources, as links in owner chains and as the source of what their operators make.
//!
//! State cannot tell which field of a custom resource leads to which field of a pod. It names an author only if one
//! user alone has edited the resource since its operator last made such an object.

use std::collections::BTreeMap;

use compact_str::{CompactString, format_compact};
use podtrail_audit::{Body, DAY, Micros, Verb};
use podtrail_kube::{FieldError, Labels};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::body::object_meta;
use crate::environment::Environment;
use crate::kind::Kind;
use crate::metadata::{Header, ObjectMeta, Owner};
use crate::object::Template;
use crate::patching::Patch;
use crate::request::Request;
use crate::schedule::Schedule;
use crate::table::CLUSTER_WIDE;

/// The most owners that are followed, since they can form a circle.
const LONGEST_CHAIN: usize = 8;
/// The most editors and roles that are kept for one resource, and the most specs for one role.
const MOST_KEPT: usize = 16;
/// How long a resource is kept that is in no known chain, or of which the log has no write and so may lack the delete.
/// A monthly job has run by then.
const KEPT_FOR: Micros = 35 * DAY;
/// Stands for whoever made the edits that the log lacks.
const UNKNOWN: &str = "";

/// By namespace and by the [`key`] of each.
#[derive(Default)]
pub(crate) struct CustomResources(pub(crate) Schedule<CustomResource>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CustomResource {
    /// The time of the last write that the log has.
    written: Option<Micros>,
    generation: Option<i64>,
    controller: Option<Owner>,
    /// How the objects that it owns name it, once the log has shown one.
    reference: Option<Owner>,
    labels: Labels,
    /// The program that created it, if one did. That is its controller's operator, or else its author.
    created_by: Option<CompactString>,
    /// Whether a person created it, and so wrote its spec even if it has a controller.
    is_hand_made: bool,
    /// The first and the last time at which each user changed its spec.
    edits: BTreeMap<CompactString, (Micros, Micros)>,
    /// What its operator has made of it, the latest last.
    roles: Vec<Role>,
    /// By the [`stem`] of each kind that it controls, the time of creation and the name of the newest.
    newest: BTreeMap<CompactString, (Micros, CompactString)>,
}

/// The pods or workloads of one purpose, which their kind and first container tell from an operator's others.
#[derive(Serialize, Deserialize)]
struct Role {
    name: CompactString,
    operator: CompactString,
    /// When the last was made.
    time: Micros,
    author: CompactString,
    /// The specs that have been made since the last edit that changed any. Replicas can differ in their volumes.
    specs: Vec<u128>,
    /// A hash of the names of the last one's containers.
    containers: u64,
    /// A hash of the LimitRanges that gave the last one its defaults.
    #[serde(default)]
    limit_ranges: u64,
}

/// A pod or a template that a custom resource controls.
#[derive(Clone, Copy)]
pub(super) struct Made<'a> {
    pub(super) namespace: &'a str,
    pub(super) owner: &'a Owner,
    pub(super) kind: Kind,
    pub(super) template: &'a Template,
}

impl Made<'_> {
    fn role(&self) -> CompactString {
        let outline = self.template.spec.outline();
        let mut regular = outline.sizing.containers.iter().filter(|it| it.role == podtrail_kube::Role::Regular);
        format_compact!("{}/{}", self.kind.name(), regular.next().map_or("", |container| &container.name))
    }

    fn containers(&self) -> u64 {
        let outline = self.template.spec.outline();
        outline.sizing.containers.iter().fold(0, |seed, container| xxh3_64_with_seed(container.name.as_bytes(), seed))
    }

    /// It is 0 without any, and for a template, which gets no defaults from them.
    fn limit_ranges(&self, env: &Environment) -> u64 {
        let ranges = env.supporting.limit_ranges.known(self.namespace).filter(|_| self.kind == Kind::Pod);
        ranges.fold(0, |seed, (_, range)| xxh3_64_with_seed(&serde_json::to_vec(range).unwrap_or_default(), seed))
    }
}

/// What a kind and its plural have in common. An owner reference has only the one, and an event only the other.
fn stem(kind_or_plural: &str) -> CompactString {
    kind_or_plural.to_ascii_lowercase().trim_end_matches(['s', 'e', 'i', 'y']).into()
}

fn key(group: &str, kind_or_plural: &str, name: &str) -> CompactString {
    format_compact!("{group}/{}/{name}", stem(kind_or_plural))
}

impl CustomResource {
    /// One that is older than the log.
    fn unseen() -> Self {
        Self { edits: [(UNKNOWN.into(), (Micros::MIN, Micros::MIN + 1))].into(), ..Self::default() }
    }

    fn note_edit(&mut self, user: &str, time: Micros) {
        let (first, last) = self.edits.entry(user.into()).or_insert((time, time));
        (*first, *last) = (time.min(*first), time.max(*last));
        let named = self.edits.iter().filter(|(user, _)| *user != UNKNOWN);
        let oldest = named.min_by_key(|(_, (_, last))| *last).map(|(user, (_, last))| (user.clone(), *last));
        if let Some((user, last)) = oldest.filter(|_| self.edits.len() > MOST_KEPT) {
            self.edits.remove(&user);
            self.edits
                .entry(UNKNOWN.into())
                .and_modify(|times| *times = (Micros::MIN, last.max(times.1)))
                .or_insert((Micros::MIN, last));
        }
    }

    /// Takes in a create, update or patch, which leaves that `generation`.
    fn note_write(&mut self, env: &Environment, request: &Request<'_>, generation: Option<i64>) {
        let (time, user) = (request.position.time, &*request.event.user);
        let is_late = self.written > Some(time);
        let raised = generation.zip(self.generation).filter(|_| !is_late).map(|(new, old)| new - old);
        if request.creates() {
            self.edits.retain(|_, (_, last)| *last >= time);
            self.is_hand_made = !request.is_by_program();
            self.created_by = request.is_by_program().then(|| user.into());
        } else if raised.map_or(self.written.is_some_and(|written| env.has_gap_after(written)), |raised| raised > 1) {
            self.note_edit(UNKNOWN, time);
        }
        // A restart is usually an annotation, which leaves the spec alone.
        let leaves_spec =
            || request.event.verb == Verb::Patch && Patch::read(request).is_some_and(|it| it.avoids("/spec"));
        if request.creates() || raised.map_or_else(|| !leaves_spec(), |raised| raised > 0) {
            self.note_edit(if request.is_by_system() { UNKNOWN } else { user }, time);
        }
        if !is_late {
            self.generation = generation;
        }
    }
}

impl CustomResources {
    /// Where the resource that an owner reference names is, or would be.
    fn place<'a>(&self, namespace: &'a str, owner: &Owner) -> (&'a str, CompactString) {
        let key = key(owner.group(), &owner.kind, &owner.name);
        (if self.0.get(CLUSTER_WIDE, &key).is_some() { CLUSTER_WIDE } else { namespace }, key)
    }

    fn get(&self, namespace: &str, owner: &Owner) -> Option<&CustomResource> {
        let (scope, key) = owner.tracked_kind().is_none().then(|| self.place(namespace, owner))?;
        self.0.get(scope, &key)
    }

    fn change(&mut self, (scope, key): (&str, CompactString), time: Micros, change: impl FnOnce(&mut CustomResource)) {
        let mut resource = self.0.remove(scope, &key).unwrap_or_else(CustomResource::unseen);
        change(&mut resource);
        let is_link = resource.controller.is_some() || resource.reference.is_some();
        let due = if is_link && resource.written.is_some() {
            Micros::MAX
        } else {
            time.max(resource.written.unwrap_or(time)) + KEPT_FOR
        };
        self.0.insert(scope, &key, due, resource);
    }

    /// An owner, its controller and so on, as far as they are custom resources that the log has shown.
    pub(super) fn chain<'a>(&'a self, namespace: &str, owner: &'a Owner) -> impl Iterator<Item = &'a Owner> {
        std::iter::successors(Some(owner), move |owner| self.get(namespace, owner)?.controller.as_ref())
            .take(LONGEST_CHAIN)
    }

    /// The labels of the top of an owner's chain, if it has any.
    pub(super) fn workload_labels(&self, namespace: &str, owner: &Owner) -> Option<&Labels> {
        let top = self.get(namespace, self.chain(namespace, owner).last()?)?;
        Some(&top.labels).filter(|labels| !labels.is_empty())
    }

    /// The top of the chain of the resource that a request names, if that leads to pods, and the top's labels.
    pub(crate) fn workload_of(&self, request: &Request<'_>) -> Option<(&Owner, Option<&Labels>)> {
        let (named, namespace) = (&request.event.object, request.namespace());
        let resource = self.0.get(namespace, &key(&named.api_group, &named.resource, request.name()))?;
        let top = self.chain(namespace, resource.controller.as_ref().or(resource.reference.as_ref())?).last()?;
        let labels = &self.get(namespace, top).filter(|top| !top.roles.is_empty())?.labels;
        Some((top, Some(labels).filter(|labels| !labels.is_empty())))
    }

    /// Whether the owner's own controller has since made another of its kind, as Knative makes a Revision of each edit.
    pub(super) fn is_replaced(&self, namespace: &str, owner: &Owner) -> bool {
        let controller = self.chain(namespace, owner).nth(1).and_then(|controller| self.get(namespace, controller));
        controller.and_then(|it| it.newest.get(&stem(&owner.kind))).is_some_and(|(_, newest)| *newest != owner.name)
    }

    /// The link of the chain whose spec people write: the top, unless somebody made a lower one by hand.
    fn source<'a>(&'a self, made: Made<'a>) -> &'a Owner {
        let is_hand_made = |owner: &&Owner| self.get(made.namespace, owner).is_some_and(|it| it.is_hand_made);
        let chain = || self.chain(made.namespace, made.owner).filter(|owner| owner.tracked_kind().is_none());
        chain().find(is_hand_made).or_else(|| chain().last()).unwrap_or(made.owner)
    }

    /// The author of what a request has made, who is empty if the log cannot tell. None if the request is not the
    /// operator's, but somebody's own edit.
    pub(super) fn author<'a>(&'a self, env: &Environment, request: &Request<'_>, made: Made<'a>) -> Option<&'a str> {
        let (user, time, source) = (&*request.event.user, request.position.time, self.source(made));
        let resource = self.get(made.namespace, source);
        let role = resource.and_then(|resource| {
            let name = made.role();
            resource.roles.iter().find(|role| role.name == name && role.time <= time)
        });
        let is_operator = match role.filter(|role| role.operator != UNKNOWN) {
            Some(role) if !request.creates() => role.operator == user,
            _ => !request.is_by_kubectl() && (request.creates() || request.is_by_program()),
        };
        let Some(resource) = resource.filter(|_| is_operator) else { return is_operator.then_some(UNKNOWN) };
        if let Some(role) = role.filter(|role| role.specs.contains(&made.template.spec.id())) {
            return Some(&role.author);
        }
        let links = || self.chain(made.namespace, made.owner).take_while(|link| *link != source);
        let is_operator = |editor: &str| {
            editor == user
                || links()
                    .any(|link| self.get(made.namespace, link).and_then(|it| it.created_by.as_deref()) == Some(editor))
        };
        let since = role.map_or(Micros::MIN, |role| role.time);
        let edits = resource.edits.iter().filter(|(_, (first, last))| *last > since && *first <= time);
        let mut editors = edits.map(|(editor, _)| editor.as_str()).filter(|editor| !is_operator(editor));
        let may_be_missed = resource.written.is_none_or(|written| env.has_gap_after(written.max(since)));
        Some(match (editors.next(), editors.next(), role) {
            _ if may_be_missed => UNKNOWN,
            // A container that no edit has brought comes from a new operator or a webhook.
            (None, _, Some(role)) if role.containers == made.containers() => &role.author,
            // Under other LimitRanges a pod differs, even if the edit only restarted it.
            (Some(editor), None, _) if role.is_none_or(|role| role.limit_ranges == made.limit_ranges(env)) => editor,
            _ => UNKNOWN,
        })
    }

    /// Remembers what an `operator` has made. Without one, the object has only been met.
    pub(super) fn note_made(
        &mut self,
        env: &Environment,
        made: Made<'_>,
        operator: Option<&str>,
        author: &str,
        time: Micros,
    ) {
        let (name, spec, source) = (made.role(), made.template.spec.id(), self.source(made).clone());
        self.change(self.place(made.namespace, &source), time, |resource| {
            resource.reference = Some(source);
            let known = resource.roles.iter().position(|role| role.name == name);
            if known.is_some_and(|index| operator.is_none() || resource.roles[index].time > time) {
                return;
            }
            let known = known.map(|index| resource.roles.remove(index)).filter(|role| role.author == author);
            let mut specs = known.map(|role| role.specs).unwrap_or_default();
            specs.retain(|known| *known != spec);
            push_bounded(&mut specs, spec);
            let (operator, containers) = (operator.unwrap_or(UNKNOWN).into(), made.containers());
            let limit_ranges = made.limit_ranges(env);
            let role = Role { name, operator, time, author: author.into(), specs, containers, limit_ranges };
            push_bounded(&mut resource.roles, role);
        });
    }

    /// Takes in a request to a custom resource. Tells whether that may have changed the lineage of live objects.
    pub(super) fn write(&mut self, env: &Environment, request: &Request<'_>) -> Result<bool, FieldError> {
        let (event, named, time) = (request.event, &request.event.object, request.position.time);
        let place = |name: &str| (request.namespace(), key(&named.api_group, &named.resource, name));
        let (scope, known) = place(request.name());
        let is_logged = self.0.get(scope, &known).is_some_and(|it| it.written.is_some());
        match (event.verb, &*named.subresource) {
            _ if !request.is_admitted() => return Ok(false),
            (Verb::Create | Verb::Update | Verb::Patch, "") => {}
            // A status update is how one that is older than the log shows its controller.
            (_, "status") if !is_logged && request.response().is_some() => {}
            // Scaling raises the generation, and changes no pod.
            (_, "scale") if is_logged => {
                self.change((scope, known), time, |resource| resource.generation = None);
                return Ok(false);
            }
            (Verb::Delete | Verb::DeleteCollection, "") => {
                self.delete(request)?;
                return Ok(false);
            }
            _ => return Ok(false),
        }
        let sent = event.request.as_ref().filter(|_| event.verb != Verb::Patch).map(|body| (body, "requestObject"));
        let body = request.response().map(|body| (body, "responseObject")).or(sent);
        let read = |body: &Body| object_meta(body, &env.settings.redaction);
        let meta = body.map(|(body, side)| body.parsed(read).map_err(|error| error.within(side))).transpose()?;
        let ObjectMeta { header, shared, .. } = &*meta.unwrap_or_default();
        let name = if header.name.is_empty() { request.name() } else { &header.name };
        let controller = shared.parent().cloned();
        let parent = controller.clone().filter(|owner| owner.tracked_kind().is_none());
        // Network plug-ins and the like keep one for each pod or node, and those own nothing.
        if name.is_empty() || (request.is_by_system() && !is_logged && parent.is_none()) {
            return Ok(false);
        }
        // The write that clears the last finalizer must not bring it back.
        if header.deleted().is_some() && !is_logged {
            return Ok(false);
        }
        let mut changes_lineage = false;
        self.change(place(name), time, |resource| {
            if request.edits() || request.creates() {
                resource.note_write(env, request, header.generation.filter(|_| request.response().is_some()));
            } else {
                resource.generation = header.generation;
            }
            let is_latest_body = body.is_some() && resource.written <= Some(time);
            resource.written = resource.written.max(Some(time));
            if is_latest_body {
                resource.labels = shared.labels.clone();
            }
            if resource.controller != controller && (is_latest_body || resource.controller.is_none()) {
                changes_lineage = !request.creates() || !resource.roles.is_empty();
                resource.controller = controller;
            }
        });
        if let Some(parent) = parent.filter(|_| !is_logged || request.creates()) {
            let child = (created(request, header), CompactString::from(name));
            self.change(self.place(scope, &parent), time, |resource| {
                resource.reference = Some(parent);
                let newest = resource.newest.entry(stem(&named.resource)).or_insert_with(|| child.clone());
                changes_lineage |= newest.1 != child.1;
                *newest = child.max(newest.clone());
            });
        }
        Ok(changes_lineage)
    }

    /// Forgets the resources that a request deletes, unless they have been written since.
    fn delete(&mut self, request: &Request<'_>) -> Result<(), FieldError> {
        let (named, scope) = (&request.event.object, request.namespace());
        let listed = request.listed()?.unwrap_or_default();
        for name in listed.iter().map(|item| &*item.name).chain([request.name()]) {
            let key = key(&named.api_group, &named.resource, name);
            if self.0.get(scope, &key).is_some_and(|it| it.written <= Some(request.position.time)) {
                self.0.remove(scope, &key);
            }
        }
        Ok(())
    }
}

/// When the resource in a request was created. Its timestamp has only whole seconds.
fn created(request: &Request<'_>, header: &Header) -> Micros {
    if request.creates() { request.position.time } else { header.created().unwrap_or(Micros::MIN) }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    list.drain(..list.len().saturating_sub(MOST_KEPT - 1));
    list.push(item);
}
