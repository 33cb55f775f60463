//! What is done to a shard's clusters apart from applying their events.

use std::io::{self, BufRead, ErrorKind, Write};

use podtrail_audit::{Event, Micros};
use podtrail_checks::Severity;

use super::archive::ArchiveError;
use super::cluster::ClusterQueue;
use super::saved::{self, Heading, Progress};
use super::sharding::Shard;
use super::steps::Step;
use super::time::UNKNOWN;
use crate::tables::Batch;

/// How a cluster of a shard stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClusterStatus<'a> {
    /// Its name.
    pub name: &'a str,
    /// The time of its last event. None if it has had none.
    pub latest: Option<Micros>,
    /// Whether the shard has been given events of it since it was restored.
    pub has_events: bool,
    /// Whether its live objects were last judged by other rules than today's.
    pub has_other_rules: bool,
    /// Whether its snapshot is older than the lake's time in format 1, and so cannot be applied.
    pub has_unusable_snapshot: bool,
    /// The first and the last time of each stretch of its log that has been read, with a gap between each two.
    pub spans: &'a [(Micros, Micros)],
}

impl Shard {
    /// Each cluster that it has.
    pub fn clusters(&self) -> impl Iterator<Item = ClusterStatus<'_>> {
        self.clusters.iter().map(|cluster| ClusterStatus {
            name: &cluster.log.name,
            latest: Some(cluster.times.latest).filter(|latest| *latest != UNKNOWN),
            has_events: cluster.has_events(),
            has_other_rules: cluster.log.judge.recorder.has_other_rules(),
            has_unusable_snapshot: cluster.log.judge.state.has_unusable_snapshot(),
            spans: &cluster.log.coverage.spans,
        })
    }

    /// Applies snapshots without a log: each that is given for a cluster by name, and the one for every cluster to
    /// `unnamed`. `now` dates a snapshot that has no time in it.
    pub fn apply_snapshots(&mut self, unnamed: Option<&str>, now: Micros) {
        let settings = self.settings.clone();
        let named = settings.clusters.iter().filter(|(_, own)| own.snapshot.is_some()).map(|(name, _)| &**name);
        for name in named.chain(unnamed) {
            let index = self.cluster_named(self.resolve(name).into());
            self.clusters[index].log.due.push(Step::Settle(now));
        }
        self.apply_due();
    }

    /// Judges the live objects by today's rules: those of every cluster, or only where the rules were others.
    pub fn recheck(&mut self, every_cluster: bool) {
        self.apply_due();
        let judges = self.clusters.iter_mut().map(|cluster| &mut cluster.log.judge);
        for judge in judges.filter(|judge| every_cluster || judge.recorder.has_other_rules()) {
            self.context.lend(|output, _| judge.recheck(output));
        }
    }

    /// Ends every object of a cluster that has been deleted. False if the shard does not have it.
    pub fn retire(&mut self, cluster: &str) -> bool {
        self.apply_due();
        let Some(&index) = self.index_of.get(self.resolve(cluster)) else { return false };
        let log = &mut self.clusters[index].log;
        if let Some(time) = log.judge.state.latest_time() {
            self.context.lend(|output, _| log.judge.record(output, |state, observer| state.retire(time, observer)));
            log.is_changed = true;
        }
        true
    }

    /// Applies one event to a cluster as it is now, whatever the event's time, and gives its rows. It is for a shard
    /// that will not be committed.
    pub fn judge(&mut self, cluster: &str, event: &Event) -> Result<Vec<Batch>, podtrail_state::Error> {
        self.apply_due();
        let index = self.cluster_named(self.resolve(cluster).into());
        let judge = &mut self.clusters[index].log.judge;
        let time = judge.state.latest_time().unwrap_or(event.time);
        let key = xxhash_rust::xxh3::xxh3_128(event.audit_id.as_bytes());
        let event = Event { time, received: time, ..event.clone() };
        self.context.lend(|output, _| {
            judge.record(output, |state, observer| {
                state.advance(time, observer);
                state.settle(time, observer);
            });
            output.rows.take();
            judge.record(output, |state, observer| state.apply_event(&event, key, observer))
        })?;
        Ok(self.take_rows())
    }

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

    pub(crate) fn cover_by_time(&mut self) {
        self.clusters.iter_mut().for_each(ClusterQueue::cover_by_time);
    }

    /// Whether the state has changed since it was last saved or restored.
    pub fn has_changed(&self) -> bool {
        self.clusters.iter().zip(&self.saved).any(|(cluster, saved)| has_changed(cluster, saved))
    }

    /// Writes the `whole` state, or what has changed since the last call. It writes in small pieces: buffer `out`.
    pub fn save(&mut self, whole: bool, out: &mut dyn Write) -> io::Result<()> {
        self.apply_due();
        for (cluster, saved) in self.clusters.iter_mut().zip(&mut self.saved) {
            if self.context.archive.is_none() {
                cluster.log.commit(&mut self.context);
            }
            if whole || has_changed(cluster, saved) {
                // An adopted cluster is in none of this shard's earlier states.
                saved::save(cluster, whole || saved.is_none(), out)?;
                *saved = Some(Progress::of(cluster));
            }
        }
        Ok(())
    }

    /// Takes back, before any push, the last whole state followed by each change since.
    pub fn restore(&mut self, state: impl BufRead) -> io::Result<()> {
        self.load(state, |_| true)?;
        self.saved = self.clusters.iter().map(|cluster| Some(Progress::of(cluster))).collect();
        Ok(())
    }

    /// Takes over a cluster that this shard has not met, if it is in `state`, which is another shard's.
    pub fn adopt(&mut self, cluster: &str, state: impl BufRead) -> io::Result<()> {
        if self.index_of.contains_key(cluster) {
            return Ok(());
        }
        self.load(state, |name| name == cluster)
    }

    fn load(&mut self, mut state: impl BufRead, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let (first_new, mut line, mut current) = (self.clusters.len(), Vec::new(), None);
        while state.read_until(b'\n', &mut line)? > 0 {
            if let Some(heading) = line.strip_prefix(b"@") {
                let heading: Heading = serde_json::from_slice(heading)?;
                current = wanted(&heading.cluster).then(|| {
                    let index = self.cluster_named(heading.cluster.clone());
                    saved::load(&mut self.clusters[index], heading, self.context.archive.is_some());
                    index
                });
            } else if let Some(index) = current {
                let loaded = self.clusters[index].log.judge.state.load_line(line.trim_ascii_end());
                loaded.map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))?;
            }
            line.clear();
        }
        for cluster in self.clusters[first_new..].iter_mut().filter(|cluster| cluster.times.clock != UNKNOWN) {
            self.merge.resume(cluster.times.latest);
            let (judge, clock) = (&mut cluster.log.judge, cluster.times.clock);
            self.context.lend(|output, _| judge.record(output, |state, observer| state.advance(clock, observer)));
        }
        Ok(())
    }
}

fn has_changed(cluster: &ClusterQueue, saved: &Option<Progress>) -> bool {
    cluster.log.is_changed || saved.as_ref() != Some(&Progress::of(cluster))
}
