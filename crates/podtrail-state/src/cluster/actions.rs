//! Telling the observer of an action, with what state knows of its object before and after.

use std::borrow::Cow;

use compact_str::CompactString;
use podtrail_audit::{Event, Head, Stage, Verb};
use podtrail_kube::{Labels, Tree};

use crate::action::ActionKind;
use crate::changes::Changes;
use crate::environment::Environment;
use crate::kind::{Kind, Resource};
use crate::manifest::Manifest;
use crate::object::{Content, Place};
use crate::observation::{Action, Object, Observer};
use crate::redaction::Redaction;
use crate::request::{Cause, Request};
use crate::tracked::{Objects, workload_labels};

/// Where GKE, which logs no URI, has the command of an exec.
const GKE_COMMAND: &str = "command.gke.io/command";
/// How the name begins of the pod that `kubectl debug node/NAME` creates.
const NODE_DEBUGGER: &str = "node-debugger-";

/// An action whose request has yet to change state. A delete takes away what its row must say.
pub(super) struct PendingAction<'a> {
    kind: ActionKind,
    request: &'a Request<'a>,
    /// The kind of its object, if that is a pod or workload.
    tracked: Option<Kind>,
    name: CompactString,
    before: Option<Known>,
    namespace_labels: Option<Labels>,
}

/// A pod, a workload, or a custom resource that leads to pods, as state has it.
struct Known {
    workload_kind: CompactString,
    workload_name: CompactString,
    workload_labels: Option<Labels>,
    /// None for a custom resource.
    content: Option<Content>,
}

impl<'a> PendingAction<'a> {
    /// None if the request is no action.
    pub(super) fn of(request: &'a Request<'a>, env: &Environment, objects: &Objects) -> Option<Self> {
        let (event, named) = (request.event, &request.event.object);
        let kind = ActionKind::of(&head(event))?;
        let tracked = match Resource::of(&named.api_group, &named.resource) {
            Some(Resource::Tracked(kind)) => Some(kind),
            _ => None,
        };
        let name = if named.name.is_empty() { generated_name(request) } else { request.name().into() };
        let debugs_node = kind == ActionKind::Create && tracked == Some(Kind::Pod) && name.starts_with(NODE_DEBUGGER);
        let kind = if debugs_node { ActionKind::Debug } else { kind };
        let mut pending = Self { kind, request, tracked, name, before: None, namespace_labels: None };
        (pending.before, pending.namespace_labels) = pending.look_up(env, objects);
        Some(pending)
    }

    fn place(&self) -> Option<Place<'_>> {
        Some(Place { kind: self.tracked?, namespace: self.request.namespace(), name: &self.name })
    }

    /// Its object, and the labels of its namespace.
    fn look_up(&self, env: &Environment, objects: &Objects) -> (Option<Known>, Option<Labels>) {
        let namespace = self.request.namespace();
        let known = self.place().and_then(|place| objects.get(place)).map(|object| Known {
            workload_kind: object.lineage.workload_kind.clone(),
            workload_name: object.lineage.workload_name.clone(),
            workload_labels: workload_labels(objects, namespace, &object.content).map(Cow::into_owned),
            content: Some(object.content.clone()),
        });
        let custom = || {
            let (top, labels) = objects.custom.workload_of(self.request)?;
            let (workload_kind, workload_name) = (top.kind.clone(), top.name.clone());
            Some(Known { workload_kind, workload_name, workload_labels: labels.cloned(), content: None })
        };
        (known.or_else(custom), env.namespaces.get(namespace).map(|stored| stored.metadata.labels.clone()))
    }

    /// Tells of it, now that the request has been applied.
    pub(super) fn finish(self, env: &Environment, objects: &Objects, observer: &mut dyn Observer) {
        let (request, named) = (self.request, &self.request.event.object);
        let (after, namespace_labels) = self.look_up(env, objects);
        let known = after.as_ref().or(self.before.as_ref());
        // A workload that state lacks is its own, but a pod's is unknown.
        let own = self.tracked.filter(|kind| *kind != Kind::Pod).map_or(("", ""), |kind| (kind.name(), &*self.name));
        let (workload_kind, workload_name) = known.map_or(own, |it| (&it.workload_kind, &it.workload_name));
        let content = known.and_then(|known| known.content.as_ref());
        let (container, command) = self.command(&env.settings.redaction);
        // A connection whose start is not logged is dated at its start all the same. It may have lasted for days.
        let has_lasted = request.event.stage == Stage::ResponseComplete && request.event.code == 101;
        let cause = has_lasted.then(|| Cause { time: request.event.received, ..request.cause.clone() });
        observer.acted(&Action {
            kind: self.kind,
            cause: cause.as_ref().unwrap_or(&request.cause),
            object: Object {
                name: &self.name,
                uid: content.map_or(&*named.uid, |content| &content.uid),
                labels: content.map(|content| &content.metadata.labels),
                workload_kind,
                workload_name,
                workload_labels: known.and_then(|known| known.workload_labels.as_ref()),
                origin_user: "",
                ..request.object()
            },
            subresource: &named.subresource,
            namespace_labels: namespace_labels.as_ref().or(self.namespace_labels.as_ref()),
            container,
            command,
            changes: self
                .changes(after.as_ref().and_then(|after| after.content.as_ref()).filter(|_| request.is_admitted())),
        });
    }

    /// The container of a connection or a debug, and its redacted command.
    fn command(&self, redaction: &Redaction) -> (String, Vec<String>) {
        let request = self.request;
        match self.kind {
            ActionKind::Exec | ActionKind::Attach => {
                let in_query =
                    form_urlencoded::parse(request.event.query.as_bytes()).filter(|(key, _)| key == "command");
                let in_label = request.annotations().filter(|(key, _)| *key == GKE_COMMAND);
                let in_label = in_label.flat_map(|(_, line)| line.split_whitespace()).map(str::to_owned);
                let words = in_query.map(|(_, word)| word.into_owned()).chain(in_label);
                (request.parameter("container").unwrap_or_default().into_owned(), redaction.command(words))
            }
            ActionKind::Debug => {
                let body = body(request.event);
                let list = if request.event.verb == Verb::Create { "containers" } else { "ephemeralContainers" };
                let added = body.items().last().map_or(&body["spec"][list], |operation| &operation["value"]);
                let mut container = added.items().last().unwrap_or(added).clone();
                redaction.workload(&mut container);
                let words = ["command", "args"].into_iter().flat_map(|key| container[key].items());
                let name = container["name"].text().to_owned();
                (name, words.filter_map(Tree::as_str).map(str::to_owned).collect())
            }
            _ => Default::default(),
        }
    }

    /// What it changed, or would have. `after` is the pod or workload that it left.
    fn changes(&self, after: Option<&Content>) -> Vec<String> {
        let (request, mut changes) = (self.request, Changes::default());
        let [before, after] = [self.before.as_ref().and_then(|it| it.content.as_ref()), after]
            .map(|content| Some((content?, content?.template.as_ref()?)));
        // An update sends the whole object, so without the old one there is no telling what it changed.
        let is_replaced = request.event.verb == Verb::Update && before.is_none();
        if (request.creates() || is_replaced) && request.event.object.subresource.is_empty() {
            return after.map_or_else(Vec::new, |(content, template)| {
                Changes::of_creation(&template.spec.outline().images, content.replicas)
            });
        }
        if !request.edits() {
            return Vec::new();
        }
        let patch = if request.event.verb == Verb::Patch { body(request.event) } else { Tree::Null };
        match self.place().zip(before.zip(after)) {
            Some((place, ((old, old_template), (new, new_template)))) => {
                // Most edits scale or label, and the PodSpec need not be unpacked for them.
                let is_outside_spec = (old_template.spec.id(), &old_template.token, &old.node)
                    == (new_template.spec.id(), &new_template.token, &new.node)
                    && !matches!(patch, Tree::List(_))
                    && patch.pointer(place.kind.spec()).is_none();
                let manifests = [old, new].map(|content| Manifest::of_tracked(place, content));
                let texts = manifests.map(|it| if is_outside_spec { it.with_spec(None) } else { it.text() });
                let [old_tree, new_tree] = texts.each_ref().map(|text| text.tree());
                changes.compare("", &old_tree, &new_tree);
                let digests = old_template.digest.zip(new_template.digest);
                // An apply repeats the values that it leaves alone.
                if digests.is_none_or(|(old, new)| old != new) || patch.get("kind").is_none() {
                    changes.patch(&patch, Some(&new_tree));
                }
                if digests.is_some_and(|(old, new)| old != new) {
                    changes.redacted_value();
                }
            }
            None => changes.patch(&patch, None),
        }
        changes.lines(&self.tracked.map(|kind| kind.spec()[1..].replace('/', ".") + ".").unwrap_or_default())
    }
}

fn head(event: &Event) -> Head<'_> {
    let named = &event.object;
    Head {
        verb: event.verb,
        user: event.impersonator.as_deref().unwrap_or(&event.user),
        api_group: &named.api_group,
        resource: &named.resource,
        subresource: &named.subresource,
        code: event.code,
        ..Head::default()
    }
}

/// The request's body, or null if the log lacks it.
fn body(event: &Event) -> Tree<'_> {
    event.request.as_deref().and_then(|text| Tree::parse(text).ok()).unwrap_or_default()
}

/// The name that the server gave a new object, if the response is logged.
fn generated_name(request: &Request<'_>) -> CompactString {
    let object = request.response().and_then(|text| Tree::parse(text).ok()).unwrap_or_default();
    object["metadata"]["name"].text().into()
}
