//! Why there are no rules to go by.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why rules could not be loaded or stored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The rules contradict themselves, or a policy is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The lake has rules that this release cannot use.
    #[error(
        "the lake's rules cannot be used ({0}): upgrade podtrail, or replace them with `podtrail recheck --pipeline FILE`"
    )]
    Unusable(String),
    /// The lake could not be read or written.
    #[error("{0}")]
    Lake(#[from] podtrail_lake::Error),
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}
