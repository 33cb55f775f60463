//! Violations as Arrow columns, for Parquet files and for SQL.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use chrono::{DateTime, Utc};
use podtrail_core::labels_column;

use crate::row::Row;
use crate::violation::{Certainty, Resolution, Status, Violation};

/// How many violations go into one batch. It keeps a column of text far below Arrow's limit of 2 GiB.
pub const BATCH_ROWS: usize = 8192;

impl Violation {
    /// The view's columns, with a row for each of `rows`. With no rows it gives the view's schema.
    pub fn batch(rows: &[&Self]) -> RecordBatch {
        let text = |cell: fn(&Self) -> &str| -> ArrayRef {
            Arc::new(rows.iter().map(|row| Some(cell(row)).filter(|text| !text.is_empty())).collect::<StringArray>())
        };
        let time = |cell: fn(&Self) -> Option<DateTime<Utc>>| -> ArrayRef {
            let micros = rows.iter().map(|row| cell(row).map(|time| time.timestamp_micros()));
            Arc::new(micros.collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
        };
        let count = |cell: fn(&Self) -> u64| -> ArrayRef {
            Arc::new(rows.iter().map(|row| i64::try_from(cell(row)).ok()).collect::<Int64Array>())
        };
        let disproved: BooleanArray = rows.iter().map(|row| Some(row.disproved)).collect();
        let columns = [
            ("violation_id", text(|row| &row.violation_id)),
            ("cluster", text(|row| &row.cluster)),
            ("namespace", text(|row| &row.namespace)),
            ("workload_kind", text(|row| &row.workload_kind)),
            ("workload_name", text(|row| &row.workload_name)),
            ("check_id", text(|row| &row.check_id)),
            ("container", text(|row| &row.container)),
            ("field", text(|row| &row.field)),
            ("severity", text(|row| row.severity.into())),
            ("certainty", text(|row| row.certainty.into())),
            ("value", text(|row| &row.value)),
            ("message", text(|row| &row.message)),
            ("namespace_labels", labels_column(rows.iter().map(|row| row.namespace_labels.as_ref()))),
            ("first_seen", time(|row| Some(row.first_seen))),
            ("last_seen", time(|row| Some(row.last_seen))),
            ("introduced_by", text(|row| row.introduced_by.as_deref().unwrap_or_default())),
            ("pods", count(|row| row.pods)),
            ("status", text(|row| row.status.into())),
            ("resolved_at", time(|row| row.resolved_at)),
            ("exception_id", text(|row| row.exception_id.as_deref().unwrap_or_default())),
            ("disproved", Arc::new(disproved)),
            ("workload_labels", labels_column(rows.iter().map(|row| row.workload_labels.as_ref()))),
            ("resolution", text(|row| row.resolution.map_or("", Into::into))),
            ("team", text(|row| &row.team)),
            ("live_pods", count(|row| row.live_pods)),
            ("unseen_since", time(|row| row.unseen_since)),
        ];
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
            .expect("every column has a value for each row")
    }

    /// Reads back a row of [`Self::batch`].
    pub(crate) fn read(row: Row<'_>) -> Self {
        let text = |name| row.text(name).into();
        let count = |name| row.cell(name).number().unwrap_or_default().unsigned_abs();
        let resolution = row.text("resolution").parse().ok();
        Self {
            violation_id: text("violation_id"),
            cluster: text("cluster"),
            namespace: text("namespace"),
            workload_kind: text("workload_kind"),
            workload_name: text("workload_name"),
            check_id: text("check_id"),
            container: text("container"),
            field: text("field"),
            severity: row.cell("severity").severity(),
            certainty: Certainty::of(row.text("certainty")),
            value: text("value"),
            message: text("message"),
            namespace_labels: row.labels("namespace_labels"),
            first_seen: row.time("first_seen"),
            last_seen: row.time("last_seen"),
            introduced_by: row.cell("introduced_by").optional_text(),
            pods: count("pods"),
            status: row.text("status").parse().unwrap_or(Status::Resolved),
            resolved_at: row.cell("resolved_at").time(),
            exception_id: row.cell("exception_id").optional_text(),
            disproved: resolution == Some(Resolution::Disproved),
            workload_labels: row.labels("workload_labels"),
            resolution,
            team: text("team"),
            live_pods: count("live_pods"),
            unseen_since: row.cell("unseen_since").time(),
        }
    }
}
