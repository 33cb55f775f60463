//! Why a page cannot be shown, or the site cannot start.

use podtrail_lake::MaybeStale;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a page cannot be shown, or the site cannot start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    /// The address or the form is wrong. The text is for whoever sent it.
    #[error("{0}")]
    Request(String),
    /// What does not exist and what belongs to another team get the same answer.
    #[error("There is no such {0} in this lake, or it does not belong to your teams.")]
    NotFound(&'static str),
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    Service(#[from] podtrail_http::Error),
    #[error("{0}")]
    Lake(#[from] podtrail_lake::Error),
    #[error("{0}")]
    Rules(#[from] podtrail_rules::Error),
    #[error("{0}")]
    Violations(#[from] podtrail_violations::Error),
    #[error(transparent)]
    Template(#[from] askama::Error),
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Failed(cause.into())
    }

    /// What a reader of the site is told of a failure. Its cause can name other teams' data, so that goes to the log.
    pub(crate) fn for_readers(&self) -> String {
        if let Self::Request(message) = self {
            return message.clone();
        }
        tracing::error!("{}", podtrail_core::plain(&podtrail_http::with_causes(self)));
        "podtrail could not do this. The cause is in the log of podtrail serve.".to_owned()
    }
}

/// Does `read` again if the files that it was reading have been replaced, as by a compaction.
pub(crate) fn while_stale<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    const ATTEMPTS: usize = 10;
    (1..ATTEMPTS).map(|_| read()).find(|result| !result.as_ref().is_err_and(Error::is_stale)).unwrap_or_else(read)
}
