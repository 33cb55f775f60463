//! ValidatingAdmissionPolicies, with their bindings and parameter objects.

mod load;
mod matching;
mod params;
mod policy;
mod request;
mod spec;

pub use load::{Document, LoadError, Policies, Warning};
pub use matching::Target;
pub use policy::{Failure, Policy, Scope, Verdict};
pub use request::{Details, Known, Operation, Request, WORKLOADS};

pub use crate::expression::{REDACTED, UNKNOWN};
