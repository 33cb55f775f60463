//! Admission policies in CEL: Kubernetes' own, Kyverno's and Gatekeeper's.
//!
//! [`native`], [`kyverno`] and [`gatekeeper`] each turn their documents into the same rules. A rule is a [`filter`]
//! that chooses requests, and a [`program`] that judges them.

mod document;
mod evaluation;
mod filter;
mod gatekeeper;
mod kyverno;
mod load;
mod matching;
mod native;
mod params;
mod policy;
mod program;
mod request;
mod verdict;

pub use document::{LoadError, PolicyFile};
pub use load::Policies;
pub use matching::Target;
pub use policy::{Policy, Scope};
pub use request::{Details, Known, Operation, Request, WORKLOADS, partial_user};
pub use verdict::{Failure, Verdict};

pub use crate::expression::UNKNOWN;
