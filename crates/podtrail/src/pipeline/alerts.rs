//! The `alerts` section.

use super::Pipeline;

pub(crate) type Alerts = Vec<serde::de::IgnoredAny>;

pub(super) fn check(pipeline: &Pipeline) -> anyhow::Result<()> {
    anyhow::ensure!(pipeline.alerts.is_empty(), "`alerts` is not built yet");
    Ok(())
}
