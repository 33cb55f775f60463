//! Rows on their way to the lake.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use chrono::{DateTime, NaiveDate};
use podtrail_audit::{Micros, Reject};

use super::schema::Table;
use super::sheet::{Row, Sheet};
use super::tally::Tally;

const DAY: Micros = 86_400_000_000;
/// About what the short columns of a row take.
const ROW_BYTES: usize = 700;

/// Rows of one table and one UTC date.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
    /// By table and by days since 1970.
    sheets: BTreeMap<(Table, i64), Sheet>,
    bytes: usize,
    pub(crate) tally: Tally,
}

impl Rows {
    /// Starts a row and fills its `time`. `long` is the size of its long values.
    pub(super) fn start(&mut self, table: Table, time: Micros, long: usize) -> Row<'_> {
        self.bytes += ROW_BYTES + long;
        let mut row =
            self.sheets.entry((table, time.div_euclid(DAY))).or_insert_with(|| Sheet::new(table.schema())).row();
        row.number(Some(time));
        row
    }

    pub(crate) fn reject(&mut self, time: Micros, cluster: &str, source: &str, position: u64, reject: &Reject) {
        let (raw, long) = (reject.raw.as_deref(), reject.raw.as_ref().map_or(0, Vec::len));
        self.start(Table::Rejects, time, long)
            .texts([cluster, source])
            .shown(Some(position))
            .texts([&reject.reason])
            .bytes(raw);
    }

    /// Roughly how many bytes are waiting.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn take(&mut self) -> Vec<Batch> {
        self.bytes = 0;
        let date = |day: i64| DateTime::from_timestamp_micros(day.saturating_mul(DAY)).unwrap_or_default().date_naive();
        self.sheets.retain(|_, sheet| !sheet.is_empty());
        self.sheets
            .iter_mut()
            .map(|(&(table, day), sheet)| Batch { table, date: date(day), rows: sheet.take() })
            .collect()
    }
}
