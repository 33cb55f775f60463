//! The violations that have left the fold's state, in one Parquet file for each day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::Unbounded;
use std::ops::RangeBounds;
use std::sync::Arc;

use arcstr::ArcStr;
use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use chrono::NaiveDate;
use foldhash::HashMap;
use podtrail_audit::{Micros, midnight};
use podtrail_lake::{Snapshot, Update, parquet_bytes, parquet_rows};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::batch::BATCH_ROWS;
use crate::error::Result;
use crate::fold::Recorded;
use crate::row::Row;
use crate::violation::Violation;

/// What the names of their attachments begin with.
const PREFIX: &str = "violations/resolved-";
/// The column that these files have besides the view's.
const AS_OF: &str = "as_of";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Resolved {
    files: BTreeMap<NaiveDate, File>,
    /// Those that the fold has given since the checkpoint.
    #[serde(skip)]
    pub(crate) unsaved: Vec<Recorded>,
    /// For each namespace that was folded again, the time after which its rows in the files no longer count.
    #[serde(skip)]
    withdrawn: HashMap<(ArcStr, ArcStr), Micros>,
}

#[derive(Clone, Copy, Hash, Serialize, Deserialize)]
pub(crate) struct File {
    /// The latest `as_of` of its rows. None of them was resolved after that.
    as_of: Micros,
    first_seen: Micros,
    first_resolved_at: Micros,
    digest: u64,
}

impl Resolved {
    /// Takes back what each of these namespaces gave after a time, since its fold will give that again.
    pub(crate) fn withdraw(&mut self, namespaces: &HashMap<(ArcStr, ArcStr), Micros>) {
        self.unsaved.retain(|row| !is_withdrawn(namespaces, row));
        for (name, &time) in namespaces {
            self.withdrawn.entry(name.clone()).and_modify(|known| *known = time.min(*known)).or_insert(time);
        }
    }

    /// The days whose files may have a violation that was open at some time of a period.
    pub(crate) fn days(&self, period: impl RangeBounds<Micros>) -> Vec<NaiveDate> {
        let (from_start, to_end) = ((period.start_bound(), Unbounded), (Unbounded, period.end_bound()));
        let files =
            self.files.iter().filter(|(_, it)| from_start.contains(&it.as_of) && to_end.contains(&it.first_seen));
        files.map(|(day, _)| *day).collect()
    }

    pub(crate) fn file(&self, day: NaiveDate) -> Option<File> {
        self.files.get(&day).copied()
    }

    /// Whether a file is gone, and `verify --accept-missing` has recorded that.
    pub(crate) fn has_lost_file(&self, snapshot: &Snapshot) -> bool {
        self.files.keys().any(|day| snapshot.attachment_id(&format!("{PREFIX}{day}")).is_none())
    }

    /// The rows of a day's file that still count. One whose loss was accepted has none.
    pub(crate) async fn read(&self, snapshot: &Snapshot, day: NaiveDate) -> Result<Vec<Recorded>> {
        if !self.files.contains_key(&day) {
            return Ok(Vec::new());
        }
        let Some(bytes) = snapshot.attachment(&format!("{PREFIX}{day}")).await? else { return Ok(Vec::new()) };
        let mut rows = Vec::new();
        for batch in parquet_rows(bytes, batch(&[]).schema())? {
            rows.extend(Row::all(&batch?).map(|row| Recorded {
                violation: Violation::read(row),
                day,
                as_of: row.cell(AS_OF).number().unwrap_or_default(),
            }));
        }
        rows.retain(|row| !is_withdrawn(&self.withdrawn, row));
        Ok(rows)
    }

    /// Reads every file back, so that its rows can be changed and are saved again.
    pub(crate) async fn reopen(&mut self, snapshot: &Snapshot) -> Result<&mut [Recorded]> {
        for day in self.days(..) {
            let rows = self.read(snapshot, day).await?;
            self.unsaved.extend(rows);
        }
        self.files.clear();
        Ok(&mut self.unsaved)
    }

    /// Attaches each file that has changed, without what was resolved before `cutoff`, and gives their rows.
    pub(crate) async fn save(
        &mut self,
        snapshot: &Snapshot,
        update: &mut Update<'_>,
        cutoff: Micros,
    ) -> Result<BTreeMap<NaiveDate, Vec<Violation>>> {
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        let withdrawn_after = self.withdrawn.values().copied().min().unwrap_or(Micros::MAX);
        let outdated = self.files.iter().filter(|(_, it)| it.as_of > withdrawn_after || it.first_resolved_at < cutoff);
        changed.extend(outdated.map(|(day, _)| (*day, Vec::new())));
        for row in std::mem::take(&mut self.unsaved) {
            changed.entry(row.day).or_default().push(row);
        }
        let resolved_at =
            |row: &Recorded| row.violation.resolved_at.map_or(midnight(row.day), |time| time.timestamp_micros());
        let mut saved = BTreeMap::new();
        for (day, mut rows) in changed {
            rows.extend(self.read(snapshot, day).await?);
            rows.retain(|row| resolved_at(row) >= cutoff);
            rows.sort_unstable_by(|a, b| a.violation.violation_id.cmp(&b.violation.violation_id));
            let before = self.files.remove(&day);
            if let Some((as_of, first_resolved_at)) =
                rows.iter().map(|row| row.as_of).max().zip(rows.iter().map(resolved_at).min())
            {
                let bytes = parquet_bytes(batch(&[]).schema(), &Vec::from_iter(rows.chunks(BATCH_ROWS).map(batch)))?;
                let digest = xxh3_64(&bytes);
                if before.is_none_or(|before| before.digest != digest) {
                    update.attach(&format!("{PREFIX}{day}"), bytes).await?;
                }
                let first_seen =
                    rows.iter().map(|row| row.violation.first_seen.timestamp_micros()).fold(as_of, Ord::min);
                self.files.insert(day, File { as_of, first_seen, first_resolved_at, digest });
            }
            saved.insert(day, rows.into_iter().map(|row| row.violation).collect());
        }
        let wanted: BTreeSet<_> = self.files.keys().map(|day| format!("{PREFIX}{day}")).collect();
        for name in snapshot.attachment_names().filter(|name| name.starts_with(PREFIX) && !wanted.contains(*name)) {
            update.detach(name);
        }
        self.withdrawn.clear();
        Ok(saved)
    }
}

fn is_withdrawn(namespaces: &HashMap<(ArcStr, ArcStr), Micros>, row: &Recorded) -> bool {
    let Violation { cluster, namespace, .. } = &row.violation;
    namespaces.get(&(cluster.clone(), namespace.clone())).is_some_and(|&time| row.as_of > time)
}

fn batch(rows: &[Recorded]) -> RecordBatch {
    let (schema, mut columns, _) =
        Violation::batch(&Vec::from_iter(rows.iter().map(|row| &row.violation))).into_parts();
    let fields = schema.fields().iter().cloned().chain([Arc::new(Field::new(AS_OF, DataType::Int64, true))]);
    columns.push(Arc::new(rows.iter().map(|row| row.as_of).collect::<Int64Array>()) as ArrayRef);
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), columns).expect("each row has an `as_of`")
}
