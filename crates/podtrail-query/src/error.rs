//! What can go wrong, and what to try instead.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use podtrail_lake::MaybeStale;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The statement is wrong or not allowed.
    #[error("{message}")]
    Statement {
        /// The place, if known, and the cause.
        message: String,
        /// The line at fault and a line that points into it, or nothing.
        excerpt: Vec<String>,
    },
    /// The lake could not be read, or does not have what was asked for.
    #[error("{0}")]
    Read(#[from] podtrail_violations::Error),
    /// A value could not be computed.
    #[error("the query failed: {0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn statement(message: impl Into<String>) -> Self {
        Self::Statement { message: message.into(), excerpt: Vec::new() }
    }
}

impl From<podtrail_lake::Error> for Error {
    fn from(error: podtrail_lake::Error) -> Self {
        Self::Read(error.into())
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let DataFusionError::External(cause) = error.find_root() else { return Self::failed(error.message()) };
        match cause.downcast_ref::<Self>() {
            Some(own) if own.is_stale() => podtrail_lake::Error::Stale.into(),
            _ => Self::failed(cause),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(cause) => Self::Execution(cause),
            other => Self::External(other.into()),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::failed(error)
    }
}
