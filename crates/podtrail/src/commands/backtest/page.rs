//! The summary as a page.

use chrono::Utc;
use podtrail_kube::Labels;
use podtrail_query::{Backtest, BacktestRow};

use super::summary::Summary;

pub(super) fn render(summary: &Summary, scope: String, team_label: &str) -> anyhow::Result<String> {
    let mut page = Backtest::default();
    (page.rules, page.scope) = (summary.rules.clone(), scope);
    (page.changes_judged, page.changes_refused) = (summary.changes, summary.refused);
    page.unjudged = summary.unjudged.iter().map(|policy| (policy.check.to_owned(), policy.why.clone())).collect();
    page.clear = summary.clear().into_keys().collect();
    let map = |labels: &Labels| labels.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    for (workload, record) in &summary.workloads {
        for (id, check) in &record.checks {
            let mut row = BacktestRow::default();
            (row.cluster, row.namespace) = workload.place();
            (row.workload_kind, row.workload_name) = (workload.kind.clone(), workload.name.clone());
            (row.workload_labels, row.namespace_labels) = (map(&record.labels), map(&record.namespace_labels));
            (row.check_id, row.message) = ((*id).to_owned(), check.cause.clone());
            (row.severity, row.certain, row.running) = (check.severity, check.certain, check.fails_today);
            (row.changes, row.last) = (check.changes.count, check.changes.last);
            row.users = check.changes.authors.iter().cloned().collect();
            page.rows.push(row);
        }
    }
    Ok(page.page(team_label, Utc::now())?)
}
