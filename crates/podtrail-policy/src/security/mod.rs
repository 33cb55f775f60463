//! The Pod Security Standards, as the PodSecurity admission plugin applies them.

mod controls;
mod standard;

pub use controls::{ANNOTATION_PREFIXES, Breach, Control, evaluate, rechecks_update};
pub use standard::{BadStandard, ENFORCE, Level, Standard};
