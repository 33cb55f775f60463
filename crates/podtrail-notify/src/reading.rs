//! What a round reads of the lake.

use std::collections::{BTreeMap, HashSet};

use arrow::array::RecordBatch;
use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use futures::TryStreamExt;
use podtrail_core::Table;
use podtrail_lake::TableFile;
use podtrail_violations::{Incident, Requests, Scope, View, Violation};

use crate::alert::{Alert, Row, State, subject};
use crate::error::Result;
use crate::ledger::{Ledger, Reading};
use crate::route::Filter;

/// Reads one snapshot of the lake for all routes.
pub(crate) struct Reader<'a> {
    view: View<'a>,
    /// The incidents of some files. Routes that are equally far ask for the same.
    incidents: BTreeMap<Vec<TableFile>, Vec<RecordBatch>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(view: View<'a>) -> Self {
        Self { view, incidents: BTreeMap::new() }
    }

    /// The violations that can be news to any of the `ledgers`.
    pub(crate) async fn violations(&self, ledgers: &[&Ledger], now: DateTime<Utc>) -> Result<Reading> {
        // A day in the future comes from a wrong clock. The day before the latest is left for rows that come late.
        let files = |table: Table| self.view.snapshot().files(table.name(), ..=now.date_naive()).pop();
        let latest = [Table::Revisions, Table::Findings].into_iter().filter_map(files).map(|file| file.date).max();
        let day = latest.map(|day| day - Days::new(1)).unwrap_or_default();
        let since = ledgers.iter().filter_map(|ledger| ledger.since).fold(day, NaiveDate::min);
        let since = since.and_time(NaiveTime::MIN).and_utc();

        let everything = Scope::default();
        let mut violations = self.view.open(&everything)?;
        violations.extend(self.view.resolved(&everything, Some(since)).await?);
        // An old log that was loaded late may have ended an announced violation long ago.
        let missing = missing(ledgers, &violations);
        if !missing.is_empty() {
            let older = self.view.resolved(&everything, None).await?;
            violations.extend(older.into_iter().filter(|it| missing.contains(it.violation_id.as_str())));
        }
        let clocks = self.view.clocks().into_iter().map(|(cluster, time)| (cluster.to_string(), time)).collect();
        Ok(Reading { violations, clocks, day, now, position: self.view.snapshot().position().clone() })
    }

    /// The incidents or the actions that a route wants, of the commits that its ledger has not taken in.
    pub(crate) async fn events(&mut self, ledger: &Ledger, filter: &Filter) -> Result<Vec<Alert>> {
        let Some(since) = ledger.since else { return Ok(Vec::new()) };
        let table = if filter.actions.is_empty() { Table::Findings } else { Table::Actions };
        let mut files = self.view.snapshot().files_after(table.name(), &ledger.position);
        files.retain(|file| file.date >= since);
        if table == Table::Actions {
            return self.actions(files, filter).await;
        }
        if !self.incidents.contains_key(&files) {
            self.incidents.insert(files.clone(), self.view.incident_rows(files.clone(), Requests::new()).await?);
        }
        let alert = |Incident { row, severity, exception_id, .. }| {
            let mut row = self.with_team(row, table);
            row.set("severity", <&str>::from(severity));
            row.set("exception_id", exception_id);
            Alert::new(State::Incident, row, 0)
        };
        let incidents = self.view.incidents(&self.incidents[&files]).into_iter();
        Ok(incidents.filter(|incident| filter.wants_incident(incident, self.view)).map(alert).collect())
    }

    async fn actions(&self, files: Vec<TableFile>, Filter { actions, matcher, .. }: &Filter) -> Result<Vec<Alert>> {
        let (mut batches, mut alerts) = (self.view.snapshot().batches(files, Table::Actions.schema()), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let wanted = podtrail_core::Row::all(&batch).filter(|row| self.view.matches_action(actions, matcher, *row));
            alerts.extend(wanted.map(|row| Alert::new(State::Action, self.with_team(row, Table::Actions), 0)));
        }
        alerts.sort_by_cached_key(|alert| alert.row.time("time"));
        Ok(alerts)
    }

    fn with_team(&self, stored: podtrail_core::Row<'_>, table: Table) -> Row {
        let mut row = Row(stored.json_as(table));
        row.set("team", Some(self.view.team_of(stored)).filter(|team| !team.is_empty()));
        row
    }
}

/// The IDs of the announced violations that `read` has under neither their ID nor their subject.
fn missing<'l>(ledgers: &[&'l Ledger], read: &[Violation]) -> HashSet<&'l str> {
    let ids: HashSet<_> = read.iter().map(|it| it.violation_id.as_str()).collect();
    let subjects: HashSet<_> = read.iter().filter(|it| it.is_open()).map(subject).collect();
    let announced = ledgers.iter().flat_map(|ledger| ledger.announced());
    announced.filter(|(id, row)| !ids.contains(id) && !subjects.contains(&row.subject())).map(|(id, _)| id).collect()
}
