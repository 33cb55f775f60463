//! Parquet tables and opaque state under a commit log.
//!
//! A [`Writer`] commits rows, state and metadata together or not at all: it stages the files, creates the next
//! numbered entry of its shard's log with a create-if-absent put, and then moves the files into the tables' folders.
//! That put is both the commit and the fence against another writer, and whoever opens the log next finishes the move.
//! Entries hold their files' checksums, and compaction records what it replaces, so [`Lake::verify`] can tell what is
//! missing or damaged. `docs/lake.md` has the layout and the reasons.

mod claim;
mod compact;
mod deprecated;
mod digest;
mod download;
mod encode;
mod entry;
mod error;
mod files;
mod follow;
mod inventory;
mod lake;
mod layout;
mod log;
mod manifest;
mod read;
mod state;
mod store;
mod verify;
mod writer;

pub use compact::{Compacted, Retention};
#[allow(deprecated, reason = "it is exported for programs that use it")]
pub use deprecated::s3;
pub use error::{Error, Result};
pub use files::TableFile;
pub use follow::Position;
pub use lake::Lake;
pub use layout::ShardId;
pub use state::{Saved, pack_state, unpack_state};
pub use store::bucket;
pub use verify::Verification;
pub use writer::{Outcome, Writer};
