//! One object's revisions, told in order or read at a time.

mod at;
mod diff;
mod line;
mod object;
mod revision;
mod timeline;

pub(crate) use at::{manifest_at, spec_at};
pub use line::{Line, Tone};
pub use object::Object;
pub(crate) use timeline::tell;
