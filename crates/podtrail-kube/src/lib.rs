//! Kubernetes rules as pure functions.

pub mod sysctl;
mod version;

pub use version::{BadVersion, Version};
