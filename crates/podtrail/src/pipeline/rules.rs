//! The flags that choose rules, and how they override the `checks` section.

use podtrail_core::Settings;

use super::Pipeline;

#[derive(clap::Args)]
pub(crate) struct RuleArgs {}

impl RuleArgs {
    /// Gives `settings` the checks and the exceptions.
    pub(crate) fn apply(&self, pipeline: &Pipeline, settings: &mut Settings) -> anyhow::Result<()> {
        settings.checks.clone_from(&pipeline.checks);
        settings.exceptions.clone_from(&pipeline.exceptions);
        Ok(())
    }
}
