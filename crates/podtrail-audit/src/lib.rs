//! Reads Kubernetes audit events from bytes.

mod entry;
mod event;

pub use entry::{Entry, Filter, Head, Need, Record, Reject};
pub use event::{Event, Micros, ObjectRef, Stage, Verb};
