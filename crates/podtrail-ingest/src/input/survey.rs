//! A look at an input's first records: whether it is an audit log, when it begins, and which way it runs.

use std::time::Duration;

use podtrail_audit::{Entry, Micros, Record};

use super::order::Order;
use super::reader::Reader;

/// How many events, with how many changes of time among them, tell the order; and the most events to wait for those.
const STEPS: usize = 64;
const MOST_EVENTS: usize = 4096;
/// After this many records the survey stops, unless all are other components' and need not be kept.
const MOST_RECORDS: usize = 100_000;

pub(super) enum Verdict<'a> {
    Events,
    /// It is some other format, which this describes.
    OtherFormat(&'a str),
    /// The rest of a sentence that begins with the input's name.
    NoEvents(String),
}

#[derive(Default)]
pub(super) struct Survey {
    events: usize,
    pub(super) order: Order,
    /// It is an export that promises no order.
    is_unordered: bool,
    foreign: usize,
    /// Rejects that look like another format, and what the first looks like.
    other_format: (usize, Option<String>),
    /// Rejects that look like damaged events, and where and why the first is one.
    damaged: (usize, Option<String>),
    ended: bool,
}

impl Survey {
    /// Reads at least `events` events, to see whether the order changes among them. From a pipe, it puts back what it
    /// has read.
    pub(super) fn take(
        reader: &mut Reader,
        is_pipe: bool,
        events: usize,
        max_disorder: Duration,
    ) -> anyhow::Result<Self> {
        let (mut survey, mut kept) = (Self { order: Order::new(max_disorder), ..Self::default() }, Vec::new());
        while !survey.has_enough(is_pipe, events) {
            match reader.next(usize::from(events > MOST_EVENTS))? {
                Some(entries) => {
                    entries.iter().for_each(|entry| survey.count(entry));
                    kept.extend(is_pipe.then_some(entries));
                }
                None => survey.ended = true,
            }
        }
        reader.put_back(kept);
        survey.is_unordered = reader.is_unordered;
        // Its earliest event can be anywhere.
        while survey.needs_sort() && !is_pipe {
            let Some(entries) = reader.next(4)? else { break };
            survey.order.earliest = entries.iter().filter_map(time).chain(survey.order.earliest).min();
        }
        Ok(survey)
    }

    fn has_enough(&self, is_pipe: bool, events: usize) -> bool {
        let others = self.other_format.0 + self.damaged.0 + if is_pipe { self.foreign } else { 0 };
        let shows_order = self.order.steps() >= STEPS || self.events >= MOST_EVENTS;
        self.ended || (shows_order && self.events >= events) || others >= MOST_RECORDS
    }

    fn count(&mut self, entry: &Entry) {
        match (&entry.record, time(entry)) {
            (Record::Reject(reject), _) => {
                let (count, first) =
                    if reject.looks_like().is_some() { &mut self.other_format } else { &mut self.damaged };
                *count += 1;
                let reason = || entry.loss().map_or(reject.reason.clone(), |loss| loss.to_string());
                let place = || format!("line {}: {}", entry.position, reason());
                first.get_or_insert_with(|| reject.looks_like().map_or_else(place, str::to_owned));
            }
            (_, Some(time)) => {
                self.order.add(time);
                self.events += 1;
            }
            (_, None) => self.foreign += 1,
        }
    }

    pub(super) fn verdict(&self) -> Verdict<'_> {
        match (&self.other_format, &self.damaged) {
            _ if self.events > 0 => Verdict::Events,
            ((others, Some(what)), (damaged, _)) if others > damaged => Verdict::OtherFormat(what),
            _ if !self.ended => Verdict::Events,
            (_, (_, Some(first))) => Verdict::NoEvents(format!("has no readable audit event ({first})")),
            _ if self.foreign > 0 => Verdict::NoEvents("has only other logs' records, and no audit event".into()),
            _ => Verdict::NoEvents("is empty".into()),
        }
    }

    pub(super) fn needs_sort(&self) -> bool {
        self.is_unordered || self.order.needs_sort()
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
