//! Which stretches of a cluster's time have been read.

use std::ops::Range;

use podtrail_audit::{DAY, Micros};

use super::arrival::{Arrival, Reading};
use super::time::GAP;
use crate::tables::{Rows, SpanRow, Time};

/// How many spans a cluster's state keeps. The lake has them all.
const MOST_SPANS: usize = 1024;
const LEVELS: [&str; 3] = ["Metadata", "Request", "RequestResponse"];

/// The first and the last time of a stretch that has no gap.
pub(super) type Span = (Micros, Micros);

/// A stretch within one day that is to be a row.
struct Uncommitted {
    span: Span,
    /// None for one whose messages expired.
    events: Option<i64>,
    levels: [bool; 3],
}

#[derive(Default)]
pub(super) struct Coverage {
    /// In order, with a gap between each two.
    pub(super) spans: Vec<Span>,
    /// The same before this run of events, within which an event that is not used may be a repeat.
    earlier: Vec<Span>,
    /// The times whose events had been counted, but were still held back, when the state was saved.
    pub(super) unapplied: Range<Micros>,
    /// The end of the last messages that expired.
    pub(super) expired_until: Option<Micros>,
    uncommitted: Vec<Uncommitted>,
}

fn contains(spans: &[Span], time: Micros) -> bool {
    spans.get(spans.partition_point(|(_, end)| *end < time)).is_some_and(|(start, _)| *start <= time)
}

impl Coverage {
    /// Says that the events from here on may have been read before.
    pub(super) fn begin_run(&mut self) {
        self.earlier.clone_from(&self.spans);
    }

    pub(super) fn has(&self, time: Micros) -> bool {
        contains(&self.spans, time)
    }

    /// Whether that time had been read before this run of events.
    pub(super) fn had(&self, time: Micros) -> bool {
        contains(&self.earlier, time)
    }

    /// Whether an event of that time would not begin a span long before all others.
    pub(super) fn is_near(&self, time: Micros) -> bool {
        self.spans.first().is_some_and(|(start, _)| start - GAP <= time)
    }

    /// Since when the log has no gap up to `time`. None if it has none at all.
    pub(super) fn unbroken_since(&self, time: Micros) -> Option<Micros> {
        let begun = self.spans.partition_point(|(start, _)| *start <= time);
        (begun > 1).then(|| self.spans[begun - 1].0).max(self.expired_until.filter(|until| *until <= time))
    }

    /// Counts an event whose time is accepted, unless it has been counted before.
    #[inline]
    pub(super) fn note(&mut self, arrival: &Arrival) {
        let (time, used) = (arrival.time, arrival.event.as_deref());
        let is_repeat = match arrival.reading {
            Reading::Again => true,
            // Only a killed replay leaves events unapplied that a file then brings, so this is taken for its second run.
            reading if self.unapplied.contains(&time) => reading == Reading::Unknown,
            // A used event that is a repeat has been taken out of its arrival. Of the others only the time is known.
            _ => used.is_none(),
        };
        if is_repeat && self.had(time) {
            return;
        }
        if self.spans.last().is_none_or(|(start, end)| !(start..=end).contains(&&time)) {
            self.extend(time);
        }
        let continues = |row: &Uncommitted| {
            let (start, end) = row.span;
            (start - GAP..=end + GAP).contains(&time) && start.div_euclid(DAY) == time.div_euclid(DAY)
        };
        let index = self
            .uncommitted
            .iter()
            .rev()
            .take(3)
            .take_while(|row| row.events.is_some())
            .position(continues)
            .map(|back| self.uncommitted.len() - 1 - back);
        let row = match index {
            Some(index) => &mut self.uncommitted[index],
            None => self.uncommitted.push_mut(Uncommitted { span: (time, time), events: Some(0), levels: [false; 3] }),
        };
        (row.span, row.events) = ((row.span.0.min(time), row.span.1.max(time)), row.events.map(|events| events + 1));
        // Only a body, or the level itself, tells the level.
        match used {
            Some(event) if event.metadata_only => row.levels[0] = true,
            Some(event) if event.response.is_some() => row.levels[2] = true,
            Some(event) if event.request.is_some() && event.code < 300 && !event.truncated => row.levels[1] = true,
            _ => {}
        }
    }

    fn extend(&mut self, time: Micros) {
        let first = self.spans.partition_point(|(_, end)| end + GAP < time);
        let after = self.spans.partition_point(|(start, _)| start - GAP <= time);
        let joined =
            self.spans[first..after].iter().fold((time, time), |all, span| (all.0.min(span.0), all.1.max(span.1)));
        if after == first + 1 {
            self.spans[first] = joined;
        } else {
            self.spans.splice(first..after, [joined]);
            self.spans.drain(..self.spans.len().saturating_sub(MOST_SPANS));
        }
    }

    /// Notes that messages of this stretch expired before they were read.
    pub(super) fn expire(&mut self, (mut start, end): Span) {
        self.expired_until = self.expired_until.max(Some(end));
        while start < end {
            let midnight = (start.div_euclid(DAY) + 1) * DAY;
            self.uncommitted.push(Uncommitted {
                span: (start, end.min(midnight - 1)),
                events: None,
                levels: [false; 3],
            });
            start = midnight;
        }
    }

    /// Appends what has been read since the last call, if there is somewhere to keep it.
    pub(super) fn commit(&mut self, cluster: &str, mut rows: Option<&mut Rows>) {
        for Uncommitted { span: (start, end), events, levels } in self.uncommitted.drain(..) {
            let levels: Vec<_> =
                LEVELS.iter().zip(levels).filter(|(_, seen)| *seen).map(|(name, _)| name.to_string()).collect();
            let (kind, levels) = (if events.is_some() { "read" } else { "expired" }, Some(&levels[..]));
            let row = SpanRow { time: Time(start), cluster, end: Time(end), kind, events, levels };
            rows.iter_mut().for_each(|rows| rows.append(&row));
        }
    }
}
