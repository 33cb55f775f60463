//! Follows a cluster's objects through its audit events.
//!
//! [`Cluster::apply_event`] takes events in about the order of their time, and tells an [`Observer`] what each did:
//! which object, by whom, from which template, and the pod that it gave or would have given. State knows nothing of
//! checks. It holds each live pod and workload whole, without credentials, and equal specs once.
//!
//! Modules import only from groups above their own.

// Containers and vocabulary.
mod action;
mod cache;
mod error;
mod json;
mod kind;
mod packing;
mod redaction;
mod schedule;
mod table;

// Requests, and the forms in which objects are kept.
mod metadata;
mod need;
mod object;
mod patching;
mod refusal;
mod reported;
mod request;
mod resources;
mod spec;

// Reading objects from bodies.
mod body;
mod object_spec;

// What else is kept, and what is told of it.
mod changes;
mod deletions;
mod forecast;
mod listing;
mod manifest;
mod observation;
mod settings;
mod snapshot;

// Applying events.
mod environment;
mod named;
mod prepare;
mod tracked;

// Saving.
mod old_formats;

mod persist;

// The whole.
mod cluster;

pub use action::{ActionKind, is_component, is_connection};
pub use cluster::{Cluster, LiveObject};
pub use deletions::Deletion;
pub use error::Error;
pub use forecast::Forecast;
pub use manifest::{Manifest, ManifestText};
pub use metadata::Metadata;
pub use need::{JudgedRequest, need};
pub use observation::{
    Action, Change, Evidence, Fact, Object, Observation, Observer, Pod, Reason, Revision, Uncertainty,
};
pub use prepare::prepare;
pub use redaction::{Declared, KeepValues, Redaction, settling_entries};
pub use refusal::Refusal;
pub use reported::Reported;
pub use request::{Barred, Cause, Outcome, Request};
pub use resources::{Fleet, Namespace, NodeInfo, Service, Storage};
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use spec::{Spec, SpecText};
