//! Choosing among the open violations.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::{DataFrame, Expr, col, lit};
use podtrail_checks::Check;
use podtrail_core::Matcher;
use serde_json::json;

use crate::error::{Error, Result};
use crate::session::{Engine, has_rows};

/// Which open violations are wanted. Start from [`Selection::default`], which is all of them.
///
/// A selector or a check that can match nothing is an error, so that a misspelling does not read as all clear.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// As for kubectl, over a workload's labels and, where it lacks one, its namespace's.
    pub selector: Option<String>,
    /// IDs of checks, or globs. None means every check.
    pub checks: Vec<String>,
    /// Only those first seen from this time on.
    pub since: Option<DateTime<Utc>>,
}

impl Selection {
    pub(crate) async fn rows(&self, engine: &Engine) -> Result<DataFrame> {
        let mut filters = Vec::new();
        if let Some(selector) = &self.selector {
            filters.push(selected_by(engine, selector).await?);
        }
        if !self.checks.is_empty() {
            filters.push(col("check_id").in_list(self.check_ids(engine).await?.iter().map(lit).collect(), false));
        }
        filters.extend(self.since.map(|since| col("first_seen").gt_eq(lit(since.to_rfc3339()))));
        engine.narrow("selected", "violations", filters).await?;
        let sql = "SELECT * FROM selected WHERE status = 'open' AND exception_id IS NULL
                   ORDER BY severity_rank(severity) DESC, certainty, pods DESC, first_seen, violation_id";
        engine.frame(sql).await
    }

    async fn check_ids(&self, engine: &Engine) -> Result<BTreeSet<String>> {
        // Only the lake knows which policies there were.
        let sql = "SELECT unnest(added_checks) AS name FROM (SELECT DISTINCT added_checks FROM revisions)
                   UNION SELECT check_id FROM findings";
        let mut known = BTreeSet::from_iter(engine.names(sql).await?);
        known.extend(Check::all().map(|check| check.id.to_owned()));
        let mut ids = BTreeSet::new();
        for pattern in &self.checks {
            let matcher: Matcher =
                serde_json::from_value(json!({"check": pattern})).map_err(|error| Error::Unknown(error.to_string()))?;
            if !known.iter().any(|id| matcher.names_check(id)) {
                return Err(Error::absent("check", pattern, known.into_iter().collect()));
            }
            ids.extend(known.iter().filter(|id| matcher.names_check(id)).cloned());
        }
        Ok(ids)
    }
}

async fn selected_by(engine: &Engine, selector: &str) -> Result<Expr> {
    let arguments = vec![lit(selector), col("workload_labels"), col("namespace_labels")];
    let filter = engine.context.udf("matches_selector")?.call(arguments);
    if !has_rows(engine.context.table("revisions").await?.filter(filter.clone())?).await? {
        return Err(Error::Unknown(format!("no workload in the lake has ever matched the selector {selector:?}")));
    }
    Ok(filter)
}
