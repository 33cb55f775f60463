//! Long SQL of our own, run one step of its WITH clause at a time.
//!
//! DataFusion would run a step again at each mention, and keep every join's hash table until the end of the query.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Query, Statement as Sql};

use crate::error::Result;
use crate::session::Engine;
use crate::statement;

const MOST_BUFFERS: usize = 8;

type Step = (String, Box<Query>);

/// Makes a table of each view that `sql` creates, and of each step of theirs. Those that are `streamed` are run at each
/// mention. The others are run once and held.
pub(crate) async fn run(engine: &Engine, sql: &str, streamed: &[&str]) -> Result<()> {
    run_with(engine, sql, "", streamed).await
}

/// Likewise, but each view of `substitutes` stands in for the step of its name.
pub(crate) async fn run_with(engine: &Engine, sql: &str, substitutes: &str, streamed: &[&str]) -> Result<()> {
    let mut substitutes: HashMap<_, _> = views(substitutes)?.collect();
    let steps = views(sql)?.flat_map(|(_, steps)| steps);
    let steps: Vec<_> = steps.flat_map(|step| substitutes.remove(&step.0).unwrap_or_else(|| vec![step])).collect();
    for (name, query) in steps {
        let frame = engine.plan(Statement::Statement(Box::new(Sql::Query(query)))).await?;
        let table = if streamed.contains(&name.as_str()) { frame.into_view() } else { hold(frame).await? };
        engine.context.register_table(name, table)?;
    }
    Ok(())
}

/// Each view's name, and the steps of its WITH clause followed by itself.
fn views(sql: &str) -> Result<impl Iterator<Item = (String, Vec<Step>)> + use<>> {
    Ok(statement::parse(sql)?.into_iter().filter_map(|statement| {
        let Statement::Statement(statement) = statement else { return None };
        let Sql::CreateView(mut view) = *statement else { return None };
        let (name, inner) = (view.name.to_string(), view.query.with.take());
        let inner = inner.into_iter().flat_map(|with| with.cte_tables).map(|step| (step.alias.name.value, step.query));
        Some((name.clone(), inner.chain([(name, view.query)]).collect()))
    }))
}

async fn hold(frame: DataFrame) -> Result<Arc<dyn TableProvider>> {
    let task = Arc::new(frame.task_ctx());
    let plan = frame.create_physical_plan().await?;
    let schema = plan.schema();
    let mut partitions = datafusion::physical_plan::collect_partitioned(plan, task).await?;
    for batch in partitions.iter_mut().flatten() {
        *batch = RecordBatch::try_new(schema.clone(), batch.columns().iter().map(compact).collect())?;
    }
    if partitions.is_empty() {
        partitions.push(Vec::new());
    }
    Ok(Arc::new(MemTable::try_new(schema, partitions)?))
}

/// Each batch out of a join points into all the buffers of the side that was hashed. When it is hashed in turn, their
/// number is multiplied by that of the batches, and a few such steps take minutes.
fn compact(column: &ArrayRef) -> ArrayRef {
    match column.as_string_view_opt() {
        Some(strings) if strings.data_buffers().len() > MOST_BUFFERS => Arc::new(strings.gc()),
        _ => column.clone(),
    }
}
