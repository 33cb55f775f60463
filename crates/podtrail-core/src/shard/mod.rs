//! Order and identity: entries from several sources become each cluster's events, in time order and once each.
//!
//! Each module imports only from those above it.

mod time;

mod archive;
mod arrival;
mod counts;

mod rejects;

mod context;

mod coverage;
mod jumps;
mod keys;
mod source;
mod steps;

mod failure;
mod format1;

mod log;
mod merge;

mod cluster;

mod header;

mod sharding;

mod status;

mod applying;
mod flushing;
mod maintenance;
mod persist;
mod skipped;

pub use applying::Job;
pub use archive::{Archive, ArchiveError};
pub use arrival::SourceId;
pub use counts::Counts;
pub use failure::{Failure, PanickedEvent};
pub use sharding::Shard;
pub use source::{Bookmark, Source};
pub use status::ClusterStatus;
pub use time::GAP;
