//! Times and durations, as events and the lake have them.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};

/// Microseconds since 1970-01-01 UTC, or between two times.
pub type Micros = i64;

/// One second.
pub const SECOND: Micros = 1_000_000;
/// One minute.
pub const MINUTE: Micros = 60 * SECOND;
/// One hour.
pub const HOUR: Micros = 60 * MINUTE;
/// One day.
pub const DAY: Micros = 24 * HOUR;

/// A time as chrono has it. One that is out of chrono's range becomes 1970.
pub fn moment(time: Micros) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(time).unwrap_or_default()
}

/// The UTC date of a time.
pub fn date(time: Micros) -> NaiveDate {
    moment(time).date_naive()
}

/// When a UTC date begins.
pub fn midnight(day: NaiveDate) -> Micros {
    day.and_time(NaiveTime::MIN).and_utc().timestamp_micros()
}
