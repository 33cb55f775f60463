//! When an exception ends, and dates as people write them.

use chrono::{DateTime, Datelike, NaiveDate};
use podtrail_audit::{DAY, Micros, date, midnight, moment};
use serde::{Deserialize, Serialize, Serializer};

/// A time, or a date that holds to its end in UTC.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Expiry(pub(super) Micros);

impl Serialize for Expiry {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // The end of a day is written as that day, since the end of 9999 could not be read back as a time.
        if self.0 % DAY == 0 { date(self.0 - 1).serialize(out) } else { moment(self.0).serialize(out) }
    }
}

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let end_of_day = parse_date(&text).map(|day| midnight(day) + DAY);
        let time = || Some(DateTime::parse_from_rfc3339(text.trim()).ok()?.timestamp_micros());
        end_of_day.or_else(time).map(Self).ok_or_else(|| {
            format!(
                "{text:?} is not a date with one reading, such as 2027-03-31, or a time such as 2027-03-31T12:00:00Z"
            )
        })
    }
}

/// The date that `text` names, if it has only one reading: `2027/03/31`, `31 Mar 2027` or `31.03.2027`, but neither
/// `03/04/2027` nor a year of two digits.
pub(super) fn parse_date(text: &str) -> Option<NaiveDate> {
    const ORDERS: [&str; 6] = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%Y-%B-%d", "%d-%B-%Y", "%B-%d-%Y"];
    let parts = text.split(|c: char| c.is_whitespace() || "-/.,".contains(c)).filter(|part| !part.is_empty());
    let text = parts.collect::<Vec<_>>().join("-");
    let readings = ORDERS.iter().filter_map(|order| NaiveDate::parse_from_str(&text, order).ok());
    let mut readings = readings.filter(|date| (1000..=9999).contains(&date.year()));
    readings.next().filter(|first| readings.all(|other| other == *first))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_date_with_two_readings_or_none_is_refused() {
        for text in ["03/04/2027", "3.4.2027", "31 Mar 27", "27-03-31", "2027-02-30", "2027-03", "Mar 2027", ""] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_date_is_read_as_it_was_meant_or_not_at_all(days in 0..30_000) {
            let date = NaiveDate::from_epoch_days(days).unwrap();
            let read = |format| parse_date(&date.format(format).to_string());
            for format in ["%F", "%Y/%m/%d", " %Y.%-m.%-d ", "%-d %b %Y", "%d-%b-%Y", "%B %-d, %Y", "%Y %b %d"] {
                prop_assert_eq!(read(format), Some(date));
            }
            let is_clear = date.day() > 12 || date.day() == date.month();
            for format in ["%d.%m.%Y", "%m/%d/%Y"] {
                prop_assert_eq!(read(format), is_clear.then_some(date));
            }
        }
    }
}
