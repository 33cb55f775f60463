//! Kubernetes rules as pure functions.
