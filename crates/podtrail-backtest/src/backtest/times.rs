//! Which times a backtest is about.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use podtrail_violations::check_period;

use super::outcome::Period;
use super::reader::{Reader, Request};
use super::revision::Place;

#[derive(Clone, Copy)]
pub(super) struct Times {
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    /// The part of that which the logs of the visible namespaces cover.
    pub(super) period: Period,
    /// When those logs end, if that is before the period starts.
    pub(super) ended_before: Option<DateTime<Utc>>,
}

impl Times {
    pub(super) fn of(reader: &Reader<'_>) -> anyhow::Result<Self> {
        let Request { violations, since, until, .. } = *reader.request;
        ensure!(
            since.is_none() || since != until,
            "the period is empty, since it starts and ends at the same time; a date stands for the start of its day"
        );
        let shortened = check_period(violations.snapshot(), since, until)?;
        let since = since.max(shortened.map(|shortened| shortened.start));
        let places = reader
            .view
            .namespaces()
            .map(|(cluster, name, _)| Place { cluster: cluster.to_string(), namespace: name.to_string() });
        let clusters: BTreeSet<_> =
            places.filter(|place| reader.sees_namespace(place)).map(|place| place.cluster).collect();
        // Somebody who may see only single workloads is told the period of the whole lake.
        let counts = |cluster: &str| clusters.is_empty() || clusters.contains(cluster);
        let read = reader.view.coverage().into_iter().filter(|stretch| counts(&stretch.cluster));
        let clocks = reader.view.clocks().into_iter().filter(|(cluster, _)| counts(cluster)).map(|(_, time)| time);
        let times: BTreeSet<_> = read.flat_map(|stretch| [stretch.start, stretch.end]).chain(clocks).collect();
        let (&first, &last) = times.first().zip(times.last()).context("the lake has no events yet")?;
        let start = since.map_or(first, |since| since.max(first));
        let log = Period { start: first, end: last, cut_by_retention: false };
        ensure!(until.is_none_or(|until| until >= start), "the period ends before it starts; the log is from {log}");
        let end = until.map_or(last, |until| until.min(last)).max(start);
        let period = Period { start, end, cut_by_retention: shortened.is_some() };
        Ok(Self { since, until, period, ended_before: (last < start).then_some(last) })
    }

    /// Whether a change at this time is to be judged.
    pub(super) fn contains(&self, time: DateTime<Utc>) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    /// Widens the period to a row that is judged. A lake of format 1 did not record what it covers.
    pub(super) fn include(&mut self, time: DateTime<Utc>) {
        (self.period.start, self.period.end) = (self.period.start.min(time), self.period.end.max(time));
    }
}
