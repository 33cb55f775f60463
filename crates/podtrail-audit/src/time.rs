//! An event's times.

use std::cell::Cell;

use chrono::{DateTime, NaiveDateTime};

use crate::json::Json;
use crate::micros::Micros;

const SECOND_LENGTH: usize = "2006-01-02T15:04:05.".len();

/// An RFC 3339 time, whose offset may lack its colon.
///
/// The API server writes microseconds in UTC, and many events share a second, so the last second is remembered.
#[inline]
pub(crate) fn parse(text: &str) -> Option<Micros> {
    thread_local!(static LAST: Cell<Option<([u8; SECOND_LENGTH], Micros)>> = const { Cell::new(None) });
    let Some((second, micros)) = split(text.as_bytes()) else { return rfc3339(text) };
    match LAST.get() {
        Some((last, began)) if last == second => Some(began + micros),
        _ => rfc3339(text).inspect(|time| LAST.set(Some((second, time - micros)))),
    }
}

/// The text up to the decimal point, and the microseconds after it.
#[inline]
fn split(text: &[u8]) -> Option<([u8; SECOND_LENGTH], Micros)> {
    let (second @ [.., b'.'], [digits @ .., b'Z']) = text.split_first_chunk::<SECOND_LENGTH>()? else { return None };
    let digits = <[u8; 6]>::try_from(digits).ok()?.map(|digit| Micros::from(digit.wrapping_sub(b'0')));
    digits.iter().all(|&digit| digit < 10).then(|| (*second, digits.iter().fold(0, |sum, digit| sum * 10 + digit)))
}

fn rfc3339(text: &str) -> Option<Micros> {
    DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).ok().map(|time| time.timestamp_micros())
}

/// A time as a log store or its console writes one. Without a zone it is in UTC.
pub(crate) fn exported(value: &Json<'_>) -> Option<Micros> {
    let text = value.scalar()?;
    parse(&text).or_else(|| zoneless(text.trim_end_matches(" UTC"))).or_else(|| since_1970(&text))
}

fn zoneless(text: &str) -> Option<Micros> {
    let read = |format| NaiveDateTime::parse_from_str(&text.replacen(',', "", 1), format).ok();
    let iso = || ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f"].into_iter().find_map(read);
    // Only American English has the month first and AM or PM in capitals. Dots always have the day first.
    let american = || read("%m/%d/%Y %I:%M:%S%.f %p").filter(|_| text.ends_with('M'));
    let unambiguous = |[one, other]: [&'static str; 2]| match (read(one), read(other)) {
        (Some(one), Some(other)) => (one == other).then_some(one),
        (one, other) => one.or(other),
    };
    let slashed =
        [["%m/%d/%Y %H:%M:%S%.f", "%d/%m/%Y %H:%M:%S%.f"], ["%m/%d/%Y %I:%M:%S%.f %p", "%d/%m/%Y %I:%M:%S%.f %p"]];
    let time = iso().or_else(american).or_else(|| read("%d.%m.%Y %H:%M:%S%.f"));
    let time = time.or_else(|| slashed.into_iter().find_map(unambiguous))?;
    // A year of two digits would be read as one of the first century.
    Some(time.and_utc().timestamp_micros()).filter(|time| *time >= 0)
}

/// A count of seconds, milliseconds, microseconds or nanoseconds. For the years 2001 to 2286 its size tells which.
fn since_1970(text: &str) -> Option<Micros> {
    let count: f64 = text.parse().ok()?;
    let micros =
        [1e6, 1e3, 1.0, 1e-3].into_iter().map(|unit| count * unit).find(|micros| (1e15..1e16).contains(micros));
    micros.map(|micros| micros.round() as Micros)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_second_changes_no_result() {
        let seconds = ["2026-02-28T23:59:59", "2026-02-28T23:59:60", "2026-02-29T00:00:00", "1969-12-31 23:59:59"];
        let ends = [".000001Z", ".999999Z", ".12345xZ", ".12345Z", ".1234567Z", ".123456+01:00", ",123456Z", "Z", ""];
        for text in seconds.iter().flat_map(|second| ends.map(|end| format!("{second}{end}"))) {
            assert_eq!(parse(&text), rfc3339(&text), "{text}");
        }
        assert_eq!(parse("1969-12-31T23:59:59.000002Z"), Some(-999_998));
    }

    #[test]
    fn exported_times_are_read_unless_they_are_ambiguous() {
        let read = |text| exported(&Json::string(text));
        for text in [
            "2025-05-30 18:50:55.34",
            "2025-05-30T18:50:55.340000000",
            "2025-05-30 18:50:55.340 UTC",
            "2025-05-30 20:50:55.340000+02:00",
            "5/30/2025, 6:50:55.340 PM",
            "5/30/2025, 6:50:55.340\u{202f}PM",
            "30/05/2025, 18:50:55.340",
            "30.5.2025, 18:50:55.340",
            "1748631055340",
            "1.74863105534E9",
        ] {
            assert_eq!(read(text), parse("2025-05-30T18:50:55.34Z"), "{text}");
        }
        assert_eq!(read("1/2/2025, 12:00:00 AM"), parse("2025-01-02T00:00:00Z"));
        for text in ["01/02/2025, 18:50:55", "1/2/2025, 6:50:55 pm", "5/30/25, 6:50:55 PM", "7", "NaN", "50:55.3"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
