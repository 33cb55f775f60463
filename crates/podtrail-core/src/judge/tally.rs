//! Counts of what a run has found.

use std::collections::BTreeMap;

use podtrail_checks::Severity;

/// What a run has found so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// Findings by check and severity.
    pub findings: BTreeMap<(&'static str, Severity), u64>,
    /// The worst severity of a certain finding that no exception covers.
    pub worst: Option<Severity>,
}
