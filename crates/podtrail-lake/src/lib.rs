//! Parquet tables and opaque state under a commit log.
//!
//! A [`Writer`] commits rows, state and metadata together or not at all: it stages the files, creates the next
//! numbered entry of its shard's log with a create-if-absent put, and then moves the files into the tables' folders.
//! That put is both the commit and the fence against another writer, and whoever opens the log next finishes the move.
//!
//! The manifest names the files that hold the logs' rows up to some commit, with their checksums. An [`Update`]
//! replaces it in one step, to merge files, to drop or change rows, or to attach other data to the lake.
//!
//! A reader takes a [`Snapshot`]: the manifest and the commits after it. It never lists a table, so it sees only what
//! was committed. `docs/internals/lake.md` has the layout and the reasons.

mod claim;
mod contents;
mod current;
mod digest;
mod encode;
mod entry;
mod error;
mod format;
mod keys;
mod lake;
mod layout;
mod location;
mod log;
mod manifest;
mod merge;
mod old_formats;
mod open_file;
mod shard;
mod snapshot;
mod state;
mod store;
mod table_file;
mod update;
mod verify;
mod writer;

pub use claim::{claim, claimant};
pub use encode::parquet_bytes;
pub use error::{Error, MaybeStale, Result};
pub use keys::path_of_key;
pub use lake::Lake;
pub use location::bucket;
pub use open_file::{OpenFile, parquet_rows};
pub use shard::{Position, ShardId};
pub use snapshot::Snapshot;
pub use state::{Saved, pack_state, unpack_state};
pub use store::Store;
pub use table_file::TableFile;
pub use update::{Compacted, Update, merge_small_files};
pub use verify::{Verification, accept_missing, verify};
pub use writer::{Outcome, Writer};
