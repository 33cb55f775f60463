//! The `inputs` and `decoding` sections.

use std::num::NonZeroUsize;
use std::sync::Arc;

use podtrail_audit::Options;
use podtrail_core::Settings;
use serde::Deserialize;

/// One input of `podtrail replay`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    /// A file, a folder, an `s3://` prefix, or `-`.
    pub(crate) path: String,
    /// The cluster that its events belong to.
    pub(crate) cluster: Option<String>,
}

/// How records become events, for `replay` and `stream` alike.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Decoding {
    /// The field that holds the event, in a wrapper that is not built in.
    event_field: Option<String>,
    /// The field of each record that names its cluster.
    cluster_field: Option<String>,
    /// Whether `rejects` keeps each bad record's bytes.
    keep_raw_rejects: bool,
    /// The most threads that decode and decompress at once.
    pub(crate) threads: Option<NonZeroUsize>,
}

impl Decoding {
    pub(crate) fn options(&self, settings: &Settings) -> Arc<Options> {
        let need =
            if settings.checks.needs_every_write() { podtrail_core::need_every_write } else { podtrail_core::need };
        let mut options = Options::new(need);
        options.prepare = podtrail_core::preparer(settings.keep_env_values);
        options.event_field.clone_from(&self.event_field);
        options.cluster_field.clone_from(&self.cluster_field);
        options.keep_raw = self.keep_raw_rejects;
        Arc::new(options)
    }
}
