//! Which rows of old days are kept, and compaction with that choice.

use std::collections::HashSet;

use chrono::NaiveDate;
use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use datafusion::arrow::error::ArrowError;
use podtrail_core::Table;
use podtrail_lake::{Compacted, Lake, Retention};
use serde::Deserialize;

use crate::Analyst;
use crate::error::Result;
use crate::session::{Listing, Session};

/// The latest row of each Namespace and LimitRange that existed when the old days ended.
const NAMESPACE_OBJECTS: &str = "
    SELECT cluster, kind, coalesce(namespace, '') AS namespace, name, CAST(max(time) AS BIGINT) AS time
    FROM namespace_revisions
    WHERE time < $cutoff
    GROUP BY cluster, kind, namespace, name
    HAVING coalesce(max(time) FILTER (WHERE change = 'deleted') < max(time), true)";

/// A row of `namespace_revisions`.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct NamespaceRow {
    cluster: String,
    kind: String,
    namespace: String,
    name: String,
    time: i64,
}

/// What to keep of the days before a date.
pub(crate) struct Plan {
    before: NaiveDate,
    /// The files from which this was worked out. It says nothing of rows committed since.
    listing: Listing,
    revisions: HashSet<String>,
    /// The revisions that keep all their findings.
    whole: HashSet<String>,
    findings: HashSet<String>,
    namespace_rows: HashSet<NamespaceRow>,
}

impl Plan {
    pub(crate) async fn make(session: &Session, before: NaiveDate) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kept {
            revision_id: String,
            finding_id: Option<String>,
        }
        let cutoff = format!("CAST('{before}T00:00:00Z' AS TIMESTAMPTZ(6))");
        let namespace_rows = session.engine.select(&NAMESPACE_OBJECTS.replace("$cutoff", &cutoff)).await?;
        let (listing, namespace_rows) = (session.listing.clone(), namespace_rows.into_iter().collect());
        let (revisions, whole, findings) = Default::default();
        let mut plan = Self { before, listing, revisions, whole, findings, namespace_rows };
        if plan.listing.files(Table::Revisions).iter().all(|file| file.date >= before) {
            return Ok(plan);
        }
        let engine = session.violations.workings().await?;
        engine.define("cutoff", &format!("SELECT {cutoff} AS time")).await?;
        engine.define("old_revisions", &format!("SELECT * FROM revisions WHERE time < {cutoff}")).await?;
        engine.define("old_findings", &format!("SELECT * FROM numbered WHERE time < {cutoff}")).await?;
        crate::steps::run(engine, include_str!("../sql/retention.sql"), &["held"]).await?;
        for Kept { revision_id, finding_id } in engine.select("SELECT * FROM kept").await? {
            match finding_id {
                Some(finding_id) => plan.findings.insert(finding_id),
                None => plan.whole.insert(revision_id.clone()),
            };
            plan.revisions.insert(revision_id);
        }
        Ok(plan)
    }

    /// True for each row of an old day that stays.
    pub(crate) fn keep(&self, table: Table, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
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
            Table::NamespaceRevisions => {
                Ok(namespace_rows(batch)?.map(|row| Some(self.namespace_rows.contains(&row))).collect())
            }
            _ => Ok(vec![table == Table::Spans; batch.num_rows()].into()),
        }
    }
}

fn namespace_rows(batch: &RecordBatch) -> Result<impl Iterator<Item = NamespaceRow>, ArrowError> {
    let column = |name| batch.schema_ref().index_of(name).map(|index| batch.column(index));
    let texts = [column("cluster")?, column("kind")?, column("namespace")?, column("name")?];
    let times = column("time")?.as_primitive::<TimestampMicrosecondType>().values();
    Ok(times.iter().enumerate().map(move |(row, &time)| {
        let [cluster, kind, namespace, name] = texts.map(|text| text.as_string::<i32>().value(row).to_owned());
        NamespaceRow { cluster, kind, namespace, name, time }
    }))
}

impl Analyst {
    /// What [`Self::compact`] would do. It writes nothing.
    pub async fn compact_dry_run(&self, keep_from: Option<NaiveDate>) -> Result<Vec<(Table, Compacted)>> {
        let plan = match keep_from {
            Some(date) => Some(self.read(async |session| Plan::make(session, date).await).await?),
            None => None,
        };
        each_table(&self.lake, plan.as_ref(), true).await
    }
}

pub(crate) async fn compact(lake: &Lake, plan: Option<&Plan>) -> Result<Vec<(Table, Compacted)>> {
    each_table(lake, plan, false).await
}

async fn each_table(lake: &Lake, plan: Option<&Plan>, dry_run: bool) -> Result<Vec<(Table, Compacted)>> {
    // Revisions go first. If the run is killed, `violations` gives no weight to findings that have lost their
    // revision, whereas a revision that had lost its findings would look like a fix.
    let mut tables = [Table::ALL, Table::INTERNAL].concat();
    tables.sort_by_key(|&table| table != Table::Revisions);
    let mut done = Vec::new();
    for table in tables {
        let (name, schema) = (table.name(), table.schema());
        // Spans all stay, so their old days need not be read.
        let plan = plan.filter(|_| table != Table::Spans);
        let known = match plan {
            Some(plan) if Table::ALL.contains(&table) => plan.listing.files(table).to_vec(),
            Some(_) => lake.files(name).await?,
            None => Vec::new(),
        };
        let keep = plan.map(|plan| move |batch: &RecordBatch| plan.keep(table, batch));
        let retention =
            plan.zip(keep.as_ref()).map(|(plan, keep)| Retention { before: plan.before, known: &known, keep });
        let compacted = match dry_run {
            true => lake.compact_dry_run(name, &schema, retention.as_ref()).await?,
            false => lake.compact(name, &schema, retention.as_ref()).await?,
        };
        done.push((table, compacted));
    }
    Ok(done)
}
