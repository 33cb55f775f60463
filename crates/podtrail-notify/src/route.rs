//! Which alerts go where.

use podtrail_checks::Severity;
use podtrail_core::{ActionKind, Matcher};
use podtrail_violations::{Certainty, Incident, View, Violation};

use crate::receivers::Receiver;

/// One entry of a pipeline file's `alerts`.
pub struct Route {
    /// What the route has been told is kept under its name, so a new name starts afresh.
    pub name: String,
    /// What it wants.
    pub filter: Filter,
    /// Who is told.
    pub receiver: Receiver,
}

/// What a route wants. The default is every violation and incident that is certain and not excepted.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only what this matches.
    pub matcher: Matcher,
    /// Only what is of this severity or worse.
    pub min_severity: Option<Severity>,
    /// Also what is merely possible.
    pub include_possible: bool,
    /// Also what an exception covers.
    pub include_excepted: bool,
    /// If there are any, the route wants these actions, in place of violations and incidents.
    pub actions: Vec<ActionKind>,
}

impl Filter {
    pub(crate) fn wants_violation(&self, it: &Violation) -> bool {
        self.wants_finding(it.severity, it.certainty, it.exception_id.is_some()) && it.is_matched_by(&self.matcher)
    }

    pub(crate) fn wants_incident(&self, it: &Incident<'_>, view: View<'_>) -> bool {
        self.wants_finding(it.severity, it.certainty, it.exception_id.is_some()) && view.matches(&self.matcher, it.row)
    }

    fn wants_finding(&self, severity: Severity, certainty: Certainty, is_excepted: bool) -> bool {
        self.actions.is_empty()
            && self.min_severity.is_none_or(|least| severity >= least)
            && (self.include_possible || certainty == Certainty::Certain)
            && (self.include_excepted || !is_excepted)
    }
}
