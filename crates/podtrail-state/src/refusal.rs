//! Who refused a write of a pod or workload, and why.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::kind::Resource;
use crate::redaction::{REDACTED, Redactor};
use crate::request::{Barred, Request};

/// The most bytes of a reason that are kept.
const LONGEST: usize = 4096;

/// Who refused, by the words of the server's message. A group is the refuser's name. The earliest match counts, since
/// what follows it is the refuser's own text.
const REFUSERS: [(&str, &str); 5] = [
    ("webhook", r#"(?:admission|failed calling) webhook "([^"]*)""#),
    (
        "policy",
        r"(?:Validating|Mutating)?(?:AdmissionPolicy|policy) '([^']*)'(?: with binding '[^']*')? denied request",
    ),
    ("pod-security", r#"violates PodSecurity "([^"]*)""#),
    ("quota", r"(?:exceeded|failed) quota: ([^,: ]*)"),
    ("limit-range", r"(?:m(?:ax|in)imum \S+ usage|max limit to request ratio) per ()"),
];

/// A write of a pod or workload that validation, admission or authorization refused.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// `validation`, `authorization`, `pod-security`, `policy`, `webhook`, `quota`, `limit-range` or `admission`.
    pub by: &'static str,
    /// The name of the policy, webhook, quota or Pod Security level; empty for the others.
    pub refuser: String,
    /// The server's message, without credentials. Empty if the log lacks it.
    pub reason: String,
    /// Whether the request was a dry run.
    pub dry_run: bool,
}

impl Request<'_> {
    /// None if it was accepted, is not a write of a pod or workload, or failed for another cause: a conflict, a
    /// missing object, a terminating namespace or a fault of the server.
    pub fn refusal(&self) -> Option<Refusal> {
        static PATTERNS: LazyLock<[Regex; 5]> =
            LazyLock::new(|| REFUSERS.map(|(_, words)| Regex::new(words).expect("the pattern is valid")));
        let (event, object) = (self.event, &self.event.object);
        if self.is_accepted()
            || matches!(self.barred, Some(Barred::Terminating { .. }))
            || !matches!(Resource::of(&object.api_group, &object.resource), Some(Resource::Tracked(_)))
            || !matches!(&*object.subresource, "" | "resize" | "ephemeralcontainers" | "scale" | "eviction" | "binding")
        {
            return None;
        }
        let matches =
            PATTERNS.iter().zip(REFUSERS).filter_map(|(words, (by, _))| Some((by, words.captures(&self.message)?)));
        let named = matches.min_by_key(|(_, found)| found.get_match().start());
        let forbidden = self.annotations().any(|(key, value)| key.ends_with("/decision") && value == "forbid");
        let by = match (event.code, &named) {
            (403, _) if forbidden => "authorization",
            (_, Some((by, _))) => by,
            (403, None) if self.message.contains("\" cannot ") => "authorization",
            (403, None) => "admission",
            (400 | 413 | 422, None) => "validation",
            _ => return None,
        };
        let refuser = named.filter(|_| !forbidden).map(|(_, found)| found[1].to_owned()).unwrap_or_default();
        Some(Refusal { by, refuser, reason: self.redacted_message(), dry_run: !self.options.dry_run.is_empty() })
    }

    /// The server's message, which may quote the request and the stored object, without the credentials in those.
    fn redacted_message(&self) -> String {
        // A whole struct, patch or diff, which has the `env` values of an object that the log need not show.
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
            let quoted = r#"(?s)(Invalid value: )(?:"?(?:\[\])?[\w.*]*\{.*\}"?|"?map\[.*\]"?)|(pod updates may not change[^\n]*)\n.*"#;
            Regex::new(quoted).expect("the pattern is valid")
        });
        let mut message = QUOTED.replace_all(&self.message, format!("${{1}}${{2}}{REDACTED}")).into_owned();
        let mut redactor = Redactor::new(false);
        redactor.values = Some(Vec::new());
        let body = self.event.request.as_deref().and_then(|text| serde_json::from_str(text).ok());
        body.into_iter().for_each(|mut body| redactor.value(&mut body));
        let mut values = redactor.values.take().unwrap_or_default();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        for value in values {
            let quoted = Value::from(&*value).to_string();
            message = message.replace(&quoted, &format!("\"{REDACTED}\""));
            // A short value is also a part of other words.
            if value.len() >= 6 && !REDACTED.contains(&value) {
                message = message.replace(&value, REDACTED);
            }
        }
        let message = redactor.text(&message);
        message[..message.floor_char_boundary(LONGEST)].to_owned()
    }
}
