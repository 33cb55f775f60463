//! What can go wrong, each in a sentence for the person who runs podtrail.

use crate::shard::ShardId;

/// A result whose error is the lake's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the lake could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The location is neither a usable folder nor the URL of a bucket.
    #[error("cannot use {location}: {cause}")]
    Location {
        /// As it was given.
        location: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Nothing has made a lake at the location.
    #[error("there is no lake at {0}: name one with --lake, or make one with `podtrail replay`")]
    NoLake(String),
    /// A later release wrote the lake.
    #[error("the lake has format {found}, and this podtrail knows formats up to {known}: upgrade podtrail")]
    NewerFormat {
        /// The lake's format.
        found: u32,
        /// The newest that this release reads.
        known: u32,
    },
    /// A later release added a column, which compacting would drop.
    #[error("{path} has the column {column}, which this podtrail does not know: upgrade podtrail")]
    NewerColumn {
        /// The file, within the lake.
        path: String,
        /// The column.
        column: String,
    },
    /// The store let a file be created twice.
    #[error(
        "the store ignores create-if-absent puts (If-None-Match, x-goog-if-generation-match), so it cannot keep two writers apart"
    )]
    NoConditionalPut,
    /// Writing this shard would give a cluster two states.
    #[error("{}", split(*.wanted, *.found))]
    Split {
        /// The shard that was to be written.
        wanted: ShardId,
        /// How many partitions the lake is sharded into.
        found: u32,
    },
    /// One of podtrail's own files is missing or unreadable.
    #[error("{path} in the lake is damaged ({cause}): restore it from a backup, or start a new lake")]
    Damaged {
        /// The file, within the lake.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A writer was used again after it lost or failed a commit.
    #[error("the writer has lost or failed a commit, and must be opened again")]
    Spent,
    /// Other processes kept replacing the files that were needed.
    #[error("the lake's files keep changing: try again")]
    Busy,
    /// A snapshot's rows or attachments have been replaced since it was taken. A newer snapshot has the new ones.
    #[error("the lake was changed while it was read: try again")]
    Stale,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] object_store::Error),
    /// Rows could not be encoded or decoded.
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
    /// Rows could not be filtered.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    /// Two partitions have events of one cluster.
    #[error(
        "the cluster `{cluster}` has events in the shards {holder} and {wanted}, which would split its state: key the \
         topic's messages by cluster, or use `shard_by: topic`, with a new lake if this one has commits by partition"
    )]
    Claimed {
        /// The cluster.
        cluster: String,
        /// The shard that had it first.
        holder: ShardId,
        /// The shard that was to have it too.
        wanted: ShardId,
    },
    /// A table's file or an attachment is missing.
    #[error(
        "{path} is missing from the lake: restore it from a backup, or do without it with \
         `podtrail verify --accept-missing`"
    )]
    MissingFile {
        /// The file, within the lake.
        path: String,
    },
    /// A table's file or an attachment is not as it was written.
    #[error(
        "{path} in the lake is damaged ({cause}): restore it from a backup, or delete it and do without it with \
         `podtrail verify --accept-missing`"
    )]
    DamagedFile {
        /// The file, within the lake.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The store said that it had copied a file, and the copy is not there or not whole.
    #[error("the store did not complete its copy to {0}, so the original was kept: try again")]
    Unconfirmed(String),
    /// Files that do not fit in memory could not be kept on disk while they are read.
    #[error("cannot use a temporary file ({0}): set TMPDIR to a folder with room for the largest file of a table")]
    Temporary(std::io::Error),
}

impl Error {
    /// Whether opening the lake again later may succeed with nothing changed, as after an outage of the store.
    pub fn is_transient(&self) -> bool {
        use object_store::Error::{AlreadyExists, Generic};
        matches!(
            self,
            Self::Busy | Self::Stale | Self::Unconfirmed(_) | Self::Store(Generic { .. } | AlreadyExists { .. })
        )
    }

    /// Whether a file of the lake is missing or not as it was written.
    pub fn is_damage(&self) -> bool {
        self.damaged_path().is_some()
    }

    pub(crate) fn damaged_path(&self) -> Option<&str> {
        match self {
            Self::Damaged { path, .. } | Self::DamagedFile { path, .. } | Self::MissingFile { path } => Some(path),
            _ => None,
        }
    }

    pub(crate) fn damaged(path: impl ToString, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn missing(path: impl ToString) -> Self {
        Self::damaged(path, "it is missing")
    }

    pub(crate) fn damaged_file(path: impl ToString, cause: impl ToString) -> Self {
        Self::DamagedFile { path: path.to_string(), cause: cause.to_string() }
    }
}

/// An error that may have been caused by [`Error::Stale`].
pub trait MaybeStale {
    /// Whether the work may succeed on a newer snapshot.
    fn is_stale(&self) -> bool;
}

/// An error that wraps the lake's must give that as its source. `#[error(transparent)]` would skip it.
impl<E: std::error::Error + 'static> MaybeStale for E {
    fn is_stale(&self) -> bool {
        let mut causes = std::iter::successors(Some(self as &dyn std::error::Error), |error| error.source());
        causes.any(|cause| matches!(cause.downcast_ref(), Some(Error::Stale)))
    }
}

fn split(wanted: ShardId, found: u32) -> String {
    match wanted {
        ShardId::Topic => "the lake is sharded by partition, so `shard_by: topic` would split its \
                           clusters' state: use a new lake, or stream with `shard_by: partition`"
            .to_owned(),
        ShardId::Partition { count, .. } => format!(
            "the lake is sharded into {found} partitions and the topic has {count}, which moves clusters away from \
             their state: use a topic with {found} partitions, or a new lake"
        ),
    }
}
