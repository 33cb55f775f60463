//! Takes the steps that are due. Clusters share no state, so those of different clusters can be taken side by side.

use std::panic::{AssertUnwindSafe, catch_unwind};

use podtrail_audit::{DAY, Micros, Reject, date};

use super::archive::{Archive, SharedArchive, read_rows};
use super::arrival::{Held, key_time};
use super::failure::{Failure, PanickedEvent};
use super::format1;
use super::log::ClusterLog;
use super::merge::Merge;
use super::sharding::Shard;
use super::steps::Step;
use crate::judge::Output;
use crate::tables::{Row, Rows, Table};

const PANICKED: &str = "podtrail failed on this event, which is a bug: please report it";

/// A share of a shard's work, for any thread to do.
pub type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

impl Shard {
    /// The size of the events that [`Self::order`] has left due.
    pub fn due_bytes(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.log.due.bytes).sum()
    }

    /// Applies the events that are due, in at most so many `jobs`. `run` must do each of those, on any thread.
    /// Each cluster's rows and their order are the same for any number.
    pub fn apply_due_in(&mut self, jobs: usize, run: impl FnOnce(Vec<Job<'_>>)) {
        let (total, mut before) = (self.due_bytes(), 0);
        let Self { clusters, merge, context, .. } = self;
        let mut shares: Vec<Vec<&mut ClusterLog>> = (0..jobs.max(1)).map(|_| Vec::new()).collect();
        for log in clusters.iter_mut().map(|cluster| &mut cluster.log).filter(|log| !log.due.is_empty()) {
            let place = (before + log.due.bytes / 2) * shares.len() / (total + 1);
            before += log.due.bytes;
            shares[place].push(log);
        }
        shares.retain(|share| !share.is_empty());
        let mut rejected = vec![0; shares.len()];
        let mut others: Vec<Rows> = (1..shares.len()).map(|_| context.rows.fork()).collect();
        let (merge, tally, archive) = (&*merge, &context.tally, context.archive.as_ref());
        let rows = std::iter::once(&mut context.rows).chain(&mut others);
        let jobs = shares.into_iter().zip(rows).zip(&mut rejected).map(|((logs, rows), rejected)| -> Job<'_> {
            Box::new(move || {
                let output = &mut Output { rows, tally };
                *rejected = logs.into_iter().map(|log| log.take_steps(output, archive, merge)).sum();
            })
        });
        run(jobs.collect());
        others.into_iter().for_each(|rows| context.rows.extend(rows));
        context.counts.rejected += rejected.iter().sum::<u64>();
    }

    /// Applies all the events that are due, on this thread.
    pub fn apply_due(&mut self) {
        self.apply_due_in(1, |jobs| jobs.into_iter().for_each(|job| job()));
    }

    /// Why the shard must be dropped and not committed, if it must.
    pub fn failure(&mut self) -> Option<Failure> {
        // An event may well panic for want of what the archive did not give, and is then not to blame.
        let of_archive = self.context.archive.as_ref().and_then(|archive| archive.lock().1.take());
        let of_event = || self.clusters.iter().find_map(|cluster| cluster.log.panicked.clone());
        of_archive.map(Failure::Archive).or_else(|| of_event().map(Failure::Event))
    }

    /// Makes a row of `rejects` of an event that another shard failed on. From then on the event counts as applied.
    pub fn reject(&mut self, event: &PanickedEvent) {
        let index = self.cluster_named(event.cluster.clone());
        let (cluster, key) = (&mut self.clusters[index], event.key);
        if !cluster.log.keys.contains(key, &event.cluster, cluster.times.clock, &self.context) {
            cluster.log.keys.insert(key, &self.context);
            cluster.log.is_changed = true;
            let reject = Reject { reason: PANICKED.into(), raw: None };
            self.context.rows.reject(event.time, &event.cluster, &event.source_name, event.position, &reject);
        }
    }
}

impl ClusterLog {
    /// Takes the steps that are due. Tells how many events it rejected.
    fn take_steps(&mut self, output: &mut Output<'_>, archive: Option<&SharedArchive>, sources: &Merge) -> u64 {
        let mut rejected = 0;
        while let Some(step) = self.due.pop() {
            match step {
                _ if self.panicked.is_some() => {}
                Step::Advance { now, unbroken_since } => {
                    self.recall_deletions(now, archive);
                    self.judge.state.set_unbroken_since(unbroken_since);
                    self.judge.record(output, |state, observer| state.advance(now, observer));
                }
                Step::Rewind(now) => self.judge.state.rewind(now),
                Step::Apply(Held { event, key, source, position, .. }) => {
                    let (time, source) = (event.time, &sources[source].name);
                    let applied = catch_unwind(AssertUnwindSafe(|| {
                        self.recall_deletions(time, archive);
                        output.rows.count_deprecated_call(&self.name, &event);
                        self.judge.record(output, |state, observer| state.apply_event(&event, key, observer))
                    }));
                    match applied {
                        Ok(Ok(())) => {}
                        Ok(Err(error)) => {
                            let reject = Reject { reason: error.to_string(), raw: None };
                            output.rows.reject(time, &self.name, source, position, &reject);
                            rejected += 1;
                        }
                        Err(_) => {
                            // The last row may have only some of its columns.
                            *output.rows = Rows::default();
                            let (cluster, source_name) = (self.name.clone(), source.clone());
                            let key = (key_time(&event), key as u64);
                            self.panicked = Some(PanickedEvent { cluster, time, key, source_name, position });
                        }
                    }
                }
                Step::Settle(fallback) => {
                    self.recall_deletions(Micros::MAX, archive);
                    self.is_changed |= self.judge.record(output, |state, observer| state.settle(fallback, observer));
                }
            }
        }
        rejected
    }

    /// Gives the state the deletions that came after `time`, if it has forgotten them.
    fn recall_deletions(&mut self, time: Micros, archive: Option<&SharedArchive>) {
        let Some(missing) = self.judge.state.missing_deletions(time) else { return };
        let (from, days) = (missing.start.div_euclid(DAY) * DAY, date(missing.start)..=date(missing.end));
        let mut deletions = self.judge.recorder.deletions.clone().unwrap_or_default();
        let migrated = self.judge.state.migrated().filter(|migrated| from <= *migrated);
        let read = |archive: &dyn Archive| {
            let mut damage = Ok(());
            let add = |_, row: Row<'_>| match serde_json::from_str(row.text("deletion")) {
                Ok(deletion) => deletions.push(deletion),
                Err(error) => damage = Err(error),
            };
            read_rows(archive, (Table::Deletions, &["deletion"]), &self.name, days, add)?;
            if let Some(migrated) = migrated {
                deletions.extend(format1::deletions(archive, &self.name, from, migrated)?);
            }
            Ok(damage?)
        };
        if let Some(archive) = archive {
            archive.read(read);
        }
        self.judge.state.recall(from, deletions);
    }
}
