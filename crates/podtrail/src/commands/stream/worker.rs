//! One member's work: opens the shards that the group places here, reads for them, and commits them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use podtrail_kafka::{Group, News, Reader, Status};
use tracing::{info, warn};

use super::Plan;
use super::follower::Follower;
use super::metrics::{Counted, Metrics};
use crate::logging::sentence;
use crate::pipeline::kafka::ShardBy;
use crate::sink::Outcome;

/// The longest sleep while there is nothing to read.
const NAP: Duration = Duration::from_millis(50);
const METRICS_INTERVAL: Duration = Duration::from_millis(250);
/// How long a shard stays closed after its store failed.
const RETRY: Duration = Duration::from_secs(2);
/// How long each Kafka client has to close before the process exits.
const CLOSING: Duration = Duration::from_millis(1500);

/// A shard that is this member's.
struct Slot<'a> {
    /// Absent until it is loaded, and again after a commit that failed or was lost.
    open: Option<(Follower<'a>, Counted)>,
    /// When to load it, or else to commit it.
    due: Instant,
    /// When it was taken on, or last had nothing uncommitted.
    saved: Instant,
}

pub(super) struct Worker<'a> {
    plan: &'a Plan,
    metrics: &'a Metrics,
    status: &'a Status,
    group: Group,
    partitions: usize,
    /// By the partition that places the shard.
    slots: BTreeMap<usize, Slot<'a>>,
    /// Reads for all open shards. It is replaced whenever one of them must read from elsewhere.
    reader: Option<Reader>,
    /// What each partition held when the brokers last answered.
    ranges: Vec<Range<u64>>,
    reachable: bool,
    /// Where `--until-caught-up` stops, even if the topic never rests.
    goals: Vec<u64>,
}

impl<'a> Worker<'a> {
    pub(super) fn start(
        plan: &'a Plan,
        partitions: usize,
        metrics: &'a Metrics,
        status: &'a Status,
    ) -> anyhow::Result<Self> {
        let enter = if plan.until_caught_up { Group::visit } else { Group::join };
        let mut worker = Self {
            plan,
            metrics,
            status,
            group: enter(&plan.connection, &plan.group)?,
            partitions,
            slots: BTreeMap::new(),
            reader: None,
            ranges: Vec::new(),
            reachable: true,
            goals: Vec::new(),
        };
        if plan.until_caught_up {
            worker.take(0..partitions);
            worker.places().into_iter().try_for_each(|place| worker.load(place))?;
        } else {
            info!(topic = plan.connection.topic(), partitions, group = plan.group, "joining the consumer group");
        }
        Ok(worker)
    }

    /// Works until it is told to stop, has caught up or cannot go on. In each case it commits what it has.
    pub(super) fn run(mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        let worked = self.work(stop);
        self.status.set_ready(false);
        let committed = self.places().into_iter().try_for_each(|place| self.commit(place));
        self.group.leave(CLOSING);
        if let Some(reader) = self.reader {
            reader.close(CLOSING);
        }
        worked.and(committed)
    }

    fn work(&mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        let mut measured = Instant::now();
        while !(stop.load(Ordering::Relaxed) || self.plan.until_caught_up && self.slots.is_empty()) {
            while let Some(news) = self.group.news() {
                self.heed(news)?;
            }
            self.for_each_shard(Self::load)?;
            if self.reader.is_none() {
                self.open_reader()?;
            }
            let mut busy = false;
            self.for_each_shard(|worker, place| {
                busy |= worker.read(place)?;
                worker.commit_if_due(place)
            })?;
            if measured.elapsed() >= METRICS_INTERVAL {
                self.measure();
                measured = Instant::now();
            }
            match &self.reader {
                Some(reader) => reader.wait(if busy { Duration::ZERO } else { NAP })?,
                None => std::thread::sleep(NAP),
            }
        }
        Ok(())
    }

    fn places(&self) -> Vec<usize> {
        self.slots.keys().copied().collect()
    }

    /// Takes one step with each shard. One whose store is failing is closed, and loaded again later.
    fn for_each_shard(&mut self, mut step: impl FnMut(&mut Self, usize) -> anyhow::Result<()>) -> anyhow::Result<()> {
        for place in self.places() {
            let Err(error) = step(self, place) else { continue };
            if !error.downcast_ref::<podtrail_lake::Error>().is_some_and(podtrail_lake::Error::is_transient) {
                return Err(error);
            }
            warn!(
                shard = self.name(place),
                "the shard will be loaded again from its last commit: {}",
                sentence(&error)
            );
            self.close(place, RETRY);
        }
        Ok(())
    }

    fn heed(&mut self, news: News) -> anyhow::Result<()> {
        match news {
            News::Assigned(partitions) => {
                self.grow(partitions.iter().max().map_or(0, |last| last + 1))?;
                self.take(partitions);
                if self.slots.is_empty() {
                    info!("standing by");
                }
            }
            News::Revoked(revocation) => self.for_each_shard(|worker, place| {
                if !revocation.partitions.contains(&place) {
                    return Ok(());
                }
                let committed = if revocation.lost { Ok(()) } else { worker.commit(place) };
                info!(
                    shard = worker.name(place),
                    committed = !revocation.lost && committed.is_ok(),
                    "gave up the shard"
                );
                worker.close(place, Duration::ZERO);
                worker.slots.remove(&place);
                committed
            })?,
            News::Ranges(ranges) => {
                if self.plan.until_caught_up && self.goals.is_empty() {
                    self.goals = ranges.iter().map(|range| range.end).collect();
                }
                self.grow(ranges.len())?;
                (self.ranges, self.reachable) = (ranges, true);
            }
            // Partitions that were at their end may be filling up unseen, and must hold up the others again.
            News::Unreachable if self.reachable => {
                warn!("the topic cannot be reached; waiting for it");
                self.reachable = false;
                self.close_reader();
            }
            News::Unreachable => {}
            News::Failed(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Takes on the shards that these partitions place.
    fn take(&mut self, partitions: impl IntoIterator<Item = usize>) {
        let now = Instant::now();
        for place in partitions.into_iter().filter(|&place| place == 0 || self.plan.shard_by == ShardBy::Partition) {
            self.slots.entry(place).or_insert(Slot { open: None, due: now, saved: now });
        }
    }

    /// Loads every shard again if the topic has gained partitions. A `partition` shard will refuse that.
    fn grow(&mut self, partitions: usize) -> anyhow::Result<()> {
        if partitions <= self.partitions {
            return Ok(());
        }
        info!(partitions, "the topic has gained partitions");
        self.partitions = partitions;
        self.for_each_shard(|worker, place| worker.commit(place).map(|()| worker.close(place, Duration::ZERO)))
    }

    fn load(&mut self, place: usize) -> anyhow::Result<()> {
        let Some(slot) = self.slots.get_mut(&place).filter(|slot| slot.open.is_none() && slot.due <= Instant::now())
        else {
            return Ok(());
        };
        let follower = Follower::open(self.plan, place, self.partitions)?;
        let objects = follower.shard().objects();
        slot.open = Some((follower, Counted::default()));
        slot.due = Instant::now() + self.plan.commit_interval;
        info!(shard = self.name(place), objects, "loaded the shard");
        self.close_reader();
        Ok(())
    }

    /// Drops what the shard has not committed.
    fn close(&mut self, place: usize, pause: Duration) {
        let Some(slot) = self.slots.get_mut(&place) else { return };
        slot.due = Instant::now() + pause;
        if slot.open.take().is_some() {
            self.close_reader();
        }
    }

    fn open_reader(&mut self) -> anyhow::Result<()> {
        let open = self.slots.values_mut().filter_map(|slot| slot.open.as_mut());
        let starts: Vec<_> = open.flat_map(|(follower, _)| follower.restart()).collect();
        if !starts.is_empty() {
            self.reader = Some(Reader::open(&self.plan.connection, &self.plan.group, &starts)?);
        }
        Ok(())
    }

    fn close_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.close(Duration::ZERO);
        }
    }

    /// Whether there was anything to read.
    fn read(&mut self, place: usize) -> anyhow::Result<bool> {
        let open = self.slots.get_mut(&place).and_then(|slot| slot.open.as_mut());
        let (Some((follower, _)), Some(reader)) = (open, &self.reader) else { return Ok(false) };
        let busy = follower.read(reader, &self.goals);
        if busy.is_err() {
            self.close(place, RETRY);
        } else if follower.leap(reader)? {
            self.close_reader();
        }
        busy
    }

    fn commit_if_due(&mut self, place: usize) -> anyhow::Result<()> {
        let Some(Slot { open: Some((follower, _)), due, .. }) = self.slots.get(&place) else { return Ok(()) };
        let finished = follower.is_finished();
        if finished || follower.is_full() || *due <= Instant::now() {
            self.commit(place)?;
        }
        if finished && self.slots[&place].open.is_some() {
            self.slots.remove(&place);
        }
        Ok(())
    }

    /// Commits the shard if it is open. It stays open only if that succeeds.
    fn commit(&mut self, place: usize) -> anyhow::Result<()> {
        let Some(Slot { open: Some((follower, counted)), due, saved }) = self.slots.get_mut(&place) else {
            return Ok(());
        };
        follower.place_empty(&self.ranges);
        for (partition, next) in self.reader.iter().flat_map(Reader::positions) {
            follower.pass(partition, next);
        }
        let outcome = follower.commit();
        self.metrics.count(follower, counted);
        self.metrics.count_commit(outcome.as_ref().ok());
        match outcome {
            Ok(Outcome::Committed) => self.group.report(follower.offsets()),
            Ok(Outcome::Unchanged) => {}
            Ok(Outcome::Lost) => {
                warn!(shard = self.name(place), "another writer committed first; going on from its commit");
                self.close(place, Duration::ZERO);
                return Ok(());
            }
            Err(error) => {
                self.close(place, RETRY);
                return Err(error);
            }
        }
        *saved = Instant::now();
        *due = *saved + self.plan.commit_interval;
        Ok(())
    }

    fn measure(&mut self) {
        self.status.set_ready(self.reachable && self.slots.values().all(|slot| slot.open.is_some()));
        let oldest = self.slots.values().map(|slot| slot.saved).min();
        let shards = self.slots.len();
        let open = self.slots.values_mut().filter_map(|slot| slot.open.as_mut());
        let followers: Vec<_> = open
            .map(|(follower, counted)| {
                self.metrics.count(follower, counted);
                &*follower
            })
            .collect();
        self.metrics.gauge(shards, oldest, &followers, &self.ranges);
    }

    fn name(&self, place: usize) -> String {
        match self.plan.shard_by {
            ShardBy::Topic => "topic".into(),
            ShardBy::Partition => format!("partition {place}"),
        }
    }
}
