//! One cluster's events between their sources and its judge: held back, put in order, and checked for wrong times.

use std::collections::BinaryHeap;
use std::ops::Range;

use podtrail_audit::{DAY, HOUR, MINUTE, Micros};
use serde::{Deserialize, Serialize};

use super::arrival::{Arrival, Held, SourceId};
use super::context::Context;
use super::jumps::Jump;
use super::log::ClusterLog;
use super::merge::{Merge, Moved};
use super::steps::Step;
use super::time::{GAP, LastEvent, UNKNOWN};

/// At the end of the input, a jump that nothing has confirmed is accepted if it is no longer than this.
const PAUSE: Micros = HOUR;

/// How far a cluster has come. This is a part of the lake's format.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Times {
    /// The first accepted time.
    pub(super) earliest: Micros,
    /// Every event that has been read and is before this has been applied. It goes back for a run of older events.
    pub(super) clock: Micros,
    /// The last accepted time, likewise.
    pub(super) latest: Micros,
    /// Where the last replay into format 1 ended.
    pub(super) replayed: Micros,
    /// The end of a jump that was applied unconfirmed, if nothing has refuted it since. In a cluster that wakes up a
    /// few events at a time, this is what the next ones confirm.
    unconfirmed: Option<Micros>,
}

pub(super) struct ClusterQueue {
    /// Its place in the shard.
    index: usize,
    pub(super) log: ClusterLog,
    pub(super) times: Times,
    held: BinaryHeap<Held>,
    ahead: Jump,
    behind: Jump,
    /// The times that are skipped unseen, because the lake has no keys of them.
    pub(super) covered: Range<Micros>,
    /// How many events this process has been given of it.
    pub(super) arrivals: u64,
    /// Whether this process has accepted the time of one of them.
    has_accepted: bool,
    /// The shard's elapsed time at the cluster's last event.
    elapsed: Micros,
}

impl ClusterQueue {
    pub(super) fn new(index: usize, log: ClusterLog) -> Self {
        let times =
            Times { earliest: Micros::MAX, clock: UNKNOWN, latest: UNKNOWN, replayed: UNKNOWN, unconfirmed: None };
        let (held, ahead, behind) = Default::default();
        Self { index, log, times, held, ahead, behind, covered: 0..0, arrivals: 0, has_accepted: false, elapsed: 0 }
    }

    pub(super) fn held(&self) -> usize {
        self.held.len() + self.waiting().count()
    }

    /// Whether it has events that only later ones of its own can make due.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.times.clock == UNKNOWN || self.waiting().next().is_some()
    }

    fn waiting(&self) -> impl Iterator<Item = &Arrival> {
        self.ahead.arrivals().iter().chain(self.behind.arrivals())
    }

    /// Every event that has been read and is before this has been applied.
    pub(super) fn applied_before(&self) -> Micros {
        self.behind.span().map_or(self.times.clock, |(first, _)| first.min(self.times.clock))
    }

    pub(super) fn lowest_position(&self, source: SourceId) -> Option<u64> {
        let held = self.held.iter().map(|held| (held.source, held.position));
        let waiting = self.waiting().map(|arrival| (arrival.source, arrival.position));
        held.chain(waiting).filter(|(from, _)| *from == source).map(|(_, position)| position).min()
    }

    fn is_ahead(&self, time: Micros, merge: &Merge) -> bool {
        self.times.latest == UNKNOWN || time - self.times.latest > GAP.max(merge.max_disorder())
    }

    /// Takes the next arrival, and tells what that has moved.
    #[inline]
    pub(super) fn arrive(&mut self, arrival: Arrival, merge: &mut Merge, context: &mut Context) -> Moved {
        let has_no_jump = self.ahead.span().is_none() && self.behind.span().is_none();
        if has_no_jump && arrival.time >= self.times.clock && !self.is_ahead(arrival.time, merge) {
            self.times.unconfirmed = None;
            return self.accept(arrival, merge, context);
        }
        let (mut queue, mut moved) = (vec![arrival], Moved::Little);
        while let Some(arrival) = queue.pop() {
            let again = self.check_time(arrival, merge, context, &mut moved);
            queue.extend(again.into_iter().rev());
        }
        moved
    }

    /// Decides whether to accept an arrival's time. Gives the arrivals that are to be checked again because of it.
    fn check_time(
        &mut self,
        mut arrival: Arrival,
        merge: &mut Merge,
        context: &mut Context,
        moved: &mut Moved,
    ) -> Vec<Arrival> {
        let Arrival { time, source, key, .. } = arrival;
        if self.is_ahead(time, merge) {
            self.ahead.push(arrival);
            let is_first = self.times.latest == UNKNOWN;
            let follows = self.times.unconfirmed.is_some_and(|before| before < time && time - before <= DAY);
            let is_confirmed =
                follows || (is_first && self.ahead.has_pair(DAY)) || self.ahead.is_confirmed(merge.max_disorder());
            return if is_confirmed {
                self.jump_ahead(if is_first || follows { time - DAY } else { UNKNOWN }, context)
            } else {
                Vec::new()
            };
        }
        if time < self.times.clock {
            arrival.event.take_if(|event| self.log.is_repeat(event, key, self.times.clock, context));
            if arrival.event.is_none() && self.behind.span().is_none() && self.log.coverage.has(time) {
                *moved = merge.reach(source, self.index, time).max(*moved);
                return Vec::new();
            }
            self.behind.push(arrival);
            return if self.behind.is_confirmed(merge.max_disorder()) {
                self.jump_back(merge, context)
            } else {
                Vec::new()
            };
        }
        // Another source may just be further on, unless it has stopped at a time that no log would reach.
        let is_implausible = self.ahead.span().is_some_and(|(first, _)| first - time > DAY);
        for wrong in self.ahead.take(|from| from == source || (is_implausible && merge.is_idle(from))) {
            self.hold(wrong, time, context);
        }
        for late in self.behind.take(|from| from == source || merge.is_idle(from)) {
            self.hold_late(late, context);
        }
        self.times.unconfirmed = None;
        *moved = self.accept(arrival, merge, context).max(*moved);
        let is_reached = self.ahead.span().is_some_and(|(first, _)| !self.is_ahead(first, merge));
        if is_reached { self.ahead.take(|_| true) } else { Vec::new() }
    }

    /// Goes on from the first arrival of a jump that is not before `from`. Gives them, to be checked again.
    fn jump_ahead(&mut self, from: Micros, context: &mut Context) -> Vec<Arrival> {
        let mut arrivals = self.ahead.take(|_| true);
        for wrong in arrivals.drain(..arrivals.partition_point(|arrival| arrival.time < from)).collect::<Vec<_>>() {
            self.hold(wrong, from, context);
        }
        self.times.latest = arrivals.first().map_or(self.times.latest, |first| first.time);
        self.times.unconfirmed = None;
        arrivals
    }

    /// Goes back to the start of a run of older events. Gives them, to be checked again.
    fn jump_back(&mut self, merge: &mut Merge, context: &mut Context) -> Vec<Arrival> {
        let mut arrivals = self.behind.take(|_| true);
        let from = arrivals.get(arrivals.len() / 2).map_or(UNKNOWN, |middle| middle.time - DAY);
        for late in arrivals.drain(..arrivals.partition_point(|arrival| arrival.time < from)).collect::<Vec<_>>() {
            self.hold_late(late, context);
        }
        if let Some(&Arrival { time, .. }) = arrivals.first() {
            (self.times.clock, self.times.latest) = (time, time);
            arrivals.iter().for_each(|arrival| merge.rewind(arrival.source, self.index, time));
            self.log.coverage.begin_run();
            self.log.due.push(Step::Rewind(time - 1));
            self.log.advance(time);
        }
        arrivals
    }

    #[inline(always)]
    fn accept(&mut self, mut arrival: Arrival, merge: &mut Merge, context: &mut Context) -> Moved {
        let Arrival { time, source, key, .. } = arrival;
        arrival
            .event
            .take_if(|event| self.log.coverage.had(time) && self.log.is_repeat(event, key, self.times.clock, context));
        let moved = merge.reach(source, self.index, time);
        if self.times.clock == UNKNOWN && time >= self.times.latest - DAY {
            self.times.earliest = self.times.earliest.min(time);
        }
        (self.times.latest, self.has_accepted, self.elapsed) = (self.times.latest.max(time), true, merge.elapsed());
        let expired = &mut merge[source].expired;
        if let Some(place) = expired.iter().position(|(cluster, _)| *cluster == self.index) {
            self.log.coverage.expire((expired.swap_remove(place).1, time));
        }
        if time >= self.times.earliest || self.times.clock != UNKNOWN {
            self.log.coverage.note(&arrival);
        }
        self.hold(arrival, time, context);
        moved
    }

    /// Holds an event back until `order` is released.
    fn hold(&mut self, arrival: Arrival, order: Micros, context: &mut Context) {
        let Some(held) = Held::of(arrival, order) else { return };
        if order < self.times.clock {
            return self.apply(held, context);
        }
        context.held_bytes += held.bytes;
        self.held.push(held);
    }

    /// Applies an event whose turn has passed.
    fn hold_late(&mut self, arrival: Arrival, context: &mut Context) {
        let time = arrival.time;
        if self.log.coverage.is_near(time) {
            self.log.coverage.note(&arrival);
        }
        self.hold(arrival, time, context);
    }

    /// Applies the events that no source can still precede, and moves the clock as far as the log has come.
    pub(super) fn release(&mut self, merge: &Merge, context: &mut Context) {
        let Times { earliest, clock, latest, .. } = self.times;
        if self.held.is_empty() && clock >= latest {
            return;
        }
        let bound = merge.bound(self.index, LastEvent { latest, elapsed: self.elapsed }).min(latest);
        if bound < if clock == UNKNOWN { earliest } else { clock } {
            return;
        }
        while self.held.peek().is_some_and(|next| next.order <= bound) {
            self.release_one(context);
        }
        self.advance(bound);
    }

    /// Applies the earliest event that is held back, if there is one.
    pub(super) fn release_one(&mut self, context: &mut Context) -> bool {
        let Some(held) = self.held.pop() else { return false };
        context.held_bytes -= held.bytes;
        // It can have been held back since before the clock went back.
        self.times.latest = self.times.latest.max(held.order);
        self.advance(held.order);
        self.apply(held, context);
        true
    }

    /// Stops waiting, and makes everything due.
    pub(super) fn flush(&mut self, merge: &mut Merge, context: &mut Context) {
        let mut queue = if self.behind.has_pair(DAY) { self.jump_back(merge, context) } else { Vec::new() };
        for late in self.behind.take(|_| true) {
            self.hold_late(late, context);
        }
        // Where the whole input lies ahead, nothing in it speaks against the jump.
        let is_alone = !self.has_accepted && self.ahead.has_pair(DAY);
        queue.extend(if is_alone { self.jump_ahead(UNKNOWN, context) } else { self.ahead.take(|_| true) });
        queue.sort_by_key(|arrival| (arrival.time, arrival.key));
        // A time that another cluster has reached is no wrong clock either.
        let reached = merge.latest();
        let is_near =
            |latest: Micros, time: Micros| latest != UNKNOWN && time - latest.max(reached.unwrap_or(latest)) <= PAUSE;
        let mut queue = queue.into_iter().peekable();
        while let Some(arrival) = queue.next_if(|arrival| is_near(self.times.latest, arrival.time)) {
            self.accept(arrival, merge, context);
        }
        while self.release_one(context) {}
        self.advance(self.times.latest);
        for arrival @ Arrival { time, .. } in queue {
            self.times.unconfirmed = Some(time);
            Held::of(arrival, time).into_iter().for_each(|held| self.apply(held, context));
        }
        self.log.due.push(Step::Settle(merge.latest().unwrap_or_default()));
    }

    fn advance(&mut self, now: Micros) {
        // The judge first hears of a time that does not depend on how the events were batched.
        if self.times.clock == UNKNOWN && self.times.latest != UNKNOWN {
            self.times.clock = self.times.earliest;
            self.log.advance(self.times.clock);
        }
        if now > self.times.clock {
            if now.div_euclid(MINUTE) != self.times.clock.div_euclid(MINUTE) {
                self.log.keys.expire(now);
            }
            self.times.clock = now;
            self.log.advance(now);
        }
    }

    fn apply(&mut self, held: Held, context: &mut Context) {
        let (time, clock) = (held.event.time, self.times.clock);
        if self.log.is_repeat(&held.event, held.key, clock, context) {
            return;
        }
        context.counts.applied += 1;
        context.counts.late += u64::from(time < clock);
        self.log.apply(held, context);
    }
}
