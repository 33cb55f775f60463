//! The `alerts` section.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use podtrail_checks::Severity;
use podtrail_core::{ActionKind, Matcher};
use podtrail_notify::{Alertmanagers, Endpoint, Filter, Receiver, Route};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use strum::VariantNames;

use super::exceptions::names_a_check;
use super::kafka::{Kafka, Secret, Text};
use super::{Pipeline, Span};

/// A name becomes a folder's.
const LONGEST_NAME: usize = 63;

/// The default of `ends_after`, which outlasts a restart of `notify`, and its limits.
const ENDS_AFTER: Span = Span(Duration::from_secs(300));
const LEAST_ENDS_AFTER: Duration = Duration::from_secs(4);
const MOST_ENDS_AFTER: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    name: String,
    min_severity: Option<Severity>,
    #[serde(default)]
    include_possible: bool,
    #[serde(default)]
    include_excepted: bool,
    #[serde(default, deserialize_with = "actions")]
    pub(crate) actions: Vec<ActionKind>,
    #[serde(flatten)]
    pub(crate) matcher: Matcher,
    webhook: Option<Http>,
    alertmanager: Option<Alertmanager>,
    slack: Option<Http>,
    kafka: Option<Kafka>,
}

/// A URL written in place of this mapping is refused without being quoted, since it is untagged.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected {url: URL}, perhaps with `token`. A URL may be {env: VARIABLE} or {file: PATH}, and a token must be"
)]
enum Http {
    Endpoint { url: Text, token: Option<Secret> },
}

/// Like [`Http`], with a URL for each instance.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected {url: URL} or {url: [URL, ...]}, perhaps with `token` and an `ends_after` such as 5m. A URL may be {env: VARIABLE} or {file: PATH}, and a token must be"
)]
enum Alertmanager {
    Instances { url: Urls, token: Option<Secret>, ends_after: Option<Span> },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Urls {
    Many(Vec<Text>),
    One(Text),
}

impl Urls {
    fn all(&self) -> &[Text] {
        match self {
            Self::Many(urls) => urls,
            Self::One(url) => std::slice::from_ref(url),
        }
    }
}

/// An empty list is refused, since the route would then get violations.
fn actions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<ActionKind>, D::Error> {
    let names: Vec<String> = super::or_default(input)?;
    let kinds: Option<Vec<_>> = names.iter().map(|name| name.trim().parse().ok()).collect();
    let known = ActionKind::VARIANTS.join(", ");
    kinds
        .filter(|kinds| !kinds.is_empty())
        .ok_or_else(|| D::Error::custom(format!("`actions` is {names:?}, and must list some of {known}")))
}

impl Entry {
    /// It has exactly one receiver, as [`Self::check`] has seen.
    fn route(&self, pipeline: &Pipeline) -> anyhow::Result<Route> {
        let endpoint = |url: &Text, token: &Option<Secret>| -> anyhow::Result<_> {
            let url = url.read(pipeline)?;
            let token = token.as_ref().map(|token| token.read(pipeline)).transpose()?;
            Ok(Endpoint::new(&url, token.as_ref())?)
        };
        let receiver = match self {
            Self { webhook: Some(Http::Endpoint { url, token }), .. } => Receiver::Webhook(endpoint(url, token)?),
            Self { slack: Some(Http::Endpoint { url, token }), .. } => Receiver::Slack(endpoint(url, token)?),
            Self { alertmanager: Some(Alertmanager::Instances { url, token, ends_after }), .. } => {
                let endpoints = url.all().iter().map(|url| endpoint(url, token)).collect::<Result<_, _>>()?;
                Receiver::Alertmanager(Alertmanagers { endpoints, ends_after: ends_after.unwrap_or(ENDS_AFTER).0 })
            }
            #[cfg(feature = "kafka")]
            Self { kafka: Some(kafka), .. } => {
                Receiver::Kafka(podtrail_kafka::Publisher::connect(&kafka.connection(pipeline)?)?)
            }
            _ => bail!("this podtrail was built without Kafka"),
        };
        let Self { min_severity, include_possible, include_excepted, .. } = *self;
        let (matcher, actions) = (self.matcher.clone(), self.actions.clone());
        let filter = Filter { matcher, min_severity, include_possible, include_excepted, actions };
        Ok(Route { name: self.name.clone(), filter, receiver })
    }

    fn place(&self) -> String {
        format!("the entry {:?} of `alerts`", self.name)
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!((1..=LONGEST_NAME).contains(&self.name.trim().len()), "its name must have 1 to {LONGEST_NAME} bytes");
        ensure!(names_a_check(&self.matcher), "its `check` matches no check: `podtrail checks` lists them");
        if let Some(key) = self.matcher.blank_keys().first() {
            bail!("its `{key}` is empty: give a pattern, or leave the key out to match everything");
        }
        let is_for_findings = self.matcher.reads_findings()
            || self.min_severity.is_some()
            || self.include_possible
            || self.include_excepted;
        ensure!(
            self.actions.is_empty() || !is_for_findings,
            "it asks for `actions`, to which `check`, `field`, `min_severity`, `include_possible` and `include_excepted` do not apply: give violations an entry of their own"
        );
        let given = [self.webhook.is_some(), self.alertmanager.is_some(), self.slack.is_some(), self.kafka.is_some()];
        let receivers = given.into_iter().filter(|&is_given| is_given).count();
        ensure!(receivers == 1, "it needs exactly one of `webhook`, `alertmanager`, `slack` and `kafka`");
        if let Some(Alertmanager::Instances { url, ends_after, .. }) = &self.alertmanager {
            ensure!(!url.all().is_empty(), "its `url` is an empty list");
            let Span(ends_after) = ends_after.unwrap_or(ENDS_AFTER);
            ensure!(
                (LEAST_ENDS_AFTER..=MOST_ENDS_AFTER).contains(&ends_after),
                "its `ends_after` must be between 4s and 365d"
            );
        }
        Ok(())
    }
}

/// The file's routes, with their secrets read.
pub(crate) fn routes(pipeline: &Pipeline) -> anyhow::Result<Vec<Route>> {
    pipeline.alerts.iter().map(|entry| entry.route(pipeline).with_context(|| entry.place())).collect()
}

pub(super) fn check(pipeline: &Pipeline) -> anyhow::Result<()> {
    let mut names = HashSet::new();
    for entry in &pipeline.alerts {
        entry.check().with_context(|| entry.place())?;
        ensure!(names.insert(&entry.name), "two entries of `alerts` are named {:?}", entry.name);
    }
    Ok(())
}
