//! What a request names, in the terms of state and its observer.

use crate::deletions::{Deletion, Sighting};
use crate::kind::kind_of;
use crate::object::Place;
use crate::observation::{Evidence, Object};
use crate::request::Request;

impl<'a> Request<'a> {
    /// The request, the first time that it is asked for. That is how it comes to have exactly one observation.
    pub(crate) fn take(&self) -> Option<&Self> {
        (!self.is_observed.replace(true)).then_some(self)
    }

    /// The same, if it named the object at `place`. A create by `generateName` does not spell the name out.
    pub(crate) fn take_for(&self, place: Place<'_>) -> Option<&Self> {
        let is_named =
            self.event.object.resource == place.kind.names().1 && (self.name() == place.name || self.creates());
        if is_named { self.take() } else { None }
    }

    /// The object as the request named it.
    pub(crate) fn object(&self) -> Object<'a> {
        let named = &self.event.object;
        let kind = kind_of(&named.api_group, &named.resource).unwrap_or_default();
        Object {
            api_group: &named.api_group,
            resource: &named.resource,
            kind,
            namespace: self.namespace(),
            name: &named.name,
            uid: &named.uid,
            workload_kind: kind,
            workload_name: &named.name,
            origin_user: &self.event.user,
            ..Object::default()
        }
    }

    /// How an object in its response is known.
    pub(crate) fn response_evidence(&self) -> Evidence {
        if self.from_snapshot { Evidence::Snapshot } else { Evidence::Stored }
    }

    /// Its deletion of objects of that kind and name, in its namespace. Empty stands for all.
    pub(crate) fn deletion(&self, kind: &str, name: &str) -> Deletion {
        Deletion::of(kind, self.namespace(), name, self.position, &self.cause)
    }

    /// Its sighting of an object in its namespace, of which only the kind and the name are known.
    pub(crate) fn sighting(&self, kind: &'a str, name: &'a str) -> Sighting<'a> {
        let (namespace, position, received) = (self.namespace(), self.position, self.event.received);
        Sighting { kind, namespace, name, uid: "", labels: None, position, received }
    }
}
