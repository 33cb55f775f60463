//! What a check found.

use std::fmt::Display;

use podtrail_kube::Container;

use crate::{Check, Severity};

/// One fault of one object. A part that does not apply is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The check's ID.
    pub check: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// Whether it holds under every cluster state that the log allows, and not just under some.
    pub certain: bool,
    /// The container.
    pub container: String,
    /// A path in the PodSpec, else in the object, with names for indexes.
    pub field: String,
    /// The value at fault.
    pub value: String,
    /// A sentence about the object, without its name and without a full stop.
    pub cause: String,
}

impl Finding {
    /// Makes it merely possible, unless `certain`.
    pub(crate) fn only_if(&mut self, certain: bool) -> &mut Self {
        self.certain &= certain;
        self
    }

    pub(crate) fn is_about_same(&self, other: &Self) -> bool {
        (self.check, &self.container, &self.field) == (other.check, &other.container, &other.field)
    }
}

/// Where one run of one check puts what it finds.
pub(crate) struct Findings {
    check: &'static Check,
    pub(crate) found: Vec<Finding>,
}

impl Findings {
    pub(crate) fn new(check: &'static Check) -> Self {
        Self { check, found: Vec::new() }
    }

    /// Adds a certain finding of the check's own severity.
    pub(crate) fn add(
        &mut self,
        field: impl Into<String>,
        value: impl Display,
        cause: impl Into<String>,
    ) -> &mut Finding {
        let Check { id, severity, .. } = *self.check;
        let (field, value, cause) = (field.into(), value.to_string(), cause.into());
        self.found.push_mut(Finding {
            check: id,
            severity,
            certain: true,
            container: String::new(),
            field,
            value,
            cause,
        })
    }

    /// Adds one about a container, whose path goes before `field`.
    pub(crate) fn add_for(
        &mut self,
        container: &Container,
        field: &str,
        value: impl Display,
        cause: String,
    ) -> &mut Finding {
        let finding = self.add(container.field() + field, value, cause);
        finding.container.clone_from(&container.name);
        finding
    }
}

/// The path of an annotation. A template's has the path that it will have in the pod.
pub(crate) fn annotation_field(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}
