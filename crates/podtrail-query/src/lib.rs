//! Answers from a lake: SQL, the view `violations`, an object's history, the report, and retention.
//!
//! Every answer comes from one listing of the lake's files, and is worked out again if a compaction takes one of
//! them away meanwhile. Text from logs is returned as it is, except in the report: make it harmless where you show it.

mod answer;
mod error;
mod exceptions;
mod functions;
mod history;
mod memory;
mod named;
mod report;
mod retention;
mod session;
mod statement;
mod table;
mod violations;

use chrono::{DateTime, NaiveDate, Utc};
use podtrail_core::{Exception, Table};
use podtrail_lake::{Compacted, Lake};

pub use answer::Answer;
pub use error::Error;
use error::Result;
pub use history::{Line, Object, Tone};
pub use named::NamedQuery;
pub use report::{Report, Scope};
use session::Session;

/// How often an answer is begun anew because its files were compacted away.
const ATTEMPTS: usize = 50;

/// A lake, as seen today.
pub struct Analyst {
    lake: Lake,
    exceptions: Vec<Exception>,
    now: DateTime<Utc>,
}

impl Analyst {
    /// `exceptions` that have not expired by `now` fill `violations.exception_id`.
    pub fn new(lake: Lake, exceptions: Vec<Exception>, now: DateTime<Utc>) -> Self {
        Self { lake, exceptions, now }
    }

    /// Runs one statement that only reads.
    pub async fn query(&self, sql: &str) -> Result<Answer> {
        self.read(async |session| Answer::of(session, sql).await).await
    }

    /// Each revision of an object, with what it changed and the findings that it added or fixed.
    pub async fn history(&self, object: &Object) -> Result<Vec<Line>> {
        self.read(async |session| history::tell(session, object).await).await
    }

    /// An object's pod spec at a time, as YAML.
    pub async fn spec_at(&self, object: &Object, time: DateTime<Utc>) -> Result<String> {
        self.read(async |session| history::spec_at(session, object, time).await).await
    }

    /// What to fix, as one HTML page.
    pub async fn report(&self, scope: &Scope) -> Result<Report> {
        self.read(async |session| report::write(session, scope).await).await
    }

    /// Merges each table's small files. Days before `keep_from` lose all rows but those that live objects need.
    pub async fn compact(&self, keep_from: Option<NaiveDate>) -> Result<Vec<(Table, Compacted)>> {
        let plan = match keep_from {
            Some(date) => Some(self.read(async |session| retention::Plan::make(session, date).await).await?),
            None => None,
        };
        retention::compact(&self.lake, plan.as_ref()).await
    }

    async fn read<T>(&self, work: impl AsyncFn(&Session) -> Result<T>) -> Result<T> {
        let mut listing = session::Listing::of(&self.lake).await?;
        for _ in 0..ATTEMPTS {
            let session = Session::new(&self.lake, listing, &self.exceptions, self.now).await?;
            let error = match work(&session).await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            listing = session::Listing::of(&self.lake).await?;
            if listing.contains(&session.listing) {
                return Err(error);
            }
        }
        Err(Error::Unsettled)
    }
}
