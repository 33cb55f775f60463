//! Reading back what a shard has committed.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef, TimestampMicrosecondType};
use chrono::NaiveDate;
use podtrail_audit::Micros;

use crate::tables::Table;

/// Why an archive could not be read.
pub type ArchiveError = Box<dyn std::error::Error + Send + Sync>;

/// The committed rows of a shard's lake. A shard reads them only when an event is more than ten minutes old.
pub trait Archive: Send {
    /// Gives `each` the rows of a table on those days, with the columns of `schema`.
    fn read(
        &self,
        table: Table,
        days: RangeInclusive<NaiveDate>,
        schema: &SchemaRef,
        each: &mut dyn FnMut(&RecordBatch),
    ) -> Result<(), ArchiveError>;
}

/// An archive that clusters read in turn, and why it could not be read. The events that needed it are lost to the shard.
pub(super) struct SharedArchive(Mutex<(Box<dyn Archive>, Option<ArchiveError>)>);

impl SharedArchive {
    pub(super) fn new(archive: Box<dyn Archive>) -> Self {
        Self(Mutex::new((archive, None)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, (Box<dyn Archive>, Option<ArchiveError>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads from it, unless it has failed.
    pub(super) fn read(&self, read: impl FnOnce(&dyn Archive) -> Result<(), ArchiveError>) {
        if let (archive, failure @ None) = &mut *self.lock() {
            *failure = read(&**archive).err();
        }
    }
}

/// One row that was read back. Its columns are `time`, `cluster` and those that were asked for.
pub(super) struct StoredRow<'a>(&'a RecordBatch, usize);

impl<'a> StoredRow<'a> {
    pub(super) fn time(&self) -> Micros {
        self.0.column(0).as_primitive::<TimestampMicrosecondType>().value(self.1)
    }

    fn column(&self, name: &str) -> &'a dyn Array {
        self.0.column_by_name(name).expect("the column was asked for")
    }

    /// Null is empty.
    pub(super) fn text(&self, name: &str) -> &'a str {
        let column = self.column(name).as_string::<i32>();
        if column.is_null(self.1) { "" } else { column.value(self.1) }
    }

    pub(super) fn bytes(&self, name: &str) -> &'a [u8] {
        self.column(name).as_binary::<i32>().value(self.1)
    }

    /// The value of a key in a map.
    pub(super) fn label(&self, name: &str, key: &str) -> Option<&'a str> {
        let map = self.column(name).as_map();
        let (keys, values) = (map.keys().as_string::<i32>(), map.values().as_string::<i32>());
        let mut entries = map.value_offsets()[self.1] as usize..map.value_offsets()[self.1 + 1] as usize;
        entries.find(|entry| keys.value(*entry) == key).map(|entry| values.value(entry))
    }
}

/// Gives `each` one cluster's rows of a table on those days.
pub(super) fn read_rows(
    archive: &dyn Archive,
    (table, columns): (Table, &[&str]),
    cluster: &str,
    days: RangeInclusive<NaiveDate>,
    mut each: impl FnMut(StoredRow<'_>),
) -> Result<(), ArchiveError> {
    let whole = table.schema();
    let fields = ["time", "cluster"].iter().chain(columns).map(|name| whole.field_with_name(name).cloned());
    let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>, _>>()?));
    archive.read(table, days, &schema, &mut |batch| {
        let rows = (0..batch.num_rows()).map(|row| StoredRow(batch, row));
        rows.filter(|row| row.text("cluster") == cluster).for_each(&mut each);
    })
}
