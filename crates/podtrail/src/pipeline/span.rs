//! A length of time, as flags and the pipeline file write it.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

/// Such as `50ms`, `1m 30s` or `90d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Span(pub(crate) Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = humantime::parse_duration(text.trim());
        duration.map(Self).map_err(|_| format!("{text:?} is not a length of time with a unit, such as 60s, 5m or 90d"))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
