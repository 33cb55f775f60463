//! One workload: its objects, its templates and its violations.

use arcstr::ArcStr;
use podtrail_audit::{DAY, HOUR, Micros};
use podtrail_kube::Labels;
use serde::{Deserialize, Serialize};

use super::check_set::CheckSet;
use super::episode::{End, Episode};
use super::step::{Key, Step};
use super::templates::Templates;
use crate::violation::Resolution;

/// The finding of a pod that should have been given a sidecar, and was not.
const NOT_INJECTED: &str = "sidecar.not-injected";

/// How long a workload is remembered after its last object. A controller that the log does not show may make its next
/// pod only a week later.
pub(super) const LONGEST_MEMORY: Micros = 8 * DAY;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Workload {
    pub(super) kind: ArcStr,
    pub(super) name: ArcStr,
    pub(super) labels: Option<Labels>,
    /// The object that is the workload itself, if the log has shown it. A custom resource has none.
    pub(super) own_object: Option<Key>,
    /// How many of its objects have not been deleted. Pods that have finished count too.
    pub(super) objects: u64,
    /// Its live objects that are not pods, each with its template.
    pub(super) template_objects: Vec<(Key, Option<Key>)>,
    pub(super) templates: Templates,
    /// The last two runs of a scheduled job without a template, each with the number of pods that it has made.
    runs: Vec<(Key, u32)>,
    /// In the order of their subjects.
    pub(super) episodes: Vec<Episode>,
    pub(super) last_step: Micros,
}

impl Workload {
    pub(super) fn new(step: &Step<'_>) -> Self {
        Self { kind: step.workload_kind.into(), name: step.workload_name.into(), ..Self::default() }
    }

    pub(super) fn place_of(&self, subject: Key) -> Result<usize, usize> {
        self.episodes.binary_search_by_key(&subject, |episode| episode.subject)
    }

    pub(super) fn episode(&mut self, subject: Key) -> Option<&mut Episode> {
        self.place_of(subject).ok().map(|place| &mut self.episodes[place])
    }

    /// Whether it has an object, or a violation that one of its former objects still has.
    pub(super) fn is_in_use(&self) -> bool {
        self.objects > 0 || self.episodes.iter().any(Episode::is_open)
    }

    /// Whether it has been gone so long that nothing more is expected of it.
    pub(super) fn is_forgotten_at(&self, time: Micros) -> bool {
        let runs_once = matches!(&*self.kind, "Pod" | "Job") && !self.name.is_empty();
        time.saturating_sub(self.last_step) > if runs_once { HOUR } else { LONGEST_MEMORY } && !self.is_in_use()
    }

    /// Whether its kind makes one run after another: a CronJob, or a custom resource such as a CronWorkflow.
    fn is_scheduled(&self) -> bool {
        self.kind.contains("Cron") || self.kind.starts_with("Scheduled") || self.kind == "ScaledJob"
    }

    /// Whether it is a scheduled job that is still there. If the log does not show the job itself, what is left of its
    /// runs stands for it.
    pub(super) fn will_run_again(&self) -> bool {
        let is_live = |own| self.template_objects.iter().any(|(object, _)| *object == own);
        self.is_scheduled() && self.own_object.map_or(self.objects > 0, is_live)
    }

    /// Whether a finding that begins at `time` belongs to this violation, and does not begin the next.
    pub(super) fn continues(&self, episode: &Episode, time: Micros) -> bool {
        // A job that the log does not show seemed gone when its last pod was, and this run shows that it was not.
        let seemed_gone = || {
            self.is_scheduled()
                && self.own_object.is_none()
                && matches!(episode.resolution(), Resolution::Finished | Resolution::Deleted)
        };
        episode.is_open() || time <= episode.resolved_at() || seemed_gone()
    }

    /// A pod that had a finding has ended. `is_of_spec` is false for a finding that only its node gave it.
    pub(super) fn end_pod(&mut self, subject: Key, is_of_spec: bool, End(time, mut resolution): End) {
        let (has_template, will_run_again) = (!self.template_objects.is_empty(), self.will_run_again());
        let Some(episode) = self.episode(subject) else { return };
        if matches!(resolution, Resolution::Finished | Resolution::Deleted) {
            if let Some(of_template) = episode.template_resolution().filter(|_| has_template) {
                // The pod outlived its template's finding while the workload lived on, so a fix has rolled out.
                resolution = of_template;
            } else if will_run_again && is_of_spec && episode.is_only_on_pods() {
                match episode.mended_at {
                    Some(_) => resolution = Resolution::Fixed,
                    None => episode.awaits_next_run = true,
                }
            }
        }
        episode.release(true, End(time, resolution));
    }

    /// Ends what was waiting for the next run, if there will be none.
    pub(super) fn end_schedule(&mut self, end: End) {
        if self.is_scheduled() && !self.will_run_again() {
            for episode in self.episodes.iter_mut().filter(|episode| episode.awaits_next_run) {
                episode.awaits_next_run = false;
                episode.note_end(true, end);
            }
        }
    }

    /// Holds a new pod against the violations that only pods have, since no template can show their fix.
    pub(super) fn compare_new_pod(&mut self, pod: &Step<'_>, checks: &CheckSet) {
        // A pod that merely missed its injector says nothing of the pods that will not.
        if self.kind == "Pod" || pod.findings.iter().any(|finding| finding.check == NOT_INJECTED) {
            return;
        }
        if let Some(run) = self.is_scheduled().then(|| pod.run()).flatten() {
            self.count_pod_of(run);
        }
        for episode in self.episodes.iter_mut().filter(|episode| episode.is_only_on_pods() && !pod.has(episode.subject))
        {
            let has_container =
                episode.container.is_empty() || pod.spec.contains(&format!(r#""name":"{}""#, episode.container));
            if (pod.missed_webhook && !has_container) || may_yet_repeat(&self.runs, episode.pod_origin) {
                continue;
            }
            let is_edited = pod.template.is_some() && pod.template != episode.pod_origin;
            let resolution = match checks.ran(&episode.check) {
                // If the container is missing and nobody changed the template, its injector may be away for a while.
                true if is_edited || has_container => Resolution::Fixed,
                true => Resolution::Finished,
                false => Resolution::RulesChanged,
            };
            if resolution == Resolution::Fixed {
                episode.note_mended_pod(pod.time);
            }
            episode.was_absent |= pod.template.is_some() || has_container;
            if std::mem::take(&mut episode.awaits_next_run) {
                episode.note_end(true, End(pod.time, resolution));
            }
        }
    }

    fn count_pod_of(&mut self, run: Key) {
        match self.runs.iter_mut().find(|(known, _)| *known == run) {
            Some((_, pods)) => *pods += 1,
            None => self.runs.push((run, 1)),
        }
        self.runs.drain(..self.runs.len().saturating_sub(2));
    }
}

/// Whether a step of that run may be still to come in the next. The steps of a run differ, so a fault of one step is gone
/// only when the next run has made as many pods, or has been followed by another.
fn may_yet_repeat(runs: &[(Key, u32)], run: Option<Key>) -> bool {
    match runs {
        [.., (last, _)] if Some(*last) == run => true,
        [.., (earlier, its_pods), (_, pods)] => Some(*earlier) == run && pods < its_pods,
        _ => false,
    }
}
