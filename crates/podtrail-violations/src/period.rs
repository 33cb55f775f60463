//! Questions about a time that retention has dropped.

use std::fmt;

use chrono::{DateTime, Utc};
use podtrail_audit::{midnight, moment};
use podtrail_lake::Snapshot;

use crate::error::{Error, Result};

/// Says that an answer begins later than its question asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortened {
    /// The start of the first day that retention has kept.
    pub start: DateTime<Utc>,
}

impl fmt::Display for Shortened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "retention dropped the days before {} (UTC), so this answer starts there", self.start.date_naive())
    }
}

/// Refuses a question about a period that retention has dropped, and says where the answer starts if it has dropped a
/// part. The few rows that are left of those days would give a wrong answer. A missing end is open.
pub fn check_period(
    snapshot: &Snapshot,
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
) -> Result<Option<Shortened>> {
    let Some(first_day) = snapshot.retained_from() else { return Ok(None) };
    let start = moment(midnight(first_day));
    // A period that ends at the cut-off is all gone, but that moment itself is known.
    if until.is_some_and(|end| end < start || (end == start && since < until)) {
        return Err(Error::Dropped(first_day));
    }
    Ok((since < Some(start)).then_some(Shortened { start }))
}
