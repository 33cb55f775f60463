//! CEL as the API server evaluates it, over objects that may be known only in part.
//!
//! The `cel` crate parses, and it and `kube-cel` supply the function libraries. The tree is walked here, because their
//! interpreter has no unknown values and no cost limit, copies an object at each field selection, and departs from
//! cel-go on optionals and on errors inside `all` and `exists`.

mod builtins;
mod compile;
mod evaluate;
mod library;
mod pattern;
mod syntax;
mod tree;
mod value;

pub(crate) use compile::{CompileError, Declarations};
pub(crate) use evaluate::Evaluator;
pub(crate) use tree::{Expression, Input};
pub(crate) use value::{Fault, Outcome, Value};
pub use value::{REDACTED, UNKNOWN};
