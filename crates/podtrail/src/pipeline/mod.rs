//! The pipeline file.

pub(crate) mod alerts;
mod exceptions;
mod flags;
pub(crate) mod kafka;
pub(crate) mod rules;
mod serve;
mod snapshot;
mod span;
pub(crate) mod text;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use podtrail_core::{Exception, KeepValues};
use podtrail_ingest::{Decoding, Input};
use podtrail_kube::{Version, sysctl};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

pub(crate) use flags::{LakeArgs, RunArgs, resolve};
pub(crate) use span::{Retention, Span, moment};

use crate::terminal::Format;

/// A pipeline file. Each command reads the keys that it needs, and all are checked whichever runs.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Pipeline {
    pub(crate) lake: Option<String>,
    cluster: Option<String>,
    kubernetes_version: Option<Version>,
    snapshot: Option<PathBuf>,
    max_disorder: Option<Span>,
    #[serde(deserialize_with = "or_default")]
    keep_values: KeepValues,
    keep_env_values: bool,
    team_label: Option<String>,
    pub(crate) log_format: Option<Format>,
    #[serde(deserialize_with = "or_default")]
    clusters: BTreeMap<String, Option<Cluster>>,
    #[serde(deserialize_with = "or_default")]
    exceptions: Vec<Exception>,
    #[serde(deserialize_with = "or_default")]
    checks: podtrail_checks::Config,
    #[serde(deserialize_with = "or_default")]
    pub(crate) inputs: Vec<Input>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) decoding: Decoding,
    #[serde(deserialize_with = "or_default")]
    pub(crate) kafka: kafka::Kafka,
    #[serde(deserialize_with = "or_default")]
    pub(crate) stream: kafka::Stream,
    #[serde(deserialize_with = "or_default")]
    pub(crate) collect: kafka::Collect,
    #[serde(deserialize_with = "or_default")]
    pub(crate) alerts: Vec<alerts::Entry>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) serve: serve::Serve,
    /// The folder that the file is in, if a file was given.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

/// One entry of `clusters`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Cluster {
    #[serde(deserialize_with = "or_default")]
    aliases: Vec<Spanned<String>>,
    kubernetes_version: Option<Version>,
    snapshot: Option<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    allowed_unsafe_sysctls: Vec<sysctl::Pattern>,
}

/// For a mapping or a list that may be left blank, as it is when all its lines are commented out.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Pipeline {
    /// Reads and checks the file. With no file, every key has its default.
    pub(crate) fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let parsed = text::read(path).and_then(|text| Self::parse(&text));
        let pipeline = parsed.with_context(|| format!("pipeline file {}", path.display()))?;
        Ok(Self { folder: Some(path.parent().unwrap_or(path).to_owned()), ..pipeline })
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let pipeline: Self = text::yaml(text)?;
        pipeline.check_names()?;
        exceptions::check(&pipeline, text)?;
        alerts::check(&pipeline)?;
        Ok(pipeline)
    }

    /// A path from the file, which is relative to the file's folder.
    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.clone().unwrap_or_default().join(path)
    }

    /// Like [`Self::path`], for what may also be `-` or a URL.
    pub(crate) fn location(&self, location: &str) -> String {
        if location == "-" || location.contains("://") {
            return location.to_owned();
        }
        self.path(location).to_string_lossy().into_owned()
    }

    fn check_names(&self) -> anyhow::Result<()> {
        for (key, value) in [("lake", &self.lake), ("cluster", &self.cluster), ("team_label", &self.team_label)] {
            ensure!(value.as_ref().is_none_or(|value| !value.trim().is_empty()), "`{key}` is empty");
        }
        let mut owners: HashMap<_, _> = self.clusters.keys().map(|name| (name, name)).collect();
        for (name, cluster) in &self.clusters {
            for Spanned { value: alias, referenced, .. } in cluster.iter().flat_map(|cluster| &cluster.aliases) {
                if let Some(other) = owners.insert(alias, name).filter(|other| *other != name) {
                    bail!("the alias {alias:?} at line {} already names the cluster {other:?}", referenced.line());
                }
            }
        }
        Ok(())
    }
}
