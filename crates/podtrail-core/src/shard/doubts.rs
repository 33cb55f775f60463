//! The rule for absurd timestamps: a jump of more than a day counts only once a second event confirms it.
//!
//! A cluster's very first event is such a jump. A time far in the past needs no rule, as clocks only move forward.

use podtrail_audit::Micros;

use super::arrival::Arrival;
use super::source::SourceId;
use super::{DAY, UNKNOWN};

/// How many arrivals may be in doubt at once. Only times that keep leaping backwards, or copies, come near it.
const MOST: usize = 64;

/// Whether `time` needs no confirmation in a cluster that has reached `latest`.
pub(super) fn plausible(time: Micros, latest: Micros) -> bool {
    latest != UNKNOWN && time <= latest.saturating_add(DAY)
}

/// One cluster's arrivals whose times are neither confirmed nor refuted.
#[derive(Default)]
pub(super) struct Doubts {
    waiting: Vec<Arrival>,
    /// The time of a jump that was applied unconfirmed, if nothing has refuted it since. In a cluster that wakes up
    /// one event at a time, this is what the second event confirms.
    pub(super) unconfirmed: Option<Micros>,
}

/// The arrivals that one more arrival has settled.
#[derive(Default)]
pub(super) struct Verdict {
    pub(super) believed: Vec<Arrival>,
    pub(super) absurd: Vec<Arrival>,
}

impl Doubts {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.unconfirmed.is_none()
    }

    pub(super) fn waiting(&self) -> &[Arrival] {
        &self.waiting
    }

    /// Any source can confirm a jump. Only its own can refute it, unless that is `resting`: another may just be behind.
    pub(super) fn weigh(&mut self, arrival: Arrival, latest: Micros, resting: impl Fn(SourceId) -> bool) -> Verdict {
        if arrival.time < latest.saturating_sub(DAY) {
            return Verdict { believed: vec![arrival], absurd: Vec::new() };
        }
        let reaches = |time: Micros| arrival.time >= time.saturating_sub(DAY);
        let confirmed = |doubt: &mut Arrival| reaches(doubt.time) && arrival.differs_from(doubt);
        let mut verdict = Verdict { believed: self.waiting.extract_if(.., confirmed).collect(), absurd: Vec::new() };
        let earlier = self.unconfirmed.filter(|&time| reaches(time) && time != arrival.time);
        let latest = verdict.believed.iter().map(|doubt| doubt.time).chain(earlier).fold(latest, Micros::max);
        if plausible(arrival.time, latest) {
            let refuted = |doubt: &mut Arrival| doubt.source == arrival.source || resting(doubt.source);
            verdict.absurd.extend(self.waiting.extract_if(.., refuted));
            verdict.believed.push(arrival);
            self.unconfirmed = None;
        } else if self.waiting.len() < MOST {
            self.waiting.push(arrival);
        } else {
            verdict.absurd.push(arrival);
        }
        verdict
    }

    /// Stops waiting for a second event. Gives the arrivals, earliest first.
    pub(super) fn give_up(&mut self) -> Vec<Arrival> {
        self.waiting.sort_by_key(|doubt| (doubt.time, doubt.key));
        self.unconfirmed = self.waiting.first().map(|doubt| doubt.time).or(self.unconfirmed);
        std::mem::take(&mut self.waiting)
    }
}
