//! What a workload's recent pod templates were found to have, what their pods showed, and who wrote them.

use arcstr::ArcStr;
use podtrail_audit::Micros;
use podtrail_checks::About;
use podtrail_state::{Change, Reason};
use serde::{Deserialize, Serialize};

use super::check_set::CheckSet;
use super::step::{Finding, Key, Step, about, key};

/// How many templates are remembered besides those that are in use. Kubernetes keeps ten for a rollback.
const SPARE_TEMPLATES: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Templates {
    /// The one that was used last comes last.
    templates: Vec<Template>,
    specs: Vec<Spec>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Template {
    id: Key,
    /// None while only its pods have been seen.
    spec: Option<Key>,
    author: Option<ArcStr>,
    predictions: Vec<Prediction>,
    /// A log that begins in mid-life can show a pod before its template.
    first_pod: Option<FirstPod>,
}

/// A template's finding, which says that its pods will have the fault.
#[derive(Clone, Serialize, Deserialize)]
struct Prediction {
    subject: Key,
    check: ArcStr,
    since: Micros,
}

#[derive(Clone, Serialize, Deserialize)]
struct FirstPod {
    checks: usize,
    subjects: Vec<Key>,
}

/// A restart or a new label makes another template with the same pod spec. The first of them is the original.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spec {
    pub(super) key: Key,
    pub(super) original: Key,
    /// False if the original was seen on an object that the workload owns, such as a ReplicaSet.
    is_from_workload: bool,
    pub(super) author: Option<ArcStr>,
    /// Whether the request that wrote the original is missing from the log.
    pub(super) predates_log: bool,
    /// What was found on the original or on its pods.
    pub(super) original_subjects: Vec<Key>,
    /// The predictions that a pod has shown to be wrong, as when a webhook supplies a limit.
    disproved: Vec<Key>,
}

impl Templates {
    fn template(&self, id: Key) -> Option<&Template> {
        self.templates.iter().rfind(|template| template.id == id)
    }

    /// The spec of a template.
    pub(super) fn spec_of(&self, template: Option<Key>) -> Option<&Spec> {
        let key = self.template(template?)?.spec?;
        self.specs.iter().rfind(|spec| spec.key == key)
    }

    /// Who last wrote a template, if the log shows that.
    pub(super) fn author_of(&self, template: Option<Key>) -> Option<ArcStr> {
        self.template(template?)?.author.clone()
    }

    pub(super) fn is_disproved(&self, template: Option<Key>, subject: Key) -> bool {
        self.spec_of(template).is_some_and(|spec| spec.disproved.contains(&subject))
    }

    /// Takes in a revision with a spec, on which `check_sets[checks]` ran. Gives the subjects that are now disproved.
    pub(super) fn learn(&mut self, id: Key, step: &Step<'_>, checks: usize, check_sets: &[CheckSet]) -> Vec<Key> {
        let mut template = match self.templates.iter().rposition(|template| template.id == id) {
            Some(index) => self.templates.remove(index),
            None => Template { id, spec: None, author: None, predictions: Vec::new(), first_pod: None },
        };
        let mut disproved = if step.is_pod {
            template.learn_from_pod(step, checks, &check_sets[checks])
        } else {
            self.learn_spec(&mut template, step);
            template.learn_predictions(step, check_sets)
        };
        if let Some(spec) = self.specs.iter_mut().rfind(|spec| Some(spec.key) == template.spec) {
            disproved.retain(|subject| !spec.disproved.contains(subject));
            spec.disproved.extend(&disproved);
            if spec.original == id {
                spec.original_subjects.extend(step.findings.iter().map(|finding| finding.subject));
                spec.original_subjects.sort_unstable();
                spec.original_subjects.dedup();
            }
        }
        self.templates.push(template);
        disproved
    }

    fn learn_spec(&mut self, template: &mut Template, step: &Step<'_>) {
        let key = *template.spec.get_or_insert_with(|| key(0, &[step.spec]));
        let author = Some(step.origin_user).filter(|user| !user.is_empty()).map(ArcStr::from);
        template.author = author.clone().or(template.author.take());
        let mut spec = Spec {
            key,
            original: template.id,
            is_from_workload: step.kind == step.workload_kind,
            author,
            predates_log: step.change == Change::Observed || step.reason == Some(Reason::Missed),
            original_subjects: Vec::new(),
            disproved: Vec::new(),
        };
        match self.specs.iter_mut().rfind(|known| known.key == key) {
            // With several API servers, a ReplicaSet can be logged before the edit of its Deployment.
            Some(known) if spec.is_from_workload && !known.is_from_workload => {
                spec.disproved = std::mem::take(&mut known.disproved);
                *known = spec;
            }
            Some(_) => {}
            None => self.specs.push(spec),
        }
    }

    /// Forgets the templates that were used longest ago, except those that a live object has.
    pub(super) fn forget_unused(&mut self, is_in_use: impl Fn(Key) -> bool) {
        let Some(old) = self.templates.len().checked_sub(SPARE_TEMPLATES) else { return };
        if self.templates.extract_if(..old, |template| !is_in_use(template.id)).count() > 0 {
            self.specs.retain(|spec| self.templates.iter().any(|template| template.spec == Some(spec.key)));
        }
    }
}

impl Template {
    /// A pod disproves a prediction by lacking it. It must be no older than the prediction, because a new LimitRange
    /// spares running pods. A recheck judges a template and its pods at the same moment.
    fn learn_from_pod(&mut self, pod: &Step<'_>, checks: usize, check_set: &CheckSet) -> Vec<Key> {
        if !pod.is_known_pod() || pod.change == Change::Updated {
            return Vec::new();
        }
        if pod.change != Change::Reevaluated && self.first_pod.is_none() {
            self.first_pod = Some(FirstPod { checks, subjects: pod.findings.iter().map(|it| it.subject).collect() });
        }
        let is_recheck = pod.reason == Some(Reason::RulesChanged);
        let is_wrong = |prediction: &&Prediction| {
            (pod.change != Change::Reevaluated || (is_recheck && pod.time == prediction.since))
                && !pod.has(prediction.subject)
                && check_set.ran(&prediction.check)
        };
        self.predictions.iter().filter(is_wrong).map(|prediction| prediction.subject).collect()
    }

    /// What is found when a template is first met may be as old as its pods, so an earlier pod disproves it too.
    fn learn_predictions(&mut self, step: &Step<'_>, check_sets: &[CheckSet]) -> Vec<Key> {
        let earlier_pod = self.first_pod.as_ref().filter(|_| step.sequence == 1);
        let mut disproved = Vec::new();
        for &Finding { subject, check, .. } in step.findings.iter().filter(|it| about(it.check) == About::Pods) {
            if let Err(place) = self.predictions.binary_search_by_key(&subject, |known| known.subject) {
                self.predictions.insert(place, Prediction { subject, check: check.into(), since: step.time });
                let is_wrong = |pod: &FirstPod| !pod.subjects.contains(&subject) && check_sets[pod.checks].ran(check);
                disproved.extend(earlier_pod.is_some_and(is_wrong).then_some(subject));
            }
        }
        disproved
    }
}
