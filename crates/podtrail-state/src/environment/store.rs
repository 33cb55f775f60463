//! The objects of one kind that has no pod spec, and what a write makes of one.

use compact_str::CompactString;
use podtrail_audit::{Micros, Verb};
use podtrail_kube::admission::Webhooks;
use podtrail_kube::{FieldError, Tree};

use crate::json;
use crate::kind::kind_of;
use crate::metadata::ObjectMeta;
use crate::object::Stored;
use crate::observation::Evidence;
use crate::patching::{Patch, Patcher};
use crate::redaction::Redaction;
use crate::request::{Request, Selection};
use crate::resources::Supporting;
use crate::schedule::Schedule;
use crate::table::Table;

pub(crate) struct Store<T> {
    pub(crate) objects: Table<Stored<T>>,
    /// What an entry that comes from old events gives way to, and when: a newer one, or none.
    pub(crate) later: Schedule<Option<Stored<T>>>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { objects: Table::default(), later: Schedule::default() }
    }
}

impl<T> Store<T> {
    pub(crate) fn get(&self, scope: &str, name: &str) -> Option<&Stored<T>> {
        self.objects.get(scope, name)
    }

    /// The objects in a scope whose content is known, by name.
    pub(crate) fn known(&self, scope: &str) -> impl Iterator<Item = (&str, &T)> + use<'_, T> {
        self.objects.within(scope).filter(|(_, stored)| stored.whole).map(|(name, stored)| (name, &stored.value))
    }

    /// Sets an object aside until its own time if it is newer than the request, so that it is never rolled back.
    pub(crate) fn set_aside_if_newer(&mut self, scope: &str, name: &str, request: &Request<'_>) {
        let is_newer = |known: &Stored<T>| match request.is_about(&known.uid) {
            Some(true) if request.event.verb == Verb::Delete => false,
            Some(true) => request.position.is_before(known.position()),
            Some(false) => request.position.is_before_unrelated(known.position()),
            None => request.position.time < known.written,
        };
        if self.later.get(scope, name).is_some_and(|later| later.as_ref().is_some_and(|later| !is_newer(later))) {
            let later = self.later.remove(scope, name).flatten();
            self.objects.set(scope, name, later);
        }
        if self.get(scope, name).is_some_and(is_newer)
            && let Some(newer) = self.objects.remove(scope, name)
        {
            self.later.insert_if_absent(scope, name, newer.written, Some(newer));
        }
    }
}

/// What the stores of all kinds can do.
pub(crate) trait AnyStore {
    fn len(&self) -> usize;
    fn scopes(&self) -> Vec<CompactString>;
    /// The scope and name of each object that the selectors select, of those last written before `time`.
    fn selected(&self, selection: &Selection, time: Micros) -> Vec<(CompactString, CompactString)>;
    fn next_due(&self) -> Option<Micros>;
    /// Takes back what was set aside until `now`, and gives the scopes that this changed.
    fn catch_up(&mut self, now: Micros) -> Vec<CompactString>;
    /// Drops a namespace's objects, but for those that are newer than `time`.
    fn clear(&mut self, scope: &str, time: Micros);
}

impl<T> AnyStore for Store<T> {
    fn len(&self) -> usize {
        self.objects.len()
    }

    fn scopes(&self) -> Vec<CompactString> {
        self.objects.scopes()
    }

    fn selected(&self, selection: &Selection, time: Micros) -> Vec<(CompactString, CompactString)> {
        let mut selected = Vec::new();
        for scope in self.objects.scopes() {
            let is_selected = |it: &Stored<T>| it.written < time && selection.selects(Some(&it.metadata.labels), &[]);
            let names = self.objects.within(&scope).filter(|(_, stored)| is_selected(stored));
            selected.extend(names.map(|(name, _)| (scope.clone(), name.into())));
        }
        selected
    }

    fn next_due(&self) -> Option<Micros> {
        self.later.next()
    }

    fn catch_up(&mut self, now: Micros) -> Vec<CompactString> {
        let mut scopes = Vec::new();
        while let Some(due) = self.later.pop(now) {
            self.objects.set(&due.scope, &due.name, due.value);
            scopes.push(due.scope);
        }
        scopes
    }

    fn clear(&mut self, scope: &str, time: Micros) {
        for name in self.objects.names(scope) {
            if self.get(scope, &name).is_some_and(|stored| stored.written <= time) {
                self.objects.remove(scope, &name);
            }
        }
    }
}

/// The object after a write.
pub(super) struct Written<T> {
    pub(super) name: CompactString,
    pub(super) stored: Stored<T>,
    pub(super) evidence: Evidence,
    /// Its `deletionTimestamp`.
    pub(super) deleted: Option<Micros>,
}

impl<T: Supporting> Written<T> {
    /// From the response, the request, or a patch on what was `known`. None if the request was refused and there is
    /// nothing to judge.
    pub(super) fn of(
        request: &Request<'_>,
        known: Option<&Stored<T>>,
        patcher: Patcher<'_>,
    ) -> Result<Option<Self>, FieldError> {
        let event = request.event;
        // A lost race for a resource version says nothing about the object.
        if event.code == 409 && event.verb != Verb::Create {
            return Ok(None);
        }
        let mut stored = known.filter(|_| !request.creates()).cloned().unwrap_or_default();
        (stored.written, stored.resource_version) = (request.position.time, request.position.version);
        let mut written = Self { name: request.name().into(), stored, evidence: Evidence::Metadata, deleted: None };
        let response = request.response().map(|text| written.take_body(request, &json::tree(text)?, patcher.redaction));
        if response.transpose().map_err(|error| error.within("responseObject"))? == Some(true) {
            written.evidence = request.response_evidence();
            written.stored.whole = true;
        } else if event.verb != Verb::Delete {
            written.rebuild(request, patcher)?;
        }
        Ok((request.is_accepted() || written.is_seen()).then_some(written))
    }

    /// Whether a body showed anything of it.
    pub(super) fn is_seen(&self) -> bool {
        self.evidence != Evidence::Metadata
    }

    fn rebuild(&mut self, request: &Request<'_>, patcher: Patcher<'_>) -> Result<(), FieldError> {
        let event = request.event;
        let (mut document, mut whole) = (Tree::of(&self.stored.value), self.stored.whole || request.creates());
        document.set("metadata", Tree::of(&self.stored.metadata));
        match (&event.request, event.verb) {
            (Some(text), Verb::Create | Verb::Update) => (document, whole) = (json::tree(text)?, true),
            (Some(_), Verb::Patch) => {
                let Some(patch) = Patch::read(request) else {
                    self.stored.whole = false;
                    return Ok(());
                };
                whole &= patcher.apply(&mut document, &patch, &mut self.stored.managers, false).is_ok();
                whole |= T::is_set_whole_by(&patch);
            }
            _ => {
                self.stored.whole &= event.object.subresource == "status";
                return Ok(());
            }
        }
        whole &= !document.is_object()
            || Webhooks::read(request.annotations()).apply(&mut document, "/spec", &mut Vec::new());
        document.drop_nulls();
        match self.take_body(request, &document, patcher.redaction) {
            Ok(true) => (self.evidence, self.stored.whole) = (Evidence::Reconstructed, whole),
            Err(error) if event.verb != Verb::Patch => return Err(error.within("requestObject")),
            _ => self.stored.whole = false,
        }
        Ok(())
    }

    /// Returns whether the body is the object, and not a Status or some other view of it.
    fn take_body(&mut self, request: &Request<'_>, body: &Tree<'_>, redaction: &Redaction) -> Result<bool, FieldError> {
        let (kind, object) = (json::or_default::<CompactString>(&body["kind"], "kind")?, &request.event.object);
        if !kind.is_empty() && Some(&*kind) != kind_of(&object.api_group, &object.resource) {
            return Ok(false);
        }
        let ObjectMeta { header, shared, .. } = ObjectMeta::of(&body["metadata"], redaction)?;
        self.stored.value = FieldError::read(body)?;
        self.stored.value.tidy(redaction);
        (self.stored.metadata, self.deleted) = (shared, header.deleted());
        for (known, told) in [(&mut self.name, header.name), (&mut self.stored.uid, header.uid)] {
            if !told.is_empty() {
                *known = told;
            }
        }
        Ok(true)
    }
}
