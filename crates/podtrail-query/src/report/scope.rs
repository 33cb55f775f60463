//! Which part of the lake a report covers.

use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::functions::core::expr_fn::{coalesce, get_field};
use datafusion::prelude::{Expr, col, lit};

use crate::error::{Error, Result};
use crate::session::Engine;

/// What a report covers. Start from [`Scope::default`], which is the whole lake.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// Only this cluster.
    pub cluster: Option<String>,
    /// Only namespaces of this name.
    pub namespace: Option<String>,
    /// Only findings from this time on, and violations that were open at some time since.
    pub since: Option<DateTime<Utc>>,
    /// Only this team.
    pub team: Option<String>,
    /// The label that names a team, `team` by default. A workload's goes before its namespace's, and with neither the
    /// team is the namespace's name.
    pub team_label: Option<String>,
}

impl Scope {
    pub(super) fn team_label(&self) -> &str {
        self.team_label.as_deref().unwrap_or("team")
    }

    pub(super) fn has_whole_clusters(&self) -> bool {
        self.namespace.is_none() && self.team.is_none()
    }

    /// Defines `scoped_NAME` for each table and view that the report reads. Those about objects gain `team`.
    pub(super) async fn define(&self, engine: &Engine) -> Result<()> {
        let label = |labels| get_field(col(labels), self.team_label());
        let team = coalesce(vec![label("workload_labels"), label("namespace_labels"), col("namespace")]);
        let is = |column, name: &Option<String>| name.as_ref().map(|name| col(column).eq(lit(name)));
        let place = [is("cluster", &self.cluster), is("namespace", &self.namespace), is("team", &self.team)];
        for (table, end) in
            [("revisions", "time"), ("incidents", "time"), ("refusals", "time"), ("violations", "resolved_at")]
        {
            let (with_team, rows) = (format!("team_{table}"), engine.context.table(table).await?);
            engine.context.register_table(&with_team, rows.with_column("team", team.clone())?.into_view())?;
            let filters = place.iter().cloned().chain([self.lasts(end)]).flatten().collect();
            engine.narrow(&format!("scoped_{table}"), &with_team, filters).await?;
        }
        // What could not be read, or is missing, may have been about any namespace.
        for (table, end) in [("rejects", "time"), ("coverage", "end")] {
            let filters = [is("cluster", &self.cluster), self.lasts(end)].into_iter().flatten().collect();
            engine.narrow(&format!("scoped_{table}"), table, filters).await?;
        }
        self.require_names(engine).await
    }

    /// Holds for a row whose `end` is not before `since`.
    fn lasts(&self, end: &str) -> Option<Expr> {
        let since = ScalarValue::TimestampMicrosecond(Some(self.since?.timestamp_micros()), Some("UTC".into()));
        Some(col(end).is_null().or(col(end).gt_eq(lit(since))))
    }

    async fn require_names(&self, engine: &Engine) -> Result<()> {
        for (column, name) in [("cluster", &self.cluster), ("namespace", &self.namespace)] {
            if let Some(name) = name {
                engine.require(column, name).await?;
            }
        }
        let Some(team) = &self.team else { return Ok(()) };
        let each = ["revisions", "incidents", "refusals"].map(|table| format!("SELECT team AS name FROM team_{table}"));
        let teams = engine.names(&each.join(" UNION ")).await?;
        if teams.contains(team) { Ok(()) } else { Err(Error::absent("team", team, teams)) }
    }
}
