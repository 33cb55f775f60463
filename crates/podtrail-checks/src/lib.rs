//! The catalogue of checks: an observation goes in, and findings come out.
//!
//! Each built-in check is one file that holds its manual and its logic, and one line in [`CHECKS`]. A [`Config`] makes
//! a [`Catalogue`] of them, of the Pod Security controls and of its policies, which each cluster's [`Checker`] runs.

mod built_in;
mod catalogue;
mod check;
mod checker;
mod config;
mod finding;
mod injector;
mod lookup;
mod namespace;
mod object;
mod policy;
mod proposed;
mod refusers;
mod resource;
mod rules;
mod security;
mod severity;
mod sidecar;
mod sizes;
mod sysctl;

pub use built_in::CHECKS;
pub use catalogue::Catalogue;
use check::Test;
pub use check::{About, Check};
pub use checker::Checker;
pub use config::Config;
pub use finding::Finding;
use finding::{Findings, annotation_field};
pub use lookup::UnknownCheck;
pub use policy::{BadSeverity, NotJudged, NotJudgedError, mark_unkept};
pub use refusers::refused_by;
use rules::{Rules, View};
pub use security::{PodSecurity, SecuredPod};
pub use severity::Severity;
pub use sidecar::not_native::CLUSTER_WIDE;
use sizes::Sizes;
