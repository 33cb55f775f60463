//! What the commands that read a lake share: the flags that narrow them, and one snapshot with its rules.

use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use podtrail_core::Settings;
use podtrail_ingest::runtime;
use podtrail_lake::{Lake, Snapshot};
use podtrail_violations::Scope;

use crate::pipeline::{LakeArgs, Pipeline};

// A doc comment here would become part of each command's help.
#[derive(Clone, clap::Args)]
pub(crate) struct ScopeArgs {
    /// Only this cluster
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    cluster: Option<String>,
    /// Only this namespace
    #[arg(long, short, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Only this team. A workload's team is its label `team`, or its namespace's label, or else the namespace's name
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    team: Option<String>,
}

impl From<ScopeArgs> for Scope {
    fn from(ScopeArgs { cluster, namespace, team }: ScopeArgs) -> Self {
        Self { cluster, namespace, team }
    }
}

/// Runs `work` on the lake as it is now, with the pipeline file's rules or else the lake's. It is begun anew if a
/// compaction or a checkpoint replaces what it reads.
pub(crate) fn read<T, E>(
    lake: &LakeArgs,
    pipeline: &Pipeline,
    work: impl AsyncFn(&Snapshot, &Arc<Settings>) -> Result<T, E>,
) -> anyhow::Result<T>
where
    E: std::error::Error + From<podtrail_lake::Error> + Send + Sync + 'static,
{
    let choice = pipeline.choice()?;
    runtime().block_on(async {
        let lake = Lake::open(&lake.location(pipeline)).await?;
        let rules = Snapshot::read(&lake, async |snapshot| choice.rules(snapshot).await).await?;
        Ok(Snapshot::read(&lake, async |snapshot| work(snapshot, rules.settings()).await).await?)
    })
}

pub(crate) fn warn(warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| tracing::warn!("{warning}"));
}
