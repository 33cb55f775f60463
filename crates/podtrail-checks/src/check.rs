//! One check: its manual, what it declares of itself, and its logic.

use std::sync::Arc;

use foldhash::HashMap;
use podtrail_kube::Version;
use podtrail_policy::security::Control;
use podtrail_state::Observation;

use crate::finding::{Finding, Findings};
use crate::rules::{Rules, View};
use crate::severity::Severity;
use crate::sizes::Sizes;

/// One check, with its manual. The prose is Markdown.
#[derive(Debug)]
pub struct Check {
    /// Such as `sysctl.unsafe`.
    pub id: &'static str,
    /// Its severity, unless the summary or the pipeline file says otherwise.
    pub severity: Severity,
    /// What its findings are about.
    pub about: About,
    /// When it fires.
    pub summary: &'static str,
    /// Why that matters.
    pub reason: &'static str,
    /// Something that sets it off: a part of a manifest, or a command. It may start with a line break.
    pub example: &'static str,
    /// How to fix it.
    pub fix: &'static str,
    pub(crate) test: Test,
}

/// What a check's findings are about, which decides how they end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum About {
    /// An event. The finding is an incident, and never a violation.
    Event,
    /// The object itself. What a workload's pods turn out to be says nothing of it.
    Object,
    /// Pods. On a template the finding is a prediction, which a pod that lacks it disproves.
    Pods,
}

/// A check's logic, by what it looks at. One that runs for each possibility gives a certain finding only if it
/// gives it every time.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    /// Any observation. It must cost next to nothing when it has nothing to say.
    Event(fn(&Observation<'_>, &Rules, &mut Findings)),
    /// A pod or template, and what surrounds it.
    Pod(fn(&View<'_>, &mut Findings)),
    /// A pod or template, for each version that the server may have.
    Versioned(fn(&View<'_>, &Version, &mut Findings)),
    /// The resources as stored, for each way that admission may have gone.
    Resources(fn(&Sizes<'_>, &mut Findings)),
    /// Likewise, but as validation sees them, and never for a pod that the server accepted.
    Refusal(fn(&Sizes<'_>, &mut Findings)),
    /// A control of the Pod Security Standards. They are all applied in one pass.
    Security(Control),
    /// A ValidatingAdmissionPolicy.
    Policy,
}

impl Check {
    /// Whether it reads the spec after admission, and nothing around it, such as the pod's labels, its namespace, the
    /// nodes or the request. Such a check runs once for all equal specs.
    pub fn reads_only_spec(&self) -> bool {
        matches!(self.test, Test::Resources(_) | Test::Refusal(_))
    }
}

/// A check that runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Enabled {
    pub(crate) check: &'static Check,
    /// The severity that its findings get in place of their own.
    pub(crate) severity: Option<Severity>,
}

impl Enabled {
    /// The severity of a finding that has none of its own.
    pub(crate) fn severity(self) -> Severity {
        self.severity.unwrap_or(self.check.severity)
    }

    /// A certain finding of this check that has no texts yet.
    pub(crate) fn blank_finding(self) -> Finding {
        let (container, field, value, cause) = Default::default();
        let (check, severity, incident) = (self.check.id, self.severity(), self.check.about == About::Event);
        Finding { check, severity, certain: true, container, field, value, cause, rests_on_redacted: false, incident }
    }
}

/// Runs a check under each possibility. A finding is certain if every one gives it for certain.
pub(crate) fn under_each<P>(
    check: Enabled,
    possibilities: &[P],
    test: impl Fn(&P, &mut Findings),
    out: &mut Vec<Arc<Finding>>,
) {
    let mut findings = Findings::new(check.blank_finding());
    // Each finding with the possibility that gave it.
    let mut givers = Vec::new();
    for (index, possibility) in possibilities.iter().enumerate() {
        test(possibility, &mut findings);
        givers.resize(findings.found.len(), index);
    }
    if givers.is_empty() {
        return;
    }
    // For each container and field: its first finding, and how many possibilities in a row gave it for certain.
    let mut subjects: HashMap<(&str, &str), (usize, usize)> = HashMap::default();
    for (index, (finding, giver)) in findings.found.iter().zip(givers).enumerate() {
        let (_, streak) = subjects.entry((&finding.container, &finding.field)).or_insert((index, 0));
        *streak += usize::from(finding.certain && *streak == giver);
    }
    let mut certain = vec![None; findings.found.len()];
    for (first, streak) in subjects.into_values() {
        certain[first] = Some(streak == possibilities.len());
    }
    out.extend(findings.found.into_iter().zip(certain).filter_map(|(finding, certain)| {
        Some(Arc::new(Finding { certain: certain?, severity: check.severity.unwrap_or(finding.severity), ..finding }))
    }));
}
