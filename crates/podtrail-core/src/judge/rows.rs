//! Rows on their way to the lake.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray, TimestampMicrosecondArray};
use chrono::{DateTime, NaiveDate};
use podtrail_audit::{Micros, Reject};

use super::schema::Table;
use super::tally::Tally;

/// Rows of one table and one UTC date.
#[derive(Clone, Debug)]
pub struct Batch {
    /// Their table.
    pub table: Table,
    /// The date of their `time`.
    pub date: NaiveDate,
    /// The rows, in the table's schema.
    pub rows: RecordBatch,
}

/// The rows that have not been taken yet, and a tally of all so far.
#[derive(Default)]
pub(crate) struct Rows {
    batches: Vec<Batch>,
    pub(crate) tally: Tally,
}

impl Rows {
    pub(crate) fn reject(&mut self, time: Micros, cluster: &str, source: &str, position: u64, reject: &Reject) {
        let text = |value: &str| Arc::new(StringArray::from(vec![value])) as ArrayRef;
        let columns = vec![
            Arc::new(TimestampMicrosecondArray::from(vec![time]).with_timezone("UTC")) as ArrayRef,
            text(cluster),
            text(source),
            text(&position.to_string()),
            text(&reject.reason),
            Arc::new(BinaryArray::from(vec![reject.raw.as_deref()])),
        ];
        let rows = RecordBatch::try_new(Table::Rejects.schema(), columns).expect("the columns fit the schema");
        let date = DateTime::from_timestamp_micros(time).unwrap_or_default().date_naive();
        self.batches.push(Batch { table: Table::Rejects, date, rows });
    }

    /// Roughly how many bytes are waiting. Cheap.
    pub(crate) fn bytes(&self) -> usize {
        self.batches.len() * 1024
    }

    pub(crate) fn take(&mut self) -> Vec<Batch> {
        std::mem::take(&mut self.batches)
    }
}
