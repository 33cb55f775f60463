//! Order and identity: entries from several sources become each cluster's events, in time order and once each.

mod arrival;
mod counts;
mod doubts;
mod keys;
mod lane;
mod merge;
mod saved;
mod source;

use std::collections::HashMap;
use std::sync::Arc;

use podtrail_audit::{Entry, Micros, Record};

use crate::{Batch, Settings, Tally};
use arrival::Arrival;
use counts::Counts;
use lane::Lane;
use merge::Merge;
use source::{Bookmark, Source, SourceId};

pub(crate) mod api {
    pub use super::Shard;
    pub use super::counts::Counts;
    pub use super::source::{Bookmark, Source, SourceId};
}

const SECOND: Micros = 1_000_000;
const DAY: Micros = 86_400 * SECOND;
/// A time that is not known yet. It is before every other.
const UNKNOWN: Micros = Micros::MIN;
/// The bytes of events that may be held back. Past that, the earliest are applied before their time.
const HELD_BYTES: usize = 96 << 20;
const DEFAULT_CLUSTER: &str = "default";

/// Some sources, and the state of the clusters whose events they carry.
///
/// Open the sources, [`push`](Self::push) the entries of the one that is [`wanted`](Self::wanted), and commit the
/// rows, the state and the sources' bookmarks together. Events that are held back are in none of those, because they
/// can hold secrets: they are read again after a restart.
pub struct Shard {
    settings: Arc<Settings>,
    aliases: HashMap<String, String>,
    merge: Merge,
    lanes: Vec<Lane>,
    lane_of: HashMap<Arc<str>, usize>,
    output: Output,
}

/// What the lanes of a shard share.
#[derive(Default)]
struct Output {
    judged: crate::judge::Output,
    counts: Counts,
    held_bytes: usize,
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
        Self { settings, aliases, merge, lanes: Vec::new(), lane_of: HashMap::new(), output: Output::default() }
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
        self.output.held_bytes > HELD_BYTES / 2 && self.wanted().is_some_and(|wanted| wanted != source)
    }

    /// Takes a source's next entries, and applies whatever is due. `header` is the cluster that their message names.
    ///
    /// Entries that share a position must all be pushed before the next [`bookmark`](Self::bookmark) is taken.
    pub fn push(&mut self, source: SourceId, header: Option<&str>, entries: impl IntoIterator<Item = Entry>) {
        self.merge.wake(source);
        let mut known: Option<(Option<Arc<str>>, usize)> = None;
        for Entry { position, cluster: envelope, record } in entries {
            let first_reading = self.merge[source].read(position);
            let (time, mut event) = match record {
                Record::Skipped(time) => (time, None),
                Record::Event(event) => (event.time, Some(event)),
                Record::Reject(reject) if first_reading => {
                    let cluster = self.named_cluster(source, header, envelope.as_deref()).map(Arc::from);
                    self.merge[source].reject(position, cluster, *reject, &mut self.output);
                    continue;
                }
                Record::Reject(_) | Record::Foreign => {
                    self.output.counts.foreign += u64::from(first_reading);
                    continue;
                }
            };
            let index = match &known {
                Some((name, index)) if *name == envelope => *index,
                _ => known.insert((envelope.clone(), self.lane_for(source, header, envelope.as_deref()))).1,
            };
            let (lane, feed) = (&self.lanes[index], &mut self.merge[source]);
            feed.met_event(time, &mut self.output);
            let covered = lane.covers(time);
            if first_reading {
                self.output.counts.events += 1;
                self.output.counts.covered += u64::from(covered);
                self.output.counts.truncated += u64::from(event.as_ref().is_some_and(|event| event.truncated));
            }
            if covered || (!first_reading && feed.had_applied(&lane.name, time)) {
                event = None;
            }
            let arrival = Arrival::new(&lane.name, source, position, time, event);
            if lane.doubts.is_empty() && doubts::plausible(time, lane.latest()) {
                self.believe(index, arrival);
            } else {
                self.weigh(index, arrival);
            }
        }
    }

    /// The clusters that these entries would bring into the shard, which it could first [`adopt`](Self::adopt).
    pub fn unmet_clusters(&self, source: SourceId, header: Option<&str>, entries: &[Entry]) -> Vec<String> {
        let events = entries.iter().filter(|entry| matches!(entry.record, Record::Event(_) | Record::Skipped(_)));
        let mut unmet = Vec::<String>::new();
        for entry in events {
            let name = self.named_cluster(source, header, entry.cluster.as_deref()).unwrap_or(DEFAULT_CLUSTER);
            if !self.lane_of.contains_key(name) && !unmet.iter().any(|other| other == name) {
                unmet.push(name.to_owned());
            }
        }
        unmet
    }

    /// Says that the source has nothing more before position `next`, such as after an empty message.
    pub fn skip_to(&mut self, source: SourceId, next: u64) {
        self.merge[source].skip_to(next);
    }

    /// Says that the source is at its end for now. It holds up no other until it is woken or pushed to.
    pub fn idle(&mut self, source: SourceId) {
        if self.merge.rest(source) {
            self.release_all();
        }
    }

    /// Says that an idle source has entries waiting again.
    pub fn wake(&mut self, source: SourceId) {
        self.merge.wake(source);
    }

    /// Says that the source is at its end for good.
    pub fn end(&mut self, source: SourceId) {
        let time = self.merge.latest();
        self.merge[source].date_rejects(time, &mut self.output);
        self.idle(source);
    }

    /// Applies every event that is held back. One that comes later and is older will be late.
    pub fn flush(&mut self) {
        for lane in &mut self.lanes {
            lane.flush(&self.merge, &mut self.output);
        }
        self.merge.date_rejects(&mut self.output);
    }

    /// Where to go on reading the source, for a shard that is restored from the state as it is now.
    ///
    /// `undecoded` is the position of a record whose first pieces the decoder is holding.
    pub fn bookmark(&self, source: SourceId, undecoded: Option<u64>) -> Bookmark {
        let unapplied = self.lanes.iter().filter_map(|lane| lane.lowest_position(source)).min();
        let feed = &self.merge[source];
        let clocks = feed.lanes().map(|index| (&*self.lanes[index].name, self.lanes[index].clock()));
        feed.bookmark(unapplied, undecoded, clocks)
    }

    /// Roughly how many bytes of rows are waiting to be taken.
    pub fn row_bytes(&self) -> usize {
        self.output.judged.rows.bytes()
    }

    /// The rows made since the last call.
    pub fn take_rows(&mut self) -> Vec<Batch> {
        self.output.judged.rows.take()
    }

    /// What became of the records pushed so far.
    pub fn counts(&self) -> Counts {
        self.output.counts
    }

    /// What has been found so far.
    pub fn tally(&self) -> &Tally {
        &self.output.judged.tally
    }

    /// How many objects are in state.
    pub fn objects(&self) -> usize {
        self.lanes.iter().map(|lane| lane.judge.objects()).sum()
    }

    /// How many events are held back.
    pub fn held(&self) -> usize {
        self.lanes.iter().map(Lane::held).sum()
    }

    fn named_cluster<'a>(
        &'a self,
        source: SourceId,
        header: Option<&'a str>,
        envelope: Option<&'a str>,
    ) -> Option<&'a str> {
        let name = self.merge[source].forced_cluster().or(header).or(envelope);
        self.aliases.get(name.unwrap_or(DEFAULT_CLUSTER)).map(String::as_str).or(name)
    }

    fn lane_for(&mut self, source: SourceId, header: Option<&str>, envelope: Option<&str>) -> usize {
        let name = self.named_cluster(source, header, envelope).unwrap_or(DEFAULT_CLUSTER);
        let index = self.lane_of.get(name).copied().ok_or_else(|| Arc::from(name));
        let index = index.unwrap_or_else(|name| self.add_lane(name));
        self.merge[source].cluster = Some(self.lanes[index].name.clone());
        index
    }

    fn add_lane(&mut self, name: Arc<str>) -> usize {
        self.lanes.push(Lane::new(name.clone(), &self.settings));
        self.lane_of.insert(name, self.lanes.len() - 1);
        self.lanes.len() - 1
    }

    /// Decides whether to believe an arrival's time, which may also decide it for earlier arrivals.
    fn weigh(&mut self, index: usize, arrival: Arrival) {
        let lane = &mut self.lanes[index];
        let time = arrival.time;
        let verdict = lane.doubts.weigh(arrival, lane.latest(), |source| self.merge.is_resting(source));
        for absurd in verdict.absurd {
            lane.hold(absurd, time, &self.merge, &mut self.output);
        }
        for believed in verdict.believed {
            self.believe(index, believed);
        }
    }

    #[inline(always)]
    fn believe(&mut self, index: usize, arrival: Arrival) {
        let time = arrival.time;
        let moved = self.merge.reach(arrival.source, index, time);
        let lane = &mut self.lanes[index];
        lane.reach(time, self.merge.elapsed());
        if arrival.event.is_some() {
            lane.hold(arrival, time, &self.merge, &mut self.output);
            self.make_room();
        }
        match moved {
            merge::Moved::Little => {}
            merge::Moved::Cluster => self.release(index),
            merge::Moved::Source => self.release_all(),
        }
    }

    fn release(&mut self, index: usize) {
        let lane = &mut self.lanes[index];
        if lane.is_waiting() {
            lane.release(self.merge.bound(index, lane.track()), &self.merge, &mut self.output);
        }
    }

    fn release_all(&mut self) {
        (0..self.lanes.len()).for_each(|index| self.release(index));
    }

    fn make_room(&mut self) {
        while self.output.held_bytes > HELD_BYTES
            && let Some(lane) = self.lanes.iter_mut().max_by_key(|lane| lane.held())
            && lane.release_one(&self.merge, &mut self.output)
        {}
    }
}
