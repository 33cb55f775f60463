//! Who introduced a violation.

use arcstr::ArcStr;
use podtrail_checks::About;
use podtrail_state::{Change, Reason};

use super::Current;
use super::check_set::CheckSet;
use super::step::{Finding, Step, about, depends_on_spec_alone};
use super::templates::Templates;

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The author of a violation that begins with this finding. `before` is the object's previous revision with a spec.
pub(super) fn author(
    step: &Step<'_>,
    finding: &Finding<'_>,
    before: Option<Current>,
    check_sets: &[CheckSet],
    templates: &Templates,
) -> Option<ArcStr> {
    let named = |user: &str| (!user.is_empty()).then(|| ArcStr::from(user));

    let was_unchecked = before.is_some_and(|before| !check_sets[before.checks].ran(finding.check));

    // An edit just after a gap seemed to follow missed ones. Once the gap is filled, the generations show that it alone
    // made the change.
    let next_generation = before.filter(|before| before.is_late).and_then(|before| before.generation?.checked_add(1));
    let is_only_edit = step.is_edit && next_generation.is_some() && step.generation == next_generation;
    if step.reason == Some(Reason::Missed) && step.is_workload() && is_only_edit && !was_unchecked {
        return named(step.user);
    }

    // Nobody is named for a fault that may be older than the revision which shows it.
    if step.change.has_spec() && (step.has_unknown_cause() || was_unchecked) {
        return None;
    }

    // An edit of the object itself, such as a debug container or a label taken away, is the editor's doing.
    let is_editors = match about(finding.check) {
        _ if step.is_pod && finding.origin_user == step.user => true,
        About::Object => step.kind == step.workload_kind || !step.user.starts_with("system:"),
        _ => step.is_pod && depends_on_spec_alone(finding.check),
    };
    if step.change == Change::Updated && is_editors {
        return named(step.user);
    }

    // Whoever writes a template answers for it and for its pods.
    let templates_author = || named(finding.origin_user).or_else(|| templates.author_of(step.template));
    let is_written_now = !step.is_pod && step.change != Change::Reevaluated;
    let spec = match templates.spec_of(step.template) {
        _ if is_written_now => return named(finding.origin_user),
        Some(spec) if spec.predates_log => return None,
        Some(spec) if Some(spec.original) != step.template => spec,
        _ => return templates_author(),
    };

    // This template copies an earlier one's spec. Whoever only restarted a workload is not named for what its pods had
    // before, or for what the cluster gives them now.
    if !step.is_pod || spec.original_subjects.contains(&finding.subject) {
        return spec.author.clone();
    }
    step.annotations.label(RESTARTED_AT).is_none().then(templates_author).flatten()
}
