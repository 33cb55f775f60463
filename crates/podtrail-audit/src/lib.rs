//! Reads Kubernetes audit events from bytes, in any of the shapes that API servers, clouds and shippers give them.
//!
//! Bytes are unpacked, split into records, and taken out of their envelopes. Each record becomes one [`Entry`] for
//! every event in it, or one reject, and the caller's [`Options::need`] says how much of each event is worth parsing.
//!
//! A [`Decoder`] does all of that for messages. For a file the steps are separate, so that the costly one can run on
//! many threads: a [`Splitter`] fills a [`Chunk`], any thread decodes that to a [`Batch`], and a [`Joiner`] takes the
//! batches in order.

mod body;
mod chunk;
mod decoder;
mod entry;
mod envelopes;
mod event;
mod fault;
mod framing;
mod joiner;
mod json;
mod klog;
mod limits;
mod lines;
mod loss;
mod micros;
mod native;
mod needle;
mod options;
mod piece;
mod splitter;
mod time;
mod unpack;
mod unwrap;

pub use body::{Body, Members};
pub use chunk::{Batch, Chunk};
pub use decoder::Decoder;
pub use entry::{Entry, Head, Need, Record, Reject};
pub use event::{Event, ObjectRef, Stage, Verb};
pub use joiner::Joiner;
pub use loss::Loss;
pub use micros::{DAY, HOUR, MINUTE, Micros, SECOND, date, midnight, moment};
pub use needle::Needle;
pub use options::Options;
pub use splitter::Splitter;
pub use unpack::read_text;
