//! Compaction: merging each table's files, retention and a checkpoint, which readers see in one step.

use std::collections::BTreeMap;

use arcstr::ArcStr;
use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use chrono::NaiveDate;
use podtrail_core::{RowRedactor, Table};
use podtrail_lake::{Compacted, Lake, MaybeStale, Snapshot, Update};

use crate::error::Result;
use crate::retention::Retention;
use crate::violation::Violation;
use crate::violations::Violations;

/// How often a checkpoint is begun anew because another writer saved one first.
const TRIES: usize = 32;

/// What to do to a lake besides merging its files.
#[derive(Clone, Copy, Default)]
pub struct Compaction<'a> {
    /// Drop the days before this one.
    pub keep_from: Option<NaiveDate>,
    /// Redact the rows that stay, and the violations' messages. It must have learnt from the lake's rows.
    pub redactor: Option<&'a RowRedactor>,
    /// Only count what would be done.
    pub dry_run: bool,
}

impl Compaction<'_> {
    /// Compacts a lake, and tells what became of each table. It is safe beside writers, and a kill changes nothing.
    pub async fn run(self, lake: &Lake) -> Result<Vec<(Table, Compacted)>> {
        let done = Snapshot::read(lake, async |snapshot| self.run_on(snapshot).await).await?;
        Ok(Table::with_internal().map(|table| (table, done.get(table.name()).copied().unwrap_or_default())).collect())
    }

    async fn run_on(self, snapshot: &Snapshot) -> Result<BTreeMap<String, Compacted>> {
        let mut violations = Violations::load(snapshot).await?;
        // A lake with no older day is left free to take an older log.
        let drops_days =
            |day: &NaiveDate| Table::with_internal().any(|table| !snapshot.files(table.name(), ..day).is_empty());
        let retention = match self.keep_from.filter(drops_days) {
            Some(day) => Some(Retention::plan(&violations, snapshot.retained_from().unwrap_or(day).max(day)).await?),
            None => None,
        };

        let mut update = Update::new(snapshot);
        for table in Table::with_internal() {
            update.merge(table.name(), table.schema());
            let redact = move |batch: RecordBatch| self.redactor.map_or(Ok(batch.clone()), |it| it.rows(&batch));
            if self.redactor.is_some() && Table::public().any(|it| it == table) {
                let kept_days = retention.as_ref().map_or(NaiveDate::MIN, |retention| retention.first_day)..;
                update.rewrite(table.name(), table.schema(), kept_days, move |batch| redact(batch.clone()));
            }
            if let Some(retention) = &retention {
                update.retain_from(retention.first_day);
                update.rewrite(table.name(), table.schema(), ..retention.first_day, move |batch| {
                    redact(filter_record_batch(batch, &retention.keeps(table, batch))?)
                });
            }
        }
        if self.dry_run {
            return Ok(update.dry_run().await?);
        }

        // A stream saves checkpoints more often than a large lake can be merged, so only the checkpoint is done anew.
        for _ in 0..TRIES {
            retention.iter().for_each(|retention| retention.absorb(&mut violations));
            let committed = async {
                if let Some(redactor) = self.redactor {
                    redact_messages(&mut violations, redactor).await?;
                }
                violations.stage(&mut update).await?;
                Ok::<_, crate::Error>(update.commit().await?)
            };
            let error = match committed.await {
                Err(error) if error.is_stale() => error,
                done => return done,
            };
            let newer = snapshot.refresh().await?;
            if newer.rewrites() != snapshot.rewrites() || retention.as_ref().is_some_and(|it| !it.holds_for(&newer)) {
                return Err(error);
            }
            update.rebase(&newer);
            violations = Violations::load(&newer).await?;
        }
        Err(podtrail_lake::Error::Busy.into())
    }
}

async fn redact_messages(violations: &mut Violations, redactor: &RowRedactor) -> Result<()> {
    let redact = |workload: [&str; 3], check: &str, message: &mut ArcStr| {
        *message = redactor.message(workload, check, message).into();
    };
    for state in violations.state.states_mut() {
        state.fold_mut()?.edit_messages(redact);
        state.pack();
    }
    for row in violations.state.resolved.reopen(&violations.snapshot).await? {
        let Violation { cluster, namespace, workload_name, check_id, message, .. } = &mut row.violation;
        redact([cluster, namespace, workload_name].map(|name| name.as_str()), check_id, message);
    }
    violations.is_changed = true;
    Ok(())
}
