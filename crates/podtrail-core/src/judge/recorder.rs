//! Runs the checks on each observation, and decides which rows are news.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use podtrail_audit::Micros;
use podtrail_checks::{Checker, Finding};
use podtrail_state::{
    Action, Change, Deletion, Evidence, Object, Observation, Observer, Reason, Reported, Revision, Uncertainty,
};
use serde::{Deserialize, Serialize};

use super::rows::{RowWriter, action_row, certainty, hash, is_of_request};
use super::settings::Settings;
use super::tally::Tally;
use crate::tables::Rows;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Where a cluster's rows go, and the tally that it shares with the clusters that are applied beside it.
pub(crate) struct Output<'a> {
    pub(crate) rows: &'a mut Rows,
    pub(crate) tally: &'a Mutex<Tally>,
}

pub(crate) fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What one cluster's rows are made with.
pub(crate) struct Recorder {
    cluster: Arc<str>,
    checker: Checker,
    settings: Arc<Settings>,
    /// A digest of today's rules.
    rules: String,
    /// Whether the last recheck brought other rules, or another release, than the cluster had.
    is_recheck_news: bool,
    pub(crate) saved: Recorded,
    /// The deletions since the last commit, if they are to be kept.
    pub(crate) deletions: Option<Vec<Deletion>>,
}

/// What a recorder saves. All is absent in format 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recorded {
    /// The digest of the rules by which every live object was last judged.
    rules: Option<String>,
    /// The release of podtrail that judged them, since the built-in checks change with it.
    release: Option<String>,
    rechecks: u32,
    /// How often the findings have gone back in time.
    pass: i64,
    last_finding: Option<Micros>,
}

impl Recorder {
    pub(super) fn new(cluster: Arc<str>, checker: Checker, settings: Arc<Settings>, rules: String) -> Self {
        let saved = Recorded { rules: Some(rules.clone()), release: Some(RELEASE.into()), ..Recorded::default() };
        Self { cluster, checker, settings, rules, is_recheck_news: false, saved, deletions: None }
    }

    /// Whether the cluster's live objects were last judged by other rules than today's.
    pub(crate) fn has_other_rules(&self) -> bool {
        self.saved.rules.as_ref() != Some(&self.rules)
    }

    /// Takes today's rules for the cluster's, ahead of a recheck, and gives a name for that recheck.
    pub(super) fn begin_recheck(&mut self) -> String {
        self.is_recheck_news = self.has_other_rules() || self.saved.release.as_deref() != Some(RELEASE);
        (self.saved.rules, self.saved.release) = (Some(self.rules.clone()), Some(RELEASE.into()));
        // Rules can come back while the clock stands still, and each time needs IDs of its own.
        self.saved.rechecks += 1;
        format!("{} {}", self.rules, self.saved.rechecks)
    }

    pub(super) fn observer<'a>(&'a mut self, output: &'a mut Output<'_>) -> impl Observer + 'a {
        Recording {
            revised_templates: HashSet::default(),
            recorder: self,
            output: Output { rows: output.rows, tally: output.tally },
        }
    }
}

struct Recording<'a> {
    recorder: &'a mut Recorder,
    output: Output<'a>,
    /// The templates that a recheck has given a revision.
    revised_templates: HashSet<u128>,
}

/// Which rows an observation gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum News {
    /// None, because judging the object again has changed nothing.
    Nothing,
    /// The findings that have not been reported of the object.
    NewFindings,
    /// A revision, and all of its findings.
    Revision,
}

impl Recording<'_> {
    /// This alone decides what is news. `found` has the sorted fingerprints of the observation's findings.
    fn news(&self, seen: &Observation<'_>, reported: &Reported, findings: &[Arc<Finding>], found: &[u64]) -> News {
        let Some(revision) = &seen.revision else { return News::NewFindings };
        let differs = found != reported.fingerprints;
        let is_news = match (revision.change, revision.reason) {
            // Where a redacted value leaves a doubt, the same rules have already judged the real value.
            (Change::Reevaluated, None)
                if seen.is_unchanged && !reported.by_other_rules && !self.recorder.has_other_rules() =>
            {
                let settled = findings.iter().filter_map(|finding| match finding.rests_on_redacted {
                    true => reported_as(finding, seen, &reported.fingerprints),
                    false => fingerprint(finding, finding.certain, seen),
                });
                let mut settled: Vec<_> = settled.collect();
                settled.sort_unstable();
                settled != reported.fingerprints
            }
            (Change::Reevaluated, None) => differs,
            (Change::Reevaluated, Some(Reason::RulesChanged)) => {
                // A pod that lacks its template's new finding disproves it, but only by a revision.
                let is_revised = |template| seen.object.kind == "Pod" && self.revised_templates.contains(&template);
                // Under other rules some checks did not run, and what they had found is still open. Under the same
                // rules, any difference would come from the time that has passed, and not from the object.
                (differs && self.recorder.is_recheck_news)
                    || reported.by_other_rules
                    || seen.object.template_id.is_some_and(is_revised)
            }
            _ => true,
        };
        if is_news { News::Revision } else { News::Nothing }
    }

    /// Adds an observation whose rows have been written to what has been reported of its object.
    fn remember(&mut self, seen: &Observation<'_>, reported: &mut Reported, found: Vec<u64>) {
        if seen.is_whole {
            let is_recheck = seen.revision.as_ref().is_some_and(|it| it.reason == Some(Reason::RulesChanged));
            self.revised_templates.extend(seen.object.template_id.filter(|_| is_recheck && seen.object.kind != "Pod"));
            reported.by_other_rules =
                seen.pod.is_some() && !is_recheck && (reported.by_other_rules || self.recorder.has_other_rules());
            reported.fingerprints = found;
        } else if !found.is_empty() {
            reported.fingerprints.extend(found);
            reported.fingerprints.sort_unstable();
            reported.fingerprints.dedup();
        }
    }
}

impl Observer for Recording<'_> {
    fn observe(&mut self, seen: &Observation<'_>, reported: &mut Reported) -> bool {
        let findings = self.recorder.checker.check(seen);
        let fingerprints: Vec<_> = findings.iter().map(|finding| fingerprint(finding, finding.certain, seen)).collect();
        let mut found: Vec<_> = fingerprints.iter().flatten().copied().collect();
        found.sort_unstable();
        let news = self.news(seen, reported, &findings, &found);
        if news == News::Nothing {
            return false;
        }
        let Recorder { cluster, checker, settings, saved, .. } = &mut *self.recorder;
        let mut writer = RowWriter { cluster, seen, rows: self.output.rows };
        if let Some(refusal) = seen.request.and_then(|request| request.refusal(seen.redaction)) {
            writer.refusal(&refusal);
            lock(self.output.tally).refusals += 1;
        }
        if let Some(change) = seen.namespace_change {
            writer.namespace_revision(change);
        }
        if news == News::NewFindings && findings.is_empty() {
            self.remember(seen, reported, found);
            return false;
        }
        note_pod_editor(seen, &findings, reported);
        let Object { resource, namespace, name, .. } = seen.object;
        let id = hash(seen.cause.key, &[resource, namespace, name, seen.revision.as_ref().map_or("", step_name)]);
        if let Some(revision) = &seen.revision {
            writer.revision(revision, id, checker);
            let mut tally = lock(self.output.tally);
            tally.revisions += 1;
            tally.ended_by_snapshots +=
                u64::from((revision.change, seen.evidence) == (Change::Deleted, Evidence::Snapshot));
        }
        for (finding, fingerprint) in findings.iter().zip(fingerprints) {
            let is_new =
                fingerprint.is_none_or(|fingerprint| reported.fingerprints.binary_search(&fingerprint).is_err());
            if news == News::Revision || is_new {
                saved.pass += i64::from(saved.last_finding.replace(seen.cause.time) > Some(seen.cause.time));
                let exception = settings.exception(cluster, seen, finding);
                writer.finding(finding, id, author(seen, finding, reported), exception, saved.pass);
                lock(self.output.tally).count(seen, finding, exception.is_some());
            }
        }
        self.remember(seen, reported, found);
        news == News::Revision
    }

    fn uncertain(&mut self, uncertainty: Uncertainty) {
        *lock(self.output.tally).uncertainties.entry(uncertainty).or_default() += 1;
    }

    fn acted(&mut self, action: &Action<'_>) {
        self.output.rows.append(&action_row(&self.recorder.cluster, action));
    }

    fn deleted(&mut self, deletion: &Deletion) {
        self.recorder.deletions.iter_mut().for_each(|deletions| deletions.push(deletion.clone()));
    }
}

/// Tells apart the revisions that one event gives to one name. A delete can end two objects: its own, and an earlier
/// one whose end the log lacks.
fn step_name(revision: &Revision<'_>) -> &'static str {
    match (revision.change, revision.reason) {
        (Change::Deleted, Some(reason @ Reason::Missed)) | (_, Some(reason @ Reason::SeenAgain)) => reason.into(),
        (change, _) => change.into(),
    }
}

/// Puts the findings that a direct edit of a pod has brought down to the editor, for as long as the pod has them.
fn note_pod_editor(seen: &Observation<'_>, findings: &[Arc<Finding>], reported: &mut Reported) {
    let Reported { fingerprints, editors, .. } = reported;
    let Some(editor) = seen.pod_editor else { return };
    let mut earlier: HashMap<_, _> = editors.drain(..).collect();
    editors.extend(findings.iter().filter_map(|finding| {
        let subject = subject(finding);
        let editor = match reported_as(finding, seen, fingerprints) {
            Some(_) => earlier.remove(&subject)?,
            // The doubt may come from the redaction alone, and not from the edit.
            None if finding.rests_on_redacted => String::new(),
            None => editor.to_owned(),
        };
        Some((subject, editor))
    }));
    editors.sort_unstable();
}

/// The `origin_user` of a finding.
fn author<'a>(seen: &Observation<'a>, finding: &Finding, reported: &'a Reported) -> &'a str {
    let editors = Some(&reported.editors).filter(|editors| !editors.is_empty());
    let editor = editors.and_then(|editors| {
        let index = editors.binary_search_by_key(&subject(finding), |(subject, _)| *subject).ok()?;
        Some(editors[index].1.as_str())
    });
    editor.or(seen.object.first_author).unwrap_or(seen.object.origin_user)
}

/// What a finding is about, whatever it says of that.
fn subject(finding: &Finding) -> u64 {
    hash(0, &[finding.check, &finding.container, &finding.field]) as u64
}

/// The one among the `reported` fingerprints that is the finding's, whether it was certain then or not.
fn reported_as(finding: &Finding, seen: &Observation<'_>, reported: &[u64]) -> Option<u64> {
    let mut either = [true, false].into_iter().filter_map(|certain| fingerprint(finding, certain, seen));
    either.find(|fingerprint| reported.binary_search(fingerprint).is_ok())
}

/// Tells whether a finding has been reported of an object. None for one that is about the request, and so always new.
fn fingerprint(finding: &Finding, certain: bool, seen: &Observation<'_>) -> Option<u64> {
    let Finding { check, container, field, value, .. } = finding;
    let standing = [finding.severity.into(), certainty(certain), seen.cause.outcome.into()];
    (!is_of_request(finding))
        .then(|| hash(0, &[check, container, field, value, standing[0], standing[1], standing[2]]) as u64)
}
