//! Redacting a server's message, which can quote the request and the stored object.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use podtrail_kube::Tree;
use regex::Regex;

use super::free_text::{REDACTED, without};
use super::patterns::{credentials, pattern};
use super::redactor::{LISTS, MAPS, Redactor};
use super::settings::Redaction;

/// The most bytes of a message that are kept.
const LONGEST: usize = 4096;
/// A value is recognised by so many of its first bytes, since a message may quote only the start of a long one.
const RECOGNISED_BY: usize = 32;
/// A shorter value is also a part of other words, so it is recognised only as a word of its own.
const SHORTEST_WITHIN_WORDS: usize = 6;
/// A shorter value is also a word of most sentences, so it is recognised only in quotes.
const SHORTEST_UNQUOTED: usize = 3;

impl Redaction {
    /// A message without credentials, and without the `removed` values that it quotes.
    pub fn message(&self, message: &str, removed: &BTreeSet<String>) -> String {
        // A whole struct, patch or diff, which has the values of an object that the log need not show.
        static STRUCT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?s)(Invalid value: )(?:"?(?:\[\])?[\w.*]*\{.*\}"?|"?map\[.*\]"?)|(pod updates may not change[^\n]*)\n.*"#,
            )
        });
        // Validation quotes the value of the field that it names.
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?:\.(?:value|path|repository)|(?:annotations|args|command|options|volumeAttributes)\[[^\]]*\]): \w+ value: "((?:[^"\\]|\\.)+)"#,
            )
        });
        let message = STRUCT.replace_all(message, format!("${{1}}${{2}}{REDACTED}"));
        // A value that the limit cuts in two must still be recognised.
        let read = &message[..message.floor_char_boundary(LONGEST + RECOGNISED_BY)];
        let mut places = credentials(read);
        places.extend(FIELD.captures_iter(read).filter_map(|found| Some(found.get(1)?.range())));
        for value in removed {
            places.extend(quotations(read, value));
        }
        let kept = &read[..read.floor_char_boundary(LONGEST)];
        let places = places.into_iter().filter(|place| place.start < kept.len());
        let redacted = without(kept, places.map(|place| place.start..kept.ceil_char_boundary(place.end)));
        redacted[..redacted.floor_char_boundary(LONGEST)].to_owned()
    }

    /// A refusal's message without the words of the webhook or policy that denied the request. This is for when the
    /// values that they may quote are not known.
    pub fn without_own_words<'a>(&self, message: &'a str) -> Cow<'a, str> {
        // Gatekeeper and Kyverno begin with the name of their constraint or policy.
        static START: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x-u)
                  gatekeeper\.sh"\ denied\ the\ request:\ \[[\w.-]+\]\s
                | denied\ the\ request:\s+resource\ [\w./-]+\ was\ blocked\ due\ to\ the\ following\ policies\s+[\w.-]+:\s
                | denied\ (?:the\ )?request:\s"#,
            )
        });
        match START.find(message).filter(|_| !self.keeps_everything()) {
            Some(start) => [&message[..start.end()], REDACTED].concat().into(),
            None => message.into(),
        }
    }

    /// The values that redaction takes out of objects and patches.
    pub fn removed_from<'a>(&self, bodies: impl IntoIterator<Item = Tree<'a>>) -> BTreeSet<String> {
        let mut redactor = Redactor::new(self);
        redactor.log = Some(Vec::new());
        for mut body in bodies {
            if let Tree::List(operations) = &mut body {
                operations.iter_mut().for_each(name_value);
            }
            redactor.object(&mut body);
        }
        redactor.log.into_iter().flatten().map(|(value, _)| value).filter(|value| !value.contains(REDACTED)).collect()
    }
}

/// Puts the value of a JSON patch's operation into a field that is redacted as its path would be.
fn name_value(operation: &mut Tree<'_>) {
    let path = operation["path"].text().to_owned();
    let Some(value) = operation.remove("value") else { return };
    let field = path.split('/').find_map(|step| LISTS.into_iter().chain(MAPS).find(|field| *field == step));
    *operation = match (field, &value) {
        (None, _) => value,
        (Some(_), Tree::Text(_)) => Tree::object([("args", Tree::List(vec![value]))]),
        (Some(list), Tree::Object(_)) if LISTS.contains(&list) => Tree::object([(list, Tree::List(vec![value]))]),
        (Some(field), _) => Tree::object([(field, value)]),
    };
}

/// Where a message has a value, as it is or with the escapes of a quoted string.
fn quotations(message: &str, value: &str) -> Vec<Range<usize>> {
    let quoted = Tree::from(value).to_json();
    let find = |text: &str| {
        let start = &text[..text.floor_char_boundary(RECOGNISED_BY)];
        memchr::memmem::find_iter(message.as_bytes(), start).map(|at| at..at + text.len()).collect::<Vec<_>>()
    };
    if value.len() < SHORTEST_UNQUOTED || ["true", "false"].contains(&value) {
        return find(&quoted).into_iter().map(|place| place.start + 1..place.end - 1).collect();
    }
    let mut places = [find(value), find(&quoted[1..quoted.len() - 1])].concat();
    let is_word = |place: &Range<usize>| {
        !message[..place.start].ends_with(char::is_alphanumeric)
            && !message[place.end..].starts_with(char::is_alphanumeric)
    };
    places.retain(|place| value.len() >= SHORTEST_WITHIN_WORDS || is_word(place));
    places
}
