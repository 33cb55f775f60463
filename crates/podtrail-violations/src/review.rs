//! Which exceptions need another look.

use chrono::{DateTime, Days, Utc};
use futures::TryStreamExt;
use podtrail_core::Table;

use crate::error::Result;
use crate::matching::MATCHED_COLUMNS;
use crate::row::{Row, columns};
use crate::scope::Scope;
use crate::view::View;
use crate::violation::Violation;

/// How far back a finding shows that an exception is in use. The limit keeps an idle one from slowing every answer.
const RECENT_DAYS: u64 = 30;

/// How one exception fares.
#[derive(Clone, Debug)]
pub struct Review {
    /// Its ID.
    pub id: String,
    /// Why it was made.
    pub reason: String,
    /// The last moment at which it holds.
    pub until: Option<DateTime<Utc>>,
    /// Whether that has passed.
    pub expired: bool,
    /// How many open violations it matches, expired or not.
    pub open: usize,
    /// Whether it matches a violation, or any finding of the lake's last 30 days.
    pub matched: bool,
}

impl Review {
    /// Why the exception needs another look, if it does.
    pub fn warning(&self) -> Option<String> {
        let Self { id, open, .. } = self;
        if !self.matched {
            return Some(format!(
                "exception {id:?} matches no finding of the lake's last {RECENT_DAYS} days, and no open violation"
            ));
        }
        let day = self.until.filter(|_| self.expired)?.date_naive();
        Some(format!("exception {id:?} expired on {day}. Open violations that it no longer hides: {open}"))
    }
}

impl View<'_> {
    /// Holds each exception against `violations`, which should have all that are open.
    pub async fn review_exceptions(self, violations: &[Violation]) -> Result<Vec<Review>> {
        let exceptions = &self.settings.exceptions;
        let mut reviews = Vec::new();
        for exception in exceptions {
            let matching = || violations.iter().filter(|violation| violation.is_matched_by(exception.matcher()));
            let until = exception.expires().and_then(|end| DateTime::from_timestamp_micros(end - 1));
            reviews.push(Review {
                id: exception.id.clone(),
                reason: exception.reason.clone(),
                until,
                expired: !exception.holds_at(self.now.timestamp_micros()),
                open: matching().filter(|violation| violation.is_open()).count(),
                matched: matching().next().is_some(),
            });
        }

        let snapshot = self.snapshot();
        let mut files = snapshot.files(Table::Findings.name(), ..=self.now.date_naive());
        files.reverse();
        let too_old = files.first().map(|latest| latest.date - Days::new(RECENT_DAYS));
        files.retain(|file| Some(file.date) > too_old);
        let mut batches = snapshot.batches(files, columns(Table::Findings, &MATCHED_COLUMNS));
        while reviews.iter().any(|review| !review.matched)
            && let Some(batch) = batches.try_next().await?
        {
            for (exception, review) in exceptions.iter().zip(&mut reviews).filter(|(_, review)| !review.matched) {
                review.matched = Row::all(&batch).any(|row| self.matches(exception.matcher(), row));
            }
        }
        Ok(reviews)
    }

    /// The warnings of [`Self::review_exceptions`], for the open violations of `scope`. In a part of the lake an
    /// exception may well match nothing.
    pub async fn warnings(self, open: &[Violation], scope: &Scope) -> Result<Vec<String>> {
        let is_whole_lake = *scope == Scope::default();
        let reviews = self.review_exceptions(open).await?;
        Ok(reviews.iter().filter(|review| review.matched || is_whole_lake).filter_map(Review::warning).collect())
    }
}
