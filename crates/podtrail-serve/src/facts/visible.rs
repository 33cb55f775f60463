//! The part of the facts that one viewer may see and has asked for. Every read asks [`Visible::may_see`].

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use arcstr::ArcStr;
use chrono::{DateTime, NaiveDate, Utc};
use podtrail_backtest::QuotaRoom;
use podtrail_checks::Config;
use podtrail_core::Exception;
use podtrail_ingest::runtime;
use podtrail_timeline::{Filter, Timeline};
use podtrail_violations::{History, Object, Review, Revision, Scope, Shortened, Stretch, Violation, check_period};

use super::activity::Activity;
use super::incidents::Incidents;
use super::refusals::Refusals;
use super::rejects::Rejects;
use super::whole::Facts;
use super::workload::Workload;
use crate::access::Viewer;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Visible {
    pub(super) facts: Arc<Facts>,
    viewer: Viewer,
    scope: Scope,
}

/// A workload, Namespace or LimitRange that the viewer may see. Only [`Visible`] makes one.
pub(crate) struct Known<'a> {
    pub(crate) name: &'a Workload,
    pub(crate) team: ArcStr,
    pub(crate) activity: &'a Activity,
    /// None if nothing of it is live.
    pub(crate) live_pods: Option<u64>,
    facts: &'a Facts,
}

impl Visible {
    pub(crate) fn new(facts: Arc<Facts>, viewer: Viewer) -> Self {
        Self { facts, viewer, scope: Scope::default() }
    }

    /// Narrows it further, as a reader has asked.
    pub(crate) fn within(&self, scope: Scope) -> Self {
        Self { scope, ..self.clone() }
    }

    /// Whether the viewer may see a workload. Without a kind and a name, it stands for its whole namespace.
    ///
    /// A tenant can set a workload's label, so the label only adds a team: the namespace's team sees everything in it.
    /// `team` is what a row says of its workload. It counts only if the lake has no revision with the current label.
    pub(super) fn may_see(&self, workload: &Workload, team: Option<&str>) -> bool {
        if self.may_see_namespace(workload) {
            return true;
        }
        // A pod can name any object as its owner, and its label must not hand over the namespace's own objects.
        if workload.namespace.is_empty() || matches!(&*workload.kind, "" | "Namespace" | "LimitRange") {
            return false;
        }
        let current = self.facts.workloads.get(workload).map(|activity| self.team_of(workload, activity));
        current.as_deref().or(team).is_some_and(|team| self.viewer.is_in(team))
    }

    /// Whether the viewer may see all of the namespace that a workload is in.
    pub(super) fn may_see_namespace(&self, workload: &Workload) -> bool {
        self.viewer == Viewer::All || !workload.namespace.is_empty() && self.namespace_team(workload).is_some()
    }

    /// The team of a workload's namespace. It is one of the namespace's labels, so other teams are not told it.
    pub(crate) fn namespace_team<'a>(&'a self, Workload { cluster, namespace, .. }: &'a Workload) -> Option<&'a str> {
        let team = self.facts.namespace_teams.get(&(cluster.clone(), namespace.clone())).unwrap_or(namespace);
        self.viewer.is_in(team).then_some(team.as_str())
    }

    fn shows(&self, workload: &Workload, team: &str) -> bool {
        self.scope.contains(&workload.cluster, &workload.namespace, team) && self.may_see(workload, Some(team))
    }

    fn team_of(&self, workload: &Workload, activity: &Activity) -> ArcStr {
        self.facts.view().team(&workload.cluster, &workload.namespace, activity.labels(), None)
    }

    pub(crate) fn viewer(&self) -> &Viewer {
        &self.viewer
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The open ones, worst first, then the excepted, and then the resolved, latest first.
    pub(crate) fn violations(&self) -> Vec<&Violation> {
        let (open, excepted): (Vec<_>, Vec<_>) = self.facts.open.iter().partition(|it| it.exception_id.is_none());
        let all = open.into_iter().chain(excepted).chain(self.facts.resolved.iter().rev().map(AsRef::as_ref));
        all.filter(|violation| self.shows(&Workload::of(violation), &violation.team)).collect()
    }

    /// Real requests first, and of those the most repeated.
    pub(crate) fn refusals(&self) -> Vec<&Refusals> {
        let mut rows = Vec::from_iter(self.facts.refusals.values().filter(|row| self.shows(&row.workload, &row.team)));
        rows.sort_by_key(|row| (row.dry_run, Reverse((row.requests.count, row.requests.latest))));
        rows
    }

    pub(crate) fn refused_requests(&self) -> u64 {
        self.refusals().iter().map(|row| row.requests.count).sum()
    }

    /// The severest first, and of those what was admitted.
    pub(crate) fn incidents(&self) -> Vec<&Incidents> {
        let mut rows = Vec::from_iter(self.facts.incidents.values().filter(|row| self.shows(&row.workload, &row.team)));
        rows.sort_by_key(|&row| (Reverse(row.severity), &row.outcome, Reverse(row.times.latest)));
        rows
    }

    fn known<'a>(&'a self, (name, activity): (&'a Workload, &'a Activity)) -> Option<Known<'a>> {
        let (team, live_pods) = (self.team_of(name, activity), self.facts.live.get(name).copied());
        self.shows(name, &team).then_some(Known { name, team, activity, live_pods, facts: &self.facts })
    }

    pub(crate) fn workloads(&self) -> Vec<Known<'_>> {
        self.facts.workloads.iter().filter_map(|entry| self.known(entry)).collect()
    }

    /// Namespaces and LimitRanges.
    pub(crate) fn namespace_objects(&self) -> Vec<Known<'_>> {
        self.facts.namespace_objects.iter().filter_map(|entry| self.known(entry)).collect()
    }

    /// A workload, Namespace or LimitRange.
    pub(crate) fn find(&self, name: &Workload) -> Option<Known<'_>> {
        self.known(self.facts.namespace_objects.get_key_value(name).or(self.facts.workloads.get_key_value(name))?)
    }

    /// The clusters of which something is shown.
    pub(crate) fn clusters(&self) -> BTreeSet<&ArcStr> {
        let Facts { workloads, namespace_objects, refusals, incidents, open, coverage, .. } = &*self.facts;
        let mut clusters = BTreeSet::new();
        for entry in workloads.iter().chain(namespace_objects) {
            if !clusters.contains(&entry.0.cluster) && self.known(entry).is_some() {
                clusters.insert(&entry.0.cluster);
            }
        }
        let requests = refusals.values().map(|row| (&row.workload, &row.team));
        let requests = requests.chain(incidents.values().map(|row| (&row.workload, &row.team)));
        clusters.extend(requests.filter(|(workload, team)| self.shows(workload, team)).map(|(it, _)| &it.cluster));
        clusters.extend(open.iter().filter(|it| self.shows(&Workload::of(it), &it.team)).map(|it| &it.cluster));
        clusters.extend(coverage.iter().map(|stretch| &stretch.cluster).filter(|cluster| self.shows_whole(cluster)));
        clusters
    }

    fn shows_whole(&self, cluster: &ArcStr) -> bool {
        self.shows(&Workload { cluster: cluster.clone(), ..Workload::default() }, "")
    }

    /// What is missing from a log may have been about any namespace, so whoever sees a part of a cluster is told.
    pub(crate) fn coverage(&self) -> Vec<&Stretch> {
        let clusters = self.clusters();
        self.facts.coverage.iter().filter(|stretch| clusters.contains(&stretch.cluster)).collect()
    }

    /// How many records of the shown clusters could not be read, and their sources with the most first. A source and
    /// its reason belong to no namespace, so a team gets only the number.
    pub(crate) fn rejects(&self) -> (u64, Vec<&Rejects>) {
        let clusters = self.clusters();
        let is_shown = |cluster| clusters.contains(cluster) || self.shows_whole(cluster);
        let mut rows =
            Vec::from_iter(self.facts.rejects.iter().filter(|((cluster, _), _)| is_shown(cluster)).map(|it| it.1));
        rows.sort_by_key(|row| Reverse(row.records));
        let total = rows.iter().map(|row| row.records).sum();
        (total, if self.viewer == Viewer::All { rows } else { Vec::new() })
    }

    /// How each exception fared. They belong to no namespace, and can name any.
    pub(crate) fn reviews(&self) -> Result<Vec<Review>> {
        if self.viewer != Viewer::All {
            return Ok(Vec::new());
        }
        let Facts { open, resolved, .. } = &*self.facts;
        let all = Vec::from_iter(open.iter().chain(resolved.iter().map(AsRef::as_ref)).cloned());
        Ok(runtime().block_on(self.facts.view().review_exceptions(&all))?)
    }

    pub(crate) fn exception(&self, violation: &Violation) -> Option<&Exception> {
        let id = violation.exception_id.as_deref()?;
        self.facts.rules.settings().exceptions.iter().find(|exception| exception.id == id)
    }

    pub(crate) fn checks(&self) -> &Config {
        &self.facts.rules.settings().checks
    }

    /// A namespace's quotas count all its pods, so they are for its own team.
    pub(crate) fn quotas(&self, namespace: &Workload) -> Result<Vec<QuotaRoom>> {
        if self.may_see_namespace(namespace) { self.facts.quotas(namespace) } else { Ok(Vec::new()) }
    }

    pub(crate) fn timeline(&self, filter: &Filter) -> Result<Timeline> {
        let may_see = |cluster: &str, namespace: &str, workload: Option<(&str, &str)>| {
            let (kind, name) = workload.unwrap_or_default();
            self.may_see(&Workload::new([cluster, namespace, kind, name]), None)
        };
        Ok(runtime().block_on(Timeline::read(self.facts.view(), filter, &may_see))?)
    }

    pub(crate) fn now(&self) -> DateTime<Utc> {
        self.facts.now
    }

    /// The earliest time that the facts speak of.
    pub(crate) fn since(&self) -> DateTime<Utc> {
        self.facts.since
    }

    /// Refuses a period that retention has dropped, and says so if it has dropped the period's start.
    pub(crate) fn check_period(
        &self,
        since: Option<DateTime<Utc>>,
        until: Option<DateTime<Utc>>,
    ) -> Result<Option<Shortened>> {
        check_period(self.facts.snapshot(), since, until).map_err(|error| Error::Request(error.to_string()))
    }
}

impl Known<'_> {
    /// Its revisions on some days. With `pod`, those of that pod of it.
    pub(crate) fn history(&self, pod: Option<&str>, days: &BTreeSet<NaiveDate>) -> Result<History> {
        let Workload { cluster, namespace, kind, name } = self.name;
        let object = pod.map_or_else(|| format!("{kind}/{name}"), |pod| format!("Pod/{pod}"));
        let object = Object::new(Some(cluster), namespace, &object)?;
        let object = if pod.is_some() || self.activity.has_own_steps() { object } else { object.by_dependents() };
        let mut history =
            runtime().block_on(History::read(self.facts.snapshot(), &object, |day| days.contains(&day)))?;
        // The history is found by name, and another team's workload may have owned an object of that name.
        for life in &mut history.lives {
            life.retain(|revision| self.name.has(revision));
        }
        history.lives.retain(|life| !life.is_empty());
        Ok(history)
    }

    /// The same as one list, which is empty if there are no days.
    pub(crate) fn revisions(&self, pod: Option<&str>, days: &BTreeSet<NaiveDate>) -> Result<Vec<Revision>> {
        if days.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.history(pod, days)?.lives.into_iter().flatten().collect())
    }
}
