//! The view `violations`, worked out when a query first reads it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{MemTable, TableType};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Query, Statement as Sql};
use podtrail_core::Table;
use tokio::sync::OnceCell;

use crate::error::{Error, Result};
use crate::exceptions::{Exceptions, Review};
use crate::session::Engine;
use crate::statement;

const SQL: &str = include_str!("../sql/violations.sql");

/// The steps of [`SQL`] that are run once and held. DataFusion would run a step again at each mention, and keep every
/// join's hash table until the end of the whole query.
const HELD: &[&str] =
    &["claims", "subjects", "doubts", "disproofs", "lives", "replacements", "spans", "episodes", "ends", "violations"];

pub(crate) struct Violations {
    workings: Engine,
    exceptions: Exceptions,
    rows: OnceCell<Vec<RecordBatch>>,
}

impl Violations {
    pub(crate) fn new(workings: Engine, exceptions: Exceptions) -> Self {
        Self { workings, exceptions, rows: OnceCell::new() }
    }

    /// An engine in which every view and step of the SQL is a table.
    pub(crate) async fn workings(&self) -> Result<&Engine> {
        self.rows().await?;
        Ok(&self.workings)
    }

    /// How each exception fared. Empty unless the view was read.
    pub(crate) async fn reviews(&self) -> Result<Vec<Review>> {
        match self.rows.get() {
            Some(rows) => self.exceptions.review(rows, &self.workings).await,
            None => Ok(Vec::new()),
        }
    }

    async fn rows(&self) -> Result<&Vec<RecordBatch>> {
        self.rows.get_or_try_init(|| self.derive()).await
    }

    async fn derive(&self) -> Result<Vec<RecordBatch>> {
        for (name, query) in steps()? {
            let frame = self.workings.plan(Statement::Statement(Box::new(Sql::Query(query)))).await?;
            let table = if HELD.contains(&name.as_str()) { hold(frame).await? } else { frame.into_view() };
            self.workings.context.register_table(name, table)?;
        }
        let rows = self.workings.context.table("violations").await?.collect().await?;
        let schema = self.schema();
        rows.iter().map(|batch| self.finish(batch, &schema)).collect()
    }

    /// Gives a batch today's exceptions in place of those of the day when its findings were written.
    fn finish(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        columns[schema.index_of("exception_id")?] = self.exceptions.ids(batch)?;
        let typed = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        Ok(RecordBatch::try_new(schema.clone(), typed.collect::<Result<_, _>>()?)?)
    }
}

/// Each view of the SQL, after the steps of its WITH clause.
fn steps() -> Result<Vec<(String, Box<Query>)>> {
    let mut steps = Vec::new();
    for statement in statement::parse(SQL)? {
        if let Statement::Statement(statement) = statement
            && let Sql::CreateView(mut view) = *statement
        {
            let inner = view.query.with.take().into_iter().flat_map(|with| with.cte_tables);
            steps.extend(inner.map(|step| (step.alias.name.value, step.query)));
            steps.push((view.name.to_string(), view.query));
        }
    }
    Ok(steps)
}

async fn hold(frame: DataFrame) -> Result<Arc<dyn TableProvider>> {
    let task = Arc::new(frame.task_ctx());
    let plan = frame.create_physical_plan().await?;
    let schema = plan.schema();
    let mut partitions = datafusion::physical_plan::collect_partitioned(plan, task).await?;
    if partitions.is_empty() {
        partitions.push(Vec::new());
    }
    Ok(Arc::new(MemTable::try_new(schema, partitions)?))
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
        let rows = self.rows().await.map_err(|error| match error {
            Error::Failed(cause) => DataFusionError::Execution(cause),
            other => DataFusionError::External(other.into()),
        })?;
        Ok(MemorySourceConfig::try_new_exec(
            std::slice::from_ref(rows),
            self.schema(),
            projection.map(<[usize]>::to_vec),
        )?)
    }
}
