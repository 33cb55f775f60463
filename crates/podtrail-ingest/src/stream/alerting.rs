//! Which rows could cause an alert, so that a stream commits them at once.

use std::sync::Arc;

use chrono::Utc;
use podtrail_core::{ActionKind, Batch, Matcher, Settings, Shard, Subject, Table};
use podtrail_lake::Snapshot;
use podtrail_violations::{ChangeDetector, Row, Scope, Violations};
use tracing::warn;

use crate::runtime::runtime;

/// The actions that one alert route asks for.
#[derive(Clone)]
pub struct AlertedActions {
    /// Their kinds.
    pub actions: Vec<ActionKind>,
    /// What else a row must match.
    pub matcher: Matcher,
}

impl AlertedActions {
    fn include(&self, row: Row<'_>, settings: &Settings) -> bool {
        if !row.text("action").parse().is_ok_and(|action| self.actions.contains(&action)) {
            return false;
        }
        let [own, of_namespace] = ["workload_labels", "namespace_labels"].map(|column| row.labels(column));
        let (own, of_namespace) = (|key: &str| own.as_ref()?.get(key), |key: &str| of_namespace.as_ref()?.get(key));
        let [cluster, namespace, workload, container] =
            ["cluster", "namespace", "workload_name", "container"].map(|column| row.text(column));
        let team = podtrail_core::team(&settings.team_label, namespace, own, of_namespace);
        self.matcher.matches(
            &Subject { cluster, namespace, workload, container, team, ..Subject::default() },
            own,
            of_namespace,
        )
    }
}

/// A test of each next rows of a shard that has just been restored from the lake of `snapshot`.
pub(super) fn test_for(
    shard: &Shard,
    snapshot: &Snapshot,
    settings: Arc<Settings>,
    routes: Vec<AlertedActions>,
) -> impl FnMut(&[Batch]) -> bool + use<> {
    let open = runtime()
        .block_on(Violations::load(snapshot))
        .and_then(|all| all.view(&settings, Utc::now()).open(&Scope::default()));
    // Not knowing them only costs early commits, which is no reason to stop the stream.
    let open = open.inspect_err(|error| warn!("cannot tell which violations are open: {error}")).unwrap_or_default();
    let mut detector = ChangeDetector::new(open.into_iter().filter(|it| shard.state(&it.cluster).is_some()));
    move |batches| {
        let actions = batches.iter().filter(|batch| batch.table == Table::Actions);
        let is_alerted = |row| routes.iter().any(|route| route.include(row, &settings));
        detector.detects_change(batches) || actions.flat_map(|batch| Row::all(&batch.rows)).any(is_alerted)
    }
}
