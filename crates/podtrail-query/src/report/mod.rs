//! The report: one HTML page that needs no network.

mod charts;
mod facts;

use askama::Template;
use chrono::{DateTime, Utc};
use facts::Facts;
use podtrail_checks::{CHECKS, Check};

use crate::error::{Error, Result};
use crate::exceptions::Review;
use crate::session::Session;

/// The page sheds rows of its violations table until it is smaller than this.
const MOST_BYTES: usize = 4_500_000;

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
}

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
    facts: Facts,
    exceptions: Vec<Review>,
    /// The same plot, for wide screens and for narrow ones.
    over_time: [String; 2],
    by_check: String,
    by_namespace: String,
}

impl Page<'_> {
    /// None for a check of a newer release.
    fn check(&self, id: &str) -> Option<&'static Check> {
        CHECKS.iter().copied().find(|check| check.id == id)
    }

    fn exception(&self, id: &Option<String>) -> Option<&Review> {
        self.exceptions.iter().find(|review| Some(&review.id) == id.as_ref())
    }
}

pub(crate) async fn write(session: &Session, scope: &Scope) -> Result<Report> {
    let facts = Facts::gather(session, scope).await?;
    let exceptions = session.violations.reviews().await?;
    let warnings = exceptions.iter().filter_map(Review::warning).collect();
    let mut page = Page {
        scope,
        now: session.now,
        exceptions,
        over_time: [charts::over_time(&facts.timeline, 1080)?, charts::over_time(&facts.timeline, 380)?],
        by_check: charts::ranking(&facts.by_check)?,
        by_namespace: charts::ranking(&facts.by_namespace)?,
        facts,
    };
    loop {
        let html = page.render().map_err(Error::failed)?;
        let rows = &mut page.facts.violations;
        if html.len() < MOST_BYTES || rows.is_empty() {
            return Ok(Report { html, open: page.facts.totals.open, warnings });
        }
        rows.truncate(rows.len() * 3 / 4);
    }
}

/// 1234567 as 1,234,567.
fn number(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count and its noun, which takes an `s`.
fn counted(count: impl ToString, noun: &str) -> String {
    let count = number(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

fn minute(time: &DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M").to_string()
}

/// At most `most` characters of `text`, with an ellipsis for the rest.
fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
