//! A table of the lake, as DataFusion scans it.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{NaiveDate, NaiveTime};
use datafusion::arrow::datatypes::{DataType, Date32Type, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::pruning::PrunableStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Result, ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use podtrail_core::Table;
use podtrail_lake::TableFile;

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// Enough for most footers, so that opening a file on S3 is one request.
const FOOTER_BYTES: usize = 64 << 10;

/// The name under which the lake's store is registered. No other store is, so nothing else can be read.
pub(crate) fn store_url() -> Result<ObjectStoreUrl> {
    ObjectStoreUrl::parse("lake://podtrail")
}

/// A table's columns, and `date` from the folder of each file.
#[derive(Debug)]
pub(crate) struct LakeTable {
    schema: TableSchema,
    files: Vec<TableFile>,
}

impl LakeTable {
    pub(crate) fn new(table: Table, files: &[TableFile]) -> Self {
        // A view of a string that the file's dictionary holds needs no copy of it.
        let viewed = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 => Field::new(field.name(), DataType::Utf8View, true),
            _ => field.as_ref().clone(),
        };
        let columns = Schema::new(table.schema().fields().iter().map(viewed).collect::<Vec<_>>());
        let date = Arc::new(Field::new("date", DataType::Date32, false));
        let schema = TableSchema::builder(Arc::new(columns)).with_table_partition_cols(vec![date]).build();
        Self { schema, files: files.to_vec() }
    }

    /// The files whose day may hold a row that passes `filters`, be they on `date` or on `time`.
    fn prune(&self, session: &dyn Session, filters: &[Expr]) -> Result<Vec<&TableFile>> {
        let is_on_days = |filter: &&Expr| filter.column_refs().iter().all(|c| matches!(c.name(), "date" | "time"));
        let Some(filter) = conjunction(filters.iter().filter(is_on_days).cloned()).filter(|_| !self.files.is_empty())
        else {
            return Ok(self.files.iter().collect());
        };
        let filter = session.create_physical_expr(filter, &DFSchema::try_from(self.schema())?)?;
        let Some(predicate) = PruningPredicateBuilder::new().with_file_schema(self.schema()).build(filter) else {
            return Ok(self.files.iter().collect());
        };
        let days = self.files.iter().map(|file| self.bounds(file.date)).collect::<Result<_>>()?;
        let wanted = predicate.prune(&PrunableStatistics::new(days, self.schema()))?;
        Ok(self.files.iter().zip(wanted).filter_map(|(file, wanted)| wanted.then_some(file)).collect())
    }

    fn bounds(&self, date: NaiveDate) -> Result<Arc<Statistics>> {
        let schema = self.schema();
        let midnight = date.and_time(NaiveTime::MIN).and_utc().timestamp_micros();
        let time = |micros| ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into()));
        let mut statistics = Statistics::new_unknown(&schema);
        for (name, min, max) in
            [("time", time(midnight), time(midnight + MICROS_PER_DAY - 1)), ("date", day(date), day(date))]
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
        self.schema.table_schema().clone()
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
        let partitioned = |file: &TableFile| {
            PartitionedFile::new_from_meta(file.object.clone()).with_partition_values(vec![day(file.date)])
        };
        let files = FileGroup::new(self.prune(session, filters)?.into_iter().map(partitioned).collect());
        let source = ParquetSource::new(self.schema.clone()).with_metadata_size_hint(FOOTER_BYTES);
        let is_empty = files.is_empty();
        let scan = FileScanConfigBuilder::new(store_url()?, Arc::new(source))
            .with_file_groups(files.split_files(session.config().target_partitions()))
            .with_projection_indices(projection.map(<[usize]>::to_vec))?
            .with_limit(limit)
            .build();
        if is_empty {
            return Ok(Arc::new(EmptyExec::new(scan.projected_schema()?)));
        }
        Ok(DataSourceExec::from_data_source(scan))
    }
}
