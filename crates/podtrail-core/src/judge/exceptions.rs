//! Findings that a team has accepted, for a reason and perhaps for a time.

use chrono::{DateTime, NaiveDate, NaiveTime};
use globset::{GlobBuilder, GlobMatcher};
use podtrail_audit::Micros;
use serde::Deserialize;

/// One entry of a pipeline file's `exceptions`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// The value of `exception_id` in the rows that it covers.
    pub id: String,
    /// Why the finding is accepted.
    pub reason: String,
    check: Glob,
    cluster: Option<Glob>,
    namespace: Option<Glob>,
    workload: Option<Glob>,
    container: Option<Glob>,
    field: Option<Glob>,
    expires: Option<Expiry>,
}

/// The columns of a finding that exceptions match. Null is the empty string.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subject<'a> {
    /// `check_id`.
    pub check: &'a str,
    /// `cluster`.
    pub cluster: &'a str,
    /// `namespace`.
    pub namespace: &'a str,
    /// `workload_name`.
    pub workload: &'a str,
    /// `container`.
    pub container: &'a str,
    /// `field`.
    pub field: &'a str,
}

impl Exception {
    /// Whether every matcher fits, expired or not.
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        let narrowing = [
            (&self.cluster, subject.cluster),
            (&self.namespace, subject.namespace),
            (&self.workload, subject.workload),
            (&self.container, subject.container),
            (&self.field, subject.field),
        ];
        self.check.0.is_match(subject.check)
            && narrowing.into_iter().all(|(glob, text)| glob.as_ref().is_none_or(|glob| glob.0.is_match(text)))
    }

    /// Whether its `check` matches the check with this ID.
    pub fn names_check(&self, id: &str) -> bool {
        self.check.0.is_match(id)
    }

    /// The first moment at which it no longer holds.
    pub fn expires(&self) -> Option<Micros> {
        self.expires.map(|expiry| expiry.0)
    }

    /// Whether it matches and has not expired at `time`.
    pub fn covers(&self, subject: &Subject<'_>, time: Micros) -> bool {
        self.expires().is_none_or(|end| time < end) && self.matches(subject)
    }
}

/// A pattern with `*`, `?` and `{a,b}`. Square brackets stand for themselves, because field paths are full of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Glob(GlobMatcher);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let escaped = text.trim().replace('[', "\\[").replace(']', "\\]");
        let glob = GlobBuilder::new(&escaped).backslash_escape(true).build();
        Ok(Self(glob.map_err(|error| format!("{text:?} is not a glob: {}", error.kind()))?.compile_matcher()))
    }
}

/// A time, or a date that holds to its end in UTC.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Expiry(Micros);

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let end_of_day = text.trim().parse::<NaiveDate>().ok().and_then(|date| date.succ_opt());
        end_of_day
            .map(|date| date.and_time(NaiveTime::MIN).and_utc())
            .or_else(|| Some(DateTime::parse_from_rfc3339(text.trim()).ok()?.to_utc()))
            .map(|time| Self(time.timestamp_micros()))
            .ok_or_else(|| format!("{text:?} is not a date such as 2027-03-31 or a time such as 2027-03-31T12:00:00Z"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn brackets_are_literal_and_a_date_holds_to_its_end() {
        let exception: Exception = serde_json::from_value(json!({
            "id": "batch", "reason": "sized by hand", "check": "resource.*", "namespace": "{batch,etl}-*",
            "field": "containers[app].resources.*", "expires": "1970-01-01",
        }))
        .unwrap();
        let subject = Subject {
            check: "resource.memory-limit-missing",
            namespace: "etl-1",
            field: "containers[app].resources.limits.memory",
            ..Subject::default()
        };
        assert!(exception.covers(&subject, 86_399_999_999));
        assert!(!exception.covers(&subject, 86_400_000_000));
        assert!(!exception.matches(&Subject { field: "containersa.resources.limits", ..subject }));
        assert!(!exception.matches(&Subject { namespace: "shop", ..subject }));
    }
}
