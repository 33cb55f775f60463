//! Judging live objects again, because the cluster around them, what is known of it or the rules have changed.

use podtrail_audit::{MINUTE, Micros, SECOND};
use strum::IntoEnumIterator;

use super::context::ObjectContext;
use super::lineage::relinked;
use super::objects::{Objects, Pass, PutOff};
use super::report::Report;
use crate::environment::Environment;
use crate::kind::Kind;
use crate::object::{Place, Tracked};
use crate::observation::{Reason, Uncertainty};
use crate::request::Cause;

/// How long a pass over owner chains waits for more links to be shown.
pub(super) const OWNERS_WAIT: Micros = 10 * SECOND;
/// How long a kubelet may take to send a new pod's first status.
pub(super) const STATUS_WAIT: Micros = MINUTE;

/// Which objects are judged again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Selected {
    /// Only those whose lineage has changed, as it may in any pass but a recheck.
    Relinked,
    /// The pods that may have finished in a log that would not show it.
    WithoutStatus,
    Templates,
    TemplatesAndPods,
    /// The same, by other rules.
    Recheck,
}

/// Judges objects of one namespace, or of all, against the cluster as it now is.
pub(crate) fn reevaluate(cx: &mut ObjectContext<'_>, only: Option<&str>, selected: Selected, cause: &Cause<'_>) {
    let is_recheck = selected == Selected::Recheck;
    for kind in Kind::iter().filter(|kind| *kind != Kind::Pod || selected != Selected::Templates) {
        for (namespace, name) in &cx.objects.names(kind, only) {
            let place = Place { kind, namespace, name };
            let is_open = is_recheck || cx.env.namespaces.phase(namespace).is_none();
            let Some(known) = cx.objects.get(place).filter(|known| is_open && is_current(cx.env, known)) else {
                continue;
            };
            // A pass that leaves the pods out must not take their templates to another workload without them.
            let may_relink = !is_recheck && selected != Selected::Templates;
            let lineage = may_relink.then(|| relinked(cx.objects, place, known)).flatten();
            let lacks_status = selected == Selected::WithoutStatus && may_have_finished(cx.objects, place, known);
            let is_selected =
                known.is_judged(kind) && !matches!(selected, Selected::Relinked | Selected::WithoutStatus);
            if !is_selected && !lacks_status && lineage.is_none() {
                continue;
            }
            let (mut object, is_relinked) = (known.clone(), lineage.is_some());
            object.lineage = lineage.unwrap_or(object.lineage);
            object.lacks_status |= lacks_status;
            let standing =
                |it: &Tracked| (it.lineage.workload_kind.clone(), it.lineage.workload_name.clone(), it.is_judged(kind));
            let reason = match selected {
                Selected::Recheck => Some(Reason::RulesChanged),
                _ if lacks_status => Some(Reason::NoStatus),
                _ => (standing(known) != standing(&object)).then_some(Reason::OwnerChanged),
            };
            let report = Report { reason, ..Report::again(cause, kind, &object.content) };
            let is_recorded = (is_selected || reason.is_some()) && report.send(cx, place, &mut object);
            if is_recorded || is_relinked {
                cx.objects.put(place, Box::new(object));
            }
        }
    }
}

/// Whether the object is there at the clock's time, has a spec and has not finished.
fn is_current(env: &Environment, object: &Tracked) -> bool {
    let is_live = object.superseded.is_none() && !object.deleted_since && object.content.final_phase.is_none();
    is_live && !env.is_ahead(object.written) && object.content.template.is_some()
}

/// Whether it is a pod on a node, and nothing but a status update would show its end. A controller keeps pods of its
/// present template running, and releases those of a Job by a write that shows their phase.
fn may_have_finished(objects: &Objects, place: Place<'_>, pod: &Tracked) -> bool {
    let parent = objects.owner_of(place.namespace, &pod.content);
    let is_kept_up = parent.is_some_and(|(_, parent)| {
        parent.lineage.template_id == pod.lineage.template_id && parent.content.replicas != Some(0)
    });
    pod.content.node.is_some() && pod.deleted_by.is_none() && !pod.lacks_status && !is_kept_up
}

/// Makes the next pass that was put off, dated at the clock's time.
pub(crate) fn make_next_pass(cx: &mut ObjectContext<'_>, time: Micros) {
    let Some(due) = cx.objects.put_off.pop(Micros::MAX) else { return };
    let PutOff { pass, key, events, .. } = due.value;
    let selected = match pass {
        Pass::Owners => Selected::Relinked,
        Pass::OlderLog => Selected::TemplatesAndPods,
        Pass::PodStatus if cx.env.server.lacks_pod_status() => {
            (0..events).for_each(|_| cx.observer.uncertain(Uncertainty::NoStatus));
            Selected::WithoutStatus
        }
        Pass::PodStatus => return,
    };
    let cause = Cause::internal(&format!("{} {key:x}", due.name), &cx.env.settings.name, time);
    reevaluate(cx, Some(&*due.scope).filter(|namespace| !namespace.is_empty()), selected, &cause);
}
