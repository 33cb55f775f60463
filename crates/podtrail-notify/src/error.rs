//! What can go wrong.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why alerts were not worked out or not delivered. No message holds a receiver's URL or token, or its answer's body.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("its `url` must begin with http:// or https:// and name a host")]
    Url,
    #[error("its `token` is empty, or has a character that HTTP does not allow in a header")]
    Token,
    #[error("the receiver could not be reached: {0}")]
    Unreachable(String),
    #[error("the receiver answered {0}")]
    Refused(reqwest::StatusCode),
    #[cfg(feature = "kafka")]
    #[error(transparent)]
    Kafka(#[from] podtrail_kafka::Error),
    #[error("{path} in the lake is damaged ({cause}): restore it, or delete it to go on without what it held")]
    Damaged { path: String, cause: std::io::Error },
    #[error("{0}")]
    Rules(#[from] podtrail_rules::Error),
    #[error("{0}")]
    Violations(#[from] podtrail_violations::Error),
    #[error("{0}")]
    Lake(#[from] podtrail_lake::Error),
    #[error("cannot use the lake: {0}")]
    Store(#[source] podtrail_lake::Error),
}

impl Error {
    /// Whether the receiver refused alerts for their size, so that sending the same again cannot succeed.
    pub(crate) fn is_too_large(&self) -> bool {
        match self {
            Self::Refused(status) => *status == reqwest::StatusCode::PAYLOAD_TOO_LARGE,
            #[cfg(feature = "kafka")]
            Self::Kafka(podtrail_kafka::Error::TooLarge { .. }) => true,
            _ => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}
