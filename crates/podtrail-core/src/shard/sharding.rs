//! The shard: its sources, its clusters, and the way from the one to the other.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::NaiveDate;
use podtrail_audit::{Entry, Record, midnight};

use super::archive::{Archive, SharedArchive};
use super::arrival::{Arrival, Reading, SourceId, duplicate_key};
use super::cluster::ClusterQueue;
use super::context::{Context, DEFAULT_CLUSTER};
use super::header::Progress;
use super::log::ClusterLog;
use super::merge::{Merge, Moved};
use super::source::{Bookmark, Source};
use super::time::UNKNOWN;
use crate::judge::Settings;
use crate::tables::{Batch, Overflow};

/// The bytes of events that may be held back. Past that, the earliest are applied before their time.
const HELD_BYTES: usize = 96 << 20;
const DELETION_BYTES: usize = 512;

/// Some sources, and the state of the clusters whose events they carry.
///
/// Open the sources, [`push`](Self::push) the entries of the one that is [`wanted`](Self::wanted), and commit the
/// rows, the state and the sources' bookmarks together. Events that are held back are in none of those, because they
/// can hold secrets: they are read again after a restart.
pub struct Shard {
    pub(super) settings: Arc<Settings>,
    aliases: HashMap<String, String>,
    pub(super) merge: Merge,
    pub(super) clusters: Vec<ClusterQueue>,
    /// For each cluster, its progress as last saved; none if this shard has not saved it yet.
    pub(super) saved: Vec<Option<Progress>>,
    pub(super) index_of: HashMap<Arc<str>, usize>,
    pub(super) context: Context,
}

impl Shard {
    /// A shard with no source and no state.
    pub fn new(settings: Arc<Settings>) -> Self {
        let aliases = settings
            .clusters
            .iter()
            .flat_map(|(name, cluster)| cluster.aliases.iter().map(|alias| (alias.clone(), name.clone())))
            .collect();
        let merge = Merge::new(settings.max_disorder);
        let (clusters, saved, index_of, context) = Default::default();
        Self { settings, aliases, merge, clusters, saved, index_of, context }
    }

    /// A shard that applies each event once however late it comes, by what it has committed to `archive`. Commit what
    /// [`Self::take_last_rows`] gives with each state, unless there is a [`Self::failure`].
    pub fn with_archive(settings: Arc<Settings>, archive: Box<dyn Archive>) -> Self {
        Self {
            context: Context { archive: Some(SharedArchive::new(archive)), ..Context::default() },
            ..Self::new(settings)
        }
    }

    /// Says from which day on the archive is whole. An earlier event is skipped if the state cannot tell whether it was
    /// applied or what was deleted after it.
    pub fn set_retained_from(&mut self, day: Option<NaiveDate>) {
        self.context.retained_from = day.map(midnight);
    }

    /// Bounds the rows that wait to be taken, of which one event can make any number by changing what many objects are
    /// judged against. Each cluster's rows reach `overflow` in their order, and before those that are left to take.
    pub fn set_overflow(&mut self, overflow: Overflow) {
        self.context.rows.overflow = Some(overflow);
    }

    /// Adds a source. Nothing after its start is applied until it has caught up, or is idle or ended.
    pub fn open(&mut self, source: Source) -> SourceId {
        self.merge.open(source)
    }

    /// The source that is furthest behind, of those that are neither idle nor ended.
    pub fn wanted(&self) -> Option<SourceId> {
        self.merge.wanted()
    }

    /// Whether reading `source` should pause, because much is held back and it is another that holds it up.
    pub fn is_ahead(&self, source: SourceId) -> bool {
        self.context.held_bytes > HELD_BYTES / 2 && self.wanted().is_some_and(|wanted| wanted != source)
    }

    /// Takes a source's next entries, and applies whatever is due. `header` is the cluster that their message names.
    ///
    /// Entries that share a position must all be pushed before the next [`bookmark`](Self::bookmark) is taken.
    pub fn push(&mut self, source: SourceId, header: Option<&str>, entries: impl IntoIterator<Item = Entry>) {
        self.order(source, header, entries);
        self.apply_due();
    }

    /// The same, but leaves the events that are due for [`Self::apply_due_in`]. Until then they are in no row or tally.
    /// Whatever else needs them applies them first.
    pub fn order(&mut self, source: SourceId, header: Option<&str>, entries: impl IntoIterator<Item = Entry>) {
        self.merge.wake(source);
        let mut known: Option<(Option<Arc<str>>, usize)> = None;
        for Entry { position, cluster: envelope, record } in entries {
            let reading = self.merge[source].read(position);
            let first_reading = reading != Reading::Again;
            let (time, mut event) = match record {
                Record::Skipped(time) => (time, None),
                Record::Event(event) => (event.time, Some(event)),
                Record::Reject(reject) if first_reading => {
                    let cluster = self.named_cluster(source, header, envelope.as_deref()).map(Arc::from);
                    self.merge[source].reject(position, cluster, *reject, &mut self.context);
                    continue;
                }
                Record::Reject(_) | Record::Foreign => {
                    self.context.counts.foreign += u64::from(first_reading);
                    continue;
                }
            };
            let index = match &known {
                Some((name, index)) if *name == envelope => *index,
                _ => known.insert((envelope.clone(), self.cluster_for(source, header, envelope.as_deref()))).1,
            };
            let (cluster, open) = (&mut self.clusters[index], &mut self.merge[source]);
            cluster.arrivals += 1;
            let covered = cluster.covered.contains(&time);
            let is_dropped = Some(time) < self.context.retained_from && time < cluster.log.keys.recent_from;
            open.note_event(time, is_dropped, &mut self.context);
            if first_reading {
                self.context.counts.events += 1;
                self.context.counts.covered += u64::from(covered);
                self.context.counts.before_retention += u64::from(is_dropped);
                self.context.counts.truncated += u64::from(event.as_ref().is_some_and(|event| event.truncated));
            }
            if is_dropped {
                continue;
            }
            if let Some(skipped) =
                event.take_if(|_| covered || (!first_reading && open.had_applied(&cluster.log.name, time)))
            {
                cluster.log.note_skipped(&skipped, &self.context);
            }
            let key = event.as_ref().map_or(0, |event| duplicate_key(&cluster.log.name, event));
            let arrival = Arrival { source, position, reading, time, event, key };
            match cluster.arrive(arrival, &mut self.merge, &mut self.context) {
                Moved::Little => {}
                Moved::Cluster => cluster.release(&self.merge, &mut self.context),
                Moved::Source => self.release_all(),
            }
            self.release_over_limit();
        }
    }

    /// The clusters that these entries would bring into the shard, which it could first [`adopt`](Self::adopt).
    pub fn new_clusters(&self, source: SourceId, header: Option<&str>, entries: &[Entry]) -> Vec<String> {
        let events = entries.iter().filter(|entry| matches!(entry.record, Record::Event(_) | Record::Skipped(_)));
        let mut new = Vec::<String>::new();
        for entry in events {
            let name = self.named_cluster(source, header, entry.cluster.as_deref()).unwrap_or(DEFAULT_CLUSTER);
            if !self.index_of.contains_key(name) && !new.iter().any(|other| other == name) {
                new.push(name.to_owned());
            }
        }
        new
    }

    /// Says that the source has nothing more before position `next`, such as after an empty message.
    pub fn skip_to(&mut self, source: SourceId, next: u64) {
        self.merge[source].skip_to(next);
    }

    /// Says that the source's next messages have expired unread. Each cluster that it goes on to carry has a gap.
    pub fn expired(&mut self, source: SourceId) {
        let reached = self.clusters.iter().map(|cluster| cluster.times.latest).enumerate();
        let unnoted = |(index, latest): &(usize, _)| {
            *latest != UNKNOWN && self.merge[source].expired.iter().all(|(noted, _)| noted != index)
        };
        let reached: Vec<_> = reached.filter(unnoted).collect();
        self.merge[source].expired.extend(reached);
    }

    /// Says that the source is at its end for now. It holds up no other until it is woken or pushed to.
    /// The events that it held up become due.
    pub fn idle(&mut self, source: SourceId) {
        if self.merge.set_idle(source) {
            self.release_all();
        }
    }

    /// Says that an idle source has entries waiting again.
    pub fn wake(&mut self, source: SourceId) {
        self.merge.wake(source);
    }

    /// Says that the source is idle, and that its rejects are to wait no longer for an event to date them by.
    pub fn end(&mut self, source: SourceId) {
        let time = self.merge.latest();
        self.merge[source].date_rejects(time, &mut self.context);
        self.idle(source);
    }

    /// Where to go on reading the source, for a shard that is restored from the state as it is now.
    ///
    /// `undecoded` is the position of a record whose first pieces the decoder is holding.
    pub fn bookmark(&self, source: SourceId, undecoded: Option<u64>) -> Bookmark {
        let unapplied = self.clusters.iter().filter_map(|cluster| cluster.lowest_position(source)).min();
        let open = &self.merge[source];
        let clocks =
            open.clusters().map(|index| (&*self.clusters[index].log.name, self.clusters[index].applied_before()));
        open.bookmark(unapplied, undecoded, clocks)
    }

    /// Roughly how many bytes of rows are waiting to be taken.
    pub fn row_bytes(&self) -> usize {
        self.context.rows.bytes()
    }

    /// Roughly how much memory [`Self::take_last_rows`] would need for the deletions since the last commit.
    pub fn deletion_bytes(&self) -> usize {
        let deletions = self.clusters.iter().flat_map(|cluster| &cluster.log.judge.recorder.deletions);
        deletions.map(|deletions| deletions.len() * DELETION_BYTES).sum()
    }

    /// The rows made since the last call.
    pub fn take_rows(&mut self) -> Vec<Batch> {
        self.context.rows.take()
    }

    /// The same, with the keys, deletions and spans that go with the state as it is now.
    pub fn take_last_rows(&mut self) -> Vec<Batch> {
        self.apply_due();
        self.clusters.iter_mut().for_each(|cluster| cluster.log.commit(&mut self.context));
        self.take_rows()
    }

    fn named_cluster<'a>(
        &'a self,
        source: SourceId,
        header: Option<&'a str>,
        envelope: Option<&'a str>,
    ) -> Option<&'a str> {
        let name = self.merge[source].forced_cluster.as_deref().or(header).or(envelope);
        self.aliases.get(name.unwrap_or(DEFAULT_CLUSTER)).map(String::as_str).or(name)
    }

    fn cluster_for(&mut self, source: SourceId, header: Option<&str>, envelope: Option<&str>) -> usize {
        let name = self.named_cluster(source, header, envelope).unwrap_or(DEFAULT_CLUSTER);
        let index = self.index_of.get(name).copied().ok_or_else(|| Arc::from(name));
        let index = index.unwrap_or_else(|name| self.cluster_named(name));
        self.merge[source].cluster = Some(self.clusters[index].log.name.clone());
        index
    }

    /// The place of a cluster, which is added if it is new.
    pub(super) fn cluster_named(&mut self, name: Arc<str>) -> usize {
        *self.index_of.entry(name).or_insert_with_key(|name| {
            let log = ClusterLog::new(name.clone(), &self.settings, &self.context);
            self.clusters.push(ClusterQueue::new(self.saved.len(), log));
            self.saved.push(None);
            self.saved.len() - 1
        })
    }

    /// The name that a cluster has in the lake.
    pub(super) fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, String::as_str)
    }

    fn release_all(&mut self) {
        self.clusters.iter_mut().for_each(|cluster| cluster.release(&self.merge, &mut self.context));
    }

    fn release_over_limit(&mut self) {
        while self.context.held_bytes > HELD_BYTES
            && let Some(cluster) = self.clusters.iter_mut().max_by_key(|cluster| cluster.held())
            && cluster.release_one(&mut self.context)
        {}
    }
}
