//! A look at an input's first records: whether it is an audit log, when it begins, and which way it runs.

use std::time::Duration;

use podtrail_audit::{Entry, Micros, Record};

use super::pool::Reader;

/// How many events, with how many changes of time among them, tell the order; and the most events to wait for those.
const STEPS: usize = 64;
const MOST_EVENTS: usize = 4096;
/// After this many records the survey stops, unless all are other components' and need not be kept.
const MOST_RECORDS: usize = 100_000;

pub(super) enum Verdict<'a> {
    Events,
    /// It is some other format, which this describes.
    Alien(&'a str),
    /// The rest of a sentence that begins with the input's name.
    NoEvents(String),
}

#[derive(Default)]
pub(super) struct Survey {
    events: usize,
    earliest: Option<Micros>,
    latest_seen: Option<Micros>,
    /// From one event to the next: steps forward in time, steps back, and those back by more than is tolerated.
    forward: usize,
    back: usize,
    far_back: usize,
    foreign: usize,
    /// Rejects that look like another format, and what the first looks like.
    alien: (usize, Option<String>),
    /// Rejects that look like damaged events, and where and why the first is one.
    damaged: (usize, Option<String>),
    ended: bool,
}

impl Survey {
    /// Reads as little as will do. From a pipe, it puts back what it has read.
    pub(super) fn take(reader: &mut Reader, is_pipe: bool, max_disorder: Duration) -> anyhow::Result<Self> {
        let tolerance = Micros::try_from(max_disorder.as_micros()).unwrap_or(Micros::MAX);
        let (mut survey, mut kept) = (Self::default(), Vec::new());
        while !survey.has_enough(is_pipe) {
            match reader.next(0)? {
                Some(entries) => {
                    entries.iter().for_each(|entry| survey.count(entry, tolerance));
                    kept.extend(is_pipe.then_some(entries));
                }
                None => survey.ended = true,
            }
        }
        reader.put_back(kept);
        // A file in reverse begins at its end.
        while survey.is_disordered() && !is_pipe {
            let Some(entries) = reader.next(4)? else { break };
            survey.earliest = entries.iter().filter_map(time).chain(survey.earliest).min();
        }
        Ok(survey)
    }

    fn has_enough(&self, is_pipe: bool) -> bool {
        let others = self.alien.0 + self.damaged.0 + if is_pipe { self.foreign } else { 0 };
        self.ended || self.forward + self.back >= STEPS || self.events >= MOST_EVENTS || others >= MOST_RECORDS
    }

    fn count(&mut self, entry: &Entry, tolerance: Micros) {
        match (&entry.record, time(entry)) {
            (Record::Reject(reject), _) => {
                let (count, first) = if reject.looks_like().is_some() { &mut self.alien } else { &mut self.damaged };
                *count += 1;
                let place = || format!("line {}: {}", entry.position, reject.reason);
                first.get_or_insert_with(|| reject.looks_like().map_or_else(place, str::to_owned));
            }
            (_, Some(time)) => {
                let step = time - self.latest_seen.replace(time).unwrap_or(time);
                self.forward += usize::from(step > 0);
                self.back += usize::from(step < 0);
                self.far_back += usize::from(-step > tolerance);
                self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
                self.events += 1;
            }
            (_, None) => self.foreign += 1,
        }
    }

    pub(super) fn verdict(&self) -> Verdict<'_> {
        match (&self.alien, &self.damaged) {
            _ if self.events > 0 => Verdict::Events,
            ((aliens, Some(what)), (damaged, _)) if aliens > damaged => Verdict::Alien(what),
            _ if !self.ended => Verdict::Events,
            (_, (_, Some(first))) => Verdict::NoEvents(format!("has no readable audit event ({first})")),
            _ if self.foreign > 0 => Verdict::NoEvents("has only other logs' records, and no audit event".into()),
            _ => Verdict::NoEvents("is empty".into()),
        }
    }

    pub(super) fn start(&self) -> Option<Micros> {
        self.earliest
    }

    /// Whether the input runs newest first, or jumps about as the rows of an unsorted query do.
    pub(super) fn is_disordered(&self) -> bool {
        self.back > self.forward || (self.far_back > 1 && self.far_back * 4 >= self.forward + self.back)
    }
}

/// The time of an entry that is an event.
pub(super) fn time(entry: &Entry) -> Option<Micros> {
    match &entry.record {
        Record::Event(event) => Some(event.time),
        Record::Skipped(time) => Some(*time),
        Record::Foreign | Record::Reject(_) => None,
    }
}
