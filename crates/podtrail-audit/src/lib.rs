//! Reads Kubernetes audit events from bytes.
