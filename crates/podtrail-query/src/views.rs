//! The views whose rows come from the fold's state.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::arrow::array::{
    ArrayRef, Int64Array, ListBuilder, RecordBatch, StringArray, StringBuilder, TimestampMicrosecondArray,
};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{col, lit};
use podtrail_violations::{BATCH_ROWS, Status, Stretch, Violation};
use tokio::sync::OnceCell;

use crate::error::Result;
use crate::reader::Reader;

/// The view `violations`. Its resolved rows are read only if a statement may want them.
#[derive(Debug)]
pub(crate) struct ViolationsView {
    reader: Arc<Reader>,
    open: OnceCell<Vec<RecordBatch>>,
    resolved: OnceCell<Vec<RecordBatch>>,
}

impl ViolationsView {
    pub(crate) fn new(reader: Arc<Reader>) -> Self {
        Self { reader, open: OnceCell::new(), resolved: OnceCell::new() }
    }

    async fn read_open(&self) -> Result<Vec<RecordBatch>> {
        let (view, scope) = (self.reader.view(), &self.reader.scope);
        let open = view.open(scope)?;
        let warnings = view.warnings(&open, scope).await?;
        self.reader.exception_warnings.get_or_init(|| warnings);
        Ok(batches(open))
    }

    async fn read_resolved(&self) -> Result<Vec<RecordBatch>> {
        self.reader.note_old_days();
        Ok(batches(self.reader.view().resolved(&self.reader.scope, None).await?))
    }
}

/// It works from the end, so that the memory of the rows is freed as that of the batches grows.
fn batches(mut rows: Vec<Violation>) -> Vec<RecordBatch> {
    let mut batches = Vec::new();
    while !rows.is_empty() {
        let last = rows.split_off(rows.len().saturating_sub(BATCH_ROWS));
        batches.push(Violation::batch(&Vec::from_iter(&last)));
    }
    batches.reverse();
    batches
}

#[async_trait]
impl TableProvider for ViolationsView {
    fn schema(&self) -> SchemaRef {
        Violation::batch(&[]).schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>, DataFusionError> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let mut rows = self.open.get_or_try_init(|| self.read_open()).await?.clone();
        let only_open = [col("status").eq(lit(Status::Open.to_string())), col("resolved_at").is_null()];
        if !only_open.iter().any(|filter| filters.contains(filter)) {
            rows.extend_from_slice(self.resolved.get_or_try_init(|| self.read_resolved()).await?);
        }
        Ok(MemorySourceConfig::try_new_exec(&[rows], self.schema(), projection.map(<[usize]>::to_vec))?)
    }
}

/// The rows of the view `coverage`.
pub(crate) fn coverage(reader: &Reader) -> Result<RecordBatch> {
    let mut rows = reader.view().coverage();
    rows.retain(|stretch| reader.scope.cluster.as_ref().is_none_or(|cluster| stretch.cluster == **cluster));
    let text = |cell: fn(&Stretch) -> &str| Arc::new(StringArray::from_iter_values(rows.iter().map(cell))) as ArrayRef;
    let time = |cell: fn(&Stretch) -> DateTime<Utc>| -> ArrayRef {
        let micros = rows.iter().map(|row| cell(row).timestamp_micros());
        Arc::new(TimestampMicrosecondArray::from_iter_values(micros).with_timezone("UTC"))
    };
    let mut levels = ListBuilder::new(StringBuilder::new());
    levels.extend(rows.iter().map(|row| row.events.map(|_| row.levels.iter().map(Some))));
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("cluster", text(|row| &row.cluster), true),
        ("kind", text(|row| row.kind.into()), true),
        ("start", time(|row| row.start), true),
        ("end", time(|row| row.end), true),
        ("events", Arc::new(rows.iter().map(|row| row.events).collect::<Int64Array>()), true),
        ("levels", Arc::new(levels.finish()), true),
    ])?)
}
