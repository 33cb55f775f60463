//! The facts of a whole lake at one position, and how they follow its commits.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use arcstr::ArcStr;
use chrono::{DateTime, Days, NaiveTime, Utc};
use podtrail_backtest::{QuotaRoom, quota_room};
use podtrail_core::{Shard, Table};
use podtrail_ingest::{Run, restored, runtime};
use podtrail_kube::Labels;
use podtrail_lake::{Lake, Position, Snapshot};
use podtrail_rules::{RuleWatch, Rules};
use podtrail_violations::{Scope, Stretch, View, Violation, Violations};

use super::activity::{self, Activities};
use super::incidents::{self, AllIncidents};
use super::refusals::{self, AllRefusals};
use super::rejects::{self, AllRejects};
use super::scan::Scan;
use super::workload::Workload;
use crate::error::{Error, Result};

/// By cluster and namespace.
type Quotas = BTreeMap<(ArcStr, ArcStr), Vec<QuotaRoom>>;

#[derive(Clone)]
pub(crate) struct Facts {
    location: ArcStr,
    pub(super) violations: Violations,
    pub(super) rules: Rules,
    /// When the rules were applied, which decides what exceptions have expired.
    pub(super) now: DateTime<Utc>,
    /// What was over before this is left out.
    pub(super) since: DateTime<Utc>,
    /// The worst first.
    pub(super) open: Vec<Violation>,
    /// The oldest first.
    pub(super) resolved: Vec<Arc<Violation>>,
    pub(super) workloads: Activities,
    /// Of Namespaces and LimitRanges.
    pub(super) namespace_objects: Activities,
    /// For each workload that has a live object, how many of those are pods.
    pub(super) live: HashMap<Workload, u64>,
    /// By cluster and namespace.
    pub(super) namespace_teams: BTreeMap<(ArcStr, ArcStr), ArcStr>,
    pub(super) refusals: AllRefusals,
    pub(super) incidents: AllIncidents,
    pub(super) rejects: AllRejects,
    pub(super) coverage: Vec<Stretch>,
    /// They take reading all state, so they are worked out when a page first asks.
    quotas: Arc<Mutex<Option<Quotas>>>,
}

impl Facts {
    /// The facts of the lake at `location` as it is now.
    pub(crate) fn load(location: &str, rules: &mut RuleWatch, since: Option<DateTime<Utc>>) -> Result<Self> {
        let snapshot = runtime().block_on(async { Snapshot::load(&Lake::open(location).await?).await })?;
        let mut facts = Self {
            location: location.into(),
            violations: runtime().block_on(Violations::load(&snapshot))?,
            rules: runtime().block_on(rules.current(&snapshot))?,
            now: Utc::now(),
            since: since.unwrap_or(DateTime::UNIX_EPOCH),
            open: Vec::new(),
            resolved: Vec::new(),
            workloads: Activities::new(),
            namespace_objects: Activities::new(),
            live: HashMap::new(),
            namespace_teams: BTreeMap::new(),
            refusals: AllRefusals::new(),
            incidents: AllIncidents::new(),
            rejects: AllRejects::new(),
            coverage: Vec::new(),
            quotas: Arc::default(),
        };
        facts.add_commits(&Position::default(), facts.since)?;
        Ok(facts)
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        self.violations.snapshot()
    }

    /// The facts as of now, if they differ. It reads only the new commits, unless old rows or the rules have changed.
    pub(crate) fn advanced(&self, watch: &mut RuleWatch) -> Result<Option<Self>> {
        let (before, now) = (self.snapshot(), Utc::now());
        let snapshot = &runtime().block_on(before.refresh())?;
        let rules = runtime().block_on(watch.current(snapshot))?;
        let has_other_rules = !Arc::ptr_eq(rules.settings(), self.rules.settings());
        let holds = |time: DateTime<Utc>| {
            Vec::from_iter(rules.settings().exceptions.iter().map(|it| it.holds_at(time.timestamp_micros())))
        };
        if has_other_rules || holds(self.now) != holds(now) || snapshot.rewrites() != before.rewrites() {
            return Self::load(&self.location, watch, Some(self.since)).map(Some);
        } else if snapshot.is_same(before) {
            return Ok(None);
        }
        let mut facts = Self { now, quotas: Arc::default(), ..self.clone() };
        runtime().block_on(facts.violations.advance(snapshot))?;
        // A late row can reopen or merge violations that were resolved shortly before it, or at any time after.
        let earliest =
            snapshot.files_after(Table::Revisions.name(), before.position()).iter().map(|file| file.date).min();
        let affected = earliest.unwrap_or(now.date_naive()) - Days::new(1);
        facts.add_commits(before.position(), affected.and_time(NaiveTime::MIN).and_utc().max(self.since))?;
        Ok(Some(facts))
    }

    /// Refuses a cluster, namespace or team that the lake does not have.
    pub(crate) fn require(&self, scope: &Scope) -> Result<()> {
        Ok(runtime().block_on(self.view().require(scope))?)
    }

    /// Every live object, as the lake's writers last saved it.
    pub(super) fn state(&self) -> Result<Shard> {
        let (lake, settings) = (self.location.to_string(), self.rules.settings().clone());
        restored(&Run { lake, settings, ..Run::default() }).map_err(Error::failed)
    }

    pub(super) fn quotas(&self, namespace: &Workload) -> Result<Vec<QuotaRoom>> {
        let mut known = self.quotas.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none() {
            let (state, names) = (self.state()?, self.namespace_teams.keys());
            *known = Some(names.map(|name| (name.clone(), quota_room(&state, &name.0, &name.1))).collect());
        }
        let name = (namespace.cluster.clone(), namespace.namespace.clone());
        Ok(known.as_ref().and_then(|known| known.get(&name)).cloned().unwrap_or_default())
    }

    pub(super) fn view(&self) -> View<'_> {
        self.violations.view(self.rules.settings(), self.now)
    }

    /// Adds the rows after a position, and reads again the violations that were resolved since `affected`.
    fn add_commits(&mut self, after: &Position, affected: DateTime<Utc>) -> Result<()> {
        let (view, everything) = (self.violations.view(self.rules.settings(), self.now), Scope::default());
        let scan = Scan { snapshot: self.violations.snapshot(), after, since: self.since };
        let resolved = std::thread::scope(|threads| {
            let revisions = threads.spawn(|| activity::add_workloads(&mut self.workloads, scan));
            let requests = threads.spawn(|| add_requests(&mut self.refusals, &mut self.incidents, view, scan));
            let resolved = runtime().block_on(view.resolved(&everything, Some(affected)));
            for thread in [revisions, requests] {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            Ok::<_, Error>(resolved?)
        })?;
        activity::add_revisions(&mut self.namespace_objects, scan, Table::NamespaceRevisions)?;
        rejects::add(&mut self.rejects, scan)?;

        self.open = view.open(&everything)?;
        self.resolved.retain(|violation| violation.resolved_at < Some(affected));
        self.resolved.extend(resolved.into_iter().map(Arc::new));
        self.coverage = view.coverage();
        // A cluster's last stretch stays, to tell of a log that ended before the period.
        let ends = BTreeMap::from_iter(self.coverage.iter().map(|stretch| (stretch.cluster.clone(), stretch.end)));
        self.coverage.retain(|stretch| stretch.end >= self.since.min(ends[&stretch.cluster]));
        self.namespace_teams =
            view.namespaces().map(|(cluster, name, team)| ((cluster.clone(), name.clone()), team.into())).collect();
        self.live.clear();
        for object in view.live_objects(&everything)? {
            let name = [&object.cluster, &object.namespace, &object.workload_kind, &object.workload_name];
            *self.live.entry(Workload::new(name.map(ArcStr::as_str))).or_default() += u64::from(object.kind == "Pod");
        }

        // A namespace may have moved to another team, and takes its past along.
        let team = |at: &Workload, labels: Option<&Labels>| view.team(&at.cluster, &at.namespace, labels, None);
        self.refusals.values_mut().for_each(|row| row.team = team(&row.workload, row.workload_labels.as_ref()));
        self.incidents.values_mut().for_each(|row| row.team = team(&row.workload, row.workload_labels.as_ref()));
        for violation in &mut self.resolved {
            let current = team(&Workload::of(violation), violation.workload_labels.as_ref());
            if current != violation.team {
                Arc::make_mut(violation).team = current;
            }
        }
        Ok(())
    }
}

/// A request's refusal and its findings are of the same day, so only one day's audit IDs are held at a time.
fn add_requests(refusals: &mut AllRefusals, all: &mut AllIncidents, view: View<'_>, scan: Scan<'_>) -> Result<()> {
    let mut refused = scan.files_by_day(Table::Refusals);
    for (day, findings) in scan.files_by_day(Table::Findings) {
        let requests = refusals::add(refusals, scan, refused.remove(&day).unwrap_or_default())?;
        // What was found in a refused request need not be why the server refused it.
        let rows = runtime().block_on(view.incident_rows(findings, requests))?;
        let mut incidents = view.incidents(&rows);
        incidents.retain(|incident| incident.row.time("time") >= scan.since);
        incidents::add(all, &incidents);
    }
    refusals::add(refusals, scan, refused.into_values().flatten().collect()).map(drop)
}
