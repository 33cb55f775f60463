//! The tables and views that a statement can name, narrowed to its scope.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::prelude::{DataFrame, Expr, JoinType, SessionConfig, SessionContext, col, lit, when};
use podtrail_checks::{About, Check};
use podtrail_core::Table;
use podtrail_violations::{MATCHED_COLUMNS, Row, Scope, TEAM_COLUMNS, View};

use crate::error::Result;
use crate::functions::{self, on_any};
use crate::reader::Reader;
use crate::table::LakeTable;
use crate::views::{ViolationsView, coverage};

/// What a statement can name besides the lake's tables.
pub(crate) const VIEWS: [&str; 4] = ["violations", "incidents", "live_objects", "coverage"];
/// Those that come from the fold's state, or that have its current labels in their `team`.
pub(crate) const NEEDS_VIOLATIONS: [&str; 4] = ["violations", "incidents", "coverage", "actions"];

/// The tables and views from which retention drops rows.
pub(crate) fn with_history() -> Vec<&'static str> {
    let tables = Table::public().filter(|table| *table != Table::Spans).map(Table::name);
    tables.chain(["violations", "incidents"]).collect()
}

/// The tables whose rows have no namespace, if the scope asks for a namespace or a team.
pub(crate) fn not_narrowed_by(scope: &Scope) -> impl Iterator<Item = &'static str> {
    let is_narrow = scope.namespace.is_some() || scope.team.is_some();
    let tables =
        Table::public().filter(move |table| is_narrow && table.schema().column_with_name("namespace").is_none());
    tables.map(|table| table.name())
}

/// DataFusion, with the lake's tables and views and nothing else to read.
pub(crate) async fn context(reader: &Arc<Reader>) -> Result<SessionContext> {
    let config = SessionConfig::new()
        .with_information_schema(true)
        .set_str("datafusion.execution.time_zone", "UTC")
        .set_bool("datafusion.sql_parser.collect_spans", true);
    let stores = DefaultObjectStoreRegistry::new();
    stores.deregister_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    let runtime = RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(stores)).build_arc()?;
    let context = SessionContext::new_with_config_rt(config, runtime);
    functions::all().into_iter().for_each(|function| context.register_udf(function));

    for table in Table::public() {
        context.register_table(table.name(), Arc::new(LakeTable::new(reader.clone(), table)))?;
        if table == Table::Actions || reader.scope != Default::default() {
            let mut rows = narrowed(context.table(table.name()).await?, table, reader)?;
            if table == Table::Actions {
                rows = rows.with_column("team", team(table, reader))?;
            }
            context.deregister_table(table.name())?;
            context.register_table(table.name(), rows.into_view())?;
        }
    }
    context.register_table("violations", Arc::new(ViolationsView::new(reader.clone())))?;
    context.register_table("incidents", incidents(context.table("findings").await?, reader)?.into_view())?;
    context.register_table("live_objects", context.sql(include_str!("../sql/live_objects.sql")).await?.into_view())?;
    context.register_table("coverage", context.read_batch(coverage(reader)?)?.into_view())?;
    Ok(context)
}

/// The rows of a table that are in scope. What has no namespace, such as a reject, may be about any of them.
fn narrowed(mut rows: DataFrame, table: Table, reader: &Arc<Reader>) -> Result<DataFrame> {
    let has = |column| table.schema().column_with_name(column).is_some();
    for (column, name) in [("cluster", &reader.scope.cluster), ("namespace", &reader.scope.namespace)] {
        if let Some(name) = name.as_ref().filter(|_| has(column)) {
            rows = rows.filter(col(column).eq(lit(name)))?;
        }
    }
    let Some(name) = reader.scope.team.as_ref().filter(|_| has("namespace")) else { return Ok(rows) };
    let is_teams = team(table, reader).eq(lit(name));
    if table != Table::Revisions {
        return Ok(rows.filter(is_teams)?);
    }
    // A pod's last row can outlast its workload's labels. Without that row, the pod would seem to run for ever.
    let life = || coalesce(vec![col("object_id"), col("revision_id")]);
    let is_end = col("change").in_list(vec![lit("finished"), lit("deleted")], false);
    let lives = rows.clone().filter(is_teams.and(!is_end))?.select(vec![life().alias("life")])?;
    Ok(rows.join_on(lives, JoinType::LeftSemi, [life().eq(col("life"))])?)
}

/// The findings that are no part of a violation, under the current rules.
fn incidents(findings: DataFrame, reader: &Arc<Reader>) -> Result<DataFrame> {
    let checks = &reader.settings.checks;
    let about_events = Check::all().filter(|check| check.about == About::Event).map(|check| lit(check.id));
    let is_refused = col("outcome").not_eq(lit("admitted"));
    let is_incident =
        is_refused.or(col("revision_id").is_null()).or(col("check_id").in_list(about_events.collect(), false));
    let is_enabled = col("check_id").in_list(checks.disabled().map(lit).collect(), true);
    let severity = checks.severities().try_fold(col("severity"), |otherwise, (check, severity)| {
        when(col("check_id").eq(lit(check)), lit(severity.to_string())).otherwise(otherwise)
    })?;
    let exception = of_each_row("exception_id", MATCHED_COLUMNS.into(), reader, |view, row| view.exception_of(row));
    let rows = findings.filter(is_incident.and(is_enabled))?.with_column("severity", severity)?;
    Ok(rows.with_column("exception_id", exception)?.with_column("team", team(Table::Findings, reader))?)
}

fn team(table: Table, reader: &Arc<Reader>) -> Expr {
    let columns = TEAM_COLUMNS.into_iter().filter(|column| table.schema().column_with_name(column).is_some());
    of_each_row("team", columns.collect(), reader, |view, row| Some(view.team_of(row)).filter(|team| !team.is_empty()))
}

/// The text that `value` gives for each row, from the named columns.
fn of_each_row(
    name: &str,
    columns: Vec<&'static str>,
    reader: &Arc<Reader>,
    value: for<'a> fn(View<'a>, Row<'a>) -> Option<&'a str>,
) -> Expr {
    let (reader, arguments) = (reader.clone(), Vec::from_iter(columns.iter().copied().map(col)));
    let body = move |arrays: &[ArrayRef]| -> Result<ArrayRef> {
        let batch = RecordBatch::try_from_iter(columns.iter().zip(arrays.iter().cloned()))?;
        Ok(Arc::new(Row::all(&batch).map(|row| value(reader.view(), row)).collect::<StringViewArray>()))
    };
    on_any(name, arguments.len(), DataType::Utf8View, body).call(arguments)
}
