//! A lake's violations as they are read: under the current exceptions, severities and namespace labels.

use std::collections::BTreeMap;

use arcstr::ArcStr;
use chrono::{DateTime, Utc};
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};
use podtrail_audit::moment;
use podtrail_core::{Exception, Matcher, Settings};
use podtrail_kube::Labels;
use podtrail_lake::Snapshot;

use crate::coverage::Stretch;
use crate::error::Result;
use crate::fold::{Content, LiveObject, Recorded};
use crate::namespace::NamespaceState;
use crate::scan::FILES_AT_ONCE;
use crate::scope::Scope;
use crate::violation::{Status, Violation};
use crate::violations::Violations;

/// A lake's violations under some rules, at one time.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) violations: &'a Violations,
    pub(crate) settings: &'a Settings,
    pub(crate) now: DateTime<Utc>,
}

impl Violations {
    /// Reads them under the `checks`, `exceptions` and `team_label` of `settings`, with the exceptions that hold `now`.
    pub fn view<'a>(&'a self, settings: &'a Settings, now: DateTime<Utc>) -> View<'a> {
        View { violations: self, settings, now }
    }
}

impl<'a> View<'a> {
    /// The snapshot that it is of.
    pub fn snapshot(self) -> &'a Snapshot {
        &self.violations.snapshot
    }

    /// The open violations, worst first. Those that an exception covers are among them.
    pub fn open(self, scope: &Scope) -> Result<Vec<Violation>> {
        let mut open = Vec::new();
        self.each_in_state(scope, Status::Open, |row| open.push(row.violation))?;
        open.sort_unstable_by(|a, b| a.urgency().cmp(&b.urgency()));
        Ok(open)
    }

    /// The violations that were resolved at `since` or later, in that order. Retention drops them with their day.
    pub async fn resolved(self, scope: &Scope, since: Option<DateTime<Utc>>) -> Result<Vec<Violation>> {
        let mut resolved = Vec::new();
        self.each_resolved(scope, since, None, |violation| resolved.push(violation)).await?;
        resolved.sort_unstable_by(|a, b| (a.resolved_at, &a.violation_id).cmp(&(b.resolved_at, &b.violation_id)));
        Ok(resolved)
    }

    /// Gives `each` those of them that were first seen before `until`, in no order.
    pub async fn each_resolved(
        self,
        scope: &Scope,
        since: Option<DateTime<Utc>>,
        until: Option<DateTime<Utc>>,
        mut each: impl FnMut(Violation),
    ) -> Result<()> {
        let Violations { snapshot, state, .. } = self.violations;
        let (start, end) = (since.unwrap_or(DateTime::<Utc>::MIN_UTC), until.unwrap_or(DateTime::<Utc>::MAX_UTC));
        let is_wanted = |it: &Violation| it.resolved_at >= since && it.first_seen < end;
        let mut give = |found: Option<Violation>| found.into_iter().filter(is_wanted).for_each(&mut each);
        self.each_in_state(scope, Status::Resolved, |row| give(Some(row.violation)))?;
        let mut texts = Texts::default();
        for row in &state.resolved.unsaved {
            give(self.apply_rules(row.violation.clone(), scope, &mut texts));
        }
        let days = state.resolved.days(start.timestamp_micros()..end.timestamp_micros());
        let reads: Vec<_> = days.into_iter().map(|day| state.resolved.read(snapshot, day)).collect();
        let mut files = stream::iter(reads).buffered(FILES_AT_ONCE);
        while let Some(rows) = files.try_next().await? {
            rows.into_iter().for_each(|row| give(self.apply_rules(row.violation, scope, &mut texts)));
        }
        Ok(())
    }

    /// The pods and workloads that have not ended, by cluster and namespace.
    pub fn live_objects(self, scope: &Scope) -> Result<Vec<LiveObject>> {
        let mut live = Vec::new();
        for (cluster, namespace, state) in self.namespaces_with(scope, Content::Live) {
            live.extend(state.head.fold()?.objects().filter(|object| {
                let team = self.team_in(namespace, object.workload_labels.as_ref(), state.labels.as_ref());
                !object.has_finished && scope.contains(cluster, namespace, team)
            }));
        }
        Ok(live)
    }

    /// Each namespace that has or had a revision, in order: its cluster, its name, and the team of what is in it and has
    /// no team of its own.
    pub fn namespaces(self) -> impl Iterator<Item = (&'a ArcStr, &'a ArcStr, &'a str)> {
        let namespaces = self.violations.state.namespaces();
        namespaces.map(move |(cluster, name, state)| (cluster, name, self.team_in(name, None, state.labels.as_ref())))
    }

    /// The team of a row of any table, by its namespace's current labels. The row's own `namespace_labels` count only
    /// if the lake has no others.
    pub fn team(
        self,
        cluster: &str,
        namespace: &str,
        workload_labels: Option<&Labels>,
        namespace_labels: Option<&Labels>,
    ) -> ArcStr {
        self.team_in(namespace, workload_labels, self.labels_of(cluster, namespace).or(namespace_labels)).into()
    }

    /// The stretches of each cluster's log, by cluster and time.
    pub fn coverage(self) -> Vec<Stretch> {
        let clusters = self.violations.state.clusters.iter();
        clusters.flat_map(|(name, cluster)| cluster.coverage.stretches(name, self.violations.cutoff)).collect()
    }

    /// The time of each cluster's latest revision that is not in the future.
    pub fn clocks(self) -> BTreeMap<ArcStr, DateTime<Utc>> {
        let (clusters, now) = (self.violations.state.clusters.iter(), self.now.timestamp_micros());
        clusters.filter_map(|(name, cluster)| Some((name.clone(), moment(cluster.clock(now)?)))).collect()
    }

    pub(crate) fn labels_of(self, cluster: &str, namespace: &str) -> Option<&'a Labels> {
        self.violations.state.clusters.get(cluster)?.namespaces.get(namespace)?.labels.as_ref()
    }

    pub(crate) fn team_in<'t>(
        self,
        namespace: &'t str,
        own: Option<&'t Labels>,
        of_namespace: Option<&'t Labels>,
    ) -> &'t str {
        podtrail_core::team(&self.settings.team_label, namespace, |key| own?.get(key), |key| of_namespace?.get(key))
    }

    /// The first exception that holds now, and whose matcher passes a test.
    pub(crate) fn exception(self, matches: impl Fn(&Matcher) -> bool) -> Option<&'a Exception> {
        self.settings.exception_at(self.now.timestamp_micros(), matches)
    }

    fn namespaces_with(
        self,
        scope: &Scope,
        least: Content,
    ) -> impl Iterator<Item = (&'a ArcStr, &'a ArcStr, &'a NamespaceState)> {
        let namespaces = self.violations.state.namespaces();
        namespaces.filter(move |(cluster, name, state)| state.head.content >= least && scope.has_place(cluster, name))
    }

    /// Gives `each` the violations with that status which are in the fold's state, under the current rules.
    pub(crate) fn each_in_state(self, scope: &Scope, status: Status, mut each: impl FnMut(Recorded)) -> Result<()> {
        let (mut texts, mut gaps) = (Texts::default(), BTreeMap::new());
        let least = if status == Status::Open { Content::Live } else { Content::Resolved };
        for (cluster, _, state) in self.namespaces_with(scope, least) {
            let gaps = gaps.entry(cluster).or_insert_with(|| self.violations.state.clusters[cluster].coverage.gaps());
            for Recorded { mut violation, day, as_of } in state.head.fold()?.violations(status) {
                let next_gap = gaps.get(gaps.partition_point(|(start, _)| *start < as_of));
                violation.unseen_since = next_gap.filter(|_| status == Status::Open).map(|(start, _)| moment(*start));
                if let Some(violation) = self.apply_rules(violation, scope, &mut texts) {
                    each(Recorded { violation, day, as_of });
                }
            }
        }
        Ok(())
    }

    /// A violation as it is read. None if it is out of scope, if its check is disabled, or if retention has dropped it.
    pub(crate) fn apply_rules(self, mut it: Violation, scope: &Scope, texts: &mut Texts) -> Option<Violation> {
        let is_dropped = it.resolved_at.is_some_and(|time| time.timestamp_micros() < self.violations.cutoff);
        it.namespace_labels = self.labels_of(&it.cluster, &it.namespace).cloned();
        it.team = texts.shared(self.team_in(&it.namespace, it.workload_labels.as_ref(), it.namespace_labels.as_ref()));
        if is_dropped
            || self.settings.checks.disables(&it.check_id)
            || !scope.contains(&it.cluster, &it.namespace, &it.team)
        {
            return None;
        }
        it.severity = self.settings.checks.severity_of(&it.check_id).unwrap_or(it.severity);
        it.exception_id = self.exception(|matcher| it.is_matched_by(matcher)).map(|found| texts.shared(&found.id));
        let Violation { cluster, namespace, workload_kind, check_id, container, field, introduced_by, .. } = &mut it;
        for text in [cluster, namespace, workload_kind, check_id, container, field].into_iter().chain(introduced_by) {
            *text = texts.shared(text);
        }
        Some(it)
    }
}

/// Lets a million violations share one copy of each text that they repeat.
#[derive(Default)]
pub(crate) struct Texts(HashSet<ArcStr>);

impl Texts {
    fn shared(&mut self, text: &str) -> ArcStr {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = ArcStr::from(text);
            self.0.insert(text.clone());
            text
        })
    }
}
