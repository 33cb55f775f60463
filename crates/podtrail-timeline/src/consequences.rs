//! Putting what controllers and checks did down to the request that set it off.
//!
//! The log does not say why a controller acted. What happens to a workload is put down to the last request that could
//! have moved its pods, for [`WINDOW`] at most, and not once an autoscaler or another controller has changed it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, TimeDelta, Utc};
use podtrail_core::{Table, is_component};
use podtrail_violations::{Error, Row, Scope};

use crate::action::Action;
use crate::selection::{PLACE, Selection};

/// How long after a request its consequences can come. A rollout that makes no progress fails after ten minutes.
pub(crate) const WINDOW: TimeDelta = TimeDelta::minutes(30);

/// A cluster, a namespace, and a workload's kind and name.
type Place<'a> = [&'a str; 4];

/// What followed from one action.
#[derive(Default)]
struct Tally {
    created: usize,
    deleted: usize,
    /// How often each controller was refused, and the last reason.
    refused: BTreeMap<String, (usize, String)>,
    /// The check of each violation.
    opened: Vec<String>,
    resolved: Vec<String>,
}

/// Finds the action behind something that happened. Each action is named by its index.
struct Causes<'a> {
    actions: &'a [Action],
    by_audit_id: HashMap<[&'a str; 2], usize>,
    /// By workload and time, the actions that can move its pods. None is a change that a controller made to it.
    /// The delete of a namespace stands under an empty workload.
    by_workload: HashMap<Place<'a>, BTreeMap<DateTime<Utc>, Option<usize>>>,
}

impl<'a> Causes<'a> {
    fn new(actions: &'a [Action]) -> Self {
        let mut causes = Self { actions, by_audit_id: HashMap::new(), by_workload: HashMap::new() };
        for (index, action) in actions.iter().enumerate() {
            causes.by_audit_id.insert([&action.cluster, &action.audit_id], index);
            if moves_pods(action) {
                let place = [&action.cluster, &action.namespace, &action.workload_kind, &action.workload_name];
                causes.by_workload.entry(place.map(String::as_str)).or_default().insert(action.time, Some(index));
            }
        }
        causes
    }

    /// The action whose own request wrote a row.
    fn of_row(&self, row: Row<'_>) -> Option<usize> {
        self.by_audit_id.get(&[row.text("cluster"), row.text("audit_id")]).copied()
    }

    /// The action in a namespace that ended at that very time, as one does that opens or resolves a violation itself.
    fn at(&self, [cluster, namespace, ..]: Place<'_>, time: DateTime<Utc>) -> Option<usize> {
        let first = self.actions.partition_point(|action| action.time < time);
        let mut at_once = self.actions[first..].iter().take_while(|action| action.time == time);
        at_once.position(|action| action.cluster == cluster && action.namespace == namespace).map(|nth| first + nth)
    }

    /// The action that a controller was still carrying out.
    fn before(&self, place: Place<'_>, time: DateTime<Utc>) -> Option<usize> {
        let last = |place| self.by_workload.get(&place)?.range(time - WINDOW..=time).next_back();
        *last(place).max(last([place[0], place[1], "", ""]))?.1
    }
}

fn moves_pods(action: &Action) -> bool {
    let has_workload = !action.workload_name.is_empty();
    action.outcome == "admitted"
        && match &*action.action {
            "delete" => has_workload || action.kind == "Namespace",
            // A CronJob's pods come by its schedule.
            _ if action.kind == "CronJob" => false,
            "create" | "scale" | "evict" => has_workload,
            "update" => has_workload && action.changes.iter().any(|change| !change.starts_with("metadata.")),
            _ => false,
        }
}

/// A pod that was created, or else deleted.
struct PodChange {
    place: [String; 4],
    time: DateTime<Utc>,
    is_created: bool,
    /// The action whose own request did it.
    action: Option<usize>,
}

/// What the rows of `revisions` tell beyond the actions.
#[derive(Default)]
struct Revisions {
    pods: Vec<PodChange>,
    /// When controllers changed a workload itself.
    by_controllers: Vec<([String; 4], DateTime<Utc>)>,
    /// When somebody last created an object in a request that `actions` lacks.
    last_unrecorded: Option<DateTime<Utc>>,
}

impl Revisions {
    fn add(&mut self, row: Row<'_>, causes: &Causes<'_>) {
        let [kind, change, user] = ["kind", "change", "user"].map(|name| row.text(name));
        let (place, time, action) = (PLACE.map(|name| row.text(name)), row.time("time"), causes.of_row(row));
        if change == "created" && action.is_none() && !is_component(user) {
            self.last_unrecorded = self.last_unrecorded.max(Some(time));
        }
        // A pod that a request named is no consequence of it, unless a controller replaces that pod.
        let is_bare = place[2] == "Pod" && action.is_some_and(|index| causes.actions[index].name == place[3]);
        let pod = |is_created| PodChange { place: place.map(Into::into), time, is_created, action };
        match change {
            _ if action.is_none() && causes.before(place, time).is_none() => {}
            "created" if kind == "Pod" && action.is_none() => self.pods.push(pod(true)),
            "deleted" if kind == "Pod" && !is_bare => self.pods.push(pod(false)),
            "updated" if kind == place[2] && action.is_none() => {
                self.by_controllers.push((place.map(Into::into), time))
            }
            _ => {}
        }
    }
}

/// Gives each action its consequences. The actions are in the order of time. Tells when the last request was made that
/// the lake has in `revisions` alone, because a release without `actions` wrote it.
pub(crate) async fn add(actions: &mut [Action], selection: &Selection<'_>) -> Result<Option<DateTime<Utc>>, Error> {
    let (mut revisions, mut tallies) = (Revisions::default(), HashMap::<usize, Tally>::new());
    let mut causes = Causes::new(actions);
    let columns = ["audit_id", "kind", "change", "user"];
    selection.read(Table::Revisions, &columns, |row| revisions.add(row, &causes)).await?;
    for (place, time) in &revisions.by_controllers {
        causes.by_workload.entry(place.each_ref().map(String::as_str)).or_default().insert(*time, None);
    }
    for PodChange { place, time, is_created, action } in &revisions.pods {
        if let Some(index) = action.or_else(|| causes.before(place.each_ref().map(String::as_str), *time)) {
            let tally = tallies.entry(index).or_default();
            *(if *is_created { &mut tally.created } else { &mut tally.deleted }) += 1;
        }
    }

    let note_refusal = |row: Row<'_>| {
        let cause = causes.before(PLACE.map(|name| row.text(name)), row.time("time"));
        if let Some(index) = cause.filter(|_| is_component(row.text("user"))) {
            let controller = row.text("user").rsplit(':').next().unwrap_or_default().to_owned();
            let (times, reason) = tallies.entry(index).or_default().refused.entry(controller).or_default();
            (*times, *reason) = (*times + 1, row.text("reason").to_owned());
        }
    };
    selection.read(Table::Refusals, &["user", "reason"], note_refusal).await?;

    let Selection { view, since, until, .. } = *selection;
    let scope = Scope { team: None, ..selection.scope.clone() };
    let mut violations = view.open(&scope)?;
    view.each_resolved(&scope, Some(since), Some(until), |it| violations.push(it)).await?;
    for violation in violations {
        let place = [&*violation.cluster, &violation.namespace, &violation.workload_kind, &violation.workload_name];
        let cause = |time| {
            selection.has(time, place).then(|| causes.at(place, time).or_else(|| causes.before(place, time))).flatten()
        };
        if let Some(index) = cause(violation.first_seen) {
            tallies.entry(index).or_default().opened.push(violation.check_id.to_string());
        }
        if let Some(index) = violation.resolved_at.and_then(cause) {
            tallies.entry(index).or_default().resolved.push(violation.check_id.to_string());
        }
    }
    tallies.into_iter().for_each(|(index, tally)| actions[index].consequences = tally.lines());
    Ok(revisions.last_unrecorded)
}

impl Tally {
    fn lines(self) -> Vec<String> {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let replaced = self.created.min(self.deleted);
        let pods = [(replaced, "replaced"), (self.created - replaced, "created"), (self.deleted - replaced, "deleted")];
        let pods = pods.into_iter().filter(|(count, _)| *count > 0);
        let mut lines: Vec<_> = pods.map(|(count, what)| format!("{} {what}", counted(count, "pod"))).collect();
        for (controller, (times, reason)) in self.refused {
            lines.push(format!("{controller} was refused {}: {reason}", counted(times, "time")));
        }
        for (checks, what) in [(self.opened, "opened"), (self.resolved, "resolved")] {
            if !checks.is_empty() {
                let distinct = Vec::from_iter(checks.iter().map(String::as_str).collect::<BTreeSet<_>>());
                lines.push(format!("{} {what}: {}", counted(checks.len(), "violation"), distinct.join(", ")));
            }
        }
        lines
    }
}
