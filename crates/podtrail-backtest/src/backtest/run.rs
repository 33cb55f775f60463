//! The steps of a backtest.

use std::collections::{BTreeSet, HashSet};

use anyhow::ensure;
use podtrail_checks::{Finding, Severity};
use podtrail_core::{Table, finding_id};
use podtrail_violations::Row;

use super::judge::{Findings, Judge};
use super::ledger::Ledger;
use super::live::LiveObjects;
use super::namespaces::{Namespaces, TODAY};
use super::next_rollout::NextRollouts;
use super::not_judged;
use super::outcome::{Doubt, NotJudged, Outcome, Verdict};
use super::proposal::Limits;
use super::reader::{Reader, Request};
use super::revision::{Change, Place, Revision, object_key};
use super::simulation::Simulation;
use super::summary::{Attributed, Summary};
use super::times::Times;
use crate::row::FindingRow;

/// Tells what a proposal would have refused, and gives `each` every finding of the period.
pub async fn backtest(request: Request<'_>, each: &mut dyn FnMut(&FindingRow<'_>)) -> anyhow::Result<Outcome> {
    ensure!(!request.proposal.rules().is_empty(), "there is no rule to try");
    let reader = &Reader { request: &request, view: request.violations.view(request.settings, chrono::Utc::now()) };
    let times = Times::of(reader)?;
    let mut namespaces = Namespaces::default();
    let learn = |_, row: Row<'_>| namespaces.add(&Revision::read(row, String::new()));
    reader.read(Table::NamespaceRevisions, 0.0..0.02, learn).await?;
    let catalogue = request.proposal.checks.catalogue();
    let mut run = Run {
        times,
        judge: Judge { proposal: request.proposal, namespaces: &namespaces, state: request.state, reader },
        judges_checks: not_judged::judges_checks(catalogue),
        judges_namespaces: not_judged::judges_namespaces(catalogue),
        has_checks: catalogue.pod_security().is_some()
            || catalogue.policies().count() + catalogue.not_judged().len() > 0,
        simulation: Simulation::default(),
        live: LiveObjects::default(),
        partly_hidden: HashSet::new(),
        summary: Summary::default(),
        worst: None,
        each,
    };
    reader.read(Table::NamespaceRevisions, 0.02..0.04, |_, row| run.add_row(row, Vec::new())).await?;
    let halfway = if request.proposal.limits.is_empty() { 0.04 } else { 0.5 };
    if !request.proposal.limits.is_empty() {
        let simulate = |number, row: Row<'_>| run.simulation.add(run.judge, run.times, number, row);
        reader.read(Table::Revisions, 0.04..halfway, simulate).await?;
        run.simulation.flush()?;
    }
    let add_row = |number, row: Row<'_>| {
        let refusals = run.simulation.refused.remove(&number).unwrap_or_default();
        run.add_row(row, refusals)
    };
    reader.read(Table::Revisions, halfway..0.9, add_row).await?;
    run.judge_today()?;
    Ok(run.finish())
}

struct Run<'a> {
    times: Times,
    judge: Judge<'a>,
    /// Whether the proposal has Pod Security or policies, which are for every namespace.
    has_checks: bool,
    /// Whether any of those can be judged.
    judges_checks: bool,
    /// Whether changes to Namespaces, LimitRanges and quotas count.
    judges_namespaces: bool,
    simulation: Simulation<'a>,
    live: LiveObjects,
    /// The namespaces that have had a workload that is not visible.
    partly_hidden: HashSet<Place>,
    summary: Summary,
    worst: Option<Severity>,
    each: &'a mut dyn FnMut(&FindingRow<'_>),
}

impl<'a> Run<'a> {
    fn limits(&self, namespace: &str) -> Option<&'a Limits> {
        self.judge.proposal.limits.get(namespace)
    }

    /// Takes in a row, if it is visible and a rule is for its namespace. `refusals` are by LimitRanges and quotas.
    fn add_row(&mut self, row: Row<'_>, refusals: Findings) -> anyhow::Result<()> {
        if !self.has_checks && self.limits(row.text("namespace")).is_none() {
            return Ok(());
        }
        let place = Place::of(row);
        let Some(team) = self.judge.reader.visible_team(&place, row) else {
            self.live.remove(&object_key(row));
            self.partly_hidden.insert(place);
            return Ok(());
        };
        self.summary.namespaces.entry(place).or_default();
        let revision = Revision::read(row, team);
        let is_in_period = self.times.contains(revision.time);
        let is_for_checks = self.judges_checks && (revision.template_path().is_some() || self.judges_namespaces);
        let is_new_pod = revision.kind == "Pod" && revision.change == Change::Created;
        let is_for_limits = !refusals.is_empty() || (is_new_pod && self.limits(&revision.place.namespace).is_some());
        let found = self.judge_row(row, &revision, is_in_period && is_for_checks, refusals)?;
        if is_in_period {
            self.report(row, &revision, &found);
            match revision.change.is_request() && (is_for_checks || is_for_limits) {
                true if revision.has_body() || !found.is_empty() => self.summary.add_change(&revision, &found),
                true => self.summary.bodiless += 1,
                false => {}
            }
        }
        self.live.advance(revision);
        Ok(())
    }

    /// Adds to `found` what Pod Security and policies say of a row, and gives each finding with its author.
    fn judge_row(
        &mut self,
        row: Row<'_>,
        revision: &Revision,
        with_checks: bool,
        mut found: Findings,
    ) -> anyhow::Result<Vec<Attributed>> {
        let (judge, previous) = (self.judge, self.live.before(revision));
        if with_checks && revision.change.is_request() {
            found.extend(judge.request(row, revision, previous.as_ref().map(|live| &live.latest))?);
        } else if with_checks && revision.change == Change::Observed {
            found.extend(judge.object(revision, revision.time)?);
        }
        let (is_edit, user) = (revision.change == Change::Updated, row.text("user"));
        let mut pod = previous.filter(|live| revision.kind == "Pod" && live.latest.has_body());
        // An edit from before the period also decides whose fault a finding of today is.
        if let Some(pod) = pod.as_mut().filter(|_| is_edit) {
            let (before, after) = (judge.object(&pod.latest, revision.time)?, judge.object(revision, revision.time)?);
            pod.note_edit(user, &before, &[after, found.clone()].concat());
        }
        let author = |finding: &Finding| match &pod {
            _ if is_edit && finding.is_incident() => user.to_owned(),
            Some(pod) => pod.author_of(finding).to_owned(),
            None => revision.author.clone(),
        };
        Ok(found.into_iter().map(|finding| (finding.clone(), author(&finding))).collect())
    }

    /// Gives `each` the rows that `findings` would have had.
    fn report(&mut self, row: Row<'_>, revision: &Revision, found: &[Attributed]) {
        self.times.include(revision.time);
        let labels = [revision.workload_labels.as_ref(), revision.namespace_labels.as_ref()];
        for (finding, author) in found {
            let mut columns = FindingRow::new(Some(row));
            columns.set_finding(finding, self.judge.reader.request.settings, labels, revision.time);
            let revision_id = u128::from_str_radix(row.text("revision_id"), 16).ok();
            let id = revision_id.map(|id| format!("{:032x}", finding_id(id, finding))).unwrap_or_default();
            columns.set([("resource", &revision.resource), ("finding_id", &id), ("outcome", "admitted")]);
            if revision.kind == "Pod" {
                columns.set([("origin_user", author)]);
            }
            if finding.is_incident() {
                columns.set([("revision_id", ""), ("sequence", "")]);
            }
            self.worst = self.worst.max(columns.counts_as());
            (self.each)(&columns);
        }
    }

    /// Judges each object that is still there as it would be at its next rollout or restart.
    fn judge_today(&mut self) -> anyhow::Result<()> {
        let (running, mut done) = (self.live.running(), 0.0);
        for of_namespace in running.chunk_by(|a, b| a.latest.place == b.latest.place) {
            let place = &of_namespace[0].latest.place;
            let simulated = self.judge.state.state(&place.cluster).zip(self.simulation.ledgers.get(place));
            let rollouts = simulated.map(|(cluster, ledger)| NextRollouts::new(cluster, ledger, of_namespace));
            for live in of_namespace {
                done += 1.0;
                self.judge.reader.report(0.9 + 0.1 * done / running.len() as f64)?;
                let revision = &live.latest;
                let (mut found, new_defaults) =
                    rollouts.as_ref().map(|it| it.judge(revision)).transpose()?.unwrap_or_default();
                if self.judges_checks {
                    found.extend(self.judge.object(revision, TODAY)?);
                }
                let found: Vec<_> = found.iter().map(|it| (it.clone(), live.author_of(it).to_owned())).collect();
                self.summary.add_present(revision, &found, new_defaults);
                if revision.template_path().is_some() && !revision.has_body() {
                    self.summary.namespaces.entry(place.clone()).or_default().lacks_bodies = true;
                }
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Outcome {
        let Summary { changes, bodiless, namespaces: found } = std::mem::take(&mut self.summary);
        let has_namespace = |name: &str| found.keys().any(|place| place.namespace == name);
        let mut not_judged = not_judged::of_proposal(self.judge.proposal, has_namespace);
        not_judged.extend((bodiless > 0).then(|| NotJudged {
            what: if bodiless == 1 { "1 change".to_owned() } else { format!("{bodiless} changes") },
            why: "the log has no body to judge; log pods and workloads at level RequestResponse".to_owned(),
            severity: Some(Severity::Critical).filter(|_| changes.judged == 0),
        }));
        let clusters: BTreeSet<_> = found.keys().map(|place| place.cluster.as_str()).collect();
        let catalogue = self.judge.proposal.checks.catalogue();
        not_judged
            .extend(clusters.iter().flat_map(|cluster| not_judged::too_new(catalogue, self.judge.state, cluster)));
        not_judged.extend(not_judged::gaps(self.judge.reader.view, self.times.period, |name| clusters.contains(name)));
        not_judged.extend(self.times.ended_before.map(not_judged::after_log));
        let mut namespaces = Vec::new();
        for (place, mut summary) in found {
            let ledger = self.simulation.ledgers.remove(&place);
            not_judged.extend(ledger.as_ref().and_then(|it| Some(not_judged::nameless(&place, it.left_in_doubt?))));
            summary.quotas = ledger.map(Ledger::into_uses).unwrap_or_default();
            let doubt = self.doubt(&place, summary.lacks_bodies);
            namespaces.push(summary.finish(self.judge, place, doubt));
        }
        namespaces.sort_by_key(|namespace| namespace.verdict != Verdict::Blocked);
        let rules = self.judge.proposal.rules();
        Outcome { rules, period: self.times.period, not_judged, changes, worst: self.worst, namespaces }
    }

    fn doubt(&self, place: &Place, lacks_bodies: bool) -> Option<Doubt> {
        let cluster = self.judge.state.state(&place.cluster);
        if !self.judges_checks && !self.limits(&place.namespace).is_some_and(not_judged::judges_limits) {
            Some(Doubt::NoRule)
        } else if self.partly_hidden.contains(place) || !self.judge.reader.sees_namespace(place) {
            Some(Doubt::PartlyVisible)
        } else if lacks_bodies {
            Some(Doubt::NoBody)
        } else if cluster.and_then(|cluster| cluster.contents_known_since(&place.namespace)).is_none() {
            Some(Doubt::UnseenObjects)
        } else {
            None
        }
    }
}
