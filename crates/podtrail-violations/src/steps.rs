//! Reads `revisions` and `findings` side by side, and joins them into the fold's steps.

use std::collections::VecDeque;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{and, filter_record_batch};
use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use podtrail_audit::Micros;
use podtrail_core::Table;
use podtrail_lake::{Position, Snapshot, TableFile};
use podtrail_state::Change;

use crate::batch::BATCH_ROWS;
use crate::error::Result;
use crate::fold::{Finding, INCIDENT_COLUMNS, Key, Step, id, is_incident};
use crate::row::{cells, columns, passing};
use crate::scan::ReadAhead;

/// Chooses rows by their cluster, namespace and time.
pub(crate) type Filter<'a> = &'a (dyn Fn(&str, &str, Micros) -> bool + Sync);

/// The steps that some files hold.
pub(crate) struct Steps<'a> {
    snapshot: &'a Snapshot,
    revisions: Vec<TableFile>,
    findings: Vec<TableFile>,
    filter: Option<Filter<'a>>,
    /// The time of each object's last step that can take the place of a revision. It is read when first needed.
    last_steps: Option<HashMap<Key, Micros>>,
}

impl<'a> Steps<'a> {
    /// Those of the commits after `position`. They come as they were written, which is nearly always in time order.
    pub(crate) fn after(snapshot: &'a Snapshot, position: &Position) -> Self {
        let [revisions, findings] =
            [Table::Revisions, Table::Findings].map(|table| snapshot.files_after(table.name(), position));
        Self { snapshot, revisions, findings, filter: None, last_steps: None }
    }

    /// Those from `first_day` on that pass a filter. They come in time order, for which a day's are held in memory.
    pub(crate) fn in_order(snapshot: &'a Snapshot, first_day: NaiveDate, filter: Filter<'a>) -> Self {
        let [revisions, findings] =
            [Table::Revisions, Table::Findings].map(|table| snapshot.files(table.name(), first_day..));
        Self { snapshot, revisions, findings, filter: Some(filter), last_steps: None }
    }

    /// The days that have any, in order.
    pub(crate) fn days(&self) -> Vec<NaiveDate> {
        let mut days: Vec<_> = self.revisions.iter().map(|file| file.date).collect();
        days.dedup();
        days
    }

    pub(crate) async fn read_day(
        &mut self,
        day: NaiveDate,
        mut each: impl FnMut(&Step<'_>) -> Result<()>,
    ) -> Result<()> {
        let of_day = |files: &[TableFile]| files.iter().filter(|file| file.date == day).cloned().collect();
        let finding_columns = [&Finding::COLUMNS[..], &INCIDENT_COLUMNS, &FILTER_COLUMNS].concat();
        let mut revisions =
            ReadAhead::new(self.snapshot, of_day(&self.revisions), columns(Table::Revisions, &Step::COLUMNS));
        let mut findings = Findings {
            unread: ReadAhead::new(self.snapshot, of_day(&self.findings), columns(Table::Findings, &finding_columns)),
            read: VecDeque::new(),
            filter: self.filter,
        };
        let most_rows = if self.filter.is_some() { usize::MAX } else { BATCH_ROWS };
        loop {
            let (mut chunk, mut rows) = (Vec::new(), 0);
            while rows < most_rows
                && let Some(batch) = revisions.next().await?
            {
                rows += batch.num_rows();
                chunk.push(match self.filter {
                    Some(filter) => filter_record_batch(&batch, &chosen(&batch, filter))?,
                    None => batch,
                });
            }
            if rows == 0 {
                return Ok(());
            }
            let mut steps: Vec<_> = chunk.iter().flat_map(Step::all).collect();
            let found = findings.take_those_of(&steps).await?;
            join(&mut steps, &found);
            for step in steps.iter_mut().filter(|step| step.sequence == 0 && step.change.has_spec()) {
                let last_steps = self.last_steps(day).await?;
                step.has_successor = step.object.and_then(|key| last_steps.get(&key)).is_some_and(|&t| t >= step.time);
            }
            steps.sort_by_key(|step| (step.time, step.is_pod, step.sequence));
            steps.iter().try_for_each(&mut each)?;
        }
    }

    async fn last_steps(&mut self, first_day: NaiveDate) -> Result<&HashMap<Key, Micros>> {
        const COLUMNS: [&str; 4] = ["object_id", "time", "sequence", "change"];
        if self.last_steps.is_none() {
            let files = self.revisions.iter().filter(|file| file.date >= first_day).cloned().collect();
            let mut batches = self.snapshot.batches(files, columns(Table::Revisions, &COLUMNS));
            let mut last_steps = HashMap::default();
            while let Some(batch) = batches.try_next().await? {
                for [object, time, sequence, change] in cells(&batch, COLUMNS) {
                    let change = change.change();
                    let takes_over = change.is_end() || (change.has_spec() && sequence.number() > Some(0));
                    if let Some((object, time)) = id(object).zip(time.micros()).filter(|_| takes_over) {
                        last_steps.entry(object).and_modify(|last| *last = time.max(*last)).or_insert(time);
                    }
                }
            }
            self.last_steps = Some(last_steps);
        }
        Ok(self.last_steps.get_or_insert_default())
    }
}

const FILTER_COLUMNS: [&str; 3] = ["cluster", "namespace", "time"];

fn chosen(batch: &RecordBatch, filter: Filter<'_>) -> BooleanArray {
    passing(batch, FILTER_COLUMNS, |[cluster, namespace, time]| {
        filter(cluster.text(), namespace.text(), time.micros().unwrap_or_default())
    })
}

/// A day's findings that are part of violations. They were written in the same order as their revisions.
struct Findings<'a> {
    unread: ReadAhead,
    read: VecDeque<RecordBatch>,
    filter: Option<Filter<'a>>,
}

impl Findings<'_> {
    /// The next findings, up to the last that belongs to one of `steps`.
    async fn take_those_of(&mut self, steps: &[Step<'_>]) -> Result<Vec<RecordBatch>> {
        let ids: HashSet<_> = steps.iter().map(|step| step.revision_id).collect();
        let latest = steps.iter().map(|step| step.time).max();
        let (mut place, mut last) = (0, None);
        'search: while place < self.read.len() || self.read_more().await? {
            for (row, [revision_id, time]) in cells(&self.read[place], ["revision_id", "time"]).enumerate() {
                if ids.contains(revision_id.text()) {
                    last = Some((place, row));
                } else if time.micros() >= latest {
                    // An older one does not end the search: retention of format 2 could leave it without its revision.
                    break 'search;
                }
            }
            place += 1;
        }
        let Some((place, row)) = last else { return Ok(Vec::new()) };
        let taken: Vec<_> = self.read.drain(..place).collect();
        let divided = &mut self.read[0];
        let head = divided.slice(0, row + 1);
        *divided = divided.slice(row + 1, divided.num_rows() - row - 1);
        Ok([taken, vec![head]].concat())
    }

    async fn read_more(&mut self) -> Result<bool> {
        let Some(batch) = self.unread.next().await? else { return Ok(false) };
        let mut wanted = passing(&batch, INCIDENT_COLUMNS, |cells| !is_incident(cells));
        if let Some(filter) = self.filter {
            wanted = and(&wanted, &chosen(&batch, filter))?;
        }
        self.read.push_back(filter_record_batch(&batch, &wanted)?);
        Ok(true)
    }
}

/// Gives each step its findings, in the order of their subjects. A row that the lake has twice counts once.
fn join<'a>(steps: &mut Vec<Step<'a>>, findings: &'a [RecordBatch]) {
    let mut places = HashMap::default();
    let mut kept = 0;
    steps.retain(|step| {
        // In a lake of format 2, the ends of two objects with one name can share an ID.
        let ended = step.object.filter(|_| step.change == Change::Deleted);
        let is_first = *places.entry((step.revision_id, ended)).or_insert(kept) == kept;
        kept += usize::from(is_first);
        is_first
    });
    for cells in findings.iter().flat_map(|batch| cells(batch, Finding::COLUMNS)) {
        if let Some(&place) = places.get(&(cells[0].text(), None)) {
            let step = &mut steps[place];
            step.findings.push(Finding::read(step.workload, cells));
        }
    }
    for step in steps {
        step.findings.sort_by_key(|finding| finding.subject);
        step.findings.dedup_by_key(|finding| finding.subject);
    }
}
