//! The current teams and exceptions, applied to a row of any table.

use podtrail_core::{ActionKind, Matcher, Subject};

use crate::row::Row;
use crate::view::View;

/// The columns that [`View::team_of`] reads.
pub const TEAM_COLUMNS: [&str; 4] = ["cluster", "namespace", "workload_labels", "namespace_labels"];
/// The columns that [`View::exception_of`] reads.
pub const MATCHED_COLUMNS: [&str; 8] =
    ["check_id", "workload_name", "container", "field", "cluster", "namespace", "workload_labels", "namespace_labels"];

impl<'a> View<'a> {
    /// The team of a row that has the [`TEAM_COLUMNS`], by its namespace's current labels.
    pub fn team_of(self, row: Row<'a>) -> &'a str {
        let own = |key: &str| row.cell("workload_labels").label(key);
        podtrail_core::team(&self.settings.team_label, row.text("namespace"), own, |key| self.namespace_label(row, key))
    }

    /// The ID of the first exception that now covers a row that has the [`MATCHED_COLUMNS`].
    pub fn exception_of(self, row: Row<'_>) -> Option<&'a str> {
        self.exception(|matcher| self.matches(matcher, row)).map(|exception| exception.id.as_str())
    }

    /// Whether a matcher chooses a row that has the [`MATCHED_COLUMNS`], by its namespace's current labels.
    pub fn matches(self, matcher: &Matcher, row: Row<'_>) -> bool {
        let [check, workload, container, field, cluster, namespace, ..] = MATCHED_COLUMNS.map(|name| row.text(name));
        matcher.matches(
            &Subject { check, cluster, namespace, workload, container, field, team: self.team_of(row) },
            |key| row.cell("workload_labels").label(key),
            |key| self.namespace_label(row, key),
        )
    }

    /// Whether a row of `actions` is of one of those kinds, and the matcher chooses it.
    pub fn matches_action(self, kinds: &[ActionKind], matcher: &Matcher, row: Row<'_>) -> bool {
        row.text("action").parse().is_ok_and(|kind| kinds.contains(&kind)) && self.matches(matcher, row)
    }

    fn namespace_label(self, row: Row<'a>, key: &str) -> Option<&'a str> {
        match self.labels_of(row.text("cluster"), row.text("namespace")) {
            Some(current) => current.get(key),
            None => row.cell("namespace_labels").label(key),
        }
    }
}
