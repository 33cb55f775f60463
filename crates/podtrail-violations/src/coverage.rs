//! What the lake has read of a cluster's log, and what it lacks.

use std::collections::BTreeSet;

use arcstr::ArcStr;
use chrono::{DateTime, Utc};
use podtrail_audit::{DAY, MINUTE, Micros, moment};
use podtrail_core::GAP;
use serde::{Deserialize, Serialize};

use crate::row::Row;

/// One row of the view `coverage`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The cluster whose log it is.
    pub cluster: ArcStr,
    /// What the lake has of it.
    pub kind: StretchKind,
    /// When it begins.
    pub start: DateTime<Utc>,
    /// When it ends.
    pub end: DateTime<Utc>,
    /// How many events were read.
    pub events: Option<i64>,
    /// The audit levels of the writes among them.
    pub levels: Vec<String>,
}

/// What the lake has of a stretch of a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum StretchKind {
    /// It was read, and the lake has its rows.
    Read,
    /// It was never read: the log is silent, or Kafka expired the messages.
    Gap,
    /// It was read, and retention has dropped its rows.
    Dropped,
}

/// One cluster's rows of `spans`, with those joined that follow each other within a day.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    reads: Vec<Read>,
    expired: Vec<(Micros, Micros)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Read {
    start: Micros,
    end: Micros,
    events: i64,
    levels: BTreeSet<String>,
}

impl Coverage {
    pub(crate) fn add(&mut self, span: Row<'_>) {
        let [start, end] = ["time", "end"].map(|column| span.time(column).timestamp_micros());
        if span.text("kind") == "expired" {
            return self.expired.push((start, end));
        }
        let levels = span.cell("levels").texts().map(str::to_owned).collect();
        self.reads.push(Read { start, end, events: span.cell("events").number().unwrap_or_default(), levels });
    }

    /// Joins the spans that were added. Days stay apart, since retention may drop any of them.
    pub(crate) fn compress(&mut self) {
        self.reads.sort_by_key(|read| (read.start, read.end));
        self.reads = self.joined(|time| time.div_euclid(DAY));
    }

    /// The reads, with those joined that have no gap between them and begin in the same `part` of time.
    fn joined<P: PartialEq>(&self, part: impl Fn(Micros) -> P) -> Vec<Read> {
        let mut joined = self.reads.clone();
        joined.dedup_by(|next, read| {
            let follows = part(read.start) == part(next.start) && !self.is_gap(read.end, next.start);
            if follows {
                (read.end, read.events) = (read.end.max(next.end), read.events + next.events);
                read.levels.append(&mut next.levels);
            }
            follows
        });
        joined
    }

    /// Expired time that was loaded again still has the pauses between its events. They are short, and a small part
    /// of it.
    fn is_gap(&self, start: Micros, end: Micros) -> bool {
        let is_lost = |&(from, to): &(Micros, Micros)| end.min(to) - start.max(from) >= MINUTE.min((to - from) / 2);
        end - start > GAP || (end > start && self.expired.iter().any(is_lost))
    }

    /// The start and end of each gap, in order.
    pub(crate) fn gaps(&self) -> Vec<(Micros, Micros)> {
        let first = self.expired.iter().map(|(start, _)| *start).min();
        let last = self.expired.iter().map(|(_, end)| *end).max();
        let (mut silences, mut reach) = (Vec::new(), first);
        for read in &self.reads {
            silences.extend(reach.map(|reach| (reach, read.start)));
            reach = reach.max(Some(read.end));
        }
        silences.extend(reach.zip(last));
        silences.retain(|&(start, end)| self.is_gap(start, end));
        silences
    }

    /// Its rows of the view, in order. `cutoff` is the start of the first day that retention has kept.
    pub(crate) fn stretches(&self, cluster: &ArcStr, cutoff: Micros) -> Vec<Stretch> {
        let stretch = |kind, start, end| Stretch {
            cluster: cluster.clone(),
            kind,
            start: moment(start),
            end: moment(end),
            events: None,
            levels: Vec::new(),
        };
        let reads = self.joined(|start| start < cutoff).into_iter().map(|Read { start, end, events, levels }| {
            let kind = if start < cutoff { StretchKind::Dropped } else { StretchKind::Read };
            Stretch { events: Some(events), levels: levels.into_iter().collect(), ..stretch(kind, start, end) }
        });
        let gaps = self.gaps().into_iter().map(|(start, end)| stretch(StretchKind::Gap, start, end));
        let mut all: Vec<_> = reads.chain(gaps).collect();
        all.sort_by_key(|stretch| (stretch.start, stretch.end));
        all
    }
}
