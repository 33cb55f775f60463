//! An observation as a policy sees it. Each of its objects is built when it is first read.

use std::cell::OnceCell;

use podtrail_audit::{Event, Verb};
use podtrail_kube::admission::Mutation;
use podtrail_kube::names::CONNECTING;
use podtrail_kube::{REDACTED, Tree};
use podtrail_policy::admission::{Details, Known, Operation, Request, UNKNOWN, partial_user};
use podtrail_state::{Evidence, Manifest, ManifestText, Observation, Outcome};

use super::partial::{guessed_mutations, mark_defaults, mark_replica, mark_unkept, restore};
use super::{connection, deletion};

/// The subresources that change a pod's spec, and whose object is the pod.
const POD_SUBRESOURCES: [&str; 2] = ["ephemeralcontainers", "resize"];

/// How much of a write a policy is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// Only what a pod has in common with its replicas.
    Replica,
    /// What may reach the lake.
    Redacted,
    /// The same, if its last patch was a JSON merge patch and not the likelier strategic one.
    AsMergePatch,
    /// With the real values of the event's bodies. No message may come from this one.
    Unredacted,
}

impl Reading {
    pub(super) const ALL: [Self; 4] = [Self::Replica, Self::Redacted, Self::AsMergePatch, Self::Unredacted];
}

/// The text of the objects from state, which the trees of an observation's writes borrow.
#[derive(Default)]
pub(super) struct Texts {
    written: OnceCell<ManifestText>,
    as_merge_patch: OnceCell<Option<ManifestText>>,
    previous: OnceCell<ManifestText>,
    namespace: OnceCell<ManifestText>,
}

pub(super) struct Write<'a> {
    seen: &'a Observation<'a>,
    texts: &'a Texts,
    pub(super) request: Request<'a>,
    /// The object as state has it, if that is the one that policies are shown.
    written: Option<Manifest<'a>>,
    /// The event, if it names this object.
    event: Option<&'a Event>,
    /// False if the server may have answered without asking admission.
    is_asked: bool,
    /// The object for each [`Reading`].
    objects: [OnceCell<Option<Tree<'a>>>; 4],
    response: OnceCell<Option<Tree<'a>>>,
    previous: OnceCell<Option<Tree<'a>>>,
    namespace: OnceCell<Option<Tree<'a>>>,
}

impl<'a> Write<'a> {
    /// A pod or workload that is to be judged, whatever brought that about.
    pub(super) fn of_object(seen: &'a Observation<'a>, texts: &'a Texts) -> Option<Self> {
        let written = seen.written.filter(|_| seen.pod.is_some())?;
        Some(Self::new(seen, texts, Operation::Create, "", Some(written)))
    }

    /// The subresource through which a pod was changed, and the pod as it was before.
    pub(super) fn before_subresource(seen: &'a Observation<'a>, texts: &'a Texts) -> Option<(&'a str, Self)> {
        let subresource = Some(&*seen.request?.event.object.subresource).filter(|it| POD_SUBRESOURCES.contains(it))?;
        Some((subresource, Self { event: None, ..Self::new(seen, texts, Operation::Create, "", Some(seen.previous?)) }))
    }

    /// What admission is asked about: nothing, a request, or each object that a `deletecollection` went through.
    /// `is_named` says whether any policy could match a request.
    pub(super) fn of_request(
        seen: &'a Observation<'a>,
        texts: &'a Texts,
        is_named: impl Fn(&Request<'_>) -> bool,
    ) -> Vec<Self> {
        let event = seen.request.filter(|_| seen.evidence != Evidence::Snapshot).map(|request| request.event);
        let Some((event, operation)) = event.and_then(|event| Some((event, operation(event)?))) else {
            return Vec::new();
        };
        let subresource = &*event.object.subresource;
        let new = |written| Self::new(seen, texts, operation, subresource, written);
        let write = new(seen.written.filter(|_| subresource.is_empty() || POD_SUBRESOURCES.contains(&subresource)));
        // Only a delete's response is parsed before a policy asks for it, and few policies name deletes.
        if operation == Operation::Delete && !is_named(&Request { name: None, ..write.request }) {
            return Vec::new();
        }
        let items = (event.verb == Verb::DeleteCollection).then(|| deletion::items(parsed(event.response.as_deref())?));
        let of_item = |item| {
            let (write, response) = (new(None), Some(changed(item, mark_omitted)).into());
            Self { request: Request { name: Some(""), ..write.request }, response, ..write }
        };
        match items.flatten() {
            Some(items) => items.into_iter().map(of_item).filter_map(Self::if_delete_is_asked).collect(),
            // State may have the object as the delete left it.
            None if operation == Operation::Delete && write.response().is_some() => {
                Vec::from_iter(Self { written: None, ..write }.if_delete_is_asked())
            }
            None => vec![write],
        }
    }

    fn if_delete_is_asked(self) -> Option<Self> {
        let is_asked = deletion::reaches_admission(self.response()?, self.event?, self.request_body().as_ref());
        (is_asked != Some(false)).then_some(Self { is_asked: is_asked.is_some(), ..self })
    }

    fn new(
        seen: &'a Observation<'a>,
        texts: &'a Texts,
        operation: Operation,
        subresource: &'a str,
        written: Option<Manifest<'a>>,
    ) -> Self {
        let (object, event) = (&seen.object, seen.request.map(|request| request.event));
        let request = Request {
            operation,
            group: object.api_group,
            version: event.map_or("", |event| &event.object.api_version),
            resource: object.resource,
            subresource,
            namespace: object.namespace,
            name: Some(object.name).filter(|name| !name.is_empty()),
            namespace_labels: seen.namespace_labels,
            server: seen.version,
        };
        let [response, previous, namespace] = Default::default();
        Self {
            seen,
            texts,
            request,
            written,
            event,
            is_asked: true,
            objects: Default::default(),
            response,
            previous,
            namespace,
        }
    }

    pub(super) fn read_as(&self, reading: Reading) -> View<'_, 'a> {
        View { write: self, reading }
    }

    /// Whether it creates the object itself, and not one of its subresources.
    pub(super) fn creates_object(&self) -> bool {
        self.request.operation == Operation::Create && self.request.subresource.is_empty()
    }

    /// Whether the log has shown the object that it is about, or all that any log shows of a delete.
    pub(super) fn has_body(&self) -> bool {
        let view = self.read_as(Reading::Redacted);
        let is_logged_delete = self.event.is_some_and(|event| event.verb == Verb::Delete && !event.metadata_only);
        is_logged_delete
            || self.written.is_some()
            || view.object().json().or_else(|| view.old_object().json()).is_some()
    }

    /// Whether the log leaves no doubt of that object, beyond what is marked in it as unknown.
    pub(super) fn is_certain(&self) -> bool {
        self.is_asked && (self.written.is_none_or(|written| written.is_certain()) || self.guessed_defaults().is_some())
    }

    /// What admission did to a pod that is being written, if nothing but its LimitRange defaults is in doubt.
    fn guessed_defaults(&self) -> Option<&[Mutation]> {
        let pod = self.seen.pod.as_ref().filter(|pod| !pod.doubtful && self.seen.object.kind == "Pod")?;
        let mutations = guessed_mutations(&pod.forecast.candidates, pod.forecast.complete)?;
        (self.event.is_some() && !self.written?.is_certain()).then_some(mutations)
    }

    pub(super) fn is_only_in_response(&self) -> bool {
        self.written.is_none() && self.event.is_some_and(|event| event.response.is_some())
    }

    /// Whether its last patch could have been a JSON merge patch, with another result.
    pub(super) fn may_be_merge_patch(&self) -> bool {
        self.seen.pod.as_ref().is_some_and(|pod| pod.as_merge_patch.is_some())
    }

    pub(super) fn has(&self, reading: Reading) -> bool {
        self.object(reading).is_some()
    }

    /// The object that admission saw, if the response is that and not a Status, a list or a Scale in its place.
    fn response(&self) -> Option<&Tree<'a>> {
        let parse = || {
            let event = self.event?;
            if self.request.operation == Operation::Connect {
                return connection::options(event);
            }
            let mut body = changed(parsed(event.response.as_deref())?, mark_omitted);
            // A new object gets one only when it is stored, which is after admission.
            if let Some(metadata) = body.get_mut("metadata").filter(|_| self.seen.cause.code == 201) {
                metadata.remove("resourceVersion");
            }
            if self.request.operation == Operation::Delete {
                deletion::undo(&mut body, event, self.request_body().as_ref());
            }
            let kind = body["kind"].as_str()?;
            let is_object =
                self.written.map_or(kind != "Status" && body.get("items").is_none(), |_| kind == self.seen.object.kind);
            is_object.then_some(body)
        };
        self.response.get_or_init(parse).as_ref()
    }

    fn request_body(&self) -> Option<Tree<'a>> {
        parsed(self.event?.request.as_deref())
    }

    /// Whether the request's body is the whole object.
    fn is_whole(&self) -> bool {
        self.event.is_some_and(|event| matches!(event.verb, Verb::Create | Verb::Update))
    }

    /// The object as the event itself has it. That of a patch or a delete is only in its response.
    fn logged(&self) -> Option<Tree<'a>> {
        let requested = || self.request_body().filter(|body| self.is_whole() && body.is_object());
        self.response().cloned().or_else(|| Some(changed(requested()?, mark_unkept)))
    }

    /// The object that was written, or for a delete the one that was deleted.
    fn object(&self, reading: Reading) -> Option<&Tree<'a>> {
        if reading == Reading::Unredacted && self.response().is_some() {
            return self.response();
        }
        let texts = self.texts;
        let kept = |written: Manifest<'_>| self.kept(texts.written.get_or_init(|| written.text()));
        let build = || match (reading, self.written) {
            (Reading::Redacted, Some(written)) => Some(kept(written)),
            (Reading::Redacted, None) => Some(changed(self.logged()?, |it| self.seen.redaction.object(it))),
            (Reading::Replica, written) => Some(changed(kept(written?), mark_replica)),
            (Reading::AsMergePatch, written) => {
                Some(self.kept(texts.as_merge_patch.get_or_init(|| written?.as_merge_patch()).as_ref()?))
            }
            (Reading::Unredacted, Some(written)) => {
                // A write to a subresource leaves a pod's other values alone, so its response has those from before.
                let event = self.seen.request?.event;
                let body =
                    parsed(event.response.as_deref().filter(|_| self.event.is_none()).or(event.request.as_deref()))?;
                Some(changed(kept(written), |object| restore(object, &body)))
            }
            (Reading::Unredacted, None) => self.logged(),
        };
        self.objects[reading as usize].get_or_init(build).as_ref()
    }

    /// An object from state. A rule about requests can meet one that is being deleted.
    fn kept(&self, text: &'a ManifestText) -> Tree<'a> {
        let mut object = text.tree();
        mark_unkept(&mut object);
        // State keeps every object as `v1`, and a policy may well ask which version was written.
        if !["", "v1"].contains(&self.request.version) {
            object.set("apiVersion", [self.request.group, "/", self.request.version].concat());
        }
        if let Some(mutations) = self.guessed_defaults() {
            mark_defaults(&mut object, mutations);
        }
        if self.request.operation != Operation::Create {
            *object.entry(["metadata", "deletionTimestamp"]) = UNKNOWN.into();
        }
        object
    }
}

/// What admission was asked. None if the request is no write, or was turned away before it came that far.
fn operation(event: &Event) -> Option<Operation> {
    let is_forbidden = event.annotations.iter().any(|(key, value)| key.ends_with("/decision") && value == "forbid");
    match event.verb {
        _ if is_forbidden || event.code == 401 => None,
        _ if CONNECTING.contains(&&*event.object.subresource) => Some(Operation::Connect),
        Verb::Create => Some(Operation::Create),
        Verb::Update | Verb::Patch if event.code == 201 => Some(Operation::Create),
        // There was no old object to show.
        _ if event.code == 404 => None,
        Verb::Update | Verb::Patch => Some(Operation::Update),
        Verb::Delete | Verb::DeleteCollection => Some(Operation::Delete),
        _ => None,
    }
}

fn parsed(body: Option<&str>) -> Option<Tree<'_>> {
    Tree::parse(body?).ok()
}

/// An audit policy with `omitManagedFields` takes them out of every body, so their absence shows nothing.
fn mark_omitted(object: &mut Tree<'_>) {
    object.get_mut("metadata").into_iter().for_each(|metadata| metadata.fill("managedFields", UNKNOWN));
}

fn changed<'a>(mut tree: Tree<'a>, change: impl FnOnce(&mut Tree<'a>)) -> Tree<'a> {
    change(&mut tree);
    tree
}

pub(super) struct View<'w, 'a> {
    write: &'w Write<'a>,
    reading: Reading,
}

impl View<'_, '_> {
    fn subject(&self) -> Known<'_> {
        match self.write.object(self.reading) {
            None => Known::Nothing,
            Some(object) if self.reading == Reading::Unredacted && self.write.response().is_some() => {
                Known::Wholly(object)
            }
            Some(object) if self.reading == Reading::Unredacted && self.write.is_whole() => Known::Restored(object),
            Some(object) => Known::Partly(object),
        }
    }

    fn previous(&self) -> Known<'_> {
        let Write { seen, texts, request, previous, .. } = self.write;
        let build = || {
            let old = seen.previous.filter(|old| request.subresource != "scale" && old.is_certain())?;
            Some(self.write.kept(texts.previous.get_or_init(|| old.text())))
        };
        previous.get_or_init(build).as_ref().map_or(Known::Nothing, Known::Partly)
    }
}

impl Details for View<'_, '_> {
    fn object(&self) -> Known<'_> {
        if self.write.request.operation == Operation::Delete { Known::Absent } else { self.subject() }
    }

    fn old_object(&self) -> Known<'_> {
        match self.write.request.operation {
            Operation::Create | Operation::Connect => Known::Absent,
            Operation::Delete if self.write.has(self.reading) => self.subject(),
            Operation::Delete | Operation::Update => self.previous(),
        }
    }

    fn namespace_object(&self) -> Known<'_> {
        let Write { seen, texts, .. } = self.write;
        let text = |manifest: Manifest<'_>| texts.namespace.get_or_init(|| manifest.text());
        let build = || Some(changed(text(seen.namespace_manifest()?).tree(), mark_unkept));
        let shown = (self.reading != Reading::Replica).then(|| self.write.namespace.get_or_init(build));
        shown.and_then(Option::as_ref).map_or(Known::Nothing, Known::Partly)
    }

    fn user_info(&self) -> Tree<'_> {
        let event = self.write.event.filter(|event| !event.user.is_empty() && self.reading != Reading::Replica);
        let Some(event) = event else { return UNKNOWN.into() };
        let name = Tree::from(&*event.user);
        // Every user has a group, so a log that gives none has left out all three.
        if event.groups.is_empty() {
            return partial_user(name, UNKNOWN.into());
        }
        let groups = Tree::List(event.groups.iter().map(|group| group.as_str().into()).collect());
        let mut user = Tree::object([("username", name), ("groups", groups)]);
        if !event.user_uid.is_empty() {
            user.set("uid", &*event.user_uid);
        }
        for (key, value) in event.user_extra.iter() {
            // An authenticator can put a token there.
            let value = if self.reading == Reading::Unredacted { value } else { REDACTED };
            user.entry(["extra", key]).push(value.into());
        }
        user
    }

    fn is_dry_run(&self) -> bool {
        self.write.seen.cause.outcome == Outcome::DryRun
    }
}
