//! Which rows could cause an alert, so that a stream commits them at once.

use std::sync::Arc;

use chrono::Utc;
use podtrail_core::{ActionKind, Batch, Matcher, Settings, Shard, Table};
use podtrail_lake::Snapshot;
use podtrail_violations::{ChangeDetector, Row, Scope, Violations};
use tracing::warn;

use crate::runtime::runtime;

/// The kinds of action that one alert route asks for, and what else their rows must match.
pub(super) type AlertedActions = (Vec<ActionKind>, Matcher);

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
    // Having no labels of its own, it takes each row's.
    let without_labels = Violations::none(snapshot);
    move |batches| {
        let view = without_labels.view(&settings, Utc::now());
        let actions = batches.iter().filter(|batch| batch.table == Table::Actions);
        let is_alerted = |row| routes.iter().any(|(kinds, matcher)| view.matches_action(kinds, matcher, row));
        detector.detects_change(batches) || actions.flat_map(|batch| Row::all(&batch.rows)).any(is_alerted)
    }
}
