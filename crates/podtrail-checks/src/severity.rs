//! How much a finding matters.

use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::VariantArray;

/// How much a finding matters, least first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
    strum::IntoStaticStr,
    strum::Display,
    VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Worth knowing, and often deliberate.
    Info,
    /// Untidy, or refused without harm.
    Low,
    /// Works today, and is likely to hurt.
    Medium,
    /// Does not run, or weakens the cluster.
    High,
    /// Damage was done.
    Critical,
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::VARIANTS
            .iter()
            .copied()
            .find(|severity| <&str>::from(severity).eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("{text:?} is not a severity: use info, low, medium, high or critical"))
    }
}
