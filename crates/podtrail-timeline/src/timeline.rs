//! Requests and gaps in the log, in the order of time.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use podtrail_violations::{Error, Scope, StretchKind, View, check_period};
use serde::Serialize;

use crate::action::Action;
use crate::consequences::{self, WINDOW};
use crate::filter::Filter;
use crate::selection::{Selection, Visible};

/// A lake that is fed by a stream is always a little behind, which is not worth a note.
const USUAL_LAG: TimeDelta = TimeDelta::minutes(10);

/// What was done in a period.
#[derive(Clone, Debug)]
pub struct Timeline {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Sentences that say what it cannot show of the period.
    pub notes: Vec<String>,
}

/// One line of a timeline.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Entry {
    /// A write or a connection.
    Request(Box<Action>),
    /// A time of which the log shows nothing.
    Gap(Gap),
}

/// A time in which anything may have been done.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    /// When the log broke off, which may be before the period.
    pub time: DateTime<Utc>,
    /// Whose log it was.
    pub cluster: String,
    /// When it went on.
    pub until: DateTime<Utc>,
}

impl Entry {
    /// Whose log it is from.
    pub fn cluster(&self) -> &str {
        match self {
            Self::Request(action) => &action.cluster,
            Self::Gap(gap) => &gap.cluster,
        }
    }

    /// When it happened, or began.
    pub fn time(&self) -> DateTime<Utc> {
        match self {
            Self::Request(action) => action.time,
            Self::Gap(gap) => gap.time,
        }
    }
}

impl Timeline {
    /// Reads what `filter` selects. What is not `visible` appears neither as a request nor as a consequence.
    pub async fn read(view: View<'_>, filter: &Filter, visible: &Visible<'_>) -> Result<Self, Error> {
        let shortened = check_period(view.snapshot(), Some(filter.since), Some(filter.until))?;
        let since = shortened.as_ref().map_or(filter.since, |shortened| shortened.start);
        let mut timeline = Self { entries: Vec::new(), notes: shortened.iter().map(ToString::to_string).collect() };

        // The consequences of the last requests come after the period, and so do the requests that cut them short.
        let selection = Selection { view, scope: &filter.scope, since, until: filter.until + WINDOW, visible };
        let mut actions = Action::read_all(&selection).await?;
        if let Some(last) = consequences::add(&mut actions, &selection).await? {
            let note = "were loaded by a release that kept no actions, so they are not shown";
            timeline.notes.push(format!("requests up to {} {note}", minute(last)));
        }
        actions.retain(|action| action.passes(filter));
        let left_out = filter.limit.map_or(0, |limit| actions.len().saturating_sub(limit));
        if left_out > 0 {
            let all = actions.len();
            timeline.notes.push(format!("only the last {} of {all} requests are shown", all - left_out));
        }
        timeline.entries.extend(actions.into_iter().skip(left_out).map(|action| Entry::Request(action.into())));
        timeline.add_gaps(&Selection { until: filter.until, ..selection })?;
        timeline.entries.sort_by_key(Entry::time);
        Ok(timeline)
    }

    /// Adds the gaps of each cluster of which something is selected, and notes where its log ends within the period.
    fn add_gaps(&mut self, selection: &Selection<'_>) -> Result<(), Error> {
        let Selection { view, since, until, scope, .. } = *selection;
        let namespaces = view.namespaces().filter(|(cluster, name, _)| selection.has(since, [cluster, name, "", ""]));
        let with_namespace = BTreeSet::from_iter(namespaces.map(|(cluster, ..)| cluster));
        // A team can have workloads in a cluster in which it has no namespace.
        let has_workload = |cluster: &str| -> Result<bool, Error> {
            if scope.cluster.as_ref().is_some_and(|wanted| wanted != cluster) {
                return Ok(false);
            }
            let live = view.live_objects(&Scope { cluster: Some(cluster.to_owned()), ..scope.clone() })?;
            Ok(live
                .iter()
                .any(|it| selection.has(since, [cluster, &it.namespace, &it.workload_kind, &it.workload_name])))
        };
        for log in view.coverage().chunk_by(|a, b| a.cluster == b.cluster) {
            let (cluster, first) = (&log[0].cluster, log[0].start);
            if !with_namespace.contains(cluster)
                && !selection.has(since, [cluster, "", "", ""])
                && !has_workload(cluster)?
            {
                continue;
            }
            for gap in log.iter().filter(|it| it.kind == StretchKind::Gap && it.start < until && since < it.end) {
                self.entries.push(Entry::Gap(Gap { time: gap.start, cluster: cluster.to_string(), until: gap.end }));
            }
            let last = log.iter().map(|stretch| stretch.end).fold(first, Ord::max);
            if since < first || last + USUAL_LAG < until {
                self.notes.push(format!("the log of {cluster} runs from {} to {}", minute(first), minute(last)));
            }
        }
        Ok(())
    }
}

fn minute(time: DateTime<Utc>) -> impl std::fmt::Display {
    time.format("%Y-%m-%d %H:%M UTC")
}
