//! The catalogue of checks.

mod severity;

pub use severity::Severity;

/// The `checks` section of a pipeline file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {}

/// One check, with its manual.
#[derive(Debug)]
pub struct Check {
    /// Such as `sysctl.unsafe`.
    pub id: &'static str,
    /// When it fires, in a line.
    pub summary: &'static str,
    /// Why that matters.
    pub reason: &'static str,
    /// How to fix it.
    pub fix: &'static str,
}

/// Every check.
pub static CHECKS: &[&Check] = &[];
