//! What can go wrong, and what to try instead.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The statement is wrong or not allowed.
    #[error("{message}")]
    #[non_exhaustive]
    Statement {
        /// The place, if known, and the cause.
        message: String,
        /// The line at fault and a line that points into it, or nothing.
        excerpt: Vec<String>,
    },
    /// What was asked for is not there. The text says what is.
    #[error("{0}")]
    Unknown(String),
    /// The lake could not be listed or compacted.
    #[error(transparent)]
    Lake(#[from] podtrail_lake::Error),
    /// A file could not be read, or a value could not be computed.
    #[error("the query failed: {0}")]
    Failed(String),
    /// Compaction kept taking files away.
    #[error("the lake's files kept being replaced while they were read: try again when compaction is done")]
    Unsettled,
}

impl Error {
    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn statement(message: impl Into<String>) -> Self {
        Self::Statement { message: message.into(), excerpt: Vec::new() }
    }

    /// No row has `wanted` in `column`, whose values are `known`.
    pub(crate) fn absent(column: &str, wanted: &str, known: Vec<String>) -> Self {
        Self::Unknown(format!("the lake has no {column} {wanted:?}. It has {}", nearest(wanted, known)))
    }
}

#[doc(hidden)]
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::failed(error.message())
    }
}

#[doc(hidden)]
impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(cause) => Self::Execution(cause),
            other => Self::External(other.into()),
        }
    }
}

#[doc(hidden)]
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::failed(error)
    }
}

/// The few of `known` that are most like `wanted`, best first, as a list for a message.
pub(crate) fn nearest(wanted: &str, known: impl IntoIterator<Item = String>) -> String {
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
