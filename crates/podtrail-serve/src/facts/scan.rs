//! Reading the rows that the facts do not have yet.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDate, Utc};
use futures::TryStreamExt;
use podtrail_core::{Cell, Table, cells};
use podtrail_ingest::runtime;
use podtrail_lake::{Position, Snapshot, TableFile};
use podtrail_violations::{Row, columns};

use super::workload::Workload;
use crate::error::Result;

/// The commits of a snapshot after a position, without the rows before `since`.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) after: &'a Position,
    pub(super) since: DateTime<Utc>,
}

/// A row, with its time and the texts that were asked for.
pub(super) struct Scanned<'a, const N: usize> {
    pub(super) row: Row<'a>,
    pub(super) time: DateTime<Utc>,
    pub(super) texts: [&'a str; N],
}

impl Scan<'_> {
    pub(super) fn files(self, table: Table) -> Vec<TableFile> {
        let mut files = self.snapshot.files_after(table.name(), self.after);
        files.retain(|file| file.date >= self.since.date_naive());
        files
    }

    pub(super) fn files_by_day(self, table: Table) -> BTreeMap<NaiveDate, Vec<TableFile>> {
        let mut days: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.files(table).into_iter().for_each(|file| days.entry(file.date).or_default().push(file));
        days
    }

    /// Reads some columns of a table's files, and gives `each` the rows of one workload at a time. A workload comes
    /// once for each batch that has it. The columns of `names` are read as texts, and `others` are left in the rows.
    pub(super) fn rows<const N: usize>(
        self,
        (table, files): (Table, Vec<TableFile>),
        names: [&str; N],
        others: &[&str],
        mut each: impl FnMut(Workload, &[Scanned<'_, N>]),
    ) -> Result<()> {
        let schema = columns(table, &[&["time"][..], &Workload::COLUMNS, &names, others].concat());
        let mut batches = self.snapshot.batches(files, schema);
        while let Some(batch) = runtime().block_on(batches.try_next())? {
            let mut workloads: HashMap<_, Vec<_>, foldhash::fast::RandomState> = HashMap::default();
            let rows = Row::all(&batch).zip(cells(&batch, ["time"])).zip(cells(&batch, names));
            for (((row, [time]), texts), name) in rows.zip(cells(&batch, Workload::COLUMNS)) {
                let (time, texts) = (time.time().unwrap_or_default(), texts.map(Cell::text));
                if time >= self.since {
                    workloads.entry(Workload::in_row(name.map(Cell::text))).or_default().push(Scanned {
                        row,
                        time,
                        texts,
                    });
                }
            }
            workloads.into_iter().for_each(|(name, rows)| each(Workload::new(name), &rows));
        }
        Ok(())
    }
}
