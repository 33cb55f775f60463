//! Times and lengths of time, as flags and the pipeline file write them.

use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use podtrail_core::{BadTime, parse_time};
use serde::Deserialize;

/// Reads a flag's time.
pub(crate) fn moment(text: &str) -> Result<DateTime<Utc>, BadTime> {
    parse_time(text, Utc::now())
}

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
