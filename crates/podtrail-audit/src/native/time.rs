//! An event's times.

use std::cell::Cell;

use chrono::DateTime;

use crate::Micros;

const SECOND_LENGTH: usize = "2006-01-02T15:04:05.".len();

/// An RFC 3339 time, whose offset may lack its colon.
///
/// The API server writes microseconds in UTC, and many events share a second, so the last second is remembered.
#[inline]
pub(crate) fn time(text: &str) -> Option<Micros> {
    thread_local!(static LAST: Cell<Option<([u8; SECOND_LENGTH], Micros)>> = const { Cell::new(None) });
    let Some((second, micros)) = split(text.as_bytes()) else { return parse(text) };
    match LAST.get() {
        Some((last, began)) if last == second => Some(began + micros),
        _ => parse(text).inspect(|time| LAST.set(Some((second, time - micros)))),
    }
}

/// The text up to the decimal point, and the microseconds after it.
#[inline]
fn split(text: &[u8]) -> Option<([u8; SECOND_LENGTH], Micros)> {
    let (second @ [.., b'.'], [digits @ .., b'Z']) = text.split_first_chunk::<SECOND_LENGTH>()? else { return None };
    let digits = <[u8; 6]>::try_from(digits).ok()?.map(|digit| Micros::from(digit.wrapping_sub(b'0')));
    digits.iter().all(|&digit| digit < 10).then(|| (*second, digits.iter().fold(0, |sum, digit| sum * 10 + digit)))
}

fn parse(text: &str) -> Option<Micros> {
    DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).ok().map(|time| time.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_second_changes_no_result() {
        let seconds = ["2026-02-28T23:59:59", "2026-02-28T23:59:60", "2026-02-29T00:00:00", "1969-12-31 23:59:59"];
        let ends = [".000001Z", ".999999Z", ".12345xZ", ".12345Z", ".1234567Z", ".123456+01:00", ",123456Z", "Z", ""];
        for text in seconds.iter().flat_map(|second| ends.map(|end| format!("{second}{end}"))) {
            assert_eq!(time(&text), parse(&text), "{text}");
        }
        assert_eq!(time("1969-12-31T23:59:59.000002Z"), Some(-999_998));
    }
}
