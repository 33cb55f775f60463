//! What can go wrong, and what to try instead.

use arrow::error::ArrowError;
use chrono::NaiveDate;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for is not there. The text says what is.
    #[error("{0}")]
    Unknown(String),
    /// The question is about a time before this day, the first that retention has kept.
    #[error("retention dropped the days before {0} (UTC), so the lake cannot say what happened then")]
    Dropped(NaiveDate),
    /// The lake could not be read or written.
    #[error("{0}")]
    Lake(#[from] podtrail_lake::Error),
    /// The lake's rules could not be loaded.
    #[error("{0}")]
    Rules(#[from] podtrail_rules::Error),
    /// The checkpoint is whole, but this release cannot use it.
    #[error("the lake's checkpoint of violations cannot be read: {0}")]
    Checkpoint(String),
    /// A row holds something that podtrail does not write.
    #[error("a row of the lake cannot be read: {0}")]
    Row(String),
}

impl Error {
    /// The lake has no `what` with the name `wanted`, and has those that are `known`.
    pub fn absent(what: &str, wanted: &str, known: impl IntoIterator<Item = String>) -> Self {
        Self::Unknown(format!("the lake has no {what} {wanted:?}. It has {}", nearest(wanted, known)))
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Checkpoint(_)) || matches!(self, Self::Lake(error) if error.is_damage())
    }

    pub(crate) fn checkpoint(cause: impl ToString) -> Self {
        Self::Checkpoint(cause.to_string())
    }

    pub(crate) fn row(cause: impl ToString) -> Self {
        Self::Row(cause.to_string())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::row(error)
    }
}

/// The few of `known` that are most like `wanted`, best first, as a list for a message.
pub fn nearest(wanted: &str, known: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 8;
    let mut known: Vec<_> = known.into_iter().map(|name| (strsim::jaro_winkler(wanted, &name), name)).collect();
    known.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let list = known.iter().take(SHOWN).map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", ");
    match known.len() {
        0 => "none".into(),
        1..=SHOWN => list,
        more => format!("{list} and {} more", more - SHOWN),
    }
}
