//! One object's revisions, with what each changed and the findings that it brought or ended.

mod at;
mod diff;
mod lines;
mod object;
mod read;
mod revision;

pub use diff::Edit;
pub use lines::Tone;
pub use object::{Object, kind_and_name, names_kind};
pub use revision::{Finding, Revision};

/// What the lake has of one name.
#[derive(Clone, Debug)]
pub struct History {
    object: Object,
    /// Each object that has had the name, oldest first. For another controller's workload, each object that it owns.
    /// Each has at least one revision, and has them in order.
    pub lives: Vec<Vec<Revision>>,
}
