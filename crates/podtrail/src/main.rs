//! Rebuilds and checks Kubernetes pod specs from audit logs.
fn main() {}
