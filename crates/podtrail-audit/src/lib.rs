//! Reads Kubernetes audit events from bytes.

mod decoder;
mod entry;
mod event;
mod options;

pub use decoder::Decoder;
pub use entry::{Entry, Filter, Head, Need, Record, Reject};
pub use event::{Event, Micros, ObjectRef, Stage, Verb};
pub use options::Options;
