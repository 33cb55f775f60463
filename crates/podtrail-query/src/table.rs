//! A table of the lake, as DataFusion scans it.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{Days, NaiveDate};
use datafusion::arrow::array::{Date32Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Date32Type, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::pruning::PrunableStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Result, ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};
use podtrail_audit::midnight;
use podtrail_core::Table;
use podtrail_lake::{Snapshot, TableFile};
use podtrail_violations::all_columns;

use crate::error::Error;
use crate::reader::Reader;

/// A table's columns, and `date` from the folder of each file.
#[derive(Debug)]
pub(crate) struct LakeTable {
    reader: Arc<Reader>,
    schema: SchemaRef,
    files: Vec<TableFile>,
}

impl LakeTable {
    pub(crate) fn new(reader: Arc<Reader>, table: Table) -> Self {
        let (stored, date) = (all_columns(table), Arc::new(Field::new("date", DataType::Date32, false)));
        let schema = Schema::new(Vec::from_iter(stored.fields().iter().cloned().chain([date])));
        Self { files: reader.view().snapshot().files(table.name(), ..), reader, schema: schema.into() }
    }

    /// The files whose day may hold a row that passes `filters`. It notes if the dropped days could hold one too.
    fn prune(&self, session: &dyn Session, filters: &[Expr]) -> Result<Vec<TableFile>> {
        let dropped = NaiveDate::default()..self.reader.view().snapshot().retained_from().unwrap_or_default();
        let periods = self.files.iter().map(|file| file.date..file.date + Days::new(1)).chain([dropped]);
        let mut wanted = self.may_pass(session, filters, periods.collect())?;
        if wanted.pop() == Some(true) {
            self.reader.note_old_days();
        }
        Ok(self.files.iter().zip(wanted).filter(|(_, wanted)| *wanted).map(|(file, _)| file.clone()).collect())
    }

    /// For each period, whether a row of it may pass `filters`, be they on `date` or on `time`.
    fn may_pass(&self, session: &dyn Session, filters: &[Expr], periods: Vec<Range<NaiveDate>>) -> Result<Vec<bool>> {
        let is_on_days = |filter: &&Expr| filter.column_refs().iter().all(|c| matches!(c.name(), "date" | "time"));
        let filter = conjunction(filters.iter().filter(is_on_days).cloned());
        let schema = DFSchema::try_from(self.schema())?;
        let filter = filter.map(|filter| session.create_physical_expr(filter, &schema)).transpose()?;
        match filter.and_then(|filter| PruningPredicateBuilder::new().with_file_schema(self.schema()).build(filter)) {
            Some(predicate) => {
                let bounds = periods.into_iter().map(|days| self.bounds(days)).collect::<Result<_>>()?;
                predicate.prune(&PrunableStatistics::new(bounds, self.schema()))
            }
            None => Ok(vec![true; periods.len()]),
        }
    }

    fn bounds(&self, Range { start, end }: Range<NaiveDate>) -> Result<Arc<Statistics>> {
        let schema = self.schema();
        let time = |micros| ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into()));
        let mut statistics = Statistics::new_unknown(&schema);
        for (name, min, max) in
            [("time", time(midnight(start)), time(midnight(end) - 1)), ("date", day(start), day(end - Days::new(1)))]
        {
            let column = &mut statistics.column_statistics[schema.index_of(name)?];
            (column.min_value, column.max_value) = (Precision::Exact(min), Precision::Exact(max));
        }
        Ok(Arc::new(statistics))
    }
}

fn day(date: NaiveDate) -> ScalarValue {
    ScalarValue::Date32(Some(Date32Type::from_naive_date(date)))
}

#[async_trait]
impl TableProvider for LakeTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = projection.map_or(Ok(self.schema()), |columns| self.schema.project(columns).map(Arc::new))?;
        let files = self.prune(session, filters)?;
        let count = session.config().target_partitions().min(files.len()).max(1);
        let partition = |index| -> Arc<dyn PartitionStream> {
            let files = files[index * files.len() / count..(index + 1) * files.len() / count].to_vec();
            Arc::new(Partition { snapshot: self.reader.view().snapshot().clone(), schema: schema.clone(), files })
        };
        let partitions = (0..count).map(partition).collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema.clone(), partitions, None, [], false, limit)?))
    }
}

/// The files that one thread reads. They go through the lake's own reader, which checks each before it is decoded.
#[derive(Debug)]
struct Partition {
    snapshot: Snapshot,
    schema: SchemaRef,
    files: Vec<TableFile>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let stored = self.schema.fields().iter().filter(|field| field.name() != "date").cloned();
        let stored = Arc::new(Schema::new(stored.collect::<Vec<_>>()));
        let of_day = |files: &[TableFile]| {
            let (schema, date) = (self.schema.clone(), files[0].date);
            let batches = self.snapshot.batches(files.to_vec(), stored.clone());
            batches.map(move |rows| with_date(&rows.map_err(Error::from)?, date, &schema))
        };
        let days: Vec<_> = self.files.chunk_by(|a, b| a.date == b.date).map(of_day).collect();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream::iter(days).flatten()))
    }
}

/// Adds the column `date`, if `schema` has it.
fn with_date(rows: &RecordBatch, date: NaiveDate, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns = rows.columns().to_vec();
    if let Ok(index) = schema.index_of("date") {
        columns.insert(index, Arc::new(Date32Array::from_value(Date32Type::from_naive_date(date), rows.num_rows())));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
