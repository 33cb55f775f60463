//! What a step in the life of a pod or workload reads and changes.

use podtrail_audit::Verb;

use super::draft::Drafter;
use super::objects::Objects;
use crate::deletions::{Deletion, Deletions};
use crate::environment::Environment;
use crate::object::{Completeness, Place};
use crate::observation::{Observer, record_deletion};
use crate::request::Request;

/// The parts of a cluster, and the observer that is told of each step. The environment does not change meanwhile.
pub(crate) struct ObjectContext<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) objects: &'a mut Objects,
    pub(crate) deletions: &'a mut Deletions,
    pub(crate) observer: &'a mut dyn Observer,
}

impl ObjectContext<'_> {
    pub(crate) fn record(&mut self, deletion: Deletion) {
        record_deletion(self.deletions, self.observer, deletion);
    }

    pub(super) fn drafter<'a>(&'a self, request: &'a Request<'a>, place: Place<'a>) -> Drafter<'a> {
        Drafter { env: self.env, request, place, known: self.objects.get(place).filter(|_| !request.creates()) }
    }

    /// Whether the whole object in a status update or a delete would tell state something that it lacks.
    pub(super) fn could_learn_from(&self, request: &Request<'_>, place: Place<'_>) -> bool {
        self.objects.get(place).is_none_or(|known| {
            known.content.is_unsure()
                || known.content.completeness == Completeness::Partial
                || self.env.has_gap_after(known.written)
                || request.position.time < known.born
                || request.is_about(&known.content.uid) == Some(false)
                || (request.event.verb != Verb::Delete && request.generation() > known.content.generation)
        })
    }
}
