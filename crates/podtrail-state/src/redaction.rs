//! Taking credentials out of objects. Literal `env` values all go; everything else goes by patterns.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use podtrail_kube::defaults::CONTAINER_LISTS;
use podtrail_kube::{Fields, Labels, Tree};
use regex::Regex;
use xxhash_rust::xxh3::Xxh3Default;

/// Takes the place of each credential, and of every literal `env` value.
pub const REDACTED: &str = "[redacted]";

/// Words that make a name a credential's, also as the end of a longer word, as in `PGPASSWORD`.
const CREDENTIALS: [&str; 14] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authorization",
    "cookie",
];
/// Words that do so only at the end of a name.
const LAST_CREDENTIALS: [&str; 10] =
    ["pass", "pwd", "pw", "auth", "bearer", "jwt", "pat", "sig", "signature", "requirepass"];
/// Words before `key` that make it a credential.
const KEYS: [&str; 17] = [
    "api",
    "access",
    "private",
    "account",
    "license",
    "encryption",
    "signing",
    "master",
    "shared",
    "client",
    "auth",
    "app",
    "session",
    "subscription",
    "functions",
    "admin",
    "write",
];
/// Last words of names that say where a credential is or how it is used.
const SETTINGS: [&str; 36] = [
    "file",
    "path",
    "dir",
    "name",
    "names",
    "namespace",
    "ref",
    "url",
    "uri",
    "endpoint",
    "id",
    "arn",
    "ttl",
    "expiration",
    "expiry",
    "duration",
    "seconds",
    "timeout",
    "interval",
    "period",
    "type",
    "mode",
    "method",
    "enabled",
    "class",
    "provider",
    "audience",
    "issuer",
    "header",
    "env",
    "length",
    "size",
    "policy",
    "version",
    "volume",
    "stdin",
];

/// A name and what joins it to its value: `NAME=`, `"name":`, `Name: ` or `--name `.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?-u)--[A-Za-z][\w.-]*[ \t]+|[A-Za-z][\w.-]*(?:\\?["'][ \t]*:[ \t]*|[ \t]*=[ \t]*|:[ \t]+)"#)
});

/// Credentials that show by their form. In each alternative the one group is the credential.
static RECOGNISABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
          ://[\w.%+@$~-]*:([[:graph:]--[/"'@]]+(?:@[[:graph:]--[/"'@,]]*)*)@
        | https?://([\w-]{20,})@
        | \w:([[:graph:]--[/"'@]]+)@(?:tcp|unix)\(
        | (?:\ |^)(?:-u|--user)[\ =]["']?[\w.@-]+:([[:graph:]--["']]+)
        | \b(?:mysql|mariadb)\w*\ (?:[[:print:]--[;&|]]*\ )?-p([[:graph:]]+)
        | \b(?:Bearer|Basic)\ ([\w.~+/=-]{12,})
        | hooks\.slack\.com/services/([\w/]+)
        | \b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,})
        | (-----BEGIN[A-Z\ ]*PRIVATE\ KEY-----[[:ascii:]]*?(?:-----END[A-Z\ ]*-----|$))"#,
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Replaces the credentials in any Kubernetes object with [`REDACTED`], as state does before it keeps one.
pub fn redact(object: &mut Tree<'_>) {
    if object["kind"].as_str() == Some("Secret") {
        for map in ["data", "stringData"] {
            if let Some(Tree::Object(values)) = object.get_mut(map) {
                values.iter_mut().for_each(|(_, value)| *value = REDACTED.into());
            }
        }
    }
    // That of a TokenRequest, and of a TokenReview.
    for part in ["status", "spec"] {
        if let Some(Tree::Text(token)) = object.get_mut(part).and_then(|part| part.get_mut("token")) {
            *token = REDACTED.into();
        }
    }
    Redactor::new(false).value(object);
}

/// What is known of the values that were redacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removed {
    /// All were there, and hash to this. It is too short to guess a secret from.
    Digest(u16),
    /// All had been redacted before.
    Before,
    /// Some had, so the others were just written.
    Mixed,
}

/// Redacts one object, and keeps count of what went.
pub(crate) struct Redactor {
    keep_env_values: bool,
    digest: Xxh3Default,
    met_literal: bool,
    met_redacted: bool,
    /// The values that went, if the caller wants them.
    pub(crate) values: Option<Vec<String>>,
}

impl Redactor {
    pub(crate) fn new(keep_env_values: bool) -> Self {
        Self { keep_env_values, digest: Xxh3Default::new(), met_literal: false, met_redacted: false, values: None }
    }

    pub(crate) fn removed(&self) -> Removed {
        match (self.met_redacted, self.met_literal) {
            (false, _) => Removed::Digest(self.digest.digest() as u16),
            (true, false) => Removed::Before,
            (true, true) => Removed::Mixed,
        }
    }

    /// Redacts a PodSpec. Its `env` values go first and in a fixed order, on which saved digests depend.
    pub(crate) fn pod_spec(&mut self, spec: &mut Tree<'_>) {
        for list in CONTAINER_LISTS {
            spec.objects(list).for_each(|container| self.env(container));
        }
        self.walk(spec, false);
    }

    /// Redacts an object, or any part of one.
    pub(crate) fn value(&mut self, value: &mut Tree<'_>) {
        self.walk(value, true);
    }

    fn env(&mut self, container: &mut Tree<'_>) {
        if !self.keep_env_values {
            let values = container.objects("env").filter_map(|variable| variable.get_mut("value"));
            values.for_each(|value| self.whole(value));
        }
    }

    fn walk(&mut self, value: &mut Tree<'_>, with_env: bool) {
        if with_env {
            self.env(value);
        }
        match value {
            Tree::Text(text) => self.string(text),
            Tree::List(items) => items.iter_mut().for_each(|item| self.walk(item, with_env)),
            Tree::Object(fields) => {
                for (key, field) in fields.iter_mut() {
                    match (key, field) {
                        ("env", Tree::List(_)) => {}
                        ("command" | "args", Tree::List(words)) => self.words(words),
                        ("httpHeaders", Tree::List(headers)) => {
                            headers.iter_mut().for_each(|header| self.header(header))
                        }
                        ("annotations" | "options" | "volumeAttributes" | "parameters" | "data", Tree::Object(map)) => {
                            self.map(map);
                        }
                        (_, field) => self.walk(field, with_env),
                    }
                }
            }
            _ => {}
        }
    }

    fn words(&mut self, words: &mut [Tree<'_>]) {
        let mut flag = String::new();
        for word in words {
            let Tree::Text(text) = word else { continue };
            let is_login = matches!(&*flag, "-u" | "--user") && text.contains(':');
            if (is_login || names_credential(&flag)) && !text.starts_with("--") && may_be_credential(text) {
                *text = self.note(text).into();
            } else {
                self.string(text);
            }
            flag.clear();
            if text.starts_with('-') && !text.contains(['=', ' ']) {
                flag.push_str(text);
            }
        }
    }

    fn header(&mut self, header: &mut Tree<'_>) {
        let name = header["name"].as_str().unwrap_or_default().to_owned();
        if let Some(Tree::Text(text)) = header.get_mut("value") {
            *text = self.named(&name, text).into_owned().into();
        }
    }

    fn map(&mut self, map: &mut Fields<'_>) {
        map.retain(|key, _| !is_copy_of_object(key));
        for (key, value) in map.iter_mut() {
            match value {
                Tree::Text(text) => *text = self.named(key, text).into_owned().into(),
                other => self.value(other),
            }
        }
    }

    /// Annotations, or any other map whose keys are the user's.
    pub(crate) fn labels(&mut self, pairs: &Labels) -> Labels {
        pairs
            .iter()
            .filter(|(key, _)| !is_copy_of_object(key))
            .map(|(key, value)| (key, self.named(key, value)))
            .collect()
    }

    fn named<'a>(&mut self, key: &str, text: &'a str) -> Cow<'a, str> {
        if names_credential(key.rsplit('/').next().unwrap_or(key)) && may_be_credential(text) {
            return self.note(text).into();
        }
        // An annotation may hold a part of a pod spec, such as a sidecar's `env`.
        if text.starts_with(['{', '['])
            && let Ok(before) = serde_json::from_str::<Tree<'_>>(text)
        {
            let field = if key.ends_with("env") { "env" } else { "" };
            let mut after = Tree::object([(field, before.clone())]);
            self.value(&mut after);
            if after[field] != before {
                return self.text(&after[field].to_json()).into_owned().into();
            }
        }
        self.text(text)
    }

    fn whole(&mut self, value: &mut Tree<'_>) {
        if let Tree::Text(text) = value
            && !text.is_empty()
        {
            *text = self.note(text).into();
        }
    }

    fn string(&mut self, text: &mut Cow<'_, str>) {
        if let Cow::Owned(redacted) = self.text(text) {
            *text = redacted.into();
        }
    }

    /// Free text, such as a shell command, a URL or a server's message.
    pub(crate) fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        // Most strings are names, which have none of these and are shorter than any token.
        if text.len() < 64 && !text.bytes().any(|byte| matches!(byte, b'=' | b' ' | b'@' | b'"' | b'_')) {
            return text.into();
        }
        let assigned = ASSIGNMENT.find_iter(text).filter(|name| names_credential(name.as_str()));
        let mut places: Vec<_> = assigned.filter_map(|name| value_at(text, name.end())).collect();
        if RECOGNISABLE.is_match(text) {
            let found = RECOGNISABLE.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
            places.extend(found.map(|credential| credential.range()));
        }
        places.retain(|place| may_be_credential(&text[place.clone()]));
        places.sort_by_key(|place| place.start);
        let (mut redacted, mut done) = (String::new(), 0);
        for Range { start, end } in places {
            if start >= done {
                redacted.extend([&text[done..start], self.note(&text[start..end])]);
            }
            done = done.max(end);
        }
        if done == 0 { text.into() } else { (redacted + &text[done..]).into() }
    }

    /// Counts a value that goes, and gives what takes its place.
    fn note(&mut self, value: &str) -> &'static str {
        if value == REDACTED {
            self.met_redacted = true;
        } else {
            self.digest.update(value.as_bytes());
            self.digest.update(&[0]);
            self.met_literal = true;
            self.values.iter_mut().for_each(|values| values.push(value.to_owned()));
        }
        REDACTED
    }
}

/// Where the value that begins at `start` is: within its quotes, or else up to the end of its word.
fn value_at(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    if let Some(quote) = ["\\\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) {
        let start = start + quote.len();
        return Some(start..text[start..].find(quote).map_or(text.len(), |length| start + length));
    }
    let schemes = ["Bearer ", "Basic ", "Token ", "token ", "ApiKey "];
    let start = start + schemes.iter().find(|scheme| rest.starts_with(**scheme)).map_or(0, |scheme| scheme.len());
    // An argument that is one flag has its value to its end, whatever is in it.
    let is_one_flag = text.starts_with('-') && text[..start].matches(['=', ' ']).count() == 1 && !rest.contains(" -");
    let ends = |next: char| !is_one_flag && (next.is_whitespace() || matches!(next, '"' | '\'' | '&' | ';'));
    let end = text[start..].find(ends).map_or(text.len(), |length| start + length);
    (!rest.starts_with("--") && !rest.starts_with(['{', '='])).then_some(start..end)
}

/// Whether an annotation holds the object as some tool last applied it, with all its `env` values.
fn is_copy_of_object(key: &str) -> bool {
    key.contains("last-applied") || key.ends_with("/applied") || key.ends_with("/original")
}

/// Whether a value is not plainly a switch, or a reference to a variable.
fn may_be_credential(value: &str) -> bool {
    let variable = value.strip_prefix('$').map(|name| name.trim_matches(['(', ')', '{', '}']));
    let is_variable =
        variable.is_some_and(|name| name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')));
    !(is_variable || ["", "true", "false", "null"].iter().any(|plain| value.eq_ignore_ascii_case(plain)))
}

fn names_credential(name: &str) -> bool {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_ascii_lowercase();
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    let words: Vec<_> = spaced.split_whitespace().collect();
    let Some(last) = words.last().filter(|last| !SETTINGS.contains(last)) else { return false };
    LAST_CREDENTIALS.contains(last)
        || words.iter().any(|word| CREDENTIALS.iter().any(|credential| word.ends_with(credential)))
        || words.windows(2).any(|pair| pair[1] == "key" && KEYS.contains(&pair[0]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    /// `§` stands for a credential.
    const TEXTS: [&str; 20] = [
        "--password=§",
        "--db.password=§",
        "-Dspring.datasource.password=§",
        "serve --api-token § --mode fast",
        "PGPASSWORD=§ psql -h db",
        "export AWS_SECRET_ACCESS_KEY='§' && run",
        "--env=API_TOKEN=§",
        "migrate postgres://app:§@db/app",
        "redis://:§@cache:6379",
        "https://git.example.com/a?private_token=§&ref=main",
        "app:§@tcp(db:3306)/shop",
        "curl -u admin:§ https://example.com",
        "curl -H 'Authorization: Bearer §' https://example.com",
        r#"curl -H "X-Api-Key: §" https://example.com"#,
        "mysql -h db -p§ shop",
        "Server=db;Password=§;Encrypt=true",
        "AccountName=shop;AccountKey=§",
        r#"{"user":"app","clientSecret":"§"}"#,
        "user: app\npassword: §\nport: 5432",
        "redis-server --requirepass §",
    ];

    #[test]
    fn settings_beside_credentials_stay() {
        for text in [
            "--token-file=/run/token",
            "--secret-name=db --token-ttl=3600",
            "--password=$(DB_PASSWORD)",
            "TOKEN=${TOKEN} serve",
            "--anonymous-auth=false --authorization-mode=RBAC",
            "--use-token --verbose",
            "registry.example.com:5000/secret:1.2@sha256:0123456789abcdef",
            "https://bot@git.example.com/shop",
            "--max-tokens=100 --tls-key=/tls/key.pem",
        ] {
            assert_eq!(Redactor::new(false).text(text), text);
        }
    }

    #[test]
    fn an_object_loses_its_credentials_wherever_they_are() {
        let object = |value: &str| {
            let headers = json!([{"name": "Authorization", "value": value}, {"name": "Accept", "value": "*/*"}]);
            json!({
                "metadata": {"annotations": {
                    "example.com/db-password": value,
                    "example.com/sidecar": json!({"env": [{"name": "A", "value": value}]}).to_string(),
                    "secrets.example.com/owner": "shop",
                }},
                "spec": {
                    "containers": [{
                        "args": ["--api-token", value, "--mode", "fast", format!("--password={value}")],
                        "env": [{"name": "A", "value": value}],
                        "livenessProbe": {"httpGet": {"httpHeaders": headers}},
                    }],
                    "volumes": [
                        {"flexVolume": {"options": {"password": value, "share": "docs"}}},
                        {"csi": {"volumeAttributes": {"accessKeySecret": value, "secretProviderClass": "vault"}}},
                        {"secret": {"secretName": "db"}},
                    ],
                },
            })
        };
        let mut written = object("hunter 2&");
        written["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = "{}".into();
        Tree::edit(&mut written, redact);
        assert_eq!(written, object(REDACTED));
    }

    proptest! {
        #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_credential_in_text_goes_and_nothing_else(index in 0..TEXTS.len(), value in "[a-zA-Z0-9][a-zA-Z0-9!%*+._-]{5,30}") {
            let (mut first, mut second) = (Redactor::new(false), Redactor::new(false));
            let wanted = TEXTS[index].replace('§', REDACTED);
            let text = TEXTS[index].replace('§', &value);
            prop_assert_eq!(first.text(&text), &*wanted);
            prop_assert_eq!(second.text(&wanted), &*wanted);
            prop_assert!(matches!((first.removed(), second.removed()), (Removed::Digest(_), Removed::Before)));
        }

        #[test]
        fn any_text_can_be_redacted(text in r#"(token|=|:|"|'|\\| |--|é|@|://|a){0,20}"#) {
            let redacted = Redactor::new(false).text(&text);
            prop_assert!(redacted == text || redacted.contains(REDACTED));
        }
    }
}
