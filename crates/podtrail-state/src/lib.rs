//! Follows a cluster's objects through its audit events.

mod need;
mod snapshot;

pub use need::need;
pub use snapshot::Snapshot;
