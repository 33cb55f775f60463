//! The `alerts` section.
#![cfg_attr(
    not(all(feature = "kafka", feature = "query")),
    allow(dead_code, reason = "every build accepts the same pipeline files")
)]

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use podtrail_checks::Severity;
use podtrail_core::Matcher;
use secrecy::SecretString;
use serde::Deserialize;

use super::Pipeline;
use super::exceptions::names_a_check;
use super::kafka::{Kafka, Secret};

/// A name becomes a folder's.
const LONGEST_NAME: usize = 63;

pub(crate) type Alerts = Vec<Entry>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) min_severity: Option<Severity>,
    #[serde(default)]
    pub(crate) include_possible: bool,
    #[serde(default)]
    pub(crate) include_excepted: bool,
    #[serde(flatten)]
    pub(crate) matcher: Matcher,
    webhook: Option<Http>,
    alertmanager: Option<Http>,
    slack: Option<Http>,
    kafka: Option<Kafka>,
}

pub(crate) enum Receiver<'a> {
    Webhook(&'a Http),
    Alertmanager(&'a Http),
    Slack(&'a Http),
    Kafka(&'a Kafka),
}

/// A URL written in place of this mapping is refused without being quoted, since it is untagged.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected {url: URL}, perhaps with `token`. A URL may be {env: VARIABLE} or {file: PATH}, and a token must be"
)]
pub(crate) enum Http {
    Endpoint { url: Url, token: Option<Secret> },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Url {
    Written(SecretString),
    Kept(Secret),
}

impl Http {
    /// The URL and the token.
    pub(crate) fn read(&self, pipeline: &Pipeline) -> anyhow::Result<(SecretString, Option<SecretString>)> {
        let Self::Endpoint { url, token } = self;
        let url = match url {
            Url::Written(url) => url.clone(),
            Url::Kept(secret) => secret.read(pipeline)?,
        };
        Ok((url, token.as_ref().map(|token| token.read(pipeline)).transpose()?))
    }
}

impl Entry {
    pub(crate) fn receiver(&self) -> anyhow::Result<Receiver<'_>> {
        let all = [
            self.webhook.as_ref().map(Receiver::Webhook),
            self.alertmanager.as_ref().map(Receiver::Alertmanager),
            self.slack.as_ref().map(Receiver::Slack),
            self.kafka.as_ref().map(Receiver::Kafka),
        ];
        let mut given = all.into_iter().flatten();
        let only = given.next().filter(|_| given.next().is_none());
        only.context("it needs exactly one of `webhook`, `alertmanager`, `slack` and `kafka`")
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!((1..=LONGEST_NAME).contains(&self.name.trim().len()), "its name must have 1 to {LONGEST_NAME} bytes");
        ensure!(names_a_check(&self.matcher), "its `check` matches no check: `podtrail checks` lists them");
        if let Some(key) = self.matcher.blank_keys().first() {
            bail!("its `{key}` is empty: give a pattern, or leave the key out to match everything");
        }
        self.receiver().map(drop)
    }
}

pub(super) fn check(pipeline: &Pipeline) -> anyhow::Result<()> {
    let mut names = HashSet::new();
    for entry in &pipeline.alerts {
        entry.check().with_context(|| format!("the entry {:?} of `alerts`", entry.name))?;
        ensure!(names.insert(&entry.name), "two entries of `alerts` are named {:?}", entry.name);
    }
    Ok(())
}
