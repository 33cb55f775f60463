//! Finds what the lake already has of the events that were skipped as repeats, so that `--fail-on` still sees them.

use podtrail_audit::date;
use podtrail_checks::Severity;

use super::archive::{Archive, ArchiveError, read_rows};
use super::log::{ClusterLog, skipped_key};
use super::sharding::Shard;
use crate::judge::{Settings, Subject, team};
use crate::tables::Table;

impl Shard {
    /// From here on, notes the events that are skipped as applied before, for [`Self::worst_skipped`].
    pub fn note_skipped(&mut self) {
        self.context.notes_skipped = true;
    }

    /// The worst certain finding that the archive has of those events, and that today's settings let stand.
    pub fn worst_skipped(&self) -> Result<Option<Severity>, ArchiveError> {
        let Some(shared) = &self.context.archive else { return Ok(None) };
        let archive = &shared.lock().0;
        self.clusters
            .iter()
            .try_fold(None, |worst, cluster| Ok(cluster.log.worst_skipped(&**archive, &self.settings)?.max(worst)))
    }
}

impl ClusterLog {
    /// The worst certain finding that the lake has of the events that were skipped, by today's settings.
    fn worst_skipped(&self, archive: &dyn Archive, settings: &Settings) -> Result<Option<Severity>, ArchiveError> {
        let texts =
            ["audit_id", "certainty", "severity", "check_id", "namespace", "workload_name", "container", "field"];
        let (columns, mut worst) = ([&texts[..], &["workload_labels", "namespace_labels"]].concat(), None);
        for day in self.skipped_days.iter().copied().map(date) {
            read_rows(archive, (Table::Findings, &columns), &self.name, day..=day, |time, row| {
                let [audit_id, certainty, severity, check, namespace, workload, container, field] =
                    texts.map(|it| row.text(it));
                let own = |key: &str| row.cell("workload_labels").label(key);
                let of_namespace = |key: &str| row.cell("namespace_labels").label(key);
                let team = team(&settings.team_label, namespace, own, of_namespace);
                let subject = Subject { check, cluster: &self.name, namespace, workload, container, field, team };
                if certainty == "certain"
                    && self.skipped.contains(&skipped_key(audit_id, time))
                    && settings.checks.catalogue().checks().iter().any(|known| known.id == check)
                    && !settings.checks.disables(check)
                    && settings.exception_at(time, |matcher| matcher.matches(&subject, own, of_namespace)).is_none()
                {
                    worst = worst.max(settings.checks.severity_of(check).or(severity.parse().ok()));
                }
            })?;
        }
        Ok(worst)
    }
}
