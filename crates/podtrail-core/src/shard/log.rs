//! One cluster's judge, and its memory of what it has applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use podtrail_audit::{Event, Micros};
use podtrail_checks::Severity;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::archive::{Archive, ArchiveError, read_rows};
use super::arrival::Held;
use super::context::Context;
use super::coverage::Coverage;
use super::keys::Keys;
use super::steps::{Due, Step};
use crate::judge::Judge;
use crate::judge::api::{Settings, Subject};
use crate::tables::{DAY, DeletionRow, Formatted, Table, Time, date};

/// What a cluster has applied, and what came of it.
pub(super) struct ClusterLog {
    pub(super) name: Arc<str>,
    pub(super) judge: Judge,
    /// What the judge has yet to do.
    pub(super) due: Due,
    pub(super) keys: Keys,
    pub(super) coverage: Coverage,
    /// Whether the state has changed since it was saved, other than by the clock.
    pub(super) is_changed: bool,
    /// The events that were skipped, by a hash of their audit ID and time, and their days.
    skipped: (HashSet<u64>, BTreeSet<Micros>),
}

impl ClusterLog {
    pub(super) fn new(name: Arc<str>, settings: &Arc<Settings>, context: &Context) -> Self {
        let mut judge = Judge::new(&name, settings);
        judge.recorder.deletions = context.archive.as_ref().map(|_| Vec::new());
        let (due, keys, coverage, skipped) = Default::default();
        Self { name, judge, due, keys, coverage, is_changed: false, skipped }
    }

    /// Moves the state's clock forward.
    pub(super) fn advance(&mut self, now: Micros) {
        self.due.push(Step::Advance { now, unbroken_since: self.coverage.unbroken_since(now).unwrap_or(Micros::MIN) });
    }

    /// Whether the event has been applied before. If so, it is counted.
    pub(super) fn is_repeat(&mut self, event: &Event, key: u128, clock: Micros, context: &mut Context) -> bool {
        let is_repeat = self.keys.contains((event.time, key as u64), &self.name, clock, context);
        if is_repeat {
            context.counts.duplicates += 1;
            self.note_skipped(event, context);
        }
        is_repeat
    }

    pub(super) fn note_skipped(&mut self, event: &Event, context: &Context) {
        if context.notes_skipped {
            self.skipped.0.insert(xxh3_64_with_seed(event.audit_id.as_bytes(), event.time as u64));
            self.skipped.1.insert(event.time.div_euclid(DAY) * DAY);
        }
    }

    /// Makes an event that is new due.
    pub(super) fn apply(&mut self, held: Held, context: &mut Context) {
        self.keys.insert((held.event.time, held.key as u64), context);
        self.is_changed = true;
        context.due_bytes += held.bytes;
        self.due.push(Step::Apply(held));
    }

    /// Appends the keys, deletions and spans since the last call.
    pub(super) fn commit(&mut self, context: &mut Context) {
        let (cluster, rows) = (&*self.name, &mut context.rows);
        self.keys.commit(cluster, rows);
        for deletion in self.judge.recorder.deletions.iter_mut().flat_map(std::mem::take) {
            let json = serde_json::to_string(&deletion).expect("a deletion is plain data");
            rows.append(&DeletionRow { time: Time(deletion.time()), cluster, deletion: Formatted::of(Some(&json)) }, 0);
        }
        self.coverage.commit(cluster, context.archive.as_ref().map(|_| rows));
    }

    /// The worst certain finding that the lake has of the events that were skipped, by today's settings.
    pub(super) fn worst_skipped(
        &self,
        archive: &dyn Archive,
        settings: &Settings,
    ) -> Result<Option<Severity>, ArchiveError> {
        let texts =
            ["audit_id", "certainty", "severity", "check_id", "namespace", "workload_name", "container", "field"];
        let (columns, mut worst) = ([&texts[..], &["workload_labels", "namespace_labels"]].concat(), None);
        for day in self.skipped.1.iter().copied().map(date) {
            read_rows(archive, (Table::Findings, &columns), &self.name, day..=day, |row| {
                let [audit_id, certainty, severity, check, namespace, workload, container, field] =
                    texts.map(|it| row.text(it));
                let subject = Subject { check, cluster: &self.name, namespace, workload, container, field };
                let (own, of_namespace) =
                    (|key: &str| row.label("workload_labels", key), |key: &str| row.label("namespace_labels", key));
                let mut exceptions = settings.exceptions.iter().filter(|exception| exception.holds_at(row.time()));
                if certainty == "certain"
                    && self.skipped.0.contains(&xxh3_64_with_seed(audit_id.as_bytes(), row.time() as u64))
                    && settings.checks.catalogue().checks().iter().any(|known| known.id == check)
                    && !settings.checks.disables(check)
                    && !exceptions.any(|exception| exception.matcher().matches(&subject, own, of_namespace))
                {
                    worst = worst.max(settings.checks.severity_of(check).or(severity.parse().ok()));
                }
            })?;
        }
        Ok(worst)
    }
}
