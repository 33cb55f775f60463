//! One violation while it is in the fold's state: how many things have it, and how the last of them lost it.

use arcstr::ArcStr;
use podtrail_audit::{MINUTE, Micros};
use podtrail_checks::Severity;
use podtrail_kube::Labels;
use podtrail_state::Change;
use serde::{Deserialize, Serialize};

use super::step::{Finding, Key, Step};
use crate::violation::{Certainty, Resolution};

/// How long before or after the deletion of a pod another one counts as its replacement.
const REPLACEMENT_WINDOW: Micros = 30 * MINUTE;

/// When and how something stopped having a finding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct End(pub(super) Micros, pub(super) Resolution);

/// A finding's place in the order of writing. Within one moment, a template comes before its pods.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Written {
    pass: i64,
    pub(super) time: Micros,
    is_pod: bool,
    sequence: i64,
}

impl Written {
    fn of(step: &Step<'_>, finding: &Finding<'_>) -> Self {
        Self { pass: finding.pass, time: step.time, is_pod: step.is_pod, sequence: step.sequence }
    }
}

/// The latest violation of one subject.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Episode {
    pub(super) subject: Key,
    pub(super) check: ArcStr,
    pub(super) container: ArcStr,
    pub(super) field: ArcStr,

    pub(super) id: ArcStr,
    pub(super) id_written: Written,
    pub(super) first_seen: Micros,
    pub(super) author: Option<ArcStr>,

    pub(super) last_seen: Micros,
    last_was_pod: bool,
    pub(super) severity: Severity,
    pub(super) certainty: Certainty,
    pub(super) value: ArcStr,
    pub(super) message: ArcStr,
    /// Below a custom resource each object has `workload_labels` of its own, and these are the latest finding's.
    pub(super) labels: Option<Labels>,

    pub(super) pods: u64,
    pub(super) live_pods: u64,
    live_templates: u64,
    /// Whether the last run of a scheduled job had it, and has ended. It is then open until a run lacks it.
    pub(super) awaits_next_run: bool,

    /// How the last thing that had it lost it, and the same among templates.
    end: Option<End>,
    template_end: Option<End>,
    /// The specs of the templates that have had it and that no pod has disproved. None once a pod has had it.
    unconfirmed_specs: Option<Vec<Key>>,
    /// The template of the last pod that had it, or else that pod's run.
    pub(super) pod_origin: Option<Key>,
    /// The workload's own object at that time.
    pub(super) own_object: Option<Key>,
    /// Whether a pod that should have had it has lacked it since.
    pub(super) was_absent: bool,
    /// When a pod without it was made, after the last one with it.
    pub(super) mended_at: Option<Micros>,
}

impl Episode {
    /// A violation that begins with this finding. The finding has yet to be [added](Self::add).
    pub(super) fn new(step: &Step<'_>, finding: &Finding<'_>, author: Option<ArcStr>) -> Self {
        Self {
            subject: finding.subject,
            check: finding.check.into(),
            container: finding.container.into(),
            field: finding.field.into(),
            id: finding.id.into(),
            id_written: Written::of(step, finding),
            first_seen: step.time,
            author,
            last_seen: step.time,
            last_was_pod: step.is_pod,
            severity: finding.severity,
            certainty: finding.certainty,
            value: ArcStr::new(),
            message: ArcStr::new(),
            labels: None,
            pods: 0,
            live_pods: 0,
            live_templates: 0,
            awaits_next_run: false,
            end: None,
            template_end: None,
            unconfirmed_specs: Some(Vec::new()),
            pod_origin: None,
            own_object: None,
            was_absent: false,
            mended_at: None,
        }
    }

    /// The finding that was written first gives the ID, and the latest one the details.
    pub(super) fn add(&mut self, step: &Step<'_>, finding: &Finding<'_>, author: impl FnOnce() -> Option<ArcStr>) {
        let written = Written::of(step, finding);
        if (written, finding.id) < (self.id_written, &self.id) {
            (self.id, self.id_written) = (finding.id.into(), written);
            if step.time == self.first_seen {
                self.author = author();
            }
        }
        if step.time > self.last_seen || self.last_was_pod || !step.is_pod {
            (self.last_seen, self.last_was_pod) = (step.time, step.is_pod);
            (self.severity, self.certainty) = (finding.severity, finding.certainty);
            for (known, text) in [(&mut self.value, finding.value), (&mut self.message, finding.message)] {
                if known != text {
                    *known = text.into();
                }
            }
        }
        if step.is_pod {
            (self.unconfirmed_specs, self.mended_at, self.was_absent) = (None, None, false);
            self.pod_origin = step.template.or_else(|| step.run());
        }
    }

    /// Notes that a template has it. `spec` is None if no pod could disprove that.
    pub(super) fn predict(&mut self, spec: Option<Key>) {
        match (&mut self.unconfirmed_specs, spec) {
            (Some(specs), Some(spec)) if !specs.contains(&spec) => specs.push(spec),
            (specs, None) => *specs = None,
            _ => {}
        }
    }

    pub(super) fn disprove(&mut self, spec: Key) {
        self.unconfirmed_specs.iter_mut().for_each(|specs| specs.retain(|known| *known != spec));
    }

    pub(super) fn hold(&mut self, is_pod: bool) {
        *if is_pod { &mut self.live_pods } else { &mut self.live_templates } += 1;
    }

    pub(super) fn release(&mut self, is_pod: bool, end: End) {
        *if is_pod { &mut self.live_pods } else { &mut self.live_templates } -= 1;
        self.note_end(is_pod, end);
    }

    pub(super) fn note_end(&mut self, is_pod: bool, end: End) {
        self.end = self.end.max(Some(end));
        if !is_pod {
            self.template_end = self.template_end.max(Some(end));
        }
    }

    /// Notes a new pod that has been mended. One that comes long after the violation's end is not what ended it.
    pub(super) fn note_mended_pod(&mut self, time: Micros) {
        if time > self.last_seen && (self.is_open() || time <= self.resolved_at() + REPLACEMENT_WINDOW) {
            self.mended_at = Some(time);
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.live_pods + self.live_templates > 0 || self.awaits_next_run
    }

    /// Whether no template has had it, as with a fault of an injected sidecar.
    pub(super) fn is_only_on_pods(&self) -> bool {
        self.live_templates == 0 && self.template_end.is_none()
    }

    /// The author of the next violation, which begins at `step` and would otherwise be put down to `named`. If this one
    /// ended only because its pods went, then whoever made new ones come did not bring their fault.
    pub(super) fn author_of_next(
        &self,
        step: &Step<'_>,
        own_object: Option<Key>,
        named: Option<ArcStr>,
    ) -> Option<ArcStr> {
        let is_new_pod = step.is_pod && step.change != Change::Updated && !step.is_workload();
        let was_never_mended = self.is_only_on_pods() && self.resolution() == Resolution::Deleted && !self.was_absent;
        if !is_new_pod || !was_never_mended || own_object != self.own_object {
            named
        } else if own_object.is_some() || step.time <= self.resolved_at() + REPLACEMENT_WINDOW {
            self.author.clone()
        } else {
            // A custom resource may have been stopped and started, or else deleted and made anew.
            named.filter(|named| Some(named) == self.author.as_ref())
        }
    }

    /// How the templates lost it, if an edit or a change of the rules did that.
    pub(super) fn template_resolution(&self) -> Option<Resolution> {
        let resolution = self.template_end.map(|End(_, resolution)| resolution);
        resolution.filter(|resolution| matches!(resolution, Resolution::Fixed | Resolution::RulesChanged))
    }

    /// When it ended, if it is not open.
    pub(super) fn resolved_at(&self) -> Micros {
        self.end.map_or(self.first_seen, |End(time, _)| time.max(self.first_seen))
    }

    /// How it ended, if it is not open.
    pub(super) fn resolution(&self) -> Resolution {
        let is_replaced = |deleted: Micros| self.mended_at.is_some_and(|at| (at - deleted).abs() <= REPLACEMENT_WINDOW);
        match self.end {
            _ if self.unconfirmed_specs.as_ref().is_some_and(Vec::is_empty) => Resolution::Disproved,
            Some(End(time, Resolution::Deleted)) if self.is_only_on_pods() && is_replaced(time) => Resolution::Fixed,
            Some(End(_, resolution)) => resolution,
            None => Resolution::Disproved,
        }
    }
}
