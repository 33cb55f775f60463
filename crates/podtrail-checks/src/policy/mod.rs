//! The `policy.*` checks: one for each ValidatingAdmissionPolicy.

mod checks;
mod observed;
mod partial;
mod write;

pub use checks::BadSeverity;
pub(crate) use checks::{Loaded, PREFIX, PolicyChecks};
pub(crate) use observed::ReplicaCache;
pub use partial::mark_unkept;
