//! Which rows of old days are kept, and compaction with that choice.

use std::collections::HashSet;

use chrono::NaiveDate;
use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::error::ArrowError;
use podtrail_core::Table;
use podtrail_lake::{Compacted, Lake, Retention};
use serde::Deserialize;

use crate::error::Result;
use crate::session::{Listing, Session};

/// Revisions go first. If the run is killed, `violations` gives no weight to findings that have lost their revision,
/// whereas a revision that had lost its findings would look like a fix.
const ORDER: [Table; 3] = [Table::Revisions, Table::Findings, Table::Rejects];

/// What to keep of the days before a date.
pub(crate) struct Plan {
    before: NaiveDate,
    /// The files from which this was worked out. It says nothing of rows committed since.
    listing: Listing,
    revisions: HashSet<String>,
    /// The revisions that keep all their findings.
    whole: HashSet<String>,
    findings: HashSet<String>,
}

impl Plan {
    pub(crate) async fn make(session: &Session, before: NaiveDate) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kept {
            revision_id: String,
            finding_id: Option<String>,
        }
        let (revisions, whole, findings) = Default::default();
        let mut plan = Self { before, listing: session.listing.clone(), revisions, whole, findings };
        if plan.listing.files(Table::Revisions).iter().all(|file| file.date >= before) {
            return Ok(plan);
        }
        let engine = session.violations.workings().await?;
        let cutoff = format!("CAST('{before}T00:00:00Z' AS TIMESTAMPTZ(6))");
        engine.define("cutoff", &format!("SELECT {cutoff} AS time")).await?;
        engine.define("old_revisions", &format!("SELECT * FROM revisions WHERE time < {cutoff}")).await?;
        engine.define("old_findings", &format!("SELECT * FROM numbered WHERE time < {cutoff}")).await?;
        for Kept { revision_id, finding_id } in engine.select(include_str!("../sql/retention.sql")).await? {
            match finding_id {
                Some(finding_id) => plan.findings.insert(finding_id),
                None => plan.whole.insert(revision_id.clone()),
            };
            plan.revisions.insert(revision_id);
        }
        Ok(plan)
    }

    fn keep(&self, table: Table, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let among = |ids: &HashSet<String>, column: &str| -> Result<BooleanArray, ArrowError> {
            let column = batch.column(batch.schema_ref().index_of(column)?).as_string::<i32>();
            Ok(column.iter().map(|id| id.is_some_and(|id| ids.contains(id))).collect())
        };
        match table {
            Table::Revisions => among(&self.revisions, "revision_id"),
            Table::Findings => datafusion::arrow::compute::or(
                &among(&self.whole, "revision_id")?,
                &among(&self.findings, "finding_id")?,
            ),
            _ => Ok(vec![false; batch.num_rows()].into()),
        }
    }
}

pub(crate) async fn compact(lake: &Lake, plan: Option<&Plan>) -> Result<Vec<(Table, Compacted)>> {
    let mut done = Vec::new();
    for table in ORDER {
        let (name, schema) = (table.name(), table.schema());
        let compacted = match plan {
            Some(plan) => {
                let keep = |batch: &RecordBatch| plan.keep(table, batch);
                let retention = Retention { before: plan.before, known: plan.listing.files(table), keep: &keep };
                lake.compact(name, &schema, Some(&retention)).await?
            }
            None => lake.compact(name, &schema, None).await?,
        };
        done.push((table, compacted));
    }
    Ok(done)
}
