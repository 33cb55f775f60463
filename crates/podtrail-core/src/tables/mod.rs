//! Rows on their way to the lake.

mod columns;
mod deprecated_calls;
mod redact;
mod row;
mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use chrono::NaiveDate;
use podtrail_audit::{DAY, Event, Micros, Reject, date};

use columns::BatchBuilder;
pub use columns::labels_column;
pub(crate) use columns::{Formatted, Id, Time};
use deprecated_calls::DeprecatedCalls;
pub use redact::RowRedactor;
pub use row::{Cell, Row, cells};
pub use schema::Table;
pub(crate) use schema::*;

/// About what a row takes besides its text.
const ROW_BYTES: usize = 200;
/// Past this many bytes the rows go to the [`Overflow`], if there is one.
const OVERFLOW_BYTES: usize = 8 << 20;
/// Past this many bytes the builders start new batches, long before a column could overflow.
const BUILDER_BYTES: usize = 64 << 20;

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

/// Takes rows that are too many to wait until they are taken. Any thread may call it, in the middle of an event.
pub type Overflow = Arc<dyn Fn(Vec<Batch>) + Send + Sync>;

/// The rows that have not been taken yet.
#[derive(Default)]
pub(crate) struct Rows {
    /// By table and by days since 1970.
    builders: BTreeMap<(Table, i64), BatchBuilder>,
    /// The rows that came before those.
    earlier: Vec<Batch>,
    deprecated_calls: DeprecatedCalls,
    /// The size of all those rows, and of the earlier ones alone.
    bytes: usize,
    earlier_bytes: usize,
    pub(crate) overflow: Option<Overflow>,
}

impl Rows {
    pub(crate) fn append<R: TableRow>(&mut self, row: &R) {
        let day = row.time().0.div_euclid(DAY);
        let builder = self.builders.entry((R::TABLE, day)).or_insert_with(|| R::TABLE.builder());
        self.bytes += ROW_BYTES + builder.append(row);
        if self.bytes > OVERFLOW_BYTES {
            self.spill();
            if self.bytes - self.earlier_bytes > BUILDER_BYTES {
                self.extend(Self::default());
            }
        }
    }

    /// Gives the rows to the overflow, if there is one.
    fn spill(&mut self) {
        if let Some(overflow) = self.overflow.clone() {
            overflow(self.batches());
        }
    }

    /// A place for rows that are made beside these. Whatever overflows from there comes after those that are here now.
    pub(crate) fn fork(&mut self) -> Self {
        self.spill();
        Self { overflow: self.overflow.clone(), ..Self::default() }
    }

    pub(crate) fn reject(&mut self, time: Micros, cluster: &str, source: &str, position: u64, reject: &Reject) {
        let (raw, position) = (reject.raw.as_deref(), Formatted::of(Some(&position)));
        let row = RejectRow { time: Time(time), cluster, source, position, reason: &reject.reason, raw };
        self.append(&row);
    }

    /// Counts an event if it is a call of a deprecated API.
    pub(crate) fn count_deprecated_call(&mut self, cluster: &str, event: &Event) {
        self.bytes += self.deprecated_calls.count(cluster, event.time.div_euclid(DAY), event);
    }

    /// Roughly how many bytes are waiting.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Appends rows that were made elsewhere.
    pub(crate) fn extend(&mut self, mut other: Self) {
        let bytes = self.bytes + other.bytes;
        self.earlier = self.batches();
        self.earlier.extend(other.batches());
        self.deprecated_calls.extend(other.deprecated_calls);
        (self.bytes, self.earlier_bytes) = (bytes, bytes);
    }

    pub(crate) fn take(&mut self) -> Vec<Batch> {
        std::mem::take(&mut self.deprecated_calls).rows().for_each(|row| self.append(&row));
        self.batches()
    }

    fn batches(&mut self) -> Vec<Batch> {
        (self.bytes, self.earlier_bytes) = (0, 0);
        self.builders.retain(|_, builder| !builder.is_empty());
        let batch = |(&(table, day), builder): (&(Table, i64), &mut BatchBuilder)| Batch {
            table,
            date: date(day.saturating_mul(DAY)),
            rows: builder.take(),
        };
        self.earlier.drain(..).chain(self.builders.iter_mut().map(batch)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_cut_into_batches_before_a_column_can_overflow() {
        let (mut rows, reject) = (Rows::default(), Reject { reason: "x".repeat(BUILDER_BYTES / 4), raw: None });
        (0..6).for_each(|position| rows.reject(0, "default", "log", position, &reject));
        assert!(rows.bytes() > 6 * reject.reason.len());
        assert_eq!(rows.take().iter().map(|batch| batch.rows.num_rows()).collect::<Vec<_>>(), [4, 2]);
    }
}
