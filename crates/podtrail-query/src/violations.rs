//! The view `violations`, worked out when a query first reads it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use podtrail_core::Table;
use tokio::sync::OnceCell;

use crate::error::Result;
use crate::exceptions::Review;
use crate::session::Engine;
use crate::steps;
use crate::today::Today;

const SQL: &str = include_str!("../sql/violations.sql");
const SHORTCUTS: &str = include_str!("../sql/shortcuts.sql");

/// The steps of [`SQL`] that are too large to hold, or are read only once.
const STREAMED: &[&str] = &[
    "standing_findings",
    "steps",
    "made_pods",
    "runs",
    "successions",
    "numbered",
    "bounded",
    "reached",
    "ends",
    "violations",
];

pub(crate) struct Violations {
    workings: Engine,
    today: Today,
    rows: OnceCell<Vec<RecordBatch>>,
}

impl Violations {
    pub(crate) fn new(workings: Engine, today: Today) -> Self {
        Self { workings, today, rows: OnceCell::new() }
    }

    /// An engine in which every view and step of the SQL is a table.
    pub(crate) async fn workings(&self) -> Result<&Engine> {
        self.rows().await?;
        Ok(&self.workings)
    }

    /// How each exception fared. Empty unless the view was read.
    pub(crate) async fn reviews(&self) -> Result<Vec<Review>> {
        match self.rows.get() {
            Some(rows) => self.today.exceptions().review(rows, &self.workings).await,
            None => Ok(Vec::new()),
        }
    }

    async fn rows(&self) -> Result<&Vec<RecordBatch>> {
        self.rows.get_or_try_init(|| self.derive()).await
    }

    async fn derive(&self) -> Result<Vec<RecordBatch>> {
        steps::run_with(&self.workings, SQL, SHORTCUTS, STREAMED).await?;
        let rows = self.today.apply(self.workings.context.table("violations").await?)?.collect().await?;
        let schema = self.schema();
        rows.iter().map(|batch| conform(batch, &schema)).collect()
    }
}

fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let typed = batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), typed.collect::<Result<_, _>>()?)?)
}

impl fmt::Debug for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Violations")
    }
}

#[async_trait]
impl TableProvider for Violations {
    fn schema(&self) -> SchemaRef {
        let findings = Table::Findings.schema();
        let like = |column| findings.field_with_name(column).map_or(DataType::Null, |field| field.data_type().clone());
        let texts = |names: &[&'static str]| names.iter().map(|&name| (name, DataType::Utf8View)).collect::<Vec<_>>();
        let columns = [
            texts(&["violation_id", "cluster", "namespace", "workload_kind", "workload_name", "check_id"]),
            texts(&["container", "field", "severity", "certainty", "value", "message"]),
            vec![
                ("namespace_labels", like("namespace_labels")),
                ("first_seen", like("time")),
                ("last_seen", like("time")),
            ],
            vec![("introduced_by", DataType::Utf8View), ("pods", DataType::Int64), ("status", DataType::Utf8View)],
            vec![("resolved_at", like("time")), ("exception_id", DataType::Utf8View), ("disproved", DataType::Boolean)],
            vec![("workload_labels", like("workload_labels")), ("resolution", DataType::Utf8View)],
        ];
        let fields = columns.into_iter().flatten().map(|(name, kind)| Field::new(name, kind, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let rows = self.rows().await?;
        Ok(MemorySourceConfig::try_new_exec(
            std::slice::from_ref(rows),
            self.schema(),
            projection.map(<[usize]>::to_vec),
        )?)
    }
}
