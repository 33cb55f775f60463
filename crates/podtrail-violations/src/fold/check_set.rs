//! Which checks ran on a revision, and so what it means that it lacks a finding.

use arcstr::ArcStr;
use podtrail_state::Reason;
use serde::{Deserialize, Serialize};

use super::step::{NO_BODY, Step};
use crate::row::{Cell, Row};
use crate::violation::Resolution;

/// The checks that ran on a revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CheckSet {
    pub(super) has_body: bool,
    added: Vec<ArcStr>,
    disabled: Vec<ArcStr>,
}

impl CheckSet {
    pub(crate) fn of(step: &Step<'_>) -> Self {
        Self::new(step.has_body, step.added_checks, step.disabled_checks)
    }

    /// Those of a row of `revisions`.
    pub(crate) fn of_row(row: Row<'_>) -> Self {
        Self::new(row.text("evidence") != NO_BODY, row.cell("added_checks"), row.cell("disabled_checks"))
    }

    fn new(has_body: bool, added: Cell<'_>, disabled: Cell<'_>) -> Self {
        let [added, disabled] = [added, disabled].map(|list| list.texts().map(ArcStr::from).collect());
        Self { has_body, added, disabled }
    }

    pub(super) fn is_that_of(&self, step: &Step<'_>) -> bool {
        self.has_body == step.has_body
            && step.added_checks.texts().eq(self.added.iter().map(ArcStr::as_str))
            && step.disabled_checks.texts().eq(self.disabled.iter().map(ArcStr::as_str))
    }

    /// Pod Security and policies run only where they were added, and the other checks unless they were disabled.
    pub(crate) fn ran(&self, check: &str) -> bool {
        let is_in = |list: &[ArcStr]| list.iter().any(|listed| listed == check);
        let is_optional = check.starts_with("security.") || check.starts_with("policy.");
        self.has_body && if is_optional { is_in(&self.added) } else { !is_in(&self.disabled) }
    }

    /// What becomes of an object's finding when a revision with these checks, and this `reason`, lacks it. A finding
    /// stands until its check runs again, or until the object is judged by other rules.
    pub(crate) fn resolves(&self, check: &str, reason: Option<Reason>) -> Option<Resolution> {
        match reason {
            Some(Reason::RulesChanged) => Some(Resolution::RulesChanged),
            _ => self.ran(check).then_some(Resolution::Fixed),
        }
    }
}
