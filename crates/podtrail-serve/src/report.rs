//! The report and a backtest's result, each as one HTML file that needs no network.

use std::sync::Arc;

use askama::Template;
use chrono::{DateTime, Utc};
use podtrail_backtest::Outcome;
use podtrail_rules::{Choice, RuleWatch};
use podtrail_violations::{Review, Scope};

use crate::access::Viewer;
use crate::error::{Result, while_stale};
use crate::facts::{Facts, Visible};
use crate::links::Links;
use crate::parts::{BacktestResult, FailedRule, Overview, tables};
use crate::table::Packed;
use crate::text::{counted, minute, scope_in_words};

/// How many rows of resolved violations, and of the other tables, a browser holds at ease.
const MOST_RESOLVED: usize = 100_000;
const MOST_ROWS: usize = 50_000;

/// A finished report.
#[derive(Debug)]
pub struct Report {
    /// The page.
    pub html: String,
    /// How many violations are open and not excepted.
    pub open: usize,
    /// Whether it has pods or workloads, and the log has the body of none.
    pub is_unjudged: bool,
    /// Exceptions that have expired or match nothing.
    pub warnings: Vec<String>,
}

#[derive(Template)]
#[template(path = "file/report.html", whitespace = "minimize")]
struct ReportPage<'a> {
    scope: &'a Scope,
    since: Option<DateTime<Utc>>,
    now: DateTime<Utc>,
    clusters: usize,
    overview: Overview<'a>,
    exceptions: Vec<Review>,
    violations: Packed,
    refusals: Packed,
    incidents: Packed,
}

#[derive(Template)]
#[template(path = "file/backtest.html", whitespace = "minimize")]
struct BacktestPage<'a> {
    scope: &'a Scope,
    now: DateTime<Utc>,
    result: BacktestResult<'a>,
}

/// What to fix in a part of a lake. `since` leaves out what was over by then.
pub fn report(location: &str, rules: Choice, scope: &Scope, since: Option<DateTime<Utc>>) -> Result<Report> {
    let mut rules = RuleWatch::new(rules);
    while_stale(|| {
        let facts = Facts::load(location, &mut rules, since)?;
        facts.require(scope)?;
        let visible = Visible::new(Arc::new(facts), Viewer::All).within(scope.clone());
        let (violations, clusters) = (visible.violations(), visible.clusters());
        let unresolved = violations.iter().filter(|violation| violation.is_open()).count();
        // A cluster's name is then known to the search, even if a table has nothing of it.
        let of_all_clusters = |table: Packed| table.knowing("cluster", clusters.iter().map(|name| name.as_str()));
        let page = ReportPage {
            scope,
            since,
            now: visible.now(),
            clusters: clusters.len(),
            overview: Overview::new(&visible, Links::File)?,
            exceptions: visible.reviews()?,
            violations: of_all_clusters(Packed::new(&tables::violations(violations), unresolved + MOST_RESOLVED)),
            refusals: of_all_clusters(Packed::new(&tables::refusals(&visible), MOST_ROWS)),
            incidents: of_all_clusters(Packed::new(&tables::incidents(&visible), MOST_ROWS)),
        };
        let warnings = page.exceptions.iter().filter_map(Review::warning).collect();
        let (open, is_unjudged) = (page.overview.open.len(), page.overview.is_unjudged());
        Ok(Report { html: page.render()?, open, is_unjudged, warnings })
    })
}

/// The result of a backtest of a part of a lake.
pub fn backtest_page(outcome: &Outcome, scope: &Scope) -> Result<String> {
    let rows = &FailedRule::all(outcome);
    let table = Packed::new(&FailedRule::table(rows), usize::MAX).render()?;
    let result = BacktestResult { links: Links::File, path: "", outcome, rows, table };
    Ok(BacktestPage { scope, now: Utc::now(), result }.render()?)
}
