//! Violations and coverage over time, in bars of one length.

use std::cmp::Reverse;
use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::facts::Facts;
use super::text::{Text, counted};
use crate::error::Result;
use crate::session::Engine;

const MOST_BARS: i64 = 100;
/// Each in seconds and in words, and how to write the time of such a bar.
const BAR_LENGTHS: [(i64, &str, &str); 10] = [
    (1, "second", "%H:%M:%S"),
    (10, "10 seconds", "%H:%M:%S"),
    (60, "minute", "%H:%M"),
    (600, "10 minutes", "%H:%M"),
    (3600, "hour", "%b %-d %Hh"),
    (6 * 3600, "6 hours", "%b %-d %Hh"),
    (86_400, "day", "%b %-d"),
    (7 * 86_400, "week", "%Y-%m-%d"),
    (30 * 86_400, "30 days", "%Y-%m-%d"),
    (365 * 86_400, "year", "%Y-%m-%d"),
];
/// The style sheet has a colour for each. With more clusters, the last is for all the rest.
const SERIES: usize = 6;

pub(super) struct Timeline {
    seconds: i64,
    pub(super) unit: &'static str,
    format: &'static str,
    /// Counted from 1970.
    first_bar: i64,
    /// The clusters with the most open violations first.
    pub(super) series: Vec<String>,
    /// How many were open before the first bar.
    pub(super) carried: i64,
    pub(super) bars: Vec<Bar>,
}

#[derive(Clone, Default)]
pub(super) struct Bar {
    pub(super) opened: i64,
    /// Opened, by a change that is not in the log: what a cluster had when it joined, or what a new rule found.
    pub(super) found: i64,
    pub(super) resolved: i64,
    /// For each series, at the bar's end.
    pub(super) open: [i64; SERIES],
    pub(super) log: [Log; SERIES],
}

/// What the lake has of a cluster's log. A gap outweighs the rest of a bar.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Log {
    #[default]
    Unknown,
    Read,
    Gap,
}

#[derive(Deserialize)]
struct Changes {
    cluster: Text,
    bar: i64,
    change: Change,
    count: i64,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Change {
    Opened,
    Found,
    Resolved,
}

impl Changes {
    fn net(&self) -> i64 {
        if self.change == Change::Resolved { -self.count } else { self.count }
    }
}

impl Timeline {
    pub(super) async fn gather(engine: &Engine, facts: &Facts) -> Result<Option<Self>> {
        let Some((first, last)) = facts.period else { return Ok(None) };
        let ([.., longest], length) = (BAR_LENGTHS, (last - first).num_seconds());
        let (seconds, unit, format) = BAR_LENGTHS.into_iter().find(|bar| length / bar.0 < MOST_BARS).unwrap_or(longest);
        let first_bar = first.timestamp() / seconds;
        engine.define("bars", &format!("SELECT {seconds} AS seconds, {first_bar} AS first_bar")).await?;
        let changes: Vec<Changes> = engine.select(include_str!("../../sql/report/changes.sql")).await?;

        let (series, places) = series(facts, &changes);
        let bars = vec![Bar::default(); (last.timestamp() / seconds - first_bar + 1) as usize];
        let mut timeline = Self { seconds, unit, format, first_bar, series, carried: 0, bars };
        for changes in &changes {
            timeline.add(changes, places[&changes.cluster]);
        }
        for span in &facts.coverage {
            let (log, place) = (if span.is_gap { Log::Gap } else { Log::Read }, places[&span.cluster]);
            let [from, to] = [span.start, span.end].map(|time| timeline.index(time));
            timeline.bars.iter_mut().take(to + 1).skip(from).for_each(|bar| bar.log[place] = bar.log[place].max(log));
        }
        Ok(Some(timeline))
    }

    fn add(&mut self, changes: &Changes, place: usize) {
        let index = usize::try_from(changes.bar).ok();
        self.bars.iter_mut().skip(index.unwrap_or_default()).for_each(|bar| bar.open[place] += changes.net());
        match (index.and_then(|index| self.bars.get_mut(index)), &changes.change) {
            (Some(bar), Change::Opened) => bar.opened += changes.count,
            (Some(bar), Change::Found) => bar.found += changes.count,
            (Some(bar), Change::Resolved) => bar.resolved += changes.count,
            (None, _) => self.carried += changes.net(),
        }
    }

    fn index(&self, time: DateTime<Utc>) -> usize {
        usize::try_from(time.timestamp() / self.seconds - self.first_bar).unwrap_or_default()
    }

    /// When a bar begins.
    pub(super) fn label(&self, bar: i64) -> String {
        let time = DateTime::from_timestamp((self.first_bar + bar) * self.seconds, 0);
        time.map(|time| time.format(self.format).to_string()).unwrap_or_default()
    }

    /// All bars as one.
    pub(super) fn total(&self) -> Bar {
        let sum = |part: fn(&Bar) -> i64| self.bars.iter().map(part).sum();
        let last = self.bars.last().cloned().unwrap_or_default();
        Bar { opened: sum(|bar| bar.opened), found: sum(|bar| bar.found), resolved: sum(|bar| bar.resolved), ..last }
    }
}

impl Bar {
    pub(super) fn all_open(&self) -> i64 {
        self.open.iter().sum()
    }
}

/// The series' names, and each cluster's series.
fn series<'a>(facts: &'a Facts, changes: &[Changes]) -> (Vec<String>, HashMap<&'a Text, usize>) {
    let mut clusters: Vec<_> = facts.clusters.iter().collect();
    let open = |cluster: &Text| changes.iter().filter(|row| row.cluster == *cluster).map(Changes::net).sum::<i64>();
    clusters.sort_by_cached_key(|cluster| Reverse(open(cluster)));
    let mut names: Vec<_> = clusters.iter().take(SERIES).map(ToString::to_string).collect();
    if clusters.len() > SERIES {
        names[SERIES - 1] = counted(clusters.len() + 1 - SERIES, "other cluster");
    }
    (names, clusters.into_iter().enumerate().map(|(place, cluster)| (cluster, place.min(SERIES - 1))).collect())
}
