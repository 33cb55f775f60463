//! The `policy.*` checks: one for each ValidatingAdmissionPolicy.

mod checks;
mod partial;

pub use checks::BadSeverity;
pub(crate) use checks::{Loaded, PREFIX, PolicyChecks};
pub use partial::mark_unkept;
