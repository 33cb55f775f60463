//! Findings that are about a request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arcstr::ArcStr;
use chrono::{DateTime, Utc};
use podtrail_checks::Severity;
use podtrail_core::{Matcher, Subject, Table};
use podtrail_kube::Labels;
use podtrail_lake::{OpenFile, TableFile};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::fold::{INCIDENT_COLUMNS, is_incident};
use crate::row::{Cell, Row, all_columns, columns, passing};
use crate::scan::search;
use crate::scope::Scope;
use crate::view::View;
use crate::violation::Certainty;

/// The audit IDs of some requests, by cluster.
pub type Requests = HashMap<ArcStr, HashSet<String>>;

/// One row of the view `incidents`: a finding that is no part of a violation.
#[derive(Clone, Debug)]
pub struct Incident {
    /// The same in every run.
    pub finding_id: ArcStr,
    /// When the request was answered.
    pub time: DateTime<Utc>,
    /// Its cluster.
    cluster: ArcStr,
    /// Its namespace, or nothing.
    namespace: ArcStr,
    /// Its team, by the current labels.
    team: ArcStr,
    /// The check that found it.
    pub check_id: ArcStr,
    /// What the current rules give the check, or else the finding's own.
    pub severity: Severity,
    /// Whether it holds in every state of the cluster that the log allows.
    pub certainty: Certainty,
    /// The first exception that covers it now.
    pub exception_id: Option<ArcStr>,
    /// Every column of the view.
    pub columns: Map<String, Value>,
    workload_labels: Option<Labels>,
    /// The current ones, where `columns` has those of its time.
    namespace_labels: Option<Labels>,
}

impl Incident {
    /// Whether the matcher of an exception or an alert route chooses it.
    pub fn is_matched_by(&self, matcher: &Matcher) -> bool {
        let Self { check_id: check, cluster, namespace, team, .. } = self;
        let [workload, container, field] = ["workload_name", "container", "field"]
            .map(|column| self.columns.get(column).and_then(Value::as_str).unwrap_or_default());
        matcher.matches(
            &Subject { check, cluster, namespace, workload, container, field, team },
            |key| self.workload_labels.as_ref()?.get(key),
            |key| self.namespace_labels.as_ref()?.get(key),
        )
    }
}

impl View<'_> {
    /// The incidents in some files of `findings`, oldest first, without those of the `skipped` requests.
    pub async fn incidents(self, scope: &Scope, files: Vec<TableFile>, skipped: Requests) -> Result<Vec<Incident>> {
        let (snapshot, table, skipped) = (&self.violations.snapshot, Table::Findings, Arc::new(skipped));
        let narrow = move |file: OpenFile| {
            let (request, skipped) = (["cluster", "audit_id"], skipped.clone());
            let is_kept = move |[cluster, id]: [Cell<'_>; 2]| {
                skipped.get(cluster.text()).is_none_or(|audit_ids| !audit_ids.contains(id.text()))
            };
            file.filter(columns(table, &INCIDENT_COLUMNS), |rows| Ok(passing(rows, INCIDENT_COLUMNS, is_incident)))
                .filter(columns(table, &request), move |rows| Ok(passing(rows, request, &is_kept)))
        };
        let batches = search(snapshot, files, all_columns(table), narrow).await?;
        let is_wanted = |row: &Row<'_>| {
            !self.settings.checks.disables(row.text("check_id"))
                && scope.contains(row.text("cluster"), row.text("namespace"), self.team_of(*row))
        };
        let mut incidents: Vec<_> =
            batches.iter().flat_map(Row::all).filter(is_wanted).map(|row| self.incident(row)).collect();
        incidents.sort_by(|a, b| (a.time, &a.finding_id).cmp(&(b.time, &b.finding_id)));
        Ok(incidents)
    }

    fn incident(self, row: Row<'_>) -> Incident {
        let [finding_id, cluster, namespace, check_id] =
            ["finding_id", "cluster", "namespace", "check_id"].map(|column| ArcStr::from(row.text(column)));
        let severity = self.settings.checks.severity_of(&check_id).unwrap_or(row.cell("severity").severity());
        let (team, exception_id) = (self.team_of(row), self.exception_of(row));
        let mut columns = row.json_as(Table::Findings);
        for (column, text) in
            [("severity", Some(severity.into())), ("exception_id", exception_id), ("team", Some(team))]
        {
            columns.insert(column.to_owned(), text.filter(|text| !text.is_empty()).into());
        }
        Incident {
            time: row.time("time"),
            team: team.into(),
            severity,
            certainty: Certainty::of(row.text("certainty")),
            exception_id: exception_id.map(ArcStr::from),
            columns,
            workload_labels: row.labels("workload_labels"),
            namespace_labels: self.labels_of(&cluster, &namespace).cloned().or_else(|| row.labels("namespace_labels")),
            finding_id,
            cluster,
            namespace,
            check_id,
        }
    }
}
