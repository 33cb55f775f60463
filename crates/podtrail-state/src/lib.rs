//! Follows a cluster's objects through its audit events.
//!
//! [`Cluster::apply`] takes events in order, and tells an [`Observer`] what each did: which object, by whom, from which
//! template, and the pod that it gave or would have given. State holds live objects only, and equal specs once.

mod body;
mod cluster;
mod forecast;
mod kind;
mod memo;
mod metadata;
mod namespace;
mod need;
mod observation;
mod patching;
mod persist;
mod request;
mod server;
mod snapshot;
mod spec;
mod supporting;
mod table;
mod tracked;

pub use cluster::{Cluster, Settings};
pub use forecast::Forecast;
pub use memo::{Memo, digest};
pub use metadata::Metadata;
pub use namespace::{Barred, Namespace};
pub use need::need;
pub use observation::{Change, Evidence, Fact, Gap, Object, Observation, Observer, Pod, Revision};
pub use request::{Cause, Outcome, Request};
pub use server::{Fleet, NodeInfo};
pub use snapshot::Snapshot;
pub use spec::SpecText;
pub use supporting::{Quota, Service, Storage};
