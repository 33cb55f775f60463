//! What podtrail's long-running commands share: probes, metrics, signals, and the HTTP client for OAuth.

mod oauth;
mod service;

pub use oauth::{is_confidential, is_loopback, send, with_causes};
pub use service::{Error, Gauges, Status, listen, register, terminated};
