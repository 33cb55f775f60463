//! The flags that several commands share, and how they override the pipeline file.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use podtrail_core::{ClusterSettings, Settings};
use podtrail_kube::Version;

use super::rules::RuleArgs;
use super::{Pipeline, Span, snapshot};

const DEFAULT_LAKE: &str = "./podtrail-lake";

#[derive(clap::Args)]
pub(crate) struct LakeArgs {
    /// The lake: a folder, or an s3://, gs://, az:// or abfss:// URL [default: ./podtrail-lake]
    #[arg(long, value_name = "LAKE", value_parser = NonEmptyStringValueParser::new())]
    lake: Option<String>,
}

impl LakeArgs {
    pub(crate) fn location(&self, pipeline: &Pipeline) -> String {
        let from_file = || pipeline.lake.as_deref().map(|lake| pipeline.location(lake));
        self.lake.clone().or_else(from_file).unwrap_or_else(|| DEFAULT_LAKE.to_owned())
    }
}

// The flags of `replay` and `stream`. A doc comment here would become part of their help.
#[derive(clap::Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    lake: LakeArgs,
    /// The cluster of every event [default: the one that its message or envelope names, else "default"]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    cluster: Option<String>,
    /// The API server's version, such as 1.31 [default: learnt from the log]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,
    /// The output of `kubectl get ns,nodes,limitranges,... -A -o json` (or yaml), as the state before the first event
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// How long to hold events back so that earlier ones can overtake them [default: 60s]
    #[arg(long, value_name = "DURATION")]
    max_disorder: Option<Span>,
    #[command(flatten)]
    rules: RuleArgs,
}

/// What a replay or a stream was told.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) lake: String,
    pub(crate) settings: Arc<Settings>,
    cluster_flag: Option<String>,
    cluster_key: Option<String>,
}

impl Run {
    /// The cluster to force on a source that the pipeline file may have given its `own`.
    pub(crate) fn cluster(&self, own: Option<String>) -> Option<String> {
        self.cluster_flag.clone().or(own).or_else(|| self.cluster_key.clone())
    }
}

impl RunArgs {
    /// Lays the flags over the pipeline file, and reads the snapshots that then apply.
    pub(crate) fn resolve(&self, pipeline: &Pipeline) -> anyhow::Result<Run> {
        let flagged_snapshot = self.snapshot.as_deref().map(snapshot::read).transpose()?;
        let overridden = |version: &Option<Version>, file: &Option<PathBuf>| {
            let mut cluster = ClusterSettings::default();
            cluster.kubernetes_version = self.kubernetes_version.as_ref().or(version.as_ref()).cloned();
            cluster.snapshot = match (&flagged_snapshot, file) {
                (None, Some(file)) => Some(snapshot::read(&pipeline.path(file))?),
                (flagged, _) => flagged.clone(),
            };
            anyhow::Ok(cluster)
        };
        let mut settings = Settings::default();
        settings.max_disorder =
            self.max_disorder.or(pipeline.max_disorder).map_or(settings.max_disorder, |span| span.0);
        settings.keep_env_values = pipeline.keep_env_values;
        self.rules.apply(pipeline, &mut settings)?;
        settings.every_cluster = overridden(&pipeline.kubernetes_version, &pipeline.snapshot)?;
        for (name, written) in &pipeline.clusters {
            let Some(written) = written else { continue };
            let mut cluster = overridden(&written.kubernetes_version, &written.snapshot)?;
            cluster.aliases = written.aliases.iter().map(|alias| alias.value.clone()).collect();
            cluster.allowed_unsafe_sysctls.clone_from(&written.allowed_unsafe_sysctls);
            settings.clusters.insert(name.clone(), cluster);
        }
        Ok(Run {
            lake: self.lake.location(pipeline),
            settings: Arc::new(settings),
            cluster_flag: self.cluster.clone(),
            cluster_key: pipeline.cluster.clone(),
        })
    }
}
