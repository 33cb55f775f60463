//! The catalogue of checks: an observation goes in, and findings come out.
//!
//! Each check is one file that holds its manual and its logic, and one line in [`CHECKS`].

mod catalogue;
mod checker;
mod config;
mod finding;
mod namespace;
mod object;
mod resource;
mod severity;
mod sidecar;
mod sysctl;

use catalogue::Test;
pub use catalogue::{CHECKS, Check};
pub use checker::Checker;
use checker::View;
pub use config::Config;
use config::Rules;
pub use finding::Finding;
use finding::{Findings, annotation_field};
use resource::sizes::Sizes;
pub use severity::Severity;
