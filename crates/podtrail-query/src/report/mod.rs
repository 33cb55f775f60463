//! The report and a backtest's result, each as one HTML page that needs no network.

mod backtest;
mod charts;
mod facts;
mod scope;
mod summary;
mod table;
mod tables;
mod text;
mod timeline;

use askama::Template;
pub use backtest::{Backtest, BacktestRow};
use chrono::{DateTime, Utc};
use facts::Facts;
pub use scope::Scope;
use summary::Summary;
use table::{Table, link};
use text::{counted, minute, number};
use timeline::Timeline;

use crate::error::{Error, Result};
use crate::exceptions::Review;
use crate::session::Session;

/// A finished report.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The page.
    pub html: String,
    /// How many violations are open and not excepted.
    pub open: u64,
    /// Exceptions that have expired or match nothing.
    pub warnings: Vec<String>,
}

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    scope: &'a Scope,
    now: DateTime<Utc>,
    facts: &'a Facts,
    summary: Summary<'a>,
    timeline: Option<Timeline>,
    exceptions: &'a [Review],
    violations: Table,
    refusals: Table,
    incidents: Table,
}

pub(crate) async fn write(session: &Session, scope: &Scope) -> Result<Report> {
    scope.define(&session.engine).await?;
    let facts = &Facts::gather(&session.engine, scope).await?;
    let exceptions = &session.violations.reviews().await?;
    let page = Page {
        scope,
        now: session.now,
        facts,
        summary: Summary::of(facts),
        timeline: Timeline::gather(&session.engine, facts).await?,
        exceptions,
        violations: tables::violations(facts, exceptions),
        refusals: tables::refusals(facts),
        incidents: tables::incidents(facts),
    };
    Ok(Report {
        html: page.render().map_err(Error::failed)?,
        open: page.summary.open.len() as u64,
        warnings: exceptions.iter().filter_map(Review::warning).collect(),
    })
}
