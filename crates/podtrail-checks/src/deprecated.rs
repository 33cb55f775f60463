//! What earlier releases offered, and this one no longer needs.

use crate::object::{deletion_cost_invalid, inert_annotation, storage_class_conflict};
use crate::sidecar::injector::Injector;
use crate::{Checker, sysctl};

impl Checker {
    /// The keys, or their domains, of the annotations, labels and volume attributes that the built-in checks read.
    #[deprecated(note = "state keeps all labels and annotations")]
    pub fn watched(&self) -> Vec<String> {
        let single =
            [deletion_cost_invalid::ANNOTATION, storage_class_conflict::ANNOTATION, "bucketName", "sharedMount"];
        let fixed = sysctl::ANNOTATIONS.into_iter().chain(inert_annotation::WATCHED).chain(single);
        fixed.chain(self.rules.injectors.iter().flat_map(Injector::keys)).map(str::to_owned).collect()
    }
}
