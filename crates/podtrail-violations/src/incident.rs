//! Findings that are about a request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arcstr::ArcStr;
use arrow::array::RecordBatch;
use podtrail_checks::Severity;
use podtrail_core::Table;
use podtrail_lake::{OpenFile, TableFile};

use crate::error::Result;
use crate::fold::{INCIDENT_COLUMNS, is_incident};
use crate::row::{Cell, Row, all_columns, columns, passing};
use crate::scan::search;
use crate::view::View;
use crate::violation::Certainty;

/// The audit IDs of some requests, by cluster.
pub type Requests = HashMap<ArcStr, HashSet<String>>;

/// One row of the view `incidents`: a finding that is no part of a violation.
#[derive(Clone, Copy)]
pub struct Incident<'a> {
    /// Its row of `findings`.
    pub row: Row<'a>,
    /// What the current rules give the check, or else the finding's own.
    pub severity: Severity,
    /// Whether it holds in every state of the cluster that the log allows.
    pub certainty: Certainty,
    /// The first exception that covers it now.
    pub exception_id: Option<&'a str>,
}

impl<'a> View<'a> {
    /// The rows of some files of `findings` that are incidents, without those of the `skipped` requests.
    pub async fn incident_rows(self, files: Vec<TableFile>, skipped: Requests) -> Result<Vec<RecordBatch>> {
        let (table, skipped) = (Table::Findings, Arc::new(skipped));
        let narrow = move |file: OpenFile| {
            let (request, skipped) = (["cluster", "audit_id"], skipped.clone());
            let is_kept = move |[cluster, id]: [Cell<'_>; 2]| {
                skipped.get(cluster.text()).is_none_or(|audit_ids| !audit_ids.contains(id.text()))
            };
            file.filter(columns(table, &INCIDENT_COLUMNS), |rows| Ok(passing(rows, INCIDENT_COLUMNS, is_incident)))
                .filter(columns(table, &request), move |rows| Ok(passing(rows, request, &is_kept)))
        };
        search(self.snapshot(), files, all_columns(table), narrow).await
    }

    /// Those of [`Self::incident_rows`] whose check is not disabled, oldest first.
    pub fn incidents(self, rows: &'a [RecordBatch]) -> Vec<Incident<'a>> {
        let checks = &self.settings.checks;
        let incident = |row: Row<'a>| Incident {
            row,
            severity: checks.severity_of(row.text("check_id")).unwrap_or(row.cell("severity").severity()),
            certainty: Certainty::of(row.text("certainty")),
            exception_id: self.exception_of(row),
        };
        let rows = rows.iter().flat_map(Row::all).filter(|row| !checks.disables(row.text("check_id")));
        let mut incidents = Vec::from_iter(rows.map(incident));
        incidents.sort_by_cached_key(|it| (it.row.time("time"), it.row.text("finding_id")));
        incidents
    }
}
